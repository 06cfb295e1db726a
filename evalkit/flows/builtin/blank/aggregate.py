from evalkit.flows import log_metric, tool


@tool
def aggregate(results: list[bool]) -> None:
    """Runs once at the end, on the results of the rows that did not fail. Log as many numbers as you like."""
    log_metric("match_rate", sum(results) / len(results))
