"""How often each 95% interval holds the truth, and how wide it is, by seeded simulation.

    python benchmarks/intervals.py [--draws 2000] [--only corrected] [--cells]

"Needed" is the width of an interval that knew the estimate's true standard error: 3.92 of them.
Exits with 1 if a gated family covers under 93%, is over 1.3 times as wide as needed from 50 rows up,
or claims a difference that is not there in over 6% of runs.

Families marked "rare" are gated on coverage alone. In them, under 8% of pairs differ, or the judge errs on at most 3%
of rows. Fifty rows often show no such event, and an interval must then allow for a rate of 5% either way, or it would
fail where that is the truth. That alone is more than 1.3 times the width for a known standard error.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from scipy.stats import binom, multivariate_normal

from evalkit.stats.agreement import kappa, rank_correlation
from evalkit.stats.correction import corrected_mean
from evalkit.stats.intervals import ALPHA, Estimate, difference_interval, mean_interval
from evalkit.stats.length import length_controlled
from evalkit.stats.ranking import bradley_terry

SIZES = (20, 50, 200)
RATES = (0.5, 0.7, 0.8, 0.9, 0.95)
UNLABELLED = 1000
GATED = ("rate", "mean", "clustered", "win rate", "paired difference", "corrected score")
JUDGES = {"weak": (0.95, 0.6), "good": (0.97, 0.8), "even": (0.85, 0.85), "near-perfect": (0.99, 0.95)}
"""The shares of good rows passed and of bad rows failed."""


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    truth: float
    draw: Callable[[np.random.Generator, int], Estimate]


def alone(values, low=0, high=1):
    return mean_interval(np.asarray(values, float), np.arange(len(values)), low, high)


def rating(rate, rng, n):
    return alone(1 + rng.binomial(4, rate, n), 1, 5)


def polarised_rating(rate, rng, n):
    return alone(np.where(rng.random(n) < rate, 5, rng.integers(1, 5, n)), 1, 5)


def continuous(rate, concentration, rng, n):
    return alone(rng.beta(rate * concentration, (1 - rate) * concentration, n))


def clustered(rate, correlation, sizes, rng, n):
    """`n` tasks, each with its own pass rate and several trials."""
    concentration = 1 / correlation - 1
    tasks = np.repeat(np.arange(n), rng.choice(sizes, n))
    rates = rng.beta(rate * concentration, (1 - rate) * concentration, n)
    return mean_interval((rng.random(len(tasks)) < rates[tasks]) * 1.0, tasks, 0, 1)


def win_rate(rate, rng, n):
    ties = min(0.3, 1 - rate)
    return alone(rng.choice([1, 0.5, 0], n, p=[rate - ties / 2, ties, 1 - rate - ties / 2]))


def paired(before, after, correlation, rng, n, trials=1):
    shared, own = rng.normal(size=(n, 1)), rng.normal(size=(2, n, trials))
    latent = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    changes = (latent[1] < ndtri(after)) * 1.0 - (latent[0] < ndtri(before))
    return difference_interval(changes.ravel(), np.repeat(np.arange(n), trials), 1)


def paired_ratings(before, after, rng, n):
    return difference_interval(rng.binomial(4, after, n) * 1.0 - rng.binomial(4, before, n), np.arange(n), 4)


def paired_continuous(shift, rng, n):
    return difference_interval(rng.beta(8 + 20 * shift, 12 - 20 * shift, n) - rng.beta(8, 12, n), np.arange(n), 1)


def judged(rate, judge, rng, n):
    truth = rng.random(n) < rate
    passed, failed = JUDGES[judge]
    return truth * 1.0, (rng.random(n) < np.where(truth, passed, 1 - failed)) * 1.0


def first_labelled(truth, n):
    return np.where(np.arange(len(truth)) < n, truth, np.nan)


def corrected(rate, judge, rng, n):
    truth, scores = judged(rate, judge, rng, n + UNLABELLED)
    return corrected_mean(first_labelled(truth, n), scores, np.arange(len(truth)), 0, 1)


def corrected_rating(rate, rng, n):
    truth = 1.0 + rng.binomial(4, rate, n + UNLABELLED)
    scores = np.clip(truth + rng.choice([-1, 0, 1], len(truth), p=[0.1, 0.6, 0.3]), 1, 5)
    return corrected_mean(first_labelled(truth, n), scores, np.arange(len(truth)), 1, 5)


def corrected_clustered(rate, rng, n):
    """Four trials of each task, and labels on rows drawn at random."""
    rates = np.repeat(rng.beta(rate * 2, (1 - rate) * 2, 60), 4)
    truth, scores = judged(rates, "even", rng, len(rates))
    labels = np.where(rng.permutation(len(rates)) < n, truth, np.nan)
    return corrected_mean(labels, scores, np.arange(len(rates)) // 4, 0, 1)


def textbook(rate, judge, rng, n):
    truth, scores = judged(rate, judge, rng, n + UNLABELLED)
    labels, ours, others = truth[:n], scores[:n], scores[n:]
    weight = np.clip(np.cov(labels, ours, ddof=0)[0, 1] / (1 + n / UNLABELLED) / scores.var(ddof=1), 0, 1)
    mean = labels.mean() + weight * (others.mean() - ours.mean())
    reach = 1.96 * np.sqrt((labels - weight * ours).var() / n + weight**2 * others.var() / UNLABELLED)
    return Estimate(mean, mean - reach, mean + reach)


def controlled(rate, rng, n):
    extra = rng.normal(150, 300, n)
    wins = rng.random(n) < expit(logit(rate) + 1.5 * np.tanh(extra / 300))
    estimate = length_controlled(wins * 1.0, extra, np.arange(n))
    return estimate if isinstance(estimate, Estimate) else Estimate()


def ranked(gap, rng, n):
    scores = rng.gumbel(size=(4, n)) + gap * np.array([[1.5], [0.5], [-0.5], [-1.5]])
    games = {(i, j): (scores[i] > scores[j]) * 1.0 for i, j in combinations(range(4), 2)}
    return bradley_terry(games, np.arange(n))[0]


def agreement(figure, rate, judge, rng, n):
    truth, scores = (each.astype(int) for each in judged(rate, judge, rng, n))
    return figure(truth, scores, np.arange(n)) if np.ptp(truth) and np.ptp(scores) else Estimate()


def spearman(correlation, rng, n):
    first, noise = rng.normal(size=(2, n))
    return rank_correlation(first, correlation * first + np.sqrt(1 - correlation**2) * noise, np.arange(n))


def changing(before, after, correlation):
    """The share of pairs that differ."""
    both = multivariate_normal.cdf(ndtri([before, after]), cov=[[1, correlation], [correlation, 1]])
    return before + after - 2 * both


def rare(family, is_rare):
    return f"{family}, rare" if is_rare else family


def cases() -> Iterator[Case]:
    for rate in RATES:
        yield Case("mean", f"1-5 ratings at {rate}", 1 + 4 * rate, partial(rating, rate))
        yield Case("mean", f"{rate} are 5s", 5 * rate + 2.5 * (1 - rate), partial(polarised_rating, rate))
        for spread in (3, 20):
            yield Case("mean", f"beta({spread}) at {rate}", rate, partial(continuous, rate, spread))
        for alike, sizes in product((0.1, 0.5), ([4], [1, 2, 4, 9])):
            yield Case("clustered", f"{rate}, icc {alike}, {sizes}", rate, partial(clustered, rate, alike, sizes))
        yield Case("win rate", f"{rate}", rate, partial(win_rate, rate))
        for drop, alike in product((0, 0.05, 0.15), (0.3, 0.8)):
            name, changes = f"{rate} less {drop}, r {alike}", changing(rate, rate - drop, alike)
            yield Case(
                rare("paired difference", changes < 0.08), name, -drop, partial(paired, rate, rate - drop, alike)
            )
        if rate < 0.9:
            gain = (1 - rate) / 4
            draw = partial(paired, rate, rate + gain, 1)
            yield Case(rare("paired difference", gain < 0.08), f"only gains, {gain:.3f}", gain, draw)
        yield Case("paired difference", f"{rate}, 4 trials", 0, partial(paired, rate, rate, 0.5, trials=4))
        for drop in (0, 0.1):
            draw = partial(paired_ratings, rate, rate - drop)
            yield Case("paired difference", f"ratings at {rate} less {drop}", -4 * drop, draw)
        for judge in JUDGES:
            family = rare("corrected score", judge == "near-perfect")
            yield Case(family, f"{rate}, {judge} judge", rate, partial(corrected, rate, judge))
            yield Case("textbook corrected", f"{rate}, {judge} judge", rate, partial(textbook, rate, judge))
        yield Case("corrected score", f"ratings at {rate}", 1 + 4 * rate, partial(corrected_rating, rate))
        yield Case("corrected score", f"{rate}, 60 tasks", rate, partial(corrected_clustered, rate))
        yield Case("length-controlled", f"{rate}", rate, partial(controlled, rate))
    for shift in (0, 0.05):
        yield Case("paired difference", f"continuous, {shift}", shift, partial(paired_continuous, shift))
    for gap in (0, 0.5, 1.5):
        yield Case("Bradley-Terry", f"gap {gap}", 1.5 * gap, partial(ranked, gap))
    for rate, judge in product((0.5, 0.8), ("weak", "good", "even")):
        passed, failed = JUDGES[judge]
        share = rate * passed + (1 - rate) * (1 - failed)
        covariance = rate * (passed - share)
        truth = 2 * covariance / (rate * (1 - share) + share * (1 - rate))
        yield Case("kappa", f"{rate}, {judge} judge", truth, partial(agreement, kappa, rate, judge))
        truth = covariance / np.sqrt(rate * (1 - rate) * share * (1 - share))
        yield Case(
            "rank correlation", f"{rate}, {judge} judge", truth, partial(agreement, rank_correlation, rate, judge)
        )
    for r in (0, 0.5, 0.9):
        yield Case("rank correlation", f"normal, {r}", 6 / np.pi * np.arcsin(r / 2), partial(spearman, r))


def simulate(case: Case, n: int, draws: int) -> dict:
    rng = np.random.default_rng(crc32(f"{case.family} {case.name} {n}".encode()))
    estimates = [each for each in (case.draw(rng, n) for _ in range(draws)) if not np.isnan(each.low)]
    mean, low, high = np.array([(each.mean, each.low, each.high) for each in estimates]).T
    null = case.family.startswith("paired") and not case.truth
    return {
        "family": case.family,
        "case": case.name,
        "n": n,
        "coverage": ((low <= case.truth + 1e-12) & (case.truth - 1e-12 <= high)).mean(),
        "width": (high - low).mean() / (3.92 * mean.std()),
        "false_claims": np.mean([each.p_value < ALPHA for each in estimates]) if null else np.nan,
    }


def settle(case: Case, n: int, draws: int) -> dict:
    """A case that lands near a limit is drawn ten times as often, so that luck does not decide it."""
    line, margin = simulate(case, n, draws), 2.5 * np.sqrt(0.06 * 0.94 / draws)
    near = abs(line["coverage"] - 0.93) < margin or abs(line["false_claims"] - 0.06) < margin
    near |= n >= 50 and abs(line["width"] - 1.3) < 0.05
    return simulate(case, n, 10 * draws) if near and case.family.startswith(GATED) else line


def exact_rates(n: int) -> Iterator[dict]:
    """A rate needs no simulation: every count of passes is weighed by its probability."""
    passes = np.arange(n + 1)
    low, high = np.array([(each.low, each.high) for each in (alone(np.arange(n) < k) for k in passes)]).T
    for rate in np.arange(500, 951) / 1000:
        chances = binom.pmf(passes, n, rate)
        coverage, width = chances @ ((low <= rate) & (rate <= high)), chances @ (high - low)
        needed = 3.92 * np.sqrt(rate * (1 - rate) / n)
        yield {"family": "rate", "case": f"{rate}", "n": n, "coverage": coverage, "width": width / needed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--only", default="", help="run the families whose names start with this")
    parser.add_argument("--cells", action="store_true", help="print every case, not just each family's worst")
    arguments = parser.parse_args()
    lines = [line for n in SIZES for line in exact_rates(n) if "rate".startswith(arguments.only)]
    chosen = [case for case in cases() if case.family.startswith(arguments.only)]
    cells = pd.DataFrame([*lines, *(settle(case, n, arguments.draws) for case in chosen for n in SIZES)])
    cells = cells.reindex(columns=["family", "case", "n", "coverage", "width", "false_claims"])
    if arguments.cells:
        print(cells.pivot(index=["family", "case"], columns="n").dropna(axis=1, how="all").round(3).to_string())
    worst = cells.groupby(["family", "n"], sort=False).agg({"coverage": "min", "width": "max", "false_claims": "max"})
    print(worst.unstack().round(3).to_string(na_rep=""))
    gated = cells[cells.family.str.startswith(GATED)]
    wide = (gated.n >= 50) & (gated.width > 1.3) & ~gated.family.str.endswith("rare")
    misses = gated[(gated.coverage < 0.93) | wide | (gated.false_claims > 0.06)]
    print(f"\nMisses:\n{misses.round(3).to_string(index=False)}" if len(misses) else "\nNo misses.")
    sys.exit(bool(len(misses)))


if __name__ == "__main__":
    main()
