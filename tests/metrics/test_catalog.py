import runpy
from pathlib import Path

import pytest

import evalkit as ek
from evalkit import types

CATALOG = ek.metrics.catalog().set_index("name")
CALLS = [{"name": "stock", "arguments": {"item": "tea"}}]
FULL = {
    "system": "You mind a shop.",
    "tools": [{"name": "stock"}],
    "history": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good day"}],
    "context": "We have 12 boxes of tea.",
    "prompt": "How much tea is left?",
    "intermediate_events": [{"role": "assistant", "tool_calls": CALLS}, {"role": "tool", "content": "12"}],
    "response": "There are 12 boxes left.",
    "baseline_response": "Some.",
    "reference": "Twelve boxes, so 12.",
    "reference_tool_calls": CALLS,
    "tool_name": "stock",
    "pattern": "12",
    "schema": "{}",
    "passed": True,
}


def test_every_metric_and_bundle_scores_a_row_and_a_judge_sees_only_what_is_listed(server):
    assert ek.metrics.catalog([FULL])["applies"].all()
    for name, line in CATALOG.iterrows():
        server.requests.clear()
        summary = ek.evaluate([FULL | {"private": "x"}], name, votes=1, cache=False).summary
        assert summary["metric"].tolist() == (line["members"] or [name]) and summary["scored"].eq(1).all()
        shown = {role for request in server.requests for role in request.material if not role.startswith("item_")}
        listed = {*line["inputs"], *line["optional_inputs"]}
        if line["mode"] == "pairwise":
            listed = listed - {"response", "baseline_response"} | {"first_response", "second_response"}
        assert shown == (listed if line["judged"] else set()), name


def test_every_metric_survives_yaml(tmp_path):
    for name in CATALOG.query("kind != 'bundle'").index:
        metric = getattr(types.RubricMetric, name.upper())
        metric.save(tmp_path / "metric.yaml")
        assert types.Metric.load(tmp_path / "metric.yaml") == metric and metric.description and metric.tasks


@pytest.mark.parametrize(
    "roles", [["response"], ["prompt", "response"], ["response", "reference"], ["context", "prompt"]]
)
def test_applies_is_true_of_exactly_what_a_run_accepts(roles, server):
    rows = [{role: FULL[role] for role in roles}]
    for line in ek.metrics.catalog(rows).itertuples():
        if line.applies:
            ek.estimate(rows, line.name, cache=False)
        else:
            with pytest.raises(ek.InputError, match=f"needs a {line.lacks[0]!r} column"):
                ek.estimate(rows, line.name)


def test_scales():
    assert CATALOG.loc[["safety", "fluency", "summarization_verbosity", "groundedness", "bleu"], "scale"].tolist() == [
        "0 or 1",
        "1 to 5",
        "-2 to 2, best at 0",
        "0 or 1",
        "0 to 1",
    ]
    assert (CATALOG["kind"] == "bundle").sum() == 11


def test_a_korean_row_in_the_bundles_own_column_names(server):
    row = {"instruction": "수도는 어디인가요?", "context": "수도는 서울이다.", "prediction": "서울입니다."}
    server.choose = lambda request, item, options: "first" if "서울" in request.material["first_response"] else "second"
    table = ek.evaluate([row | {"baseline_prediction": "도시입니다."}], "qa_pairwise_reference_free").table
    assert table["pairwise_question_answering_quality/pairwise_choice"][0] == "CANDIDATE"
    assert "Write reasons in Korean" in server.requests[0].prompt


@pytest.mark.parametrize("metric", ["fluency", "general_quality", "grounding"])
def test_the_judge_is_told_the_rows_language_by_name(metric, server):
    ek.evaluate([{"prompt": "東京はどこですか", "context": "日本", "response": "日本です。"}], metric, votes=1)
    assert all("in Japanese" in request.prompt for request in server.requests)


def test_a_misspelt_member_or_a_bundle_says_what_to_do():
    with pytest.raises(AttributeError, match="Did you mean 'FLUENCY'"):
        types.RubricMetric.FLUENCE  # noqa: B018
    with pytest.raises(ek.InputError, match="is a bundle"):
        types.Metric(name="tool_call_quality")


def test_the_reference_page_is_current():
    docs = Path(__file__).parents[2] / "docs"
    page = runpy.run_path(str(docs / "write_metrics.py"))["page"]()
    assert (docs / "metrics.md").read_text("utf-8") == page, "Run: python docs/write_metrics.py"
