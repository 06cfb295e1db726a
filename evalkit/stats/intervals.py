"""95% intervals for a mean, which hold their coverage at twenty rows and near the ends of a scale."""

import math
from dataclasses import dataclass

from scipy.special import gammaincinv, stdtrit

from evalkit.stats.moments import Codes, Floats, Moments

ALPHA = 0.05
_FEW = 4.0


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. NaN where unknown."""

    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan


def mean_interval(values: Floats, clusters: Codes, low: float | None, high: float | None) -> Estimate:
    """The mean of scores on a scale from `low` to `high`. Rows that share a cluster number are not independent."""
    return interval_of(Moments.of(values, clusters), low, high)


def interval_of(moments: Moments, low: float | None, high: float | None) -> Estimate:
    """`mean_interval`, from moments that may have been added up over partitions."""
    if moments.clusters < 2:
        return Estimate(moments.mean if moments.rows else math.nan)
    mean, rows = moments.mean, moments.rows
    size = rows**2 / moments.sums[0, 2]
    v, k3, k4 = (float(moments.sums[i, 0]) / rows**i for i in (2, 3, 4))
    if v <= (1e-10 * mean) ** 2:
        if low is None or high is None:
            return Estimate(mean)
        v, skew, bend, doubt = 0.0, 0.0, -1.0, 1.0
    else:
        skew, doubt = k3 / v, math.exp(-v * v / k4 / _FEW)
        bend = min(0.0, max(-1.0, (size * (k4 / v**2 - k3**2 / v**3) - 3) / 2))
    t = float(stdtrit(max(size - 1, 1), 1 - ALPHA / 2))

    def reach(sign: int, end: float | None) -> float:
        room = math.inf if end is None else sign * (end - mean)
        if room <= 0:
            return 0.0
        slope, curve = sign * skew, bend
        if end is not None:
            slope += doubt * (room / size - v / room - slope)
            curve += doubt * (-1 - curve)
        base = v * size / max(size - 1 - curve, 0.5)
        a, b = 1 / t**2 - curve / size, slope / 2
        far = (b + math.sqrt(b * b + a * base)) / a
        if v and end is not None and (shape := room**2 / v) < 10:
            far = max(far, room * (1 - float(gammaincinv(shape, ALPHA)) / shape))
        return min(far, room)

    return Estimate(mean, float(mean - reach(-1, low)), float(mean + reach(1, high)))
