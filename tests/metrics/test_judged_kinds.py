"""Ratings, pairwise choices, checklists and claims mean what the manual says."""

import pandas as pd
import pytest

import evalkit as ek
from evalkit import types
from tests.servers import Text

RATING = types.LLMMetric(
    name="tone",
    prompt_template=types.MetricPromptBuilder(
        criteria={"Tone": "Warm."}, rating_scores={str(score): f"Level {score}." for score in range(1, 6)}
    ),
)
ROW = {"prompt": "Greet me.", "response": "Hello there."}
PAIR = {"prompt": "Greet me.", "response": "good", "baseline_response": "bad"}


def only(result, metric):
    (line,) = result.table.to_dict("records")
    return {name.removeprefix(f"{metric}/"): value for name, value in line.items()}


def test_judge_sees_only_what_the_metric_names(server):
    ek.evaluate([ROW | {"context": "CONTEXT", "reference": "REFERENCE", "email": "EMAIL"}], [RATING], votes=1)
    assert set(server.requests[0].material) == {"context", "prompt", "response"}
    assert "REFERENCE" not in server.requests[0].prompt
    assert "EMAIL" not in server.requests[0].prompt


def test_template_slots_name_the_material_and_row_text_stays_text(server):
    metric = types.LLMMetric(name="fit", prompt_template='Does {response} suit {audience}? {"a": 1}\n0: no\n1: yes')
    hostile = "{reference} {{ 7 * 7 }} $5 and $10"
    result = ek.evaluate([{"response": hostile, "audience": "children", "reference": "SECRET"}], [metric], votes=1)
    assert server.requests[0].material == {"response": hostile, "audience": "children"}
    assert "SECRET" not in server.requests[0].prompt
    assert only(result, "fit")["score"] == 1


def test_a_split_goes_to_the_score_further_from_the_best(server):
    metric = types.LLMMetric(name="length", prompt_template="{response}\n-1: terse\n0: right\n1: wordy", best=0)
    server.choose = lambda request, item, options: ["0", "1"][request.repeat % 2]
    assert only(ek.evaluate([ROW], [metric], votes=2), "length")["score"] == 1


def test_a_missing_response_fails_alone_and_an_empty_one_is_judged(server):
    rows = pd.DataFrame({"prompt": ["a", "b", "c"], "response": ["fine", None, ""]})
    result = ek.evaluate(rows, [RATING], votes=1)
    assert result.table["tone/score"].isna().tolist() == [False, True, False]
    assert "'response'" in result.table["tone/error"][1]
    assert result.summary[["mean", "scored", "failed"]].to_numpy().tolist() == [[5, 2, 1]]


@pytest.mark.parametrize(
    ("prefers", "choice", "score", "flips"),
    [("good", "CANDIDATE", 1, 0), ("bad", "BASELINE", 0, 0), (None, "TIE", 0.5, 1)],
)
def test_a_win_needs_both_orders(server, prefers, choice, score, flips):
    def choose(request, item, options):
        return "second" if request.material["second_response"] == prefers else "first"

    server.choose = choose
    result = ek.evaluate([PAIR], ["pairwise_quality"], early_stop=False)
    verdict = only(result, "pairwise_quality")
    assert (verdict["pairwise_choice"], verdict["score"], verdict["votes"]) == (choice, score, "3 of 3")
    assert result.metrics["pairwise_quality/flip_share"] == flips
    assert len(server.requests) == 6
    assert not any("baseline" in request.prompt.lower() for request in server.requests)


def test_each_side_of_a_pair_keeps_its_own_history(server):
    def side(name):
        history = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": f"{name} was here."}]
        return [{"history": history, "prompt": "Again?", "response": f"{name} again."}]

    ek.evaluate({"old": side("Old"), "new": side("New")}, ["pairwise_quality"], votes=1)
    assert len(server.requests) == 2
    for shown in (request.material for request in server.requests):
        for place in ("first", "second"):
            assert shown[f"{place}_response"][:3] + " was here." in shown[f"{place}_history"]


def test_candidates_share_a_checklist_written_without_their_responses(server):
    server.write = lambda request: [f"Mentions the weather (draft {request.repeat}).", "Is friendly."]
    server.choose = lambda request, item, options: "no" if "weather" in item else "yes"
    sides = {name: [{"prompt": "Greet me.", "response": f"Hello from {name}."}] for name in "ab"}
    result = ek.evaluate(sides, votes=1, cache=False)
    (writing,) = [request for request in server.requests if "response" not in request.material]
    assert "Hello" not in writing.prompt
    assert result.table["general_quality/score"].tolist() == [0.5, 0.5]
    assert result.summary["pass_rate"].tolist() == [0, 0]


def test_editing_a_guideline_asks_only_about_it(server):
    metric = types.Metric(name="general_quality")
    ek.evaluate([ROW], [metric], votes=1)
    server.choose = lambda request, item, options: "no"
    for guideline in ("Sounds formal.", "존댓말을 쓴다."):
        server.reset()
        result = ek.evaluate([ROW], [metric(guidelines=guideline)], votes=1)
        assert [request.items for request in server.requests] == [[guideline]]
        assert only(result, "general_quality")["score"] == pytest.approx(2 / 3)
        assert result.metrics[f"general_quality/pass_rate/{guideline}"] == 0


def test_an_empty_checklist_or_an_unanswered_item_is_a_failure(server):
    server.write = lambda request: [] if "empty" in request.prompt else None
    server.fault = lambda request: Text('{"item_1": {"reason": "", "choice": "yes"}}') if request.items else None
    result = ek.evaluate([ROW, ROW | {"prompt": "empty"}], votes=1)
    assert result.table["general_quality/score"].isna().all()
    assert result.table["general_quality/error"].notna().all()


def test_a_row_is_as_sure_as_its_least_sure_item(server):
    server.choose = lambda request, item, options: "no" if "clearly" in item and request.repeat == 0 else "yes"
    verdict = only(ek.evaluate([ROW], votes=3, early_stop=False), "general_quality")
    assert (verdict["score"], verdict["votes"]) == (1, "2 of 3")
    assert verdict["confidence"] == pytest.approx(2 / 3)


def test_claims_count_only_sentences_that_need_a_source(server):
    labels = {"Hello!": "no_source_needed", "Dr. Kim paid $4.50.": "supported", "It rained.": "unsupported"}
    server.choose = lambda request, item, options: labels[item]
    rows = [{"context": "Dr. Kim paid $4.50.", "response": text} for text in (" ".join(labels), "Hello!", "")]
    strict = types.Metric(name="grounding", strict=True).replace(name="strict")
    result = ek.evaluate(rows, ["grounding", strict], votes=1)
    assert result.summary[["mean", "scored", "failed", "not_applicable"]].to_numpy().tolist() == [
        [0.5, 1, 0, 2],
        [0.0, 1, 0, 2],
    ]
    items = result.table["grounding/items"][0]
    assert [rows[0]["response"][slice(*item["span"])] for item in items] == list(labels)
    assert "It rained." in result.table["grounding/explanation"][0]
