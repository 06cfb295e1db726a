from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import cohens_kappa

from evalkit.stats.agreement import kappa, rank_correlation
from evalkit.stats.correction import corrected_mean
from evalkit.stats.intervals import mean_interval
from evalkit.stats.length import length_controlled
from evalkit.stats.ranking import bradley_terry, rank_ranges


def raters(n=1500):
    rng = np.random.default_rng(0)
    first = rng.binomial(4, 0.6, n)
    return first, np.clip(first + rng.choice([-1, 0, 0, 1], n), 0, 4), np.arange(n)


def judged(rng, labels, rows, rate=0.7, passed=0.95, missed=0.3):
    truth = rng.random(rows) < rate
    scores = rng.random(rows) < np.where(truth, passed, missed)
    return np.where(np.arange(rows) < labels, truth, np.nan), scores * 1.0, np.arange(rows)


def test_kappa_agrees_with_scikit_learn_and_statsmodels():
    first, second, rows = raters()
    ours, theirs = kappa(first, second, rows), cohens_kappa(stats.contingency.crosstab(first, second).count)
    assert ours.mean == pytest.approx(cohen_kappa_score(first, second))
    assert (ours.low, ours.high) == pytest.approx((theirs.kappa_low, theirs.kappa_upp), abs=1e-3)


def test_rank_correlation_agrees_with_scipy_and_a_bootstrap():
    first, second, rows = raters(600)
    ours = rank_correlation(first, second, rows)
    assert ours.mean == pytest.approx(stats.spearmanr(first, second).statistic)
    draws = np.random.default_rng(1).integers(0, 600, (1500, 600))
    again = stats.pearsonr(*(stats.rankdata(each[draws], axis=1) for each in (first, second)), axis=1).statistic
    assert (ours.low, ours.high) == pytest.approx(np.quantile(again, [0.025, 0.975]), abs=5e-3)


@pytest.mark.parametrize("figure", [kappa, rank_correlation])
@pytest.mark.parametrize("sign", [1, -1])
def test_perfect_agreement_or_disagreement_is_still_uncertain(figure, sign):
    first = np.arange(12) % 2
    estimate = figure(first, first[::sign], np.arange(12))
    assert estimate.mean == pytest.approx(sign) and estimate.high - estimate.low > 0.3


def test_the_corrected_score_agrees_with_ppi_python():
    # From ppi-python 0.2.3 on these same rows: ppi_mean_pointestimate, and ppi_mean_ci with alpha=0.05.
    few, many = (corrected_mean(*judged(np.random.default_rng(n), n, 10 * n), 0, 1) for n in (50, 2000))
    assert (few.mean, many.mean) == pytest.approx((0.7783881443298968, 0.7150454390914897), abs=1e-9)
    assert (many.low, many.high) == pytest.approx((0.70017, 0.72992), abs=1e-3)
    assert few.low < 0.71340 and few.high > 0.84337


@pytest.mark.parametrize("labels", [20, 50])
def test_the_corrected_score_covers_where_the_textbook_interval_does_not(labels):
    rng = np.random.default_rng(labels)
    estimates = [corrected_mean(*judged(rng, labels, 500, 0.9, 0.97, 0.2), 0, 1) for _ in range(400)]
    assert np.mean([each.low <= 0.9 <= each.high for each in estimates]) >= 0.93


def test_a_useless_judge_never_widens_the_interval():
    rng = np.random.default_rng(3)
    for _ in range(100):
        labels, scores, rows = judged(rng, 20, 100, passed=0.8, missed=0.8)
        ours, alone = corrected_mean(labels, scores, rows, 0, 1), mean_interval(labels[:20], rows[:20], 0, 1)
        assert 0 <= ours.low <= ours.mean <= ours.high <= 1
        assert 0.1 < ours.high - ours.low <= alone.high - alone.low + 1e-12


def test_length_control_removes_a_planted_bias_and_agrees_with_statsmodels():
    rng = np.random.default_rng(4)
    extra = rng.normal(200, 300, 3000)
    wins = (rng.random(3000) < expit(2 * np.tanh(extra / 300))) * 1.0
    ours = length_controlled(wins, extra, np.arange(3000))
    assert wins.mean() > 0.65 and ours.low < 0.5 < ours.high
    fit = sm.Logit(wins, sm.add_constant(np.tanh(extra / extra.std()))).fit(disp=False)
    assert (ours.mean, ours.low, ours.high) == pytest.approx(expit([fit.params[0], *fit.conf_int()[0]]), abs=2e-3)


@pytest.mark.parametrize("wins", [lambda extra: extra > 0, np.ones_like, lambda extra: extra * 0 + 0.5])
def test_length_control_stays_finite_when_outcomes_are_certain(wins):
    extra = np.arange(-20.5, 20)
    estimate = length_controlled(wins(extra) * 1.0, extra, np.arange(41))
    assert 0 <= estimate.low < estimate.mean < estimate.high <= 1


def test_bradley_terry_agrees_with_logistic_regression():
    scores = np.random.default_rng(5).gumbel(size=(3, 2000)) + np.array([[1], [0], [-0.02]])
    games = {(i, j): (scores[i] > scores[j]) * 1.0 for i, j in combinations(range(3), 2)}
    ours = bradley_terry(games, np.arange(2000))
    coding = np.array([[1, 0], [0, 1], [-1, -1]])
    design = np.repeat([coding[i] - coding[j] for i, j in games], 2000, axis=0)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": np.tile(np.arange(2000), 3)}}
    fit = sm.Logit(np.concatenate(list(games.values())), design).fit(disp=False, **clustered)
    for figure, strength, interval in zip(ours, fit.params, fit.conf_int(), strict=False):
        assert (figure.mean, figure.low, figure.high) == pytest.approx((strength, *interval), abs=2e-3)
    leads = {pair: 2 * won - 1 for pair, won in games.items()}
    assert rank_ranges(leads, np.arange(2000)) == [(1, 1), (2, 3), (2, 3)]
