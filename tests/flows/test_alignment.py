"""Evaluating a run: where inputs come from, and which rows belong together."""

import pandas as pd
import pytest

import evalkit as ek
from evalkit.flows import FlowWarning, Node
from tests.flows.dags import code, dag, node

DATA = pd.DataFrame({"question": ["a", "b", "c", "boom"], "truth": ["A", "B", "x", "BOOM"]})
MAPPING = {"label": "${data.truth}", "guess": "${run.outputs.answer}"}


def answer(question: str):
    return 1 // 0 if question == "boom" else question.upper()


def right(label: str, guess: str):
    return label == guess


def totals(right: list):
    ek.log_metric("accuracy", sum(right) / len(right))


EVALUATION = ek.Flow([right, totals])


@pytest.fixture
def run():
    return ek.Flow([answer]).run(DATA)


@pytest.mark.parametrize("guess", ["${run.outputs.answer}", "${run.output.answer}"])
@pytest.mark.parametrize("label", ["${data.truth}", "${run.inputs.truth}"])
def test_scores_follow_the_runs_outputs_and_its_failures_count(run, label, guess):
    result = EVALUATION.run(run=run, column_mapping={"label": label, "guess": guess})
    assert list(result.table)[:3] == ["question", "truth", "answer"]
    assert result.table["right/score"].fillna(-1).tolist() == [1, 1, 0, -1]
    assert "tested run failed on this row. Node 'answer' raised ZeroDivisionError" in result.table["right/error"][3]
    assert (result.metrics["accuracy"], result.metrics["accuracy/failed"]) == (2 / 3, 1)


def test_a_saved_run_and_a_numeric_output_can_be_evaluated(run):
    EVALUATION.run(run=run, column_mapping=MAPPING).save("first.evalkit")
    opposite = ek.Flow([Node(lambda score: 1 - score, "right")])
    result = opposite.run(run=ek.Result.load("first.evalkit"), column_mapping={"score": "${run.outputs.right}"})
    assert result.table["run.right/score"].tolist()[:3] == [1, 1, 0]
    assert result.table["right/score"].tolist()[:3] == [0, 0, 1]


def test_the_output_of_run_inference_is_a_run():
    with pytest.warns(UserWarning, match="1 of 4 rows failed"):
        run = ek.run_inference(DATA, answer)
    result = EVALUATION.run(run=run, column_mapping={"label": "${data.truth}", "guess": "${run.outputs.response}"})
    assert (result.metrics["accuracy"], result.metrics["accuracy/failed"]) == (2 / 3, 1)
    assert "tested run failed" in result.table["right/error"][3]


def test_a_table_exported_from_prompt_flow_is_a_run():
    run = pd.DataFrame({"inputs.truth": ["A", "B", "C"], "outputs.answer": ["A", "x", "(Failed)"]})
    metrics = EVALUATION.run(run=run, column_mapping=MAPPING).metrics
    assert (metrics["accuracy"], metrics["accuracy/failed"]) == (0.5, 1)


@pytest.mark.parametrize("seed", range(4))
def test_labels_from_another_dataset_pair_by_content_in_any_order(run, seed):
    corrected = DATA.assign(truth=["A", "B", "C", "BOOM"]).sample(frac=1, random_state=seed)
    result = EVALUATION.run(corrected, run=run, column_mapping=MAPPING)
    assert result.metrics["accuracy"] == 1
    assert result.table["truth"].tolist() == DATA["truth"].tolist()


def test_the_runs_own_dataset_may_be_given_again_with_repeats():
    data = pd.DataFrame({"question": ["a", "a", "b"], "truth": ["A", "x", "B"]})
    result = EVALUATION.run(data, run=ek.Flow([answer]).run(data), column_mapping=MAPPING)
    assert result.table["right/score"].tolist() == [1, 0, 1]


