from statistics import fmean

from evalkit.flows import log_metric, tool

GOOD_ENOUGH = 4


@tool
def aggregate(ratings: list[float]) -> None:
    log_metric("mean_similarity", fmean(ratings))
    log_metric("similar_rate", fmean(rating >= GOOD_ENOUGH for rating in ratings))
