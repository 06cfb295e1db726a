import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evalkit as ek
from evalkit import types


def table(scores, **columns):
    prompts = [f"Question {n}" for n in range(len(scores))]
    return pd.DataFrame({"prompt": prompts, "response": [str(score) for score in scores], **columns})


def given(name="given", scale=(0, 1)):
    return types.Metric(name=name, custom_function=lambda row: float(row["response"]), score_range=scale)


def scored(scores, **columns):
    return ek.evaluate(table(scores, **columns), given())


def rating(criterion="Is right.", scores=range(1, 6), **fields):
    rubric = types.MetricPromptBuilder(criteria={"Only": criterion}, rating_scores={n: f"Worth {n}." for n in scores})
    return types.LLMMetric(name="mine", prompt_template=rubric, **fields)


@pytest.fixture
def echo(server):
    server.choose = lambda request, item, options: request.material["response"]
    return server


def test_rows_pair_by_identity_and_agree_with_scipy():
    rng = np.random.default_rng(0)
    before = rng.uniform(0.2, 0.7, 300)
    after = before + rng.normal(0.01, 0.05, 300)
    shuffled = table(after).sample(frac=1, random_state=0)
    line = ek.compare(scored(before), ek.evaluate(shuffled, given())).summary.iloc[0]
    expected = stats.ttest_rel(after, before)
    assert line.difference == pytest.approx((after - before).mean())
    assert (line.low, line.high) == pytest.approx(expected.confidence_interval(), abs=3e-4)
    assert line.verdict == "better" and line.sentence.startswith("After is better than before")


def test_changed_rows_come_worst_first_with_their_positions():
    after = ek.evaluate(table([1, 0, 0.5, 0.25]).iloc[::-1], given())
    changed = ek.compare(scored([0, 1, 0.5, 0.5]), after).changed
    assert changed[["prompt", "difference", "change", "row_before", "row_after"]].values.tolist() == [
        ["Question 1", -1, "worse", 1, 2],
        ["Question 3", -0.25, "worse", 3, 0],
        ["Question 0", 1, "better", 0, 3],
    ]


