"""Bradley-Terry strengths: candidate i beats j with probability expit(strength[i] - strength[j])."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evalkit.stats.intervals import Estimate, critical_t
from evalkit.stats.logistic import fit_logistic
from evalkit.stats.moments import Codes, Floats, cluster_totals


@dataclass(frozen=True)
class Standing:
    strength: Estimate
    """In log-odds of beating an average candidate."""
    best_rank: int
    worst_rank: int
    """Counting from 1, the places that the rows cannot rule out."""


def bradley_terry(games: Mapping[tuple[int, int], Floats], clusters: Codes) -> list[Standing]:
    """`games[i, j]` holds, for every case, 1 where candidate i beat j, 0.5 for a tie and 0 for a loss."""
    count = max(map(max, games)) + 1
    design = np.array([np.eye(count)[i] - np.eye(count)[j] for i, j in games])
    rows, *won = cluster_totals(clusters, np.ones(len(clusters)), *games.values())
    totals = np.array(won)
    strengths, inverse = fit_logistic(design, totals.sum(axis=1) / rows.sum(), np.full(len(games), rows.sum()))
    chances = expit(design @ strengths)
    influence = inverse @ design.T @ (totals - np.outer(chances, rows))
    # One imagined upset in each match keeps a clean sweep, or nothing but ties, from looking certain.
    upsets = inverse @ design.T * (rows.mean() * np.maximum(chances, 1 - chances))
    covariance = (influence @ influence.T + upsets @ upsets.T) * len(rows) / (len(rows) - 1)
    variances, t = np.diag(covariance), critical_t(len(rows))
    gaps = np.sqrt(np.maximum(np.add.outer(variances, variances) - 2 * covariance, 0))
    ahead = np.subtract.outer(strengths, strengths) > t * gaps
    return [
        Standing(
            Estimate(*map(float, strengths[i] + t * np.sqrt(variances[i]) * np.array([0, -1, 1]))),
            1 + int(ahead[:, i].sum()),
            count - int(ahead[i].sum()),
        )
        for i in range(count)
    ]
