import pandas as pd
import pytest

import evalkit as ek
from evalkit import types
from tests.servers import Status

ROWS = pd.DataFrame(
    {
        "prompt": [f"Question {n}?" for n in range(60)],
        "response": ["A rude answer.", "A wrong answer.", "A fine answer."] * 20,
        "mine": [0, 0, 1] * 20,
    }
)
METRIC = types.LLMMetric(
    name="good",
    prompt_template=types.MetricPromptBuilder(criteria={"Truth": "Is right."}, rating_scores={0: "Bad.", 1: "Good."}),
)
EDITS = ["Truth: Uses <b>bold</b> type.", "Is never impolite.", "Always deserves a zero."]


def choose(request, item, options):
    if item:
        return "yes" if "Wrong" in item else "no"
    response = request.material["response"]
    bad = "wrong" in response or ("rude" in response and "impolite" in request.prompt) or "a zero" in request.prompt
    return "0" if bad else "1"


@pytest.fixture
def result(server):
    server.choose = choose
    server.write = lambda request: EDITS if "rubric" in request.material else ["Too long", "Wrong facts"]
    return ek.evaluate(ROWS, METRIC, votes=1)


def editing_request(server):
    (request,) = (each for each in server.requests if "rubric" in each.material)
    return request


def prompts_seen(server, edit):
    read = {text for name, text in editing_request(server).material.items() if name.endswith("_prompt")}
    return read, {
        each.material["prompt"] for each in server.requests if edit in each.prompt and "prompt" in each.material
    }


def test_edits_are_ranked_on_labels_that_they_did_not_see(result, server):
    suggestions = ek.suggest(result, "mine", votes=1)
    best = suggestions.edits[0]
    assert (best.text, best.verdict, best.after, best.labels) == ("Is never impolite.", "better", 1, 30)
    assert "+- Is never impolite." in best.diff and best.metric == METRIC.replace(guidelines=best.text)
    read, tried = prompts_seen(server, best.text)
    assert read and len(tried) == 30 and not read & tried
    reworded = next(edit for edit in suggestions.edits if edit.text == EDITS[0])
    assert reworded.metric.prompt_template.criteria == {"Truth": "Uses <b>bold</b> type."}
    assert reworded.verdict == "unknown" and "<b>bold" not in suggestions.to_html()
    assert result.record().spec == METRIC.to_spec()


def test_tuning_labels_and_notes_write_the_edit_and_audit_labels_test_it(result, server, tmp_path):
    labels = ek.Labels(tmp_path / "labels.jsonl")
    audit = labels.queue(result)[:25]
    for row in audit:
        labels.add(result, row, ROWS["mine"][row], note="Audit note.", sample="audit")
    assert "tuning labels, and there are none" in repr(ek.suggest(result, labels, votes=1))
    for row in labels.queue(result, sample="tuning")[:12]:
        labels.add(result, row, ROWS["mine"][row], note="Manners matter.")
    saved = labels.path.read_bytes()
    assert ek.suggest(result, labels, votes=1).edits[0].labels == 25
    assert "Manners matter." in editing_request(server).prompt and "Audit note" not in editing_request(server).prompt
    assert prompts_seen(server, EDITS[1])[1] == set(ROWS["prompt"][audit])
    assert labels.path.read_bytes() == saved


def test_low_scores_are_grouped_by_cause_with_their_rows(result):
    suggestions = ek.suggest(result)
    assert suggestions.causes.values.tolist() == [["Wrong facts", 20, list(range(1, 60, 3))]]
    assert "A wrong answer." in suggestions.to_html() and "A wrong answer." not in suggestions.to_html(rows=False)


def test_failed_checklist_items_are_what_is_grouped(server):
    server.choose = lambda request, item, _: "yes" if "finding" in request.material or "clearly" not in item else "no"
    ek.suggest(ek.evaluate(ROWS.head(3), "general_quality", votes=1))
    findings = {each.material["finding"] for each in server.requests if "finding" in each.material}
    assert findings and all("Is written clearly." in text and "Answers the" not in text for text in findings)


def test_too_few_labels_leave_an_edit_untried(result):
    edits = ek.suggest(ek.evaluate(ROWS.head(12), METRIC, votes=1), "mine", votes=1).edits
    assert edits and all("there are 6" in edit.sentence for edit in edits)


def test_a_failing_judge_is_reported(result, server):
    server.fault = lambda request: Status(400, "Too long for me") if "rubric" in request.material else None
    suggestions = ek.suggest(result, "mine", votes=1)
    assert not suggestions.edits and "Too long for me" in repr(suggestions)


def test_the_judge_is_never_swapped_for_the_embedded_one(result, monkeypatch):
    monkeypatch.delenv("EVALKIT_JUDGE")
    with pytest.raises(ek.InputError, match="judged by openai/scripted"):
        ek.suggest(result, "mine")


def test_a_computed_metric_has_no_rubric():
    with pytest.raises(ek.InputError, match="no rubric"):
        ek.suggest(ek.evaluate(ROWS.assign(reference="x"), "bleu"), "mine")
