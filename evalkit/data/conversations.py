"""Conversations and agent traces in one form, whichever service wrote them.

It reads OpenAI messages and completions, Gemini contents and responses, and Vertex events and agent data:
as dicts, as the SDKs' own objects, or as JSON text.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from evalkit.data.cells import as_text, plain

CONVERSATIONS = ("history", "baseline_history", "messages", "intermediate_events")
"""The roles whose cells hold turns."""

_TURN = re.compile(r"\n\n(?=(?:system|user|assistant|tool)(?: \([^\n]*?\))?(?::| calls) )")
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "developer": "system", "function": "tool"}


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as the model made it, well formed or not."""

    name: str
    arguments: Any
    """A dict. Anything else is what the model wrote instead, such as broken JSON."""

    @property
    def valid(self) -> bool:
        return bool(self.name) and isinstance(self.arguments, dict)

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments) or ''})"


@dataclass(frozen=True, slots=True)
class Turn:
    """One message. A tool's result is a turn of its own."""

    role: str
    """"system", "user", "assistant" or "tool"."""
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    name: str | None = None
    """The tool that answered, or the agent that spoke."""


class _Unknown(Exception):
    """The value is not shaped like a conversation."""


def read_turns(value: object) -> list[Turn] | None:
    """The turns of a conversation, a request, a reply or a single message. None for anything else.

    >>> read_turns([{"role": "model", "parts": [{"text": "Hello."}]}])
    [Turn(role='assistant', text='Hello.', calls=(), name=None)]
    """
    try:
        return list(_turns(structured(value), {}))
    except (_Unknown, RecursionError):
        return None


def read_tool_calls(value: object) -> list[ToolCall] | None:
    """The calls in a list of calls, one call, a message or a whole trace. None where the value is none of those."""
    data = structured(value)
    if (turns := read_turns(data)) is not None:
        return [call for turn in turns for call in turn.calls]
    if isinstance(data, dict) and "tool_calls" in data:
        return list(_calls(data["tool_calls"]))
    if isinstance(data, list) or (isinstance(data, dict) and _call(data).name):
        return list(_calls(data))
    return None


def transcript(value: object, speaker: str | None = None) -> str | None:
    """A history or trace as text, a turn to a paragraph; with `speaker`, only that one's turns."""
    turns = read_turns(value)
    if turns is None:
        return as_text(value)
    return "\n\n".join(paragraph for turn in turns if speaker in (None, turn.role) for paragraph in _paragraphs(turn))


def without_speaker(text: str, speaker: str) -> str:
    """A transcript, less what this speaker said and called.

    >>> without_speaker("user: Is it open?\\n\\nassistant: Yes.\\n\\nUntil six.\\n\\ntool (hours): 9 to 5", "assistant")
    'user: Is it open?\\n\\ntool (hours): 9 to 5'
    """
    return "\n\n".join(turn for turn in _TURN.split(text) if not re.match(rf"{speaker}(?::| \(| calls )", turn))


def as_messages(turns: Iterable[Turn]) -> list[dict[str, Any]]:
    """Turns as plain data for a table's cell, which `read_turns` reads back."""
    messages = []
    for turn in turns:
        optional = {"name": turn.name, "tool_calls": as_calls(turn.calls)}
        messages.append({"role": turn.role, "content": turn.text} | {key: it for key, it in optional.items() if it})
    return messages


def as_calls(calls: Iterable[ToolCall]) -> list[dict[str, Any]]:
    """Calls as plain data for a table's cell, which `read_tool_calls` reads back."""
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def structured(value: object) -> Any:
    """A cell as lists and dicts, where it is JSON text, an array or an SDK's object. Other text stays text."""
    if type(value) in (dict, list):
        return value
    if isinstance(value, str):
        if value.lstrip()[:1] not in ("[", "{"):
            return value
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    return value if isinstance(value, list | dict) else plain(value)


def field(record: Any, *spellings: str) -> Any:
    """The first of a record's fields that is filled. Parquet fills the fields that a record lacks with nulls."""
    if isinstance(record, dict):
        for key in spellings:
            if (value := record.get(key)) is not None:
                return value if isinstance(value, str) else structured(value)
    return None