def test_the_rows_asked_for_do_settle_it():
    def line(copies):
        return ek.compare(scored([0, 0, 0, 1, 1, 1, 1, 1] * copies), scored([1, 1, 0, 0, 1, 1, 1, 1] * copies)).summary

    first = line(4).iloc[0]
    assert first.verdict == "unknown" and f"about {first.more_rows:.0f} more rows would settle it" in first.sentence
    assert line(4 + int(first.more_rows) // 8)["verdict"].item() == "better"


def test_no_change_is_not_certainty():
    line = ek.compare(scored([1] * 20), scored([1] * 20)).summary.iloc[0]
    assert (line.verdict, line.p_value) == ("same", 1) and line.low < -0.1 and line.high > 0.1


def test_repeats_are_averaged_and_groups_widen():
    before, after = [0] * 40, [1] * 10 + [0] * 30
    free = ek.compare(scored(before), scored(after)).summary.iloc[0]
    tripled = ek.evaluate(pd.concat([table(after)] * 3), given())
    assert ek.compare(scored(before), tripled).summary.iloc[0][["pairs", "low"]].tolist() == [40, free.low]
    grouped = ek.compare(scored(before, group=np.arange(40) // 10), scored(after)).summary.iloc[0]
    assert (free.verdict, grouped.verdict) == ("better", "unknown")


def test_slices_are_corrected_for_their_number():
    topics = [*np.repeat(list("abcdefghi"), 30), *[None] * 30]
    result = ek.evaluate(
        {"old": table([0] * 300, topic=topics), "new": table([1] * 6 + [0] * 294, topic=topics)}, given()
    )
    summary = result.compare("old", "new", by="topic").summary
    assert len(summary) == 10 and summary["pairs"].eq(30).all()
    first = summary.iloc[0]
    assert first.p_uncorrected < 0.05 < first.p_value == pytest.approx(10 * first.p_uncorrected)
    assert first.verdict == "unknown" and "can be luck" in first.sentence


def test_failures_and_unpaired_rows_are_counted_not_scored():
    comparison = ek.compare(scored([1, 1, "oops", 1, 1]), scored([1, 0, 1]))
    assert comparison.summary.iloc[0][["pairs", "unscored", "unpaired", "difference"]].tolist() == [2, 1, 2, -0.5]
    assert "2 rows of before" in repr(comparison) and "leaves out 1 row" in repr(comparison)


@pytest.mark.parametrize(("before", "after", "words"), [([0], [1], "one row"), (["x"], [1], "no row was scored")])
def test_too_little_to_tell(before, after, words):
    comparison = ek.compare(scored(before), scored(after))
    assert comparison.summary["verdict"].item() == "unknown" and words in repr(comparison)
    assert not re.search(r"\bnan\b", repr(comparison) + comparison.to_html(), re.IGNORECASE)


def test_a_small_change_in_every_row_is_a_difference():
    line = ek.compare(scored([0.5] * 12), scored([0.45] * 12)).summary.iloc[0]
    assert line.verdict == "worse" and line.p_value < 0.01 and line.low < -0.05 < line.high < 0


def test_an_open_scale_still_gives_a_verdict():
    before, after = (ek.evaluate(table([value] * 30), given(scale=None)) for value in (100, 101))
    assert ek.compare(before, after).summary["verdict"].item() == "better"


@pytest.mark.parametrize(("best", "after", "verdict"), [(0, [-2, 2], "worse"), (-2, [-1, -1], "better")])
def test_better_means_nearer_the_best_value(echo, best, after, verdict):
    metric = rating(scores=range(-2, 3), best=best)
    results = (ek.evaluate(table(scores * 10), metric, votes=1) for scores in ([0, 0], after))
    comparison = ek.compare(*results)
    assert comparison.summary["verdict"].item() == verdict and set(comparison.changed["change"]) == {verdict}


def test_another_rubric_or_judge_is_called_out(echo):
    rows = table([1, 2, 3])
    first = ek.evaluate(rows, rating())
    assert not ek.compare(first, first).notes
    assert "different rubrics" in repr(ek.compare(first, ek.evaluate(rows, rating("Is kind."))))
    assert "different scales" in repr(ek.compare(first, ek.evaluate(rows, rating(scores=range(1, 4)))))
    assert "different judges" in ek.compare(first, ek.evaluate(rows, rating(), judge=echo.judge("other"))).to_html()
    echo.version = "scripted-2"
    assert "different versions" in repr(ek.compare(first, ek.evaluate(rows, rating(), replicate=1)))


def test_candidates_are_compared_with_their_namesakes():
    before = ek.evaluate({"a": table([0] * 20), "b": table([1] * 20), "c": table([1] * 20)}, given())
    comparison = ek.compare(before, ek.evaluate({"b": table([0] * 20), "a": table([1] * 20)}, given()))
    assert comparison.summary[["candidate", "verdict"]].values.tolist() == [["b", "worse"], ["a", "better"]]
    assert comparison.notes == ("Left out, being on one side only: c.",)


def test_a_judge_that_rewards_length_is_seen_through(server):
    def longer(request, item, options):
        return (
            "first" if len(request.material["first_response"]) > len(request.material["second_response"]) else "second"
        )

    server.choose = longer
    lengths = {"base": [50] * 40, "wordy": [*range(40, 50), *range(51, 81)], "endless": range(60, 100)}
    result = ek.evaluate(
        {name: table(["x" * n for n in each]) for name, each in lengths.items()}, "pairwise_quality", votes=1
    )
    comparison = result.compare("base", "wordy")
    assert comparison.summary.iloc[0][["difference", "verdict"]].tolist() == [0.25, "better"]
    rates = comparison.win_rates.iloc[0]
    assert rates.win_rate == 0.75 and rates.controlled_low < 0.5 < rates.controlled_high
    assert "longer on 100% of rows" in result.compare("base", "endless").to_html()
    assert result.rank().summary["candidate"].tolist() == ["endless", "wordy", "base"]


def test_a_ranking_uses_only_rows_scored_for_all():
    easy_only = table([1] * 10 + ["failed"] * 30)
    result = ek.evaluate({"dodger": easy_only, "solid": table([1] * 30 + [0] * 10), "poor": table([0] * 40)}, given())
    ranking = result.rank()
    assert (ranking.rows, ranking.left_out) == (10, 30)
    assert ranking.summary["rank"].tolist() == [1, 1, 3] and (ranking.summary["low"] < ranking.summary["high"]).all()
    assert "Cannot tell which is best: dodger or solid." in ranking._repr_html_()


def test_a_shared_page_quotes_rows_only_when_asked(echo):
    rows = table([1, 2]).assign(prompt=["<script>alert(1)</script>", "Private"], secret="unused column")
    before, after = (ek.evaluate(rows.assign(response=score), rating()) for score in "15")
    extras = [ek.compare(before, after)]
    assert "&lt;script&gt;" in extras[0].to_html() and "unused column" not in after.to_html(extras=extras)
    assert "Private" not in after.to_html(rows=False, extras=extras)


def test_mistakes_say_how_to_fix_them():
    result = ek.evaluate({"small": table([0, 1]), "large": table([1, 1])}, given())
    for call, words in [
        (lambda: result.compare("smal", "large"), "Did you mean 'small'"),
        (lambda: result.compare("small", "small"), "two different"),
        (lambda: result.compare("small", "large", by="promt"), "Did you mean 'prompt'"),
        (lambda: ek.compare(result, scored([1])), "share no candidate"),
        (lambda: ek.compare(scored([1]), ek.evaluate(table([1]), given("other"))), "share no metric"),
        (lambda: ek.compare(scored([1]), scored([1], prompt=["Another"])), "No rows pair"),
        (lambda: ek.compare(table([1]), table([1])), "two results"),
        (lambda: scored([1]).rank(), "several candidates"),
    ]:
        with pytest.raises(ek.InputError, match=words):
            call()
