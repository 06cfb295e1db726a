"""The workbench and its panels from a script, with no browser."""

import csv
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalkit as ek
from evalkit import types
from evalkit.panels import ChangesPanel, DataPanel, ExportPanel, RowExplorer, RubricEditor
from tests.servers import KEY

ROWS = [{"prompt": f"Question {n}", "response": f"Answer {n}", "reference": "Answer 1"} for n in range(4)]


def reproduced(bench, **names):
    exec(bench.to_code(), names)
    return names["result"]


def test_making_a_workbench_loads_no_model_and_writes_nothing(tmp_path):
    script = """import sys, evalkit as ek
bench = ek.Workbench(ek.example())
print([each.name for each in bench.metrics], bench.result, 'judge="local' in bench.to_code())
print({"torch", "onnxruntime", "transformers", "plotly"} & set(sys.modules))"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["['general_quality'] None True", "set()"]
    assert list(tmp_path.iterdir()) == []


def test_a_script_runs_edits_and_resumes(server):
    server.choose = lambda request, item, options: "no" if item == "Rhymes." else "yes"
    bench = ek.Workbench(ROWS)
    assert bench.run().metrics["general_quality/mean"] == 1
    bench.metrics = [bench.metrics[0].replace(guidelines="Rhymes."), "exact_match"]
    assert bench.run() is bench.result
    assert bench.result.metrics["general_quality/mean"] == pytest.approx(2 / 3)
    assert [each.metric.guidelines for each in bench.workspace.versions("general_quality")] == [(), ("Rhymes.",)]
    assert ek.Workbench(ROWS).metrics == bench.metrics
    # Neither what the code asks for, nor another table, gets this table's edits.
    assert ek.Workbench(ROWS, "general_quality").metrics[0].guidelines == ()
    assert ek.Workbench(ek.example()).metrics[0].guidelines == ()


def test_a_run_that_cannot_start_raises_and_leaves_the_workbench_usable(server):
    bench = ek.Workbench(ROWS, "grounding")
    with pytest.raises(ek.InputError, match="needs a 'context' column"):
        bench.run()
    bench.metrics = []
    with pytest.raises(ek.InputError, match="Tick a metric"):
        bench.run()
    bench.metrics = "fluency"
    assert len(bench.run(sample=2).table) == 2


def test_a_run_goes_on_when_the_workspace_cannot_be_written(server, tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.warns(UserWarning, match="was not saved"):
        assert ek.Workbench(ROWS, "fluency", workspace=tmp_path / "file/workspace").run().metrics["fluency/mean"] == 5


def test_exported_code_gives_the_same_table_for_every_kind_of_metric(server):
    def brief(row):
        return len(row["response"]) < 9

    metrics = [
        "rouge_l",
        types.Metric(name="regex", pattern=r"\d\b"),
        types.Metric(name="fluency", guidelines=["Is kind."], language="Korean"),
        ek.metrics.ClaimsMetric(name="class", instruction="Check.", strict=True, inputs=["reference", "response"]),
        types.LLMMetric(name="2 cents", prompt_template="Rate {response}.\n1: bad\n2: good"),
        types.PairwiseMetric(name="result", prompt_template=types.MetricPromptBuilder(criteria={"A": "b"})),
        brief,
    ]
    both = {"old": ROWS, "new": ROWS}
    bench = ek.Workbench(both, metrics, votes=3, baseline="new")
    pd.testing.assert_frame_equal(bench.run(sample=3).table, reproduced(bench, df=both, brief=brief).table)


def test_exported_code_runs_a_flow():
    flow, tickets = ek.Flow.load("gallery:classification_accuracy"), ek.example("tickets")
    bench = ek.Workbench(tickets, flow)
    assert bench.run().metrics == reproduced(bench, df=tickets, flow=flow).metrics


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.text(min_size=1).filter(str.strip))
def test_any_wording_survives_export(text):
    rubric = types.MetricPromptBuilder(instruction=text, criteria={text: text}, rating_scores={"0": text, "1": ""})
    metric = types.LLMMetric(name="own", prompt_template=rubric)
    names = {}
    exec(ek.Workbench(ROWS, metric).to_code().partition("\n# From your")[0], names)
    assert names["own"] == metric


def test_exported_code_holds_no_key_or_local_path(server, tmp_path, monkeypatch):
    pd.DataFrame(ROWS).to_csv(file := tmp_path / "rows.csv", index=False)
    judge = ek.judges.OpenAI("scripted", base_url=server.url, api_key=KEY, temperature=0.3)
    bench = ek.Workbench(file, "fluency", judge=judge, cache=tmp_path / "cache")
    table = bench.run().table
    assert 'ek.evaluate("rows.csv"' in bench.to_code()
    pd.testing.assert_frame_equal(table, reproduced(bench, judge=judge).table)
    monkeypatch.chdir(tmp_path / "evalkit-workspace")
    assert not any(secret in bench.to_code() for secret in (KEY, str(tmp_path), server.url))


@pytest.mark.parametrize(
    ("table", "guess"),
    [
        ({"prompt": "ab", "response": "ab", "output": "ab"}, {}),
        ({"질문": "ab", "답변": "ab"}, {"prompt": "질문", "response": "답변"}),
        ({"answer": "ab", "response": "ab"}, {"response": "response"}),
        ({"model": "aabb", "response": "abcd", "id": "1212"}, {"candidate": "model"}),
        ({"model": "aabb", "response": "abcd", "id": "1234"}, {"candidate": "model", "id": None}),
        ({"model": "abcd", "response": "abcd"}, {}),
        ({"model": "aaaa", "response": "abcd"}, {}),
    ],
)
def test_roles_are_guessed(table, guess):
    frame = pd.DataFrame({name: list(cells) for name, cells in table.items()})
    assert DataPanel(frame).options.get("columns", {}) == guess


def test_a_mapping_beats_the_guess():
    panel = DataPanel([{"query": "a", "output": "b", "gold": "c"}], columns={"response": "gold", "prompt": None})
    assert dict(panel.dataset.roles) == {"response": "gold"}


def test_every_built_in_metric_opens_in_the_editor_unchanged():
    for name in ek.metrics.catalog().query("judged and kind != 'bundle'")["name"]:
        editor = RubricEditor(name)
        editor.open_drawer("more")
        assert (editor.metric, editor.problems) == (types.Metric(name=name), {})


def test_a_histogram_bar_filters_to_exactly_its_rows():
    rows = [{"response": "x", "value": n / 10} for n in range(11)]
    explorer = RowExplorer(ek.evaluate(rows, types.Metric(name="v", custom_function=lambda row: row["value"])))
    for label, values in (("0.3 to 0.4", [0.3]), ("0.7 to 0.8", [0.7]), ("0.9 to 1", [0.9, 1])):
        explorer.pick(bar=("score", label))
        assert explorer.rows["value"].tolist() == values


def test_a_change_in_one_repeat_shows_as_a_change_in_their_mean():
    before, after = (
        ek.evaluate([{"prompt": "Again?", "response": each, "reference": "y"} for each in answers], "exact_match")
        for answers in ("yyyy", "yyyn")
    )
    panel = ChangesPanel(before, after)
    assert panel.headline == "1 of 1 row changed since before"
    assert 'repeats">0.75<' in panel.children[-1].html


def test_cells_stay_text_in_a_spreadsheet():
    texts = ["=SUM(A1)", "+1", "- a list", "@cmd", "\t=1", " =1", "-3", '한국어, "quoted"\nlines']
    result = ek.evaluate(pd.DataFrame({"response": texts, "reference": "x", "=name": -1.5}), "exact_match")
    panel = ExportPanel(result)
    first, second = panel.save_table(), panel.save_table()
    with first.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["response"] for row in rows] == [*(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert rows[0]["'=name"] == "-1.5"
    assert (first.name, second.name) == ("table.csv", "table-2.csv")
