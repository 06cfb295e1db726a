import numpy as np
import pandas as pd
import pytest

import evalkit as ek


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "prompt": [f"q{n % 100}" for n in range(200)],
            "candidate": ["old"] * 100 + ["new"] * 100,
            "topic": random.choice(np.array(["a", "b", None]), 200),
            "response": random.choice(np.array(["yes", "no", None]), 200, p=[0.6, 0.3, 0.1]),
            "reference": "yes",
        }
    )
    return frame.set_axis(random.integers(0, 50, 200))


def test_table_is_the_dataset_plus_scores_and_the_dataset_is_untouched(rows):
    before = rows.copy(deep=True)
    result = ek.evaluate(rows, ["exact_match"])
    assert list(result.table) == [*rows, "exact_match/score", "exact_match/error"]
    pd.testing.assert_frame_equal(result.table[list(rows)], rows)
    result.table.iloc[0, 0] = "changed"
    pd.testing.assert_frame_equal(rows, before)


def test_summary_agrees_with_pandas(rows):
    result = ek.evaluate(rows, ["exact_match"])
    right = (rows["response"] == "yes").astype(float).where(rows["response"].notna())
    for line in result.summary_by("topic").itertuples():
        topic = rows["topic"].isna() if pd.isna(line.topic) else rows["topic"] == line.topic
        own = right[(topic & (rows["candidate"] == line.candidate)).to_numpy()]
        assert (line.mean, line.std, line.pass_rate) == pytest.approx((own.mean(), own.std(), own.mean()))
        assert (line.scored, line.failed, line.not_applicable) == (own.count(), own.isna().sum(), 0)
        assert line.low < line.mean < line.high
    assert len(result.summary_by("topic")) == 6
    assert result.summary["candidate"].tolist() == ["old", "new"]
    assert result.metrics["new/exact_match/mean"] == pytest.approx(right.iloc[100:].mean())


def test_a_table_can_be_evaluated_again(rows):
    first = ek.evaluate(rows, ["exact_match"]).table
    pd.testing.assert_frame_equal(ek.evaluate(first, ["exact_match"]).table, first)


def test_slicing_by_an_unknown_column_suggests_one(rows):
    with pytest.raises(ek.InputError, match="Did you mean 'topic'"):
        ek.evaluate(rows, ["exact_match"]).summary_by("topics")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["general_quality", "grounding"]}, r"grounding needs a 'context' column.*columns=\{'context'"),
        ({"metrics": []}, "empty"),
        ({"dataset": pd.DataFrame({"prompt": [], "response": []})}, "no rows"),
        ({"columns": {"response": "anser"}}, "'anser'"),
        ({"votes": 0}, "votes"),
        ({"vote": 3}, "Did you mean 'votes'"),
    ],
)
def test_what_is_wrong_for_the_whole_run_raises_before_any_call(server, rows, arguments, message):
    with pytest.raises(ek.InputError, match=message):
        ek.evaluate(**{"dataset": rows} | arguments)
    assert not server.requests


def test_a_column_is_found_in_any_letter_case(rows):
    result = ek.evaluate(rows.rename(columns={"topic": "Topic"}).fillna("gap"), ["exact_match"])
    assert set(result.summary_by("topic")["Topic"]) == {"a", "b", "gap"}
    assert len(result.compare("old", "new", by="topic").summary) == 3
    assert "Topic" in result.to_html(columns=["topic"])


def test_slices_of_numbers_held_as_text_are_in_numeric_order():
    rows = [{"response": "a", "reference": "a", "turn": turn} for turn in ("10", "2", None, "1")]
    assert ek.evaluate(rows, "exact_match").summary_by("turn")["turn"].tolist()[:3] == ["1", "2", "10"]
