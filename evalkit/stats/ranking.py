"""Bradley-Terry strengths: candidate i beats j with probability expit(strength[i] - strength[j])."""

from collections.abc import Mapping

import numpy as np
import scipy

from evalkit.stats.intervals import ALPHA, Estimate, critical_t, difference_interval
from evalkit.stats.logistic import fit_logistic
from evalkit.stats.moments import Codes, Floats, cluster_totals
from evalkit.stats.significance import holm


def bradley_terry(games: Mapping[tuple[int, int], Floats], clusters: Codes) -> list[Estimate]:
    """Each candidate's log-odds of beating an average one.

    `games[i, j]` holds, for every case, 1 where candidate i beat j, 0.5 for a tie and 0 for a loss.
    """
    count = max(map(max, games)) + 1
    design = np.array([np.eye(count)[i] - np.eye(count)[j] for i, j in games])
    rows, *won = cluster_totals(clusters, np.ones(len(clusters)), *games.values())
    totals = np.array(won)
    strengths, inverse = fit_logistic(design, totals.sum(axis=1) / rows.sum(), np.full(len(games), rows.sum()))
    chances = scipy.special.expit(design @ strengths)
    influence = inverse @ design.T @ (totals - np.outer(chances, rows))
    # One imagined upset in each match keeps a clean sweep, or nothing but ties, from looking certain.
    upsets = inverse @ design.T * (rows.mean() * np.maximum(chances, 1 - chances))
    variances = ((influence**2).sum(axis=1) + (upsets**2).sum(axis=1)) * len(rows) / (len(rows) - 1)
    reaches = critical_t(len(rows)) * np.sqrt(variances)
    return [
        Estimate(*map(float, each)) for each in zip(strengths, strengths - reaches, strengths + reaches, strict=True)
    ]


def rank_ranges(leads: Mapping[tuple[int, int], Floats], clusters: Codes) -> list[tuple[int, int]]:
    """For each candidate, the best and the worst place, counting from 1, that the rows cannot rule out.

    `leads[i, j]` holds, for every case, how far i was ahead of j, from -1 to 1.
    """
    count = max(map(max, leads)) + 1
    tests = [difference_interval(lead, clusters, 1) for lead in leads.values()]
    ahead = np.zeros((count, count), bool)
    for pair, test, p_value in zip(leads, tests, holm(np.array([test.p_value for test in tests])), strict=True):
        ahead[pair if test.mean > 0 else pair[::-1]] = p_value < ALPHA
    return [(1 + int(ahead[:, i].sum()), count - int(ahead[i].sum())) for i in range(count)]
