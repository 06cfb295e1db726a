import json

import pandas as pd
import pytest
from google.genai import types as genai

import evalkit as ek

CALL = {"name": "forecast", "arguments": {"city": "서울"}}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "forecast", "arguments": '{"city": "서울"}'}}
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"sky": "rain"}'},
    {"role": "assistant", "content": "Rain."},
]
GEMINI = [
    {"role": "user", "parts": [{"text": "Hi"}]},
    {"role": "model", "parts": [{"text": "Hello"}]},
    {"role": "user", "parts": [{"text": "Weather?"}]},
    {"role": "model", "parts": [{"function_call": {"name": "forecast", "args": {"city": "서울"}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "forecast", "response": {"sky": "rain"}}}]},
    {"role": "model", "parts": [{"text": "They want one word.", "thought": True}, {"text": "Ra"}, {"text": "in."}]},
]
EVENTS = [{"author": content["role"], "content": content} for content in GEMINI]
SYSTEM = {"system": "Be brief."}
TRACES = {
    "openai": {"messages": OPENAI},
    "unanswered last turn": {"messages": [*OPENAI, {"role": "user", "content": "Thanks"}]},
    "own response": {"messages": [*OPENAI, {"role": "user", "content": "Thanks"}], "response": "Rain."},
    "response apart": {"messages": OPENAI[:-1], "response": "Rain."},
    "json text": {"messages": json.dumps(OPENAI)},
    "gemini": {"messages": GEMINI, **SYSTEM},
    "sdk objects": {"messages": [genai.Content.model_validate(content) for content in GEMINI], **SYSTEM},
    "agent data": {
        "agent_data": {
            "agents": {"a": {"instruction": "Be brief."}},
            "turns": [{"events": EVENTS[:2]}, {"events": EVENTS[2:]}],
        }
    },
    "events": {
        "instruction": "Be brief.",
        "conversation_history": json.dumps(GEMINI[:2]),
        "prompt": GEMINI[2],
        "intermediate_events": EVENTS[3:5],
        "response": GEMINI[5],
    },
}


def seen(source):
    """The roles of each row, as a function metric gets them."""
    rows = []
    ek.evaluate(source, lambda row: rows.append(row) or 1)
    return rows


def assert_read(source, server):
    result = ek.evaluate(
        source, ["final_response_quality", ek.types.Metric("trajectory_single_tool_use", tool_name="forecast")], votes=1
    )
    assert result.summary["mean"].tolist() == [1, 1]
    assert {name: text for name, text in server.requests[-1].material.items() if "item" not in name} == {
        "system": "Be brief.",
        "history": "user: Hi\n\nassistant: Hello",
        "prompt": "Weather?",
        "intermediate_events": 'assistant calls forecast({"city": "서울"})\n\ntool (forecast): {"sky": "rain"}',
        "response": "Rain.",
    }


@pytest.mark.parametrize("row", TRACES.values(), ids=TRACES)
def test_every_spelling_of_a_trace_reads_the_same(row, server):
    assert_read([row], server)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("name", ["gemini", "agent data", "events"])
def test_a_saved_trace_reads_the_same(name, suffix, server, tmp_path):
    getattr(pd.DataFrame([TRACES[name]]), f"to_{suffix}")(path := tmp_path / f"trace.{suffix}")
    assert_read(path, server)


@pytest.mark.parametrize("encode", [lambda cell: cell, json.dumps])
@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ({"messages": [*OPENAI[:4], OPENAI[-1]]}, {"choices": [{"message": {"role": "assistant", "content": "Wet."}}]}),
        (
            {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [*GEMINI[:3], GEMINI[-1]]},
            {"candidates": [{"content": {"parts": [{"text": "Wet."}]}}]},
        ),
    ],
)
def test_a_batch_request_and_its_reply(request_, reply, encode):
    (row,) = seen([{"request": encode(request_), "response": encode(reply)}])
    assert [row[role] for role in ("system", "prompt", "response", "reference")] == [
        "Be brief.",
        "Weather?",
        "Wet.",
        "Rain.",
    ]
    assert [turn["content"] for turn in row["history"]] == ["Hi", "Hello"]


@pytest.mark.parametrize(
    "reply",
    [
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"choices": []},
        {"choices": [{"message": {"role": "assistant", "content": None}, "finish_reason": "content_filter"}]},
        {"error": {"code": 429, "message": "Quota exceeded"}},
    ],
)
def test_a_blocked_or_failed_reply_is_a_failure_not_text(reply):
    result = ek.evaluate([{"request": {"messages": OPENAI[:2]}, "response": reply}], "json_valid")
    assert "response is missing" in result.table["json_valid/error"][0]


@pytest.mark.parametrize(
    "answer", [{"role": "admin"}, {"choices": ["a", "b"]}, {"parts": ["wheel"]}, {"candidates": []}, {"error": "none"}]
)
def test_a_structured_answer_is_not_taken_for_a_message(answer):
    assert json.loads(seen([{"response": answer}])[0]["response"]) == answer


def test_messages_that_end_with_the_user_are_the_input_to_the_response():
    (row,) = seen([{"messages": OPENAI[:4], "response": "Dry."}])
    assert (row["prompt"], row["response"], len(row["history"])) == ("Weather?", "Dry.", 2)


def test_an_agent_that_ends_on_a_call_gave_an_empty_answer():
    (row,) = seen([{"messages": OPENAI[:-1]}])
    assert (row["response"], row["tool_calls"]) == ("", [CALL])


def test_an_attachment_is_named_and_its_bytes_are_not_sent():
    picture = {"role": "user", "parts": [{"inline_data": {"mime_type": "image/png", "data": "AAAA"}}]}
    assert seen([{"prompt": picture, "response": "A cat."}])[0]["prompt"] == "[attachment: image/png]"


def test_the_users_frame_is_unchanged():
    frame = pd.DataFrame([TRACES["events"]])
    seen(frame)
    assert frame.to_dict("records") == [TRACES["events"]]


@pytest.mark.parametrize("cell", ["hello", [1, 2], {"turns": 3}, {"agents": [1], "turns": [{"events": [3]}]}])
def test_what_is_no_conversation_is_refused_by_row_and_column(cell):
    with pytest.raises(ek.InputError, match="Row 1 of column 'messages' is not a conversation"):
        seen([{"messages": OPENAI}, {"messages": cell}])
