import asyncio
import functools
import math
import pickle
import threading

import numpy as np
import pandas as pd
import pytest

import evalkit as ek
from evalkit import types


def length(row):
    return len(row["response"])


def own(function, **options):
    return types.Metric(name="own", custom_function=function, **options)


def column(rows, metric, part="score", **options):
    return ek.evaluate(rows, metric, **options).table[f"own/{part}"].tolist()


@pytest.fixture(params=["sync", "async", "threads", "wrapped"])
def flavoured(request):
    """Makes a metric of a function in each way that one can be run."""

    def make(function):
        async def awaited(row):
            await asyncio.sleep(0)
            return function(row)

        given = {"async": awaited, "wrapped": lambda row: awaited(row)}.get(request.param, function)
        return own(given, concurrency=4 if request.param == "threads" else None)

    return make


def test_what_a_function_may_return(flavoured):
    returns = [0.25, True, np.bool_(False), np.float32(2), {"score": 3, "explanation": "three"}]
    table = ek.evaluate({"response": ["a"] * 5, "n": list(range(5))}, flavoured(lambda row: returns[row["n"]])).table
    assert table["own/score"].tolist() == [0.25, 1, 0, 2, 3]
    assert table["own/explanation"].tolist() == [None] * 4 + ["three"]


def test_anything_else_fails_that_row_alone(flavoured):
    cases = {
        "1": "a str",
        "None": "None as the score",
        "nan": "not a finite number",
        "inf": "not a finite number",
        "huge": "not a finite number",
        "dict": "without 'score'",
        "raises": "ZeroDivisionError",
        "exits": "SystemExit",
        "typo": "KeyError: 'respnse'. This row has 'response'.",
    }
    returns = {"1": "1", "None": None, "nan": math.nan, "inf": math.inf, "huge": 10**400, "dict": {"own": 1}, "fine": 1}

    def function(row):
        if row["response"] == "exits":
            raise SystemExit(1)
        return {"raises": lambda: 1 / 0, "typo": lambda: row["respnse"]}.get(
            row["response"], lambda: returns[row["response"]]
        )()

    result = ek.evaluate({"response": [*cases, "fine"]}, flavoured(function))
    for error, cause in zip(result.table["own/error"], cases.values(), strict=False):
        assert cause in error
    assert result.summary[["mean", "scored", "failed"]].values.tolist() == [[1, 1, len(cases)]]


def test_the_row_is_plain_and_a_missing_response_never_reaches_the_function(flavoured):
    seen = []
    frame = pd.DataFrame(
        {
            "q": ["Sum?", "Sum?", "Sum?"],
            "response": [{"parts": [{"text": "4"}]}, "", None],
            "reference": [4, None, 4],
            "tags": [np.array([1, 2]), None, None],
        }
    )
    errors = column(frame, flavoured(lambda row: seen.append(row) or 1), "error", columns={"prompt": "q"})
    assert sorted(seen, key=length) == [
        {"prompt": "Sum?", "q": "Sum?", "response": "", "tags": None},
        {"prompt": "Sum?", "q": "Sum?", "response": "4", "reference": "4", "tags": [1, 2]},
    ]
    assert errors[:2] == [None, None] and "response is missing" in errors[2]


def test_inputs_limit_what_is_given_and_are_required():
    metric = own(lambda row: len(row), inputs=["size"])
    assert column([{"response": None, "size": 1, "secret": "x"}], metric) == [1]
    with pytest.raises(ek.InputError, match="needs a 'size' column"):
        ek.evaluate([{"response": "a"}], metric)


def test_a_declared_range_is_held_and_a_bool_has_a_pass_rate():
    def short(row) -> bool:
        return length(row) < 2

    rows = {"response": ["a", "abcdef"]}
    assert column(rows, own(length, score_range=(0, 5)), "error") == [
        None,
        "The function gave the score 6, which is outside the range 0 to 5.",
    ]
    assert ek.evaluate(rows, short).metrics["short/pass_rate"] == 0.5


def test_only_a_versioned_function_is_cached_and_failures_are_not():
    calls = []

    def function(row):
        calls.append(row["response"])
        return {"score": 1 / length(row), "explanation": "why"}

    def called(metric, **options):
        calls.clear()
        assert column({"response": ["ab", ""]}, metric, "explanation", **options) == ["why", None]
        return sorted(calls)

    assert called(own(function)) == called(own(function)) == called(own(function, version=1)) == ["", "ab"]
    assert called(own(function, version=1)) == [""]
    assert called(own(function, version=2)) == called(own(function, version=1), cache=False) == ["", "ab"]


def test_a_sync_function_runs_one_row_at_a_time_unless_asked():
    lock, together = threading.Lock(), threading.Barrier(3, timeout=20)

    def alone(row):
        assert lock.acquire(blocking=False)
        threading.Event().wait(0.002)
        lock.release()
        return 1

    assert column({"response": list("abcdef")}, own(alone, version=1)) == [1] * 6
    assert sorted(column({"response": list("abc")}, own(lambda row: together.wait(), concurrency=3))) == [0, 1, 2]


def test_saved_by_reference(tmp_path, monkeypatch):
    (tmp_path / "team_checks.py").write_text("async def words(row):\n    return len(row['response'].split())\n")
    monkeypatch.syspath_prepend(tmp_path)
    metric = own("team_checks:words", version="2")
    metric.save(tmp_path / "own.yaml")
    assert "custom_function: team_checks:words" in (tmp_path / "own.yaml").read_text()
    assert types.Metric.load(tmp_path / "own.yaml") == metric == pickle.loads(pickle.dumps(metric))
    assert column([{"response": "a b"}], tmp_path / "own.yaml") == [2]


@pytest.mark.parametrize("function", [lambda row: 1, functools.partial(length)])
def test_a_function_without_a_name_runs_but_cannot_be_saved(function, tmp_path):
    ek.evaluate([{"response": "a"}], own(function)).save(tmp_path / "run.evalkit")
    assert ek.Result.load(tmp_path / "run.evalkit").metrics["own/mean"] == 1
    with pytest.raises(ek.InputError, match="Define the function with def"):
        own(function).save(tmp_path / "own.yaml")


def test_the_signature_follows_the_code():
    one, two = own(lambda row: 1), own(lambda row: 2)
    assert one.signature != two.signature
    assert one.signature == one.replace(concurrency=8).signature


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda a, b: 1, "one argument"), (3, "one argument"), ("no.such:f", "cannot be imported")],
)
def test_what_is_no_function_of_a_row_is_refused(function, message):
    with pytest.raises(ek.InputError, match=message):
        own(function)
