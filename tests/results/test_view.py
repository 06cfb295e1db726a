"""What a result says of itself in a notebook, and its plots."""

import html
import re
from collections import Counter

import numpy as np
import pytest

import evalkit as ek
from evalkit import types
from tests.servers import Status

ROWS = [{"prompt": f"Question {n}", "response": f"Answer {n}"} for n in range(10)]


def words(result):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", result._repr_html_())).split())


def marked(result, mark):
    return re.findall(rf'class="ek-{mark}"[^>]*>([^<]*)<', result._repr_html_())


def test_failures_stand_beside_the_mean_with_causes_and_bounds(server):
    server.choose = lambda *_: "4"
    server.fault = lambda request: Status(400, "Refused") if re.search("Answer [01]", request.prompt) else None
    shown = words(ek.evaluate(ROWS, "fluency"))
    assert "8 scored · 2 failed" in shown
    assert "anywhere from 3.40 to 4.20" in shown  # (8 * 4 + 2 * 1) / 10 and (8 * 4 + 2 * 5) / 10
    assert re.search(r"2 × [^×]*Refused", shown)


def test_rows_that_a_stopped_run_did_not_reach_are_not_called_failures(server):
    server.latency = 0.2
    run = ek.start(ROWS, "fluency", concurrency=1)
    run.cancel()
    with pytest.warns(UserWarning, match="partial"):
        shown = words(run.wait())
    assert "Partial result" in shown
    assert "10 not reached" in shown
    assert "failed" not in shown


def test_guidelines_versions_and_self_judging_are_shown(server):
    server.choose = lambda request, item, options: "no" if item == "Rhymes." and "Answer 0" in request.prompt else "yes"
    ek.evaluate({"scripted": ROWS}, "general_quality")
    server.version = "scripted-2"
    with pytest.warns(UserWarning, match="versions"):
        shown = words(ek.evaluate({"scripted": ROWS}, types.Metric(name="general_quality", guidelines="Rhymes.")))
    for expected in ("90% pass Rhymes.", "scripted-1, scripted-2", "also the candidate scripted", "✗ Rhymes."):
        assert expected in shown


def test_the_histogram_says_when_voting_stopped_early(server):
    assert "stopped early 10 3 of 3" in words(ek.evaluate(ROWS, "fluency"))
    assert "Confidence: votes 10 5 of 5" in words(ek.evaluate(ROWS, "fluency", early_stop=False))
    assert "Confidence" not in words(ek.evaluate(ROWS, "fluency", votes=1))


def test_unsupported_sentences_and_shared_words_are_marked_in_place(server):
    server.choose = lambda request, item, options: "contradicted" if "열 시" in item else "supported"
    row = {"context": "아홉 시에 엽니다.", "response": "😀 가게가 있습니다. 열 시에 엽니다. 감사합니다."}
    assert marked(ek.evaluate([row], "grounding"), "unsupported") == ["열 시에 엽니다."]
    overlap = ek.evaluate([{"response": "The cat sat down", "reference": "the dog sat down"}], "rouge_1")
    assert marked(overlap, "shared") == ["The", "sat down", "the", "sat down"]


def test_a_trace_shows_its_calls_and_their_results(server):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    trace = [
        {"role": "user", "content": "Is it cold?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "minus four"},
        {"role": "assistant", "content": "Yes."},
    ]
    shown = words(ek.evaluate([{"messages": trace}], "hallucination"))
    assert 'weather ({"city": "Oslo"}) tool result · weather minus four' in shown


def test_the_worst_rows_are_those_farthest_from_the_best_score(server):
    scores = {"Answer 0": "0", "Answer 1": "1", "Answer 2": "-2"}
    server.choose = lambda request, *_: scores[request.material["response"]]
    result = ek.evaluate([{**row, "context": "Text."} for row in ROWS[:3]], "summarization_verbosity")
    assert marked(result, "index") == ["2", "1", "0"]


@pytest.mark.parametrize("seed", range(3))
def test_score_bars_agree_with_numpy(seed):
    values = np.random.default_rng(seed).normal(50, 20, 400)
    result = ek.evaluate(
        [{"response": "x", "v": v} for v in values], types.Metric(name="v", custom_function=lambda row: row["v"])
    )
    assert list(result.plot.scores().data[0].y) == np.histogram(values, 10)[0].tolist()


def test_plots_hold_the_tables_numbers_in_fixed_colours(server):
    def choose(request, item, options):
        if "first_response" in request.material:
            return "first" if "!" in request.material["first_response"] or "Question 0" in request.prompt else "second"
        return "3" if request.repeat == 0 and "Answer 2" in request.prompt else "5"

    server.choose = choose
    loud = [{**row, "response": row["response"] + "!", "odd": n % 2} for n, row in enumerate(ROWS)]
    result = ek.evaluate({"old": ROWS, "<b>new": loud}, ["fluency", "pairwise_quality"])
    assert {bar.name: bar.x for bar in result.plot.pairwise().data} == {"win": (9,), "tie": (1,), "loss": (0,)}
    old, new = result.plot.confidence("fluency").data
    assert dict(zip(old.x, old.y, strict=True)) == Counter(result.table["fluency/votes"][:10])
    assert new.name == "&lt;b&gt;new"
    points = result.plot.summary().data[:2]
    assert [point.x[0] for point in points] == result.summary["mean"][:2].tolist()
    assert [point.marker.color for point in points] == [old.marker.color, new.marker.color]
    assert all(f"background-color:{bar.marker.color}" in result._repr_html_() for bar in (old, new))
    assert result.plot.summary("odd").data[1].y == ("0", "1")
    with pytest.raises(ek.InputError, match="not a pairwise metric"):
        result.plot.pairwise("fluency")
