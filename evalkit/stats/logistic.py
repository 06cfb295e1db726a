"""Logistic regression on shares, which stays finite when one side always wins."""

import numpy as np
import scipy

from evalkit.stats.moments import Floats

_MOST_STEPS = 100


def fit_logistic(design: Floats, shares: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The coefficients and the inverse of their information matrix, by Firth's penalised likelihood.

    Each row of `design` stands for `weights` trials, of which `shares` were won.
    """
    trials = np.ones(len(shares)) if weights is None else weights
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        chances = scipy.special.expit(design @ coefficients)
        variances = trials * chances * (1 - chances)
        inverse = np.linalg.pinv((design.T * variances) @ design, hermitian=True)
        leverage = variances * ((design @ inverse) * design).sum(axis=1)
        step = inverse @ design.T @ (trials * (shares - chances) + leverage * (0.5 - chances))
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return coefficients, inverse
