import itertools
import json
import random

import pandas as pd
import pytest

import evalkit as ek
from evalkit import types

TRAJECTORY = [
    f"trajectory_{name}" for name in ("exact_match", "in_order_match", "any_order_match", "precision", "recall")
]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def scores(made, wanted, metrics="tool_call_quality"):
    return ek.evaluate([{"tool_calls": made, "reference_tool_calls": wanted}], metrics).summary["mean"].tolist()


SEOUL, BUSAN = call("forecast", city="Seoul", days=3), call("forecast", city="Busan", days=3)


@pytest.mark.parametrize(
    ("made", "wanted", "expected"),
    [
        ([SEOUL], [SEOUL], [1, 1, 1, 1]),
        ([BUSAN], [SEOUL], [1, 1, 1, 0.5]),
        ([call("forecast", city="Seoul")], [SEOUL], [1, 1, 0.5, 0.5]),
        ([call("forecast", city="Seoul", days=3, unit="C")], [SEOUL], [1, 1, 2 / 3, 2 / 3]),
        ([call("forecast", days=3.0, city="Seoul", unit=None)], [SEOUL], [1, 1, 1, 1]),
        ([call("news", city="Seoul", days=3)], [SEOUL], [1, 0, 0, 0]),
        ([call("set", on=1)], [call("set", on=True)], [1, 1, 1, 0]),
        ([BUSAN, SEOUL], [SEOUL, BUSAN], [1, 1, 1, 1]),
        ([SEOUL, SEOUL], [SEOUL], [1, 0, 0.5, 0.5]),
        ([call("now")], [call("now")], [1, 1, 1, 1]),
        ([], [SEOUL], [0, 0, 0, 0]),
        ([], [], [1, 1, 1, 1]),
        ([SEOUL], [], [1, 0, 0, 0]),
        ([{"name": "forecast", "arguments": '{"city": '}], [SEOUL], [0, 1, 0, 0]),
        ([SEOUL, {"arguments": {}}], [SEOUL], [0, 0, 2 / 3, 2 / 3]),
    ],
)
def test_tool_call_scores(made, wanted, expected):
    assert scores(made, wanted) == pytest.approx(expected)


def test_calls_as_vertex_keeps_them_in_the_response_and_the_reference():
    text = json.dumps({"content": "", "tool_calls": [SEOUL]})
    rows = {"response": [text, text[:-4], "It will rain.", None, text], "reference": [text] * 4 + ["Rain."]}
    table = ek.evaluate(rows, "tool_call_quality").table
    assert (
        table["tool_parameter_kv_match/score"].tolist()[:3] == table["tool_call_valid/score"].tolist()[:3] == [1, 0, 0]
    )
    assert "missing" in table["tool_name_match/error"][3]
    assert "'reference' holds no list of calls" in table["tool_name_match/error"][4]


def test_prose_alone_is_refused_rather_than_scored_zero():
    with pytest.raises(ek.InputError, match="needs a 'tool_calls' column"):
        ek.evaluate([{"response": "Rain.", "reference": "Rain."}], "tool_name_match")


def test_the_explanation_names_the_difference():
    table = ek.evaluate([{"tool_calls": [BUSAN], "reference_tool_calls": [SEOUL]}], "tool_parameter_kv_match").table
    assert table["tool_parameter_kv_match/explanation"][0].endswith('"days": 3}) in city.')


def random_rows(count, keys):
    draw = random.Random(0)

    def calls():
        return [
            call(draw.choice("fg"), **{key: draw.randint(0, 1) for key in keys if draw.random() < 0.6})
            for _ in range(draw.randint(0, 4))
        ]

    return [{"tool_calls": calls(), "reference_tool_calls": calls()} for _ in range(count)]


def best_share(made, wanted, by_value):
    """Every way of pairing the calls, tried in turn."""
    size, outcomes = max(len(made), len(wanted)), []
    made, wanted = ([*calls, *[None] * (size - len(calls))] for calls in (made, wanted))
    for order in itertools.permutations(made):
        matched = total = 0
        for ours, theirs in zip(order, wanted, strict=True):
            if ours and theirs and ours["name"] == theirs["name"]:
                a, b = ours["arguments"], theirs["arguments"]
                matched += len(a.items() & b.items() if by_value else a.keys() & b.keys()) if a or b else 1
                total += len(a | b) or 1
            else:
                total += sum(len(each["arguments"]) or 1 for each in (ours, theirs) if each)
        outcomes.append((matched, -total))
    matched, total = max(outcomes)
    return matched / -total if total else 1


def test_parameters_agree_with_trying_every_pairing():
    rows = random_rows(400, "abc")
    table = ek.evaluate(rows, "tool_call_quality").table
    for name, by_value in (("key", False), ("kv", True)):
        expected = [best_share(*row.values(), by_value) for row in rows]
        assert table[f"tool_parameter_{name}_match/score"].tolist() == pytest.approx(expected)


def test_trajectories_agree_with_their_definitions():
    rows = random_rows(600, "a")
    table = ek.evaluate(rows, TRAJECTORY).table
    for row, found in zip(rows, table[[f"{name}/score" for name in TRAJECTORY]].values.tolist(), strict=True):
        made, wanted = row.values()
        shared = sum(min(made.count(each), wanted.count(each)) for each in {str(c): c for c in wanted}.values())
        assert found == (
            [
                made == wanted,
                tuple(wanted) in list(itertools.combinations(made, len(wanted))),
                shared == len(wanted),
                shared / len(made) if made else not wanted,
                shared / len(wanted) if wanted else 1,
            ]
        )


def test_vertex_trajectory_columns_and_names_alone():
    step = {"tool_name": "forecast", "tool_input": {"city": "Seoul"}}
    rows = [{"predicted_trajectory": [step | {"tool_input": {"city": "Busan"}}], "reference_trajectory": [step]}]
    loose = types.Metric(name="trajectory_exact_match", match_arguments=False).replace(name="loose")
    used = types.Metric(name="trajectory_single_tool_use", tool_name="forecast")
    unused = used.replace(name="unused", tool_name="news")
    assert ek.evaluate(rows, ["trajectory_exact_match", loose, used, unused]).summary["mean"].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_saved_file_scores_the_same(suffix, tmp_path):
    rows = [row for row in random_rows(40, "abc") if all(each["arguments"] for calls in row.values() for each in calls)]
    getattr(pd.DataFrame(rows), f"to_{suffix}")(path := tmp_path / f"calls.{suffix}")
    metrics = ["tool_call_quality", *TRAJECTORY]
    assert ek.evaluate(path, metrics).metrics == ek.evaluate(rows, metrics).metrics
