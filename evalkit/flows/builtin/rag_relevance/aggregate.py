from statistics import fmean

from evalkit.flows import log_metric, tool

GOOD_ENOUGH = 4


@tool
def aggregate(contexts: list[float], answers: list[float]) -> None:
    """Tells a fault of retrieval from a fault of the answer. Contexts are rated 0 to 1, and answers 1 to 5."""
    log_metric("retrieval_miss_rate", fmean(context < 1 for context in contexts))
    log_metric("relevant_answer_rate", fmean(answer >= GOOD_ENOUGH for answer in answers))
