"""What people would have scored every row, from their labels on a few and a judge's scores on all.

This is prediction-powered inference with a tuned weight (PPI++, Angelopoulos et al. 2023). Its textbook interval is too
narrow with few labels, because the judge's errors are rare and a small sample misses them.
"""

import math
from dataclasses import astuple

import numpy as np

from evalkit.stats.intervals import Estimate, critical_t, mean_interval
from evalkit.stats.moments import Codes, Floats, cluster_totals


def corrected_mean(
    labels: Floats, scores: Floats, clusters: Codes, low: float | None, high: float | None, most_weight: float = 1
) -> Estimate:
    """`labels` is NaN off a random sample of the rows, and lies between `low` and `high`.

    `most_weight` caps how much a point of score may count for; lift it where scores and labels differ in scale.
    """
    labelled = ~np.isnan(labels)
    truth, judged, others = labels[labelled], scores[labelled], scores[~labelled]
    alone = mean_interval(truth, clusters[labelled], low, high)
    if (
        len(others) < 2
        or len(truth) < 3
        or not np.ptp(judged)
        or (covariance := np.cov(truth, judged, ddof=0)[0, 1]) <= 0
    ):
        return alone
    weight = min(covariance / scores.var(ddof=1) * len(others) / len(scores), most_weight)
    mean = float(truth.mean() + weight * (others.mean() - judged.mean()))

    # The interval comes from the line fitted to the labelled rows, which leaves only the judge's errors as residuals.
    slope = min(float(covariance / judged.var()), most_weight)
    values = truth + slope * (scores.mean() - judged)
    errors = mean_interval(
        values,
        clusters[labelled],
        None if low is None else low + slope * (scores.mean() - scores.max()),
        None if high is None else high + slope * (scores.mean() - scores.min()),
    )
    # Fitting the slope costs a degree of freedom, and more where the labelled rows are unlike the rest.
    cost = math.sqrt((len(truth) - 1) / (len(truth) - 2) * (1 + (scores.mean() - judged.mean()) ** 2 / judged.var()))
    own = np.zeros(len(scores))
    own[labelled] = (values - errors.mean) / len(values)
    own, rest = cluster_totals(clusters, own, slope * (scores - scores.mean()) / len(scores))
    extra = critical_t(len(own)) * math.sqrt(max(float(rest @ (rest + 2 * own)), 0))
    below, above = (math.hypot(cost * reach, extra) for reach in (errors.mean - errors.low, errors.high - errors.mean))
    estimate = Estimate(mean, min(errors.mean - below, mean), max(errors.mean + above, mean))
    estimate = estimate.within(-math.inf if low is None else low, math.inf if high is None else high)
    # The weight is chosen to do no worse than the labels alone, so their interval's width is a ceiling.
    shrink = min((alone.high - alone.low) / (estimate.high - estimate.low), 1)
    return Estimate(*(estimate.mean + shrink * (end - estimate.mean) for end in astuple(estimate)))
