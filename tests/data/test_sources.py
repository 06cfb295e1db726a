import math
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evalkit as ek
from evalkit.data.numbers import as_numbers

COLUMNS = {"response": ["4", "007", None], "reference": ["4", "7", "x"], "context": [["a", "b"], [], ["c"]]}


def scores(dataset, metric="exact_match", **options):
    return ek.evaluate(dataset, [metric], **options).table.filter(like="/score").iloc[:, 0].fillna(-1).tolist()


def roles(*names, **columns):
    rows = [{name: f"{name} {n}" for name in names} for n in range(3)]
    return dict(ek.evaluate(rows, [lambda row: 1], columns=columns).dataset.roles)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pa.table, pl.DataFrame, lambda it: pa.table(it).to_pylist()])
def test_every_kind_of_table_scores_alike(make):
    assert scores(make(COLUMNS)) == [1, 0, -1]
    assert scores({"a": make(COLUMNS), "b": make(COLUMNS)}) == [1, 0, -1] * 2


def test_categorical_and_arrow_text_is_text():
    assert scores(pl.DataFrame(COLUMNS).cast({"response": pl.Categorical})) == [1, 0, -1]
    rows = pd.DataFrame({**COLUMNS, "context": '["a"]'}).convert_dtypes(dtype_backend="pyarrow")
    assert ek.evaluate(rows, "exact_match").table["context"].tolist() == [["a"]] * 3


def test_a_hugging_face_dataset_keeps_its_selection():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict(COLUMNS)
    assert scores(rows.select([2, 0])) == [-1, 1]
    with pytest.raises(ek.InputError, match=r"dataset\['test'\]"):
        scores(datasets.DatasetDict(test=rows))


def test_a_number_matches_its_digits_whatever_shares_its_column():
    references = [4, 2**60 + 1, None, 0.5]
    rows = [{"response": str(each), "reference": each} for each in references]
    assert scores(rows) == [1, 1, -1, 1]
    assert scores([rows[:2], rows[2:]]) == [1, 1, -1, 1]
    assert scores([{"response": "4", "reference": np.int64(4)}, {"response": "4", "reference": b"4"}]) == [1, 1]


@pytest.mark.parametrize(
    "metric", ["exact_match", "rouge_l", "bleu", "contains", lambda row: row["response"] == row["reference"]]
)
def test_korean_saved_on_a_mac_scores_the_same(metric):
    text = "대한민국의 수도는 서울 입니다 café"
    rows = pd.DataFrame({"response": [unicodedata.normalize("NFD", text)], "reference": [text]})
    assert scores(rows, metric) == pytest.approx([1])


def test_the_users_table_is_neither_changed_nor_followed():
    rows = pd.DataFrame({"response": ["a"], "reference": ["a"], "context": ['["x"]']})
    kept = rows.copy()
    result = ek.evaluate(ek.EvaluationDataset(rows, "v1", system="Be brief."), "exact_match")
    pd.testing.assert_frame_equal(rows, kept)
    rows.loc[0, "response"] = "edited"
    assert result.table[["response", "context"]].to_numpy().tolist() == [["a", ["x"]]]


@pytest.mark.parametrize(
    "names",
    [
        ("user_input", "response", "reference", "retrieved_contexts"),
        ("question", "answer", "ground_truth", "contexts"),
        ("input", "actual_output", "expected_output", "retrieval_context"),
        ("instruction", "prediction", "reference", "context"),
        ("source", "response", "reference", "context"),
        ("Prompt", " Actual Output", "groundTruth", "CONTEXT"),
    ],
)
def test_other_tools_names_need_no_mapping(names):
    assert roles(*names) == dict(zip(("prompt", "response", "reference", "context"), names, strict=True))


@pytest.mark.parametrize(
    "rivals", [("response", "answer"), ("context", "retrieval_context"), ("input", "instruction"), ("Prompt", "prompt")]
)
def test_two_columns_for_one_role_are_both_named(rivals):
    with pytest.raises(ek.InputError, match="{!r} and {!r} could each".format(*rivals)):
        roles(*rivals)


def test_a_mapping_or_an_empty_rival_settles_a_role():
    assert roles("response", "Answer", reference="answer") == {"response": "response", "reference": "Answer"}
    assert roles("prompt", "instruction", "response")["system"] == "instruction"
    exported = [{"actual_output": "a", "context": None, "retrieval_context": ["b"]}]
    assert ek.evaluate(exported, [lambda row: 1]).dataset.roles["context"] == "retrieval_context"


def test_a_source_that_only_labels_rows_is_no_prompt():
    rows = [{"source": "wiki", "response": str(n), "reference": "1"} for n in range(6)]
    assert "prompt" not in ek.evaluate(rows, "exact_match").dataset


def test_candidates_may_spell_their_columns_differently():
    old = [{"ID": n, "Response": "a", "reference": "a"} for n in range(4)]
    new = [{"id": n, "prediction": "b", "Reference": "a"} for n in reversed(range(4))]
    result = ek.evaluate({"old": old, "new": new}, "exact_match")
    assert result.compare("old", "new").summary[["difference", "pairs"]].to_numpy().tolist() == [[-1, 4]]


def looped():
    history = []
    history.append(history)
    return history


@pytest.mark.parametrize(
    ("dataset", "columns", "message"),
    [
        ({"response": "a", "reference": "a"}, {}, "For one row, pass a list"),
        ({"response": ["a", "b"], "reference": ["a"]}, {}, "'response' has 2, 'reference' has 1"),
        ([{"response": "a"}, "b"], {}, "Row 1 is str"),
        ([], {}, "no rows"),
        ({}, {}, "no rows"),
        (["Paris is in France.", "Yes"], {}, "Pass them as a column"),
        (pl.DataFrame(COLUMNS).lazy(), {}, "not LazyFrame"),
        ("https://example.com/rows.csv", {}, "on this machine"),
        ([{"answer": "a"}], {"answer": "response"}, r"Did you mean columns=\{'response': 'answer'\}"),
        (pd.DataFrame({"response": "a", "model": ["x", None]}, ["p", "q"]), {"candidate": "model"}, "in row q"),
        ([{"response": "a", "history": looped()}], {}, "'history' in row 0 is nested"),
    ],
    ids=range(11),
)
def test_an_unusable_dataset_says_why(dataset, columns, message):
    with pytest.raises(ek.InputError, match=message):
        ek.evaluate(dataset, "exact_match", columns=columns)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4", " 3,5 ", "1,250", "−0,5", "", None], [4, 3.5, 1.25, -0.5, math.nan, math.nan]),
        (["1.234,5", "1,234.5", "1\u202f234,5", "1,234,567", "1.234"], [1234.5, 1234.5, 1234.5, 1234567, 1.234]),
        (["0,125", "５", "1e-2", "12,5 %"], [0.125, 5, 0.01, 0.125]),
        ([True, "FALSE", "Yes", 2.125, "n/a", float("nan")], [1, 0, 1, 2.125, math.nan, math.nan]),
    ],
)
def test_labels_become_numbers(cells, numbers):
    np.testing.assert_array_equal(as_numbers(pd.Series(cells)), numbers)


@pytest.mark.parametrize(
    ("cell", "message"), [("1,250", "1.250 or 1250"), ("about 4", "not a number"), ("4,5,6", "not a")]
)
def test_a_label_that_is_no_clear_number_names_its_row(cell, message):
    with pytest.raises(ek.InputError, match=f"Row b of column 'stars' holds '{cell}'.*{message}"):
        as_numbers(pd.Series(["4", cell], ["a", "b"], name="stars"))
