"""All that an interval needs to know of some scores: a few sums, which add up across partitions."""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.integer[Any]]

_POWERS = 5


@dataclass(frozen=True, eq=False)
class Moments:
    """Power sums over clusters. Adding two is exact so long as no cluster has rows in both.

    >>> (Moments.of(np.array([1.0, 0.0]), np.array([0, 1])) + Moments.of(np.array([1.0, 1.0]), np.array([2, 2]))).mean
    0.75
    """

    mean: float
    sums: Floats
    """`sums[i, j]` adds `residual ** i * rows ** j` over clusters, where `residual = total - mean * rows`."""

    @classmethod
    def of(cls, values: Floats, clusters: Codes) -> "Moments":
        """From each row's score and its cluster's number."""
        return cls.of_totals(*cluster_totals(clusters, np.ones(len(values)), values))

    @classmethod
    def of_totals(cls, rows: Floats, totals: Floats) -> "Moments":
        """From each cluster's number of scored rows (at least one) and the sum of their scores."""
        sums = np.zeros((_POWERS, _POWERS))
        if not len(rows):
            return cls(0.0, sums)
        mean = float(totals.sum() / rows.sum())
        residuals, term = totals - mean * rows, np.ones(len(rows))
        equal = rows.min() == rows.max()
        sizes = np.vander(rows[:1] if equal else rows, _POWERS, increasing=True).astype(float)
        for power in range(_POWERS):
            sums[power] = term.sum() * sizes[0] if equal else np.einsum("c,cj->j", term, sizes)
            term *= residuals
        return cls(mean, sums)

    @property
    def clusters(self) -> int:
        return int(self.sums[0, 0])

    @property
    def rows(self) -> int:
        return int(self.sums[0, 1])

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.rows and other.rows):
            return self if self.rows else other
        mean = self.mean + (other.mean - self.mean) * other.rows / (self.rows + other.rows)
        return Moments(mean, self._about(mean) + other._about(mean))

    def _about(self, mean: float) -> Floats:
        shift, sums = self.mean - mean, np.zeros_like(self.sums)
        for i in range(_POWERS):
            for j in range(_POWERS - i):
                sums[i, j] = sum(comb(i, k) * shift**k * self.sums[i - k, j + k] for k in range(i + 1))
        return sums


def cluster_totals(clusters: Codes, *columns: Floats) -> list[Floats]:
    """Each column summed within each cluster that has rows."""
    if len(clusters) and not (clusters.min() >= 0 and clusters.max() <= 8 * len(clusters) + 1024):
        clusters = np.unique(clusters, return_inverse=True)[1]
    clusters = clusters.astype(np.intp, copy=False)
    present = np.bincount(clusters) > 0
    return [np.bincount(clusters, column)[present].astype(float, copy=False) for column in columns]
