from statistics import fmean

from evalkit.flows import log_metric, tool


@tool
def aggregate(scores: list[float]) -> None:
    log_metric("mean_f1", fmean(scores))
    log_metric("full_match_rate", fmean(score == 1 for score in scores))
