"""Several tests at once, and how many rows a test needs."""

import math

import numpy as np
import scipy

from evalkit.stats.intervals import ALPHA, Difference
from evalkit.stats.moments import Floats

POWER = 0.8


def holm(p_values: Floats) -> Floats:
    """P-values raised so that the chance of any false claim among them stays within the level. NaN is no test.

    >>> holm(np.array([0.01, 0.04, np.nan])).tolist()
    [0.02, 0.04, nan]
    """
    tests = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = p_values.copy()
    corrected[tests] = np.minimum(np.maximum.accumulate(p_values[tests] * np.arange(len(tests), 0, -1)), 1)
    return corrected


def rows_needed(difference: Difference, rows: int, tests: int = 1) -> float:
    """How many rows in all would detect a true difference of this size four times in five."""
    if not difference.mean:
        return math.inf
    z = float(scipy.special.ndtri(1 - ALPHA / tests / 2) + scipy.special.ndtri(POWER))
    # A sample with few changes understates their spread, which the interval allows for.
    spread = max(
        difference.standard_error, (difference.high - difference.low) / 2 / float(scipy.special.ndtri(1 - ALPHA / 2))
    )
    return rows * (z * spread / difference.mean) ** 2