def _turns(data: Any, called: dict[str, str]) -> Iterator[Turn]:
    """`called` maps the id of each call so far to its tool, since OpenAI names only the id in a result."""
    if isinstance(data, Turn):
        yield data
    elif isinstance(data, list):
        for each in data:
            yield from _turns(each if isinstance(each, str) else structured(each), called)
    elif not isinstance(data, dict):
        raise _Unknown
    elif field(data, "role", "parts") is not None:
        yield from _message(data, called)
    elif (inner := field(data, "messages", "contents", "turns", "events")) is not None:
        if (system := field(data, "system_instruction", "systemInstruction")) is not None:
            yield Turn("system", "".join(turn.text for turn in _message({"content": system}, called)))
        yield from [Turn("user", inner)] if isinstance(inner, str) else _turns(inner, called)
    elif isinstance(replies := field(data, "choices", "candidates"), list):
        for reply in replies[:1]:
            if not isinstance(reply, dict):
                raise _Unknown
            if isinstance(message := field(reply, "message", "content"), dict):
                yield from _message(message, called, "assistant")
    elif field(data, "type") in ("human", "ai", "tool") and "content" in data:  # Ragas and LangChain.
        yield from _message(data, called, data["type"])
    elif "author" in data or "event_id" in data:
        yield from _event(data, called)
    else:
        raise _Unknown


def _event(event: dict[str, Any], called: dict[str, str]) -> Iterator[Turn]:
    author, content = field(event, "author"), field(event, "content")
    if content is not None:  # An event may only change the agent's state.
        message = content if isinstance(content, dict) else {"content": content}
        for turn in _message(message, called, "user" if author == "user" else "assistant"):
            yield replace(turn, name=author) if turn.role == "assistant" and author != "model" else turn


def _message(message: dict[str, Any], called: dict[str, str], default_role: str = "user") -> Iterator[Turn]:
    role = str(field(message, "role") or default_role).lower()
    role, name = _ROLES.get(role, role), field(message, "name")
    content = field(message, "parts", "content", "refusal", "text")
    if role == "tool" and field(message, "parts") is None:
        name = name or called.get(str(message.get("tool_call_id")))
        if not (isinstance(content, list) and all(field(part, "text") for part in content)):
            content = as_text(content)
    content = field(content, "parts") or content
    made = field(message, "tool_calls", "function_call")
    calls, texts, results = list(_calls(made)), [], []
    for each in made if isinstance(made, list) else ():
        called[str(field(structured(each), "id"))] = _call(each).name
    for part in content if isinstance(content, list) else [content]:
        if (call := field(part, "function_call", "functionCall")) is not None:
            calls.append(_call(call))
        elif (result := field(part, "function_response", "functionResponse")) is not None:
            results.append(Turn("tool", as_text(field(result, "response")) or "", name=field(result, "name")))
        elif part is not None and not field(part, "thought"):
            texts.append(_part_text(part))
    if texts or calls:
        yield Turn(role, "".join(texts), tuple(calls), name)
    yield from results


def _part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return as_text(part) or ""
    if (text := field(part, "text", "refusal")) is not None:
        return str(text)
    media = field(part, "inline_data", "inlineData", "file_data", "fileData")
    if media is not None or field(part, "image_url", "input_audio", "file") is not None:
        # Judges read text. Saying that something was attached is truer than dropping it or spelling out its bytes.
        return f"[attachment: {field(media, 'mime_type', 'mimeType') or field(part, 'type') or 'file'}]"
    return as_text(part) or ""


def _calls(made: Any) -> Iterator[ToolCall]:
    made = structured(made)
    return map(_call, made if isinstance(made, list) else [] if made is None else [made])


def _call(call: Any) -> ToolCall:
    call = structured(call)
    call = field(call, "function", "function_call", "functionCall") or call
    if not isinstance(call, dict):
        return ToolCall("", call)
    name = field(call, "name", "tool_name")
    arguments = field(call, "arguments", "args", "tool_input", "input_parameters", "inputParameters")
    return ToolCall(
        name if isinstance(name, str) else "", {} if arguments in (None, "") else plain(structured(arguments))
    )


def _paragraphs(turn: Turn) -> Iterator[str]:
    speaker = f"{turn.role} ({turn.name})" if turn.name else turn.role
    if turn.text or not turn.calls:
        yield f"{speaker}: {turn.text}"
    for call in turn.calls:
        yield f"{speaker} calls {call}"
