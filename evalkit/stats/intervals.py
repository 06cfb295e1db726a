"""95% intervals for a mean, which hold their coverage at twenty rows and near the ends of a scale.

One method serves rates, ratings and continuous scores. As in Wilson's interval, a value is kept when the observed
mean is within t standard errors of it, with the variance that *that value* would imply. The variance is taken to be
quadratic in the mean, with slope and bend read from the third and fourth moments. For pass/fail scores this is exactly
Wilson's interval with Student's t for z; for bell-shaped scores it is Student's interval.
"""

import math
from dataclasses import dataclass

import scipy

from evalkit.stats.moments import Codes, Floats, Moments

ALPHA = 0.05

# When about this few rows carry the variance, rarer and farther scores may be missing from the sample.
# Both were set by the simulation in benchmarks/intervals.py.
_FEW_ROWS = 4.0
_FEW_CHANGES = 2.4


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. NaN where unknown."""

    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def within(self, low: float, high: float) -> "Estimate":
        """Cut off at the ends of a scale."""
        return Estimate(*(min(max(each, low), high) for each in (self.mean, self.low, self.high)))


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands where a figure cannot be had, and says why.

    >>> Unknown("it takes 10 labels, and there are 3")
    unknown: it takes 10 labels, and there are 3
    """

    reason: str
    mean = low = high = None

    def __repr__(self) -> str:
        return f"unknown: {self.reason}"


@dataclass(frozen=True, slots=True)
class Difference(Estimate):
    """A mean difference, with the two-sided p-value that matches its interval."""

    p_value: float = math.nan
    standard_error: float = math.nan


def mean_interval(values: Floats, clusters: Codes, low: float | None, high: float | None) -> Estimate:
    """The mean of scores on a scale from `low` to `high`. Rows that share a cluster number are not independent.

    >>> import numpy as np
    >>> round(mean_interval(np.ones(20), np.arange(20), 0, 1).low, 2)
    0.82
    """
    return interval_of(Moments.of(values, clusters), low, high)


def interval_of(moments: Moments, low: float | None, high: float | None) -> Estimate:
    """`mean_interval`, from moments that may have been added up over partitions."""
    if (sides := _sides(moments, low, high)) is None:
        return Estimate(moments.mean if moments.rows else math.nan)
    return Estimate(moments.mean, moments.mean - sides[0].reach, moments.mean + sides[1].reach)


def difference_interval(differences: Floats, clusters: Codes, span: float) -> Difference:
    """The mean of paired differences, none of which could be larger than `span` either way."""
    moments = Moments.of(differences, clusters)
    mean = moments.mean if moments.rows else math.nan
    if not span or (sides := _sides(moments, -span, span, paired=True)) is None:
        return Difference(mean)
    p_value, toward_zero = 1.0, int(mean < 0)
    if squares := float(differences @ differences):
        # Were there no true difference, the changes still unseen would mirror those seen, and not span the scale.
        size = max(math.sqrt(float(differences**2 @ differences**2) / squares), abs(mean))
        null = (_sides(moments, -size, size, paired=True) or sides)[toward_zero]
        if (p_value := null.p_value(abs(mean))) < ALPHA:
            sides[toward_zero] = null
    below, above = sides
    return Difference(mean, mean - below.reach, mean + above.reach, p_value, math.sqrt(below.variance))


def critical_t(clusters: float) -> float:
    """How many standard errors a 95% interval reaches, given this many independent units."""
    return float(scipy.special.stdtrit(max(clusters - 1, 1), 1 - ALPHA / 2))


@dataclass(frozen=True, slots=True)
class _Side:
    """Were the true mean `d` away on this side, the estimate's variance would be `variance + slope*d + bend*d*d`."""

    variance: float
    slope: float
    bend: float
    room: float
    """The distance to the end of the scale."""
    clusters: float

    @property
    def reach(self) -> float:
        if self.room <= 0:
            return 0.0
        a, b = critical_t(self.clusters) ** -2 - self.bend, self.slope / 2
        reach = (b + math.sqrt(b * b + a * self.variance)) / a
        if (misses := self.room**2 / self.variance if self.variance else math.inf) < 10:
            # Wilson stops short when only a few rows miss the end. Brown, Cai and DasGupta use a Poisson bound there.
            reach = max(reach, self.room * (1 - float(scipy.special.gammaincinv(misses, ALPHA)) / misses))
        return min(reach, self.room)

    def p_value(self, distance: float) -> float:
        if not distance:
            return 1.0
        variance = self.variance + self.slope * distance + self.bend * distance**2
        return (
            2 * float(scipy.special.stdtr(max(self.clusters - 1, 1), -distance / math.sqrt(variance)))
            if variance > 0
            else 0.0
        )


def _sides(moments: Moments, low: float | None, high: float | None, paired: bool = False) -> list[_Side] | None:
    """The side below the mean, then the side above. None where the rows say nothing of the spread."""
    if moments.clusters < 2:
        return None
    mean, rows = moments.mean, moments.rows
    clusters = rows**2 / float(moments.sums[0, 2])  # Kish: clusters of unequal size count as fewer.
    # The variance is known less well still, since the largest clusters weigh most in it (Bell and McCaffrey).
    units = (clusters + float(moments.sums[0, 2] ** 2 / moments.sums[0, 4])) / 2
    second, third, fourth = (float(moments.sums[power, 0]) / rows**power for power in (2, 3, 4))
    if second <= (1e-10 * mean) ** 2 or not fourth:  # Constant, but for rounding.
        if low is None or high is None:
            return None
        second, skew, bend, doubt = 0.0, 0.0, -1.0, 1.0
    else:
        skew, doubt = third / second, math.exp(-(second**2) / fourth / (_FEW_CHANGES if paired else _FEW_ROWS))
        bend = min(0.0, max(-1.0, (clusters * (fourth / second**2 - skew**2 / second) - 3) / 2))
    sides = []
    for sign, end in ((-1, low), (1, high)):
        room = math.inf if end is None else sign * (end - mean)
        slope, curve = sign * skew, bend
        if paired and sign * mean < 0:
            # A difference nears zero as changes turn round, not as they vanish. For pass or fail, this is McNemar's.
            slope = max(slope, -2 * bend * abs(mean) / clusters)
        if 0 < room < math.inf:
            # In so far as the moments are in doubt, assume that the unseen scores lie at the end of the scale.
            slope += doubt * (room / clusters - second / room - slope)
            curve += doubt * (-1 - curve)
        sides.append(_Side(second * clusters / max(clusters - 1 - curve, 0.5), slope, curve / clusters, room, units))
    return sides