def test_labels_pair_by_a_named_id_though_the_answer_columns_share_a_name():
    run = pd.DataFrame({"key": [1, 2], "answer": ["A", "x"], "note": ["p", "q"]})
    labels = pd.DataFrame({"key": ["2", "1", "3"], "answer": ["B", "A", "C"], "note": ["r", "s", "t"]})
    with pytest.warns(FlowWarning, match="1 row"):
        result = EVALUATION.run(
            labels, run=run, column_mapping=MAPPING | {"label": "${data.answer}"}, columns={"id": "key"}
        )
    assert result.table["right/score"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        (pd.DataFrame({"gold": list("ABCD")}), "share no column"),
        (pd.DataFrame({"question": ["a", "b", "c"], "gold": list("ABC")}), "such as row 3"),
        (pd.DataFrame({"question": ["a", "b", "c", "boom", "a"], "gold": list("ABCDE")}), "row 4 .* other labels"),
    ],
)
def test_datasets_that_cannot_be_aligned_are_refused(run, labels, why):
    with pytest.raises(ek.InputError, match=f"cannot be aligned.*{why}"):
        EVALUATION.run(labels, run=run, column_mapping=MAPPING | {"label": "${data.gold}"})


def test_ids_that_name_other_cases_are_refused():
    run = pd.DataFrame({"id": [1, 2], "question": ["a", "b"], "answer": ["A", "B"]})
    labels = pd.DataFrame({"id": [1, 2], "question": ["b", "a"], "truth": ["B", "A"]})
    with pytest.raises(ek.InputError, match="cannot be aligned"):
        EVALUATION.run(labels, run=run, column_mapping=MAPPING)


def test_a_dataset_that_nothing_reads_changes_nothing(run):
    mapping = {"label": "A", "guess": "${run.outputs.answer}"}
    assert EVALUATION.run([{"other": 1}], run=run, column_mapping=mapping).metrics["accuracy"] == 1 / 3


@pytest.mark.parametrize("default", ["A", ""])
def test_a_column_beats_a_default_and_a_gap_does_not_become_one(folder, default):
    inputs = {name: {"type": "string", "default": default} for name in ("label", "guess")}
    same = node("same", a="${inputs.label}", b="${inputs.guess}")
    flow = ek.Flow.load(folder(dag(same, inputs=inputs), {"same.py": code("a, b", "a == b")}))
    result = flow.run([{"label": "B", "guess": "C"}, {"label": None, "guess": default}])
    assert result.summary.loc[0, ["mean", "failed"]].tolist() == [0, 1]
    with pytest.warns(FlowWarning, match="no column 'label'"):
        assert flow.run([{"guess": default}]).metrics["out/mean"] == 1
    with pytest.raises(ek.InputError, match="No input reads a column"):
        flow.run(DATA)


def test_every_mapping_problem_is_named_before_any_row_runs(run):
    flow = ek.Flow([Node(lambda label, guess, third, fourth: pytest.fail("ran"), "never")])
    mapping = {"guess": "${run.outputs.anser}", "labl": "${data.truth}", "third": "question", "fourth": "${data.x}"}
    for arguments in ({"run": run}, {"data": DATA}):
        with pytest.raises(ek.InputError) as refusal:
            flow.run(**arguments, column_mapping=mapping)
        for part in (
            "anser",
            "Did you mean 'label'",
            "'label' has no column",
            "${data.question}",
            "'fourth' is mapped",
        ):
            assert part in str(refusal.value)


def test_each_variant_of_a_run_is_evaluated_as_a_candidate():
    run = ek.Flow([Node({"loud": answer, "same": lambda question: question}, "answer")]).run(DATA[:2], variant="answer")
    result = EVALUATION.run(DATA[1::-1], run=run, column_mapping=MAPPING)
    assert (result.metrics["answer.loud/accuracy"], result.metrics["answer.same/accuracy"]) == (1, 0)
    assert result.compare("answer.loud", "answer.same").summary["difference"].tolist() == [-1]


def test_the_response_is_the_runs_answer_and_never_the_datasets():
    data = [{"question": "a", "answer": "the truth"}]
    tested = ek.Flow([answer]).run(data)
    assert ek.Flow([Node(lambda response: response, "seen")]).run(data, run=tested).table["seen"][0] == "A"
    with pytest.raises(ek.InputError, match="'response' has no column"):
        ek.Flow([Node(lambda response: response, "seen")]).run(run=ek.Flow([Node(answer, "other")]).run(data))
