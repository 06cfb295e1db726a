from statistics import fmean

from evalkit.flows import log_metric, tool


@tool
def aggregate(shares: list[float | None]) -> None:
    """An answer that makes no claim has no score."""
    if scored := [share for share in shares if share is not None]:
        log_metric("mean_groundedness", fmean(scored))
        log_metric("fully_grounded_rate", fmean(share == 1 for share in scored))
    log_metric("answers_without_claims", len(shares) - len(scored))
