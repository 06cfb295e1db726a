import json

import pandas as pd
import pytest

import evalkit as ek
from evalkit import types
from evalkit.evaluator.progress import RunWarning
from tests.servers import CHECKLIST, Status

ROWS = [{"prompt": "Name a <b>colour</b>.", "response": "Teal"}, {"prompt": "Name a fruit.", "response": "Fig"}]


def items(result, metric="general_quality"):
    return [[item["text"] for item in own or ()] for own in result.table[f"{metric}/items"]]


def test_groups_are_added_beside_earlier_ones_without_seeing_the_response(server):
    frame = pd.DataFrame(ROWS, index=[7, 7])
    first = ek.generate_rubrics(frame)
    server.write = lambda request: ["Reads well."]
    second = ek.generate_rubrics(first, "style", "text_quality", guidelines="Is kind.")
    assert (
        second["rubric_groups"].tolist() == [{"general_quality": CHECKLIST, "style": ["Reads well.", "Is kind."]}] * 2
    )
    assert first["rubric_groups"].tolist() == [{"general_quality": CHECKLIST}] * 2
    assert list(frame.columns) == ["prompt", "response"] and second.index.tolist() == [7, 7]
    assert second.usage.calls == 2 and not any("Teal" in request.prompt for request in server.requests)


def test_an_edited_checklist_is_what_every_candidate_faces(server):
    table = ek.generate_rubrics(ROWS)
    table["rubric_groups"][0]["general_quality"][:] = ["Is a shade of blue."]
    other = [row | {"response": "Plum"} for row in reversed(ROWS)]
    result = ek.evaluate({"a": table, "b": other}, votes=1)
    assert items(result) == [["Is a shade of blue."], CHECKLIST, CHECKLIST, ["Is a shade of blue."]]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_saved_groups_are_reused(suffix, server, tmp_path):
    server.write = lambda request: [f"Is about: {request.material['prompt']}"]
    table, path = ek.generate_rubrics(ROWS, "mine"), tmp_path / f"rubrics.{suffix}"
    table.to_json(path, orient="records") if suffix == "json" else getattr(table, f"to_{suffix}")(path)
    result = ek.evaluate(path, types.RubricMetric.GENERAL_QUALITY(rubric_group_name="mine"), votes=1)
    assert items(result) == [[f"Is about: {row['prompt']}"] for row in ROWS]


def test_vertex_rubrics_are_read(server):
    rubrics = [{"rubric_id": "1", "content": {"property": {"description": "Is kind."}}, "importance": "HIGH"}]
    cells = [{"g": rubrics}, json.dumps({"g": {"rubrics": rubrics}}), {"h": ["Is odd."]}, {"g": [3]}]
    metric = types.RubricMetric.GENERAL_QUALITY(rubric_group_name="g")
    result = ek.evaluate([ROWS[0] | {"rubric_groups": cell} for cell in cells], metric, votes=1)
    assert items(result) == [["Is kind."], ["Is kind."], [], []]
    assert "no checklist named 'g'" in result.table["general_quality/error"][2]
    assert "must look like" in result.table["general_quality/error"][3]


def test_a_failed_row_says_why_and_alone_is_retried(server):
    server.fault = lambda request: Status(400, "No fruit") if "fruit" in request.prompt else None
    with pytest.warns(RunWarning, match="1 of 2 rows failed"):
        table = ek.generate_rubrics(ROWS)
    assert "No fruit" in table["rubric_error"][1] and table["rubric_groups"][1] == {}
    page = table._repr_html_()
    assert "No fruit" in page and CHECKLIST[0] in page and "&lt;b&gt;colour" in page
    server.fault = None
    again = ek.generate_rubrics(table)
    assert (again.usage.calls, again.usage.cached) == (1, 1) and "rubric_error" not in again


def test_a_mapping_need_not_be_repeated(server):
    table = ek.generate_rubrics([{"q": "Name a fruit.", "a": "Fig"}], columns={"prompt": "q", "response": "a"})
    assert items(ek.evaluate(table, votes=1)) == [CHECKLIST]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"predefined_spec_name": "fluency"}, "writes checklists"),
        (ROWS, {"votes": 3}, "no use for votes"),
        (ROWS, {"max_calls": 1}, "max_calls"),
        ([{"response": "Fig"}], {}, "needs a 'prompt' column"),
    ],
)
def test_refusals_come_before_any_call(rows, options, message, server):
    with pytest.raises(ek.InputError, match=message):
        ek.generate_rubrics(rows, **options)
    assert not server.requests
