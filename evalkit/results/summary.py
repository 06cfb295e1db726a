"""From a table of scores to means, intervals and counts."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.data.dataset import Dataset, Positions
from evalkit.metrics.verdict import Scale
from evalkit.results.record import MetricRecord
from evalkit.stats.intervals import mean_interval

_COLUMNS = ("metric", "mean", "low", "high", "std", "scored", "failed", "not_applicable", "pass_rate")


def summarize(
    dataset: Dataset, records: Iterable[MetricRecord], clusters: Positions, by: str | None = None
) -> pd.DataFrame:
    """A row per metric and candidate, and per value of the column `by`."""
    parts = list(_parts(dataset, by))
    lines = []
    for record in records:
        scores = dataset.frame[f"{record.name}/score"].to_numpy(float, na_value=np.nan)
        failed = np.isnan(scores)
        failed[failed] = dataset.frame[f"{record.name}/error"][failed].notna().to_numpy()
        for labels, rows in parts:
            if not (record.pairwise and labels["candidate"] == dataset.baseline):
                figures = _figures(scores[rows], int(failed[rows].sum()), clusters[rows], record.scale)
                if not record.scored:
                    figures |= {"scored": figures["not_applicable"], "not_applicable": 0}
                lines.append({"metric": record.name, **labels, **figures})
    return pd.DataFrame(lines)


def mean_bounds(mean: float, scored: int, failed: int, scale: Scale) -> tuple[float, float] | None:
    """The lowest and highest that the mean could be, had the failed rows been scored. None on an open scale."""
    if scale.low is None or scale.high is None or not scored + failed:
        return None
    total = mean * scored if scored else 0
    return (total + failed * scale.low) / (scored + failed), (total + failed * scale.high) / (scored + failed)


def slices(dataset: Dataset, column: str) -> Iterator[tuple[Any, Positions]]:
    """Each value of a column, sorted and with gaps last, and the rows that have it."""
    cells = dataset.frame[column]
    if cells.dtype == object:
        cells = pd.Series(dataset.texts(column), dtype=object)  # Lists and mixed types do not sort.
    codes, values = pd.factorize(cells, sort=True, use_na_sentinel=False)
    return zip(values, np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]), strict=True)


def _parts(dataset: Dataset, by: str | None) -> Iterator[tuple[dict[str, Any], Positions]]:
    for candidate, rows in dataset.candidates.items():
        if by is None:
            yield {"candidate": candidate}, rows
        else:
            # A user's column may share its name with one of the summary's own.
            label = f"by_{by}" if by in _COLUMNS else by
            for value, within in slices(dataset.take(rows), by):
                yield {label: value, "candidate": candidate}, rows[within]


def _figures(scores: NDArray[np.float64], failed: int, clusters: Positions, scale: Scale) -> dict[str, float]:
    present = ~np.isnan(scores)
    values = scores[present]
    estimate = mean_interval(values, clusters[present], scale.low, scale.high)
    return {
        "mean": estimate.mean,
        "low": estimate.low,
        "high": estimate.high,
        "std": float(values.std(ddof=1)) if len(values) > 1 else math.nan,
        "scored": len(values),
        "failed": failed,
        "not_applicable": len(scores) - len(values) - failed,
        "pass_rate": float((values == scale.best).mean()) if scale.has_pass_rate and len(values) else math.nan,
    }
