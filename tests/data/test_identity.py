"""Rows pair by id or by inputs, never by position alone."""

import random
import unicodedata

import pandas as pd
import pytest

import evalkit as ek


def answers(model, prompts, /, **columns):
    return pd.DataFrame({"prompt": prompts, "response": [f"{model}:{prompt}" for prompt in prompts], **columns})


def pairs(dataset, **options):
    """Each response of the candidate "new", and the baseline's that it was compared with."""
    table = ek.evaluate(dataset, ["pairwise_quality"], votes=1, **options).table
    new = table[table["response"].str.startswith("new")]
    return dict(zip(new["response"], new["baseline_response"], strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_order_does_not_matter(server, seed):
    prompts = [f"q{n}" for n in range(12)]
    shuffled = random.Random(seed).sample(prompts, len(prompts))
    assert pairs({"old": answers("old", prompts), "new": answers("new", shuffled)}) == {
        f"new:{prompt}": f"old:{prompt}" for prompt in prompts
    }


def test_one_long_table_and_a_named_baseline(server):
    long = pd.concat([answers("new", ["a", "b"], model="new"), answers("old", ["b", "a"], model="old")])
    assert pairs(long, columns={"candidate": "model"}, baseline="old") == {"new:a": "old:a", "new:b": "old:b"}
    with pytest.raises(ek.InputError, match="'new', 'old'"):
        pairs(long, columns={"candidate": "model"}, baseline="older")


def test_a_row_without_a_partner_is_counted_as_failed(server):
    sides = {"old": answers("old", ["a"]), "new": answers("new", ["a", "b"])}
    result = ek.evaluate(sides, ["pairwise_quality"], votes=1)
    assert result.summary[["candidate", "scored", "failed"]].to_numpy().tolist() == [["new", 1, 1]]
    assert "no response that pairs" in result.table["pairwise_quality/error"][2]


def test_equivalent_unicode_and_a_changed_system_instruction_still_pair(server):
    decomposed = unicodedata.normalize("NFD", "안녕")
    sides = {
        "old": answers("old", ["안녕"], system="Be brief."),
        "new": answers("new", [decomposed], system="Be kind."),
    }
    assert pairs(sides) == {f"new:{decomposed}": "old:안녕"}


def test_ids_that_disagree_with_the_inputs_need_the_users_word(server):
    sides = {"old": answers("old", ["a", "b"], id=[1, 2]), "new": answers("new", ["b", "a"], id=[1, 2])}
    with pytest.raises(ek.InputError, match=r"id 1 have different inputs.*columns="):
        pairs(sides)
    assert not server.requests
    assert pairs(sides, columns={"id": "id"}) == {"new:b": "old:a", "new:a": "old:b"}
    assert pairs(sides, columns={"id": None}) == {"new:b": "old:b", "new:a": "old:a"}


def test_an_id_of_several_columns(server):
    sides = {
        "old": answers("old", ["a", "b"], book=[1, 2], page=[2, 1]),
        "new": answers("new", ["c", "d"], book=[2, 1], page=[1, 2]),
    }
    assert pairs(sides, columns={"id": ["book", "page"]}) == {"new:c": "old:b", "new:d": "old:a"}


def test_nothing_pairing_is_an_error(server):
    with pytest.raises(ek.InputError, match=r"No rows pair.*columns="):
        pairs({"old": answers("old", ["a"]), "new": answers("new", ["b"])})


def test_a_sample_is_the_same_for_every_candidate_order_and_version():
    prompts = [f"q{n}" for n in range(200)]
    sides = {"a": answers("a", prompts, reference="x"), "b": answers("b", prompts[::-1], reference="x")}
    table = ek.evaluate(sides, ["exact_match"], sample=20).table
    alone = ek.evaluate(answers("c", prompts, reference="y"), ["exact_match"], sample=20).table
    assert table.groupby("candidate")["prompt"].agg(frozenset).tolist() == [frozenset(alone["prompt"])] * 2
    assert len(alone) == 20
    assert alone.index.is_monotonic_increasing
    assert alone["prompt"].tolist() != prompts[:20]


def test_repeats_do_not_narrow_the_interval():
    def width(rows, **options):
        summary = ek.evaluate(rows, ["exact_match"], **options).summary
        return (summary["high"] - summary["low"]).item()

    once = pd.DataFrame({"prompt": [f"q{n}" for n in range(30)], "response": ["a", "b"] * 15, "reference": "a"})
    repeated = pd.concat([once] * 9)
    assert width(repeated) == pytest.approx(width(once), rel=0.15)
    assert width(repeated.drop(columns="prompt")) < width(once) / 2
    by_task = repeated.rename(columns={"prompt": "task"})
    assert width(by_task, columns={"group": "task"}) == pytest.approx(width(repeated))


def test_rows_with_one_prompt_pair_by_the_columns_that_the_judge_sees(server):
    def summaries(model, articles):
        return pd.DataFrame({"prompt": "Sum up.", "article": articles, "response": [model + each for each in articles]})

    rubric = ek.types.MetricPromptBuilder(criteria={"Fit": "Covers it."}, inputs=["prompt", "article"])
    sides = {"old": summaries("old", ["1", "2"]), "new": summaries("new", ["2", "1"])}
    table = ek.evaluate(sides, ek.types.PairwiseMetric(name="fit", prompt_template=rubric), votes=1).table
    assert table["baseline_response"].tolist()[2:] == ["old2", "old1"]


def test_a_candidate_without_responses_is_refused(server):
    with pytest.raises(ek.InputError, match="The candidate 'new' needs a 'response' column"):
        ek.evaluate({"old": answers("old", ["a"]), "new": [{"prompt": "a", "said": "b"}]})
    assert not server.requests
