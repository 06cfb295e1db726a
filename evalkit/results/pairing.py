"""The cases that two sides share, and differences measured on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import clusters, matching_keys
from evalkit.metrics.verdict import Scale
from evalkit.stats.intervals import Difference, difference_interval
from evalkit.stats.moments import Floats


@dataclass(frozen=True, eq=False)
class Pairing:
    """Cases are numbered from 0 in the first side's order. Repeats of one input are one case."""

    cases: tuple[Positions, Positions]
    """For each side, the case of each row; -1 for a row with no partner."""
    rows: tuple[Positions, Positions]
    """For each side, the first row of each case."""
    clusters: Positions
    """The cluster of each case."""

    @classmethod
    def of(cls, first: Dataset, second: Dataset) -> "Pairing":
        """Raises `InputError`, saying what to map, when nothing pairs."""
        ours, theirs = map(pd.Index, matching_keys(first, second))
        shared = ours[ours.isin(theirs)].unique()
        cases = shared.get_indexer(ours), shared.get_indexer(theirs)
        rows = _first_rows(cases[0], len(shared)), _first_rows(cases[1], len(shared))
        # Where only one side has groups mapped, they hold for both.
        grouping = min(clusters(first)[rows[0]], clusters(second)[rows[1]], key=lambda each: len(pd.unique(each)))
        return cls(cases, rows, grouping)

    @property
    def unpaired(self) -> tuple[int, int]:
        """How many rows of each side have no partner."""
        return int((self.cases[0] < 0).sum()), int((self.cases[1] < 0).sum())

    def means(self, before: Floats, after: Floats) -> tuple[Floats, Floats]:
        """Each case's mean on each side, from a value per row. NaN is no value."""
        count = len(self.clusters)
        return case_means(self.cases[0], before, count), case_means(self.cases[1], after, count)

    def difference(self, before: Floats, after: Floats, low: float | None, high: float | None) -> Difference:
        """After less before, from a value per row on a scale from `low` to `high`, over cases with a value on both."""
        ours, theirs = self.means(before, after)
        both = ~np.isnan(ours - theirs)
        start, end = ends(Scale(low, high), before, after)
        return difference_interval((theirs - ours)[both], self.clusters[both], end - start)


def scores_of(dataset: Dataset, metric: str) -> Floats:
    """A metric's score for each row of a result's dataset; NaN where there is none."""
    return dataset.frame[f"{metric}/score"].to_numpy(float, na_value=np.nan)


def case_means(cases: Positions, values: Floats, count: int) -> Floats:
    """The mean of each of `count` cases' values. NaN where it has none."""
    known = (cases >= 0) & ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(cases[known], values[known], count) / np.bincount(cases[known], minlength=count)


def ends(scale: Scale, *scores: Floats) -> tuple[float, float]:
    """The ends of a scale. The most extreme score seen stands in for an open end."""
    seen = np.concatenate(scores)
    seen = seen[~np.isnan(seen)]
    low, high = (float(seen.min()), float(seen.max())) if len(seen) else (0.0, 0.0)
    return low if scale.low is None else scale.low, high if scale.high is None else scale.high


def _first_rows(cases: Positions, count: int) -> Positions:
    rows, paired = np.full(count, len(cases)), np.flatnonzero(cases >= 0)
    np.minimum.at(rows, cases[paired], paired)
    return rows
