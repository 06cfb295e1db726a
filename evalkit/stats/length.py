"""The win rate that a candidate would have if its responses were as long as the baseline's (Dubois et al. 2024)."""

import numpy as np
import scipy

from evalkit.stats.intervals import Estimate, Unknown, critical_t, mean_interval
from evalkit.stats.logistic import fit_logistic
from evalkit.stats.moments import Codes, Floats, cluster_totals

FEWEST_ROWS = 20
MOST_ONE_SIDED = 0.9


def length_controlled(wins: Floats, extra_length: Floats, clusters: Codes) -> Estimate | Unknown:
    """`wins` run from 0 to 1, and `extra_length` is the candidate's length less the baseline's.

    Fits `logit P(win) = level + slope * tanh(extra_length / sd)` and reads it at no extra length.
    """
    if len(np.unique(clusters)) < FEWEST_ROWS:
        return Unknown(f"it takes at least {FEWEST_ROWS} independent rows to tell length from quality")
    for side, share in (("candidate", (extra_length > 0).mean()), ("baseline", (extra_length < 0).mean())):
        if share > MOST_ONE_SIDED:
            return Unknown(f"the {side} is longer on {share:.0%} of rows, so too few show what happens at equal length")
    if not extra_length.any() or (not np.ptp(wins) and 0 < wins[0] < 1):
        return mean_interval(wins, clusters, 0, 1)
    design = np.column_stack([np.ones(len(wins)), np.tanh(extra_length / extra_length.std())])
    coefficients, inverse = fit_logistic(design, wins)
    chances = scipy.special.expit(design @ coefficients)
    leverage = chances * (1 - chances) * ((design @ inverse) * design).sum(axis=1)
    # Dividing by what the fit left free restores the spread that it absorbed.
    (totals,) = cluster_totals(clusters, design @ inverse[0] * (wins - chances) / (1 - np.minimum(leverage, 0.9)))
    # With few losses that spread is too small, so the model's own is a floor, less the part that ties take out of it.
    floor = inverse[0, 0] * (1 - (wins @ (1 - wins)) / (chances @ (1 - chances)))
    reach = critical_t(len(totals)) * float(np.sqrt(max(totals @ totals, floor)))
    return Estimate(*map(float, scipy.special.expit(coefficients[0] + np.array([0, -reach, reach]))))
