from itertools import pairwise

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalkit.stats.intervals import difference_interval, interval_of, mean_interval
from evalkit.stats.moments import Moments
from evalkit.stats.significance import holm, rows_needed

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
scored_rows = st.lists(st.tuples(st.integers(0, 20).map(lambda n: n / 20), st.integers(0, 9)), min_size=2, max_size=40)


def alone(values, low=0, high=1):
    return mean_interval(np.asarray(values, float), np.arange(len(values)), low, high)


def ends(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize(("passes", "n"), [(20, 20), (0, 20), (10, 20), (35, 50), (180, 200), (5000, 9000)])
def test_a_rate_gets_wilsons_interval_with_students_t(passes, n):
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, n - 1))
    expected = proportion_confint(passes, n, alpha, "wilson")
    assert ends(alone(np.arange(n) < passes)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("n", [20, 50, 200])
def test_exact_coverage_of_a_rate(n):
    low, high = np.array([ends(alone(np.arange(n) < k)) for k in range(n + 1)]).T
    for rate in np.linspace(0.5, 0.999, 250):
        assert stats.binom.pmf(np.arange(n + 1), n, rate) @ ((low <= rate) & (rate <= high)) >= 0.93, rate


def test_bell_shaped_scores_get_students_interval():
    scores = 0.3 + 0.1 * stats.norm.ppf((np.arange(100) + 0.5) / 100)
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert ends(alone(scores)) == pytest.approx(expected, abs=3e-4)


def test_clusters_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 400, 2000)
    scores = rng.normal(size=400)[clusters] + rng.normal(size=2000)
    fit = sm.OLS(scores, np.ones(2000)).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    assert ends(mean_interval(scores, clusters, None, None)) == pytest.approx(fit.conf_int()[0], abs=4e-3)


def test_copies_of_a_row_add_nothing():
    scores = np.random.default_rng(1).random(30)
    copied = mean_interval(np.repeat(scores, 4), np.repeat(np.arange(30) * 10**12, 4), 0, 1)
    assert ends(copied) == pytest.approx(ends(alone(scores)))


def test_what_cannot_be_known_is_nan():
    assert np.isnan([alone([]).mean, alone([1]).low, alone([7, 7, 7], None, None).high]).all()
    one_group = mean_interval(np.array([0.0, 1, 1]), np.zeros(3, int), 0, 1)
    assert one_group.mean == pytest.approx(2 / 3) and np.isnan(one_group.low)


@quick
@given(scored_rows)
def test_an_interval_holds_its_mean_stays_on_the_scale_and_has_width(rows):
    scores, clusters = map(np.array, zip(*rows, strict=True))
    estimate, mirrored = mean_interval(scores, clusters, 0, 1), mean_interval(5 - 4 * scores, clusters, 1, 5)
    if np.ptp(clusters):
        assert 0 <= estimate.low <= estimate.mean <= estimate.high <= 1
        assert estimate.high - estimate.low > 0.005
        assert (5 - 4 * estimate.high, 5 - 4 * estimate.low) == pytest.approx(ends(mirrored), abs=1e-6)


@quick
@given(scored_rows, st.sampled_from([0, 1e6]))
def test_partitions_add_up_to_the_whole(rows, offset):
    scores, clusters = map(np.array, zip(*rows, strict=True))
    parts = [(start <= clusters) & (clusters < end) for start, end in pairwise([0, 3, 4, 10])]
    first, *rest = (Moments.of(scores[part] + offset, clusters[part]) for part in parts)
    merged = np.array(ends(interval_of(sum(rest, first), offset, offset + 1))) - offset
    assert merged == pytest.approx(ends(mean_interval(scores, clusters, 0, 1)), abs=1e-5, nan_ok=True)


@quick
@given(st.lists(st.sampled_from([-1, -0.25, 0, 0, 0, 0.5, 1]), min_size=6, max_size=60))
def test_a_p_value_agrees_with_its_interval(changes):
    test = difference_interval(np.array(changes, float), np.arange(len(changes)), 1)
    assert (test.p_value < 0.05) == (not test.low <= 0 <= test.high)


def test_p_values_agree_with_the_paired_t_test_and_mcnemar():
    changes = 0.01 + 0.1 * stats.norm.ppf((np.arange(300) + 0.5) / 300)
    expected = stats.ttest_1samp(changes, 0).pvalue
    assert difference_interval(changes, np.arange(300), 1).p_value == pytest.approx(expected, rel=0.02)
    flips = np.repeat([1.0, -1, 0], [60, 40, 900])
    expected = mcnemar([[0, 60], [40, 0]], exact=False, correction=False).pvalue
    assert difference_interval(flips, np.arange(1000), 1).p_value == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("n", [20, 50, 200])
def test_exact_rate_of_false_claims_on_pass_or_fail(n):
    counts = [(up, down) for up in range(25) for down in range(25) if up + down <= n]
    changes = (np.repeat([1.0, -1, 0], [up, down, n - up - down]) for up, down in counts)
    claims = np.array([difference_interval(each, np.arange(n), 1).p_value < 0.05 for each in changes])
    for changed in np.arange(1, 20) / n:
        shares = [changed / 2, changed / 2, 1 - changed]
        assert stats.multinomial.pmf([(a, b, n - a - b) for a, b in counts], n, shares) @ claims <= 0.06, changed


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(2).random(12) ** 3
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_rows_needed_agrees_with_a_power_analysis():
    changes = 0.03 + stats.norm.ppf((np.arange(400) + 0.5) / 400) / 3
    expected = sm.stats.TTestPower().solve_power(0.09, alpha=0.05, power=0.8)
    assert rows_needed(difference_interval(changes, np.arange(400), 2), 400) == pytest.approx(expected, rel=0.02)
