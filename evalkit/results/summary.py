"""From a table of scores to means, intervals and counts."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.errors import InputError
from evalkit.metrics.verdict import Scale
from evalkit.results.record import MetricRecord
from evalkit.stats.intervals import interval_of
from evalkit.stats.moments import Floats, Moments

Slice = tuple[dict[str, Any], Positions]
"""The labels of a line of the summary, and its rows."""

_COLUMNS = ("metric", "mean", "low", "high", "std", "scored", "failed", "not_applicable", "pass_rate")


@dataclass(frozen=True, eq=False)
class Totals:
    """All that a line of the summary needs to know of its rows. The totals of partitions add up."""

    moments: Moments
    squares: float
    """The sum of the scores' squared distances from their mean."""
    passed: int
    failed: int
    not_applicable: int
    binary: bool = False
    """Whether the metric gave nothing but 0 and 1, on any line. That is a rate, even where it declares no scale."""

    @classmethod
    def of(cls, scores: Floats, failed: int, clusters: Positions, scale: Scale, binary: bool) -> "Totals":
        present = ~np.isnan(scores)
        values = scores[present]
        moments = Moments.of(values, clusters[present])
        squares, passed = float(np.square(values - moments.mean).sum()), int((values == scale.best).sum())
        return cls(moments, squares, passed, failed, len(scores) - len(values) - failed, binary)

    def __add__(self, other: "Totals") -> "Totals":
        both = self.moments + other.moments
        squares = sum(part.squares + part.moments.rows * (part.moments.mean - both.mean) ** 2 for part in (self, other))
        not_applicable, binary = self.not_applicable + other.not_applicable, self.binary and other.binary
        return Totals(both, squares, self.passed + other.passed, self.failed + other.failed, not_applicable, binary)

    def line(self, record: MetricRecord, labels: Mapping[str, Any]) -> dict[str, Any]:
        scale, scored = record.scale, self.moments.rows
        estimate = interval_of(self.moments, *((0, 1) if self.binary else (scale.low, scale.high)))
        return {
            "metric": record.name,
            **labels,
            "mean": estimate.mean,
            "low": estimate.low,
            "high": estimate.high,
            "std": math.sqrt(self.squares / (scored - 1)) if scored > 1 else math.nan,
            # Where a metric gives no score, a row without an error is done, not beside the point.
            "scored": scored if record.scored else self.not_applicable,
            "failed": self.failed,
            "not_applicable": self.not_applicable if record.scored else 0,
            "pass_rate": self.passed / scored if scale.has_pass_rate and scored else math.nan,
        }


def summarize(
    dataset: Dataset, records: Iterable[MetricRecord], clusters: Positions, by: str | None = None
) -> pd.DataFrame:
    """A row per metric and candidate, and per value of the column `by`."""
    lines = totals(dataset, records, clusters, list(parts(dataset, by)))
    return pd.DataFrame([own.line(record, labels) for record, labels, own in lines])


def totals(
    dataset: Dataset, records: Iterable[MetricRecord], clusters: Positions, parts: Sequence[Slice]
) -> Iterator[tuple[MetricRecord, dict[str, Any], Totals]]:
    """For each line of the summary, its metric, its labels and its totals."""
    for record in records:
        scores = dataset.frame[f"{record.name}/score"].to_numpy(float, na_value=np.nan)
        failed = np.isnan(scores)
        binary = record.scale.low is record.scale.high is None and bool((failed | (scores == 0) | (scores == 1)).all())
        if failed.any():
            failed[failed] = dataset.frame[f"{record.name}/error"][failed].notna().to_numpy()
        for labels, rows in parts:
            if not (record.pairwise and labels["candidate"] == dataset.baseline):
                own = Totals.of(scores[rows], int(failed[rows].sum()), clusters[rows], record.scale, binary)
                yield record, labels, own


def named_figures(
    summary: pd.DataFrame, candidates: Iterable[str], aggregated: Mapping[str, Mapping[str, float | str]]
) -> dict[str, float | str]:
    """The summary's means and pass rates, with what the metrics aggregated, in one flat dict."""
    figures: dict[str, dict[str, float | str]] = {name: {} for name in candidates}
    for line in summary.to_dict("records"):
        known = (key for key in ("mean", "pass_rate") if not math.isnan(line[key]))
        figures[line["candidate"]] |= {f"{line['metric']}/{key}": line[key] for key in known}
    return {
        f"{candidate}/{name}" if len(figures) > 1 else name: value
        for candidate, own in figures.items()
        for name, value in {**own, **aggregated.get(candidate, {})}.items()
    }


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
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return ((values[code], rows[code]) for code in pd.Series(values).sort_values(key=sort_key).index)


def sort_key(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """A CSV's numbers are text, and must still put 2 before 10."""
    if pd.api.types.infer_dtype(cells) == "string":
        with suppress(ValueError):
            return pd.to_numeric(cells)
    return cells


def parts(dataset: Dataset, by: str | None) -> Iterator[Slice]:
    """The rows of each candidate, and within those of each value of the column `by`."""
    for candidate, rows in dataset.candidates.items():
        if by is None:
            yield {"candidate": candidate}, rows
        else:
            # A user's column may share its name with one of the summary's own.
            label = f"by_{by}" if by in _COLUMNS else by
            for value, within in slices(dataset.only([by]).take(rows), by):
                yield {label: value, "candidate": candidate}, rows[within]


def slicing_column(dataset: Dataset, name: str) -> str:
    """The column to slice by, from its own name or its role."""
    if not isinstance(name, Hashable):
        raise InputError(f"Slice by one column, not {name!r}. To slice by several, join them in a new column.")
    return dataset.find(name, "Cannot slice by")
