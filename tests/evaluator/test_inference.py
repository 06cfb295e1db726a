import itertools

import pandas as pd
import pytest

import evalkit as ek
from evalkit.evaluator.progress import RunWarning
from tests.servers import Status, Text

ROWS = [{"prompt": "one", "reference": "ONE"}, {"prompt": "two", "reference": "two"}]
MODEL = "openai/scripted"


def same(prompt):
    return prompt


@pytest.fixture
def echo(server):
    server.write = lambda request: request.body["messages"][-1]["content"].upper()
    return server


def test_a_model_fills_the_response(echo):
    history = [{"role": "user", "parts": [{"text": "Hi"}]}, {"role": "model", "parts": [{"text": "Hello"}]}]
    frame = pd.DataFrame([ROWS[0] | {"system": "Shout.", "history": history, "response": "old"}], index=["r"])
    table = ek.run_inference(frame, MODEL, settings={"temperature": 0})
    (request,) = echo.requests
    sent = [(message["role"], message["content"]) for message in request.body["messages"]]
    assert sent == [("system", "Shout."), ("user", "Hi"), ("assistant", "Hello"), ("user", "one")]
    assert request.body["temperature"] == 0
    assert table.loc["r", ["response", "candidate"]].tolist() == ["ONE", MODEL] and frame["response"].item() == "old"
    assert (table[["latency", "input_tokens"]] > 0).all(axis=None) and table["output_tokens"].notna().all()
    assert ek.evaluate(table, "exact_match").metrics["exact_match/mean"] == 1


def test_each_trial_and_repeat_is_its_own_cached_sample(server):
    numbers = itertools.count()
    server.write = lambda request: str(next(numbers))
    first = ek.run_inference([ROWS[0]] * 2, MODEL, trials=2)
    assert first["trial"].tolist() == [0, 1, 0, 1] and first["response"].nunique() == 4
    more = ek.run_inference([ROWS[0]] * 2, MODEL, trials=3)
    assert (more.usage.calls, more.usage.cached) == (2, 4)
    assert more.query("trial < 2")["response"].tolist() == first["response"].tolist()


def test_a_failed_generation_is_never_graded(server):
    faults = {"one": Status(400, "Refused"), "two": Text(None, "content_filter")}
    server.fault = lambda request: faults.get(request.body["messages"][-1]["content"])
    with pytest.warns(RunWarning, match="3 of 4 rows failed"):
        table = ek.run_inference([*ROWS, {"prompt": None}, {"prompt": "three"}], MODEL)
    assert table["response"].isna().tolist() == table["inference_error"].notna().tolist() == [True] * 3 + [False]
    assert "The model rejected the request (HTTP 400: Refused)" in table._repr_html_()
    result = ek.evaluate(table, "fluency", votes=1)
    assert result.summary[["scored", "failed"]].values.tolist() == [[1, 3]]
    assert result.self_judged == [MODEL]


def test_models_and_templates_become_candidates(echo):
    table = ek.run_inference(ROWS, {"loud": MODEL, "plain": same}, {"bare": "{prompt}", "asked": "{prompt}?"})
    result = ek.evaluate(table, "exact_match")
    means = dict(result.summary[["candidate", "mean"]].values)
    assert means == {"loud, bare": 0.5, "loud, asked": 0, "plain, bare": 0.5, "plain, asked": 0}
    assert table["prompt"].tolist() == ["one", "two"] * 4 and table["request"].tolist()[2:4] == ["one?", "two?"]


@pytest.mark.parametrize(
    "rows", [ROWS, [{"word": "one"}, {"word": "two"}], [{"id": 4, "word": "a"}, {"id": 9, "word": "b"}]]
)
def test_variants_from_separate_calls_pair(rows, server):
    slot = "{prompt}" if rows is ROWS else "{word}"
    tables = [ek.run_inference(rows, same, template) for template in (f"Say {slot}", f"Spell {slot}")]
    summary = ek.evaluate(tables, "pairwise_quality", votes=1).summary
    assert summary[["scored", "failed"]].values.tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("template", "filled"),
    [('{prompt} as {"a": {"b": 1}}', '{x} as {"a": {"b": 1}}'), ('{prompt} as {{"a": {{x}}}}', '{x} as {"a": {x}}')],
)
def test_only_slots_are_filled_and_only_once(template, filled):
    assert ek.run_inference([{"prompt": "{x}", "x": "no"}], same, template)["response"].item() == filled


def test_an_agent_takes_messages_and_returns_its_steps():
    call = {"name": "look", "arguments": {"word": "one"}}

    async def agent(messages):
        if messages[-1]["content"] == "two":
            return "No need."
        steps = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "1"}]
        return [*messages, *steps, {"role": "assistant", "content": "It is 1."}]

    rows = [{"prompt": "one", "reference_tool_calls": [call]}, {"prompt": "two", "reference_tool_calls": []}]
    table = ek.run_inference(rows, agent)
    assert table["response"].tolist() == ["It is 1.", "No need."] and len(table["intermediate_events"][0]) == 2
    assert ek.evaluate(table, "trajectory_exact_match").metrics["trajectory_exact_match/mean"] == 1


def test_a_column_of_right_answers_is_kept_and_not_taken_for_the_response():
    table = ek.run_inference([{"question": "a", "answer": "A"}, {"question": "b", "answer": "C"}], str.upper)
    assert ek.evaluate(table, "exact_match", columns={"reference": "answer"}).metrics["exact_match/mean"] == 0.5
    assert ek.evaluate(table, ek.types.Metric("contains", text="B")).metrics["contains/mean"] == 0.5


def test_an_earlier_trace_is_only_the_input():
    turns = [("user", "a"), ("assistant", "b"), ("user", "c")]
    table = ek.run_inference([{"messages": [{"role": role, "content": text} for role, text in turns]}], same)
    assert table["response"].item() == "user: a\n\nassistant: b\n\nuser: c" and "messages" not in table


def test_a_function_is_cached_only_with_a_version_and_fails_by_row():
    def model(prompt):
        return {"one": "", "two": None}[prompt]

    with pytest.warns(RunWarning):
        plain = [ek.run_inference([*ROWS, {"prompt": "x"}], model) for _ in range(2)]
        versioned = [ek.run_inference(ROWS, ek.judges.Function(model, version=1)) for _ in range(2)]
    assert [table.usage.cached for table in plain + versioned] == [0, 0, 0, 1]
    assert plain[0]["response"][0] == ""
    assert "returned nothing" in plain[0]["inference_error"][1] and "KeyError" in plain[0]["inference_error"][2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt_template": "{promt}"}, "needs a 'promt' column"),
        ({"prompt_template": "No slot"}, "with a slot"),
        ({"trials": 0}, "1 or more"),
        ({"model": [MODEL, MODEL]}, "Two candidates"),
        ({"model": [MODEL, "openai/other"], "max_calls": 3}, "max_calls"),
        ({"model": same, "settings": {"temperature": 0}}, "named model"),
        ({"judge": MODEL}, "no use for judge"),
    ],
)
def test_refusals_come_before_any_call(arguments, message, server):
    with pytest.raises(ek.InputError, match=message):
        ek.run_inference(ROWS, **{"model": MODEL, **arguments})
    assert not server.requests
