"""How well two raters agree.

Each figure is written as a mean of per-row influences, so that its interval is that of a mean, clusters included.
"""

import numpy as np

from evalkit.stats.intervals import Estimate, mean_interval
from evalkit.stats.moments import Codes, Floats


def kappa(first: Codes, second: Codes, clusters: Codes) -> Estimate:
    """Cohen's kappa between two raters' class numbers: 0 is chance, 1 is perfect. Each must use two classes."""
    classes = int(max(first.max(), second.max())) + 1
    ours, theirs = (np.bincount(each, minlength=classes) / len(each) for each in (first, second))
    agreed, chance = first == second, float(ours @ theirs)
    value = (agreed.mean() - chance) / (1 - chance)
    influence = agreed - agreed.mean() - (1 - value) * (theirs[first] + ours[second] - 2 * chance)
    return _correlation(value + influence / (1 - chance), clusters, -chance / (1 - chance))


def rank_correlation(first: Floats, second: Floats, clusters: Codes) -> Estimate:
    """Spearman's correlation, with tied values sharing their mean rank. Neither side may be constant."""
    levels = [np.unique(each, return_inverse=True)[1] for each in (first, second)]
    ranks = [_mean_below(level, np.ones(len(level))) - 0.5 for level in levels]
    u, v = (rank / rank.std() for rank in ranks)
    value = float((u * v).mean())
    influence = u * v - value * (u * u + v * v) / 2
    for level, rank, pull in zip(levels, ranks, (v - value * u, u - value * v), strict=True):
        influence -= _mean_below(level, pull) / rank.std()  # A row also moves the rank of every other row.
    worst = value - (1 + abs(value)) * float(np.abs(u).max() * np.abs(v).max())
    return _correlation(value + influence - influence.mean(), clusters, max(worst, -3.0))


def _mean_below(levels: Codes, weights: Floats) -> Floats:
    """For each row, the weight on lower levels and half that on its own, per row."""
    totals = np.bincount(levels, weights)
    return np.asarray((np.cumsum(totals) - totals / 2)[levels] / len(levels), float)


def _correlation(values: Floats, clusters: Codes, worst: float) -> Estimate:
    """`worst` is the value of a row on which the raters flatly disagree."""
    low, high = min(worst, -1.0, float(values.min())), max(1.0, float(values.max()))
    return mean_interval(values, clusters, low - 1e-9, high).within(-1, 1)
