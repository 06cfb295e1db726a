"""Filling a table's roles from what its rows hold whole: a trace, a request, or a service's reply."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from evalkit.data.cells import as_text, is_missing
from evalkit.data.conversations import Turn, as_calls, as_messages, field, read_turns, structured
from evalkit.data.dataset import Dataset
from evalkit.data.structures import parse_literal
from evalkit.errors import InputError

Cells = dict[str, Any]

_CALLS_OF = {"response": "tool_calls", "reference": "reference_tool_calls"}
_TOOL_ROLES = ("tools", "tool_calls", "reference_tool_calls")
_FINISH = ("finish_reason", "finishReason")
_TEXTS = ("prompt", "response", "reference", "baseline_response", "system")


def with_trace_roles(dataset: Dataset, left_empty: Collection[str] = ()) -> Dataset:
    """The dataset with a column for each role that its traces, requests and replies imply.

    A value that the user gave is kept, except that a message in a text role becomes its text.
    Roles in `left_empty` stay empty.
    """
    request = _holds_requests(dataset)
    wrapped = [role for role in _TEXTS if role in dataset]
    wrapped = [role for role in wrapped if (request and role == "response") or _holds_messages(dataset, role)]
    sources = [name for name in ("messages", "intermediate_events") if name in dataset] + ["request"] * request
    if not wrapped and not sources:
        return dataset
    names = [name for name in dict.fromkeys([*_TEXTS, *sources]) if name in dataset]
    given = (dict(zip(names, cells, strict=True)) for cells in zip(*map(dataset.values, names), strict=True))
    found = [_read_row(cells, wrapped, dataset, n) for n, cells in enumerate(given)]
    roles, columns = dict(dataset.roles), {}
    filled = dict.fromkeys(role for cells in found for role in cells if role not in left_empty)
    uses_tools = any(role in dataset or any(cells.get(role) for cells in found) for role in _TOOL_ROLES)
    for role in (role for role in filled if uses_tools or role not in _TOOL_ROLES):
        if role not in dataset:
            roles[role] = role if role not in dataset.frame else f"{role}_from_trace"
        own = dataset.values(role)
        columns[roles.get(role, role)] = [
            cells[role] if role in cells and (role in wrapped or is_missing(cell)) else cell
            for cell, cells in zip(own, found, strict=True)
        ]
    added = {column: pd.Series(cells, dataset.frame.index, object) for column, cells in columns.items()}
    return replace(dataset, frame=dataset.frame.assign(**added), roles=roles)


def _read_row(given: Cells, wrapped: Sequence[str], dataset: Dataset, position: int) -> Cells:
    cells: Cells = {}
    for role in wrapped:
        cells |= _unwrapped(role, given.get(role), is_reply=role == "response" and "request" in given)
    implied: Cells = {}
    for name in ("request", "messages", "intermediate_events"):
        if is_missing(value := given.get(name)) or (isinstance(value, str) and not value.strip()):
            continue
        if (turns := read_turns(value := _data(value))) is None:
            if name == "request":
                implied["prompt"] = as_text(value)
                continue
            raise InputError(
                f"Row {dataset.frame.index[position]} of column {dataset.column(name)!r} is not a conversation: "
                f"{str(value)[:80]!r}. Give a list of messages, each with a 'role' and its 'content' or 'parts', "
                "or Vertex events or agent data. If the column is something else, rename it."
            )
        if name == "request":
            implied |= _of_request(turns) | _declared(value)
        elif name == "messages":
            response = cells.get("response", given.get("response"))
            implied |= _of_trace(turns, as_text(response), "response" in given) | _declared(value)
        else:
            implied.setdefault("tool_calls", _calls(turns))
    if "tool_calls" in cells and "messages" not in given:  # The reply's own calls come after those that led to it.
        cells["tool_calls"] = implied.get("tool_calls", []) + cells["tool_calls"]
    own = {role for role in wrapped if role not in cells and not is_missing(given.get(role))}
    return {role: cell for role, cell in (implied | cells).items() if role not in own}


def _unwrapped(role: str, value: object, is_reply: bool) -> Cells:
    """A message or a reply as its text. A response that merely is JSON, such as {"answer": 3}, is left alone."""
    data = _data(value)
    if is_reply and isinstance(data, dict):
        data = field(data, "body") or data  # OpenAI's batch output.
        refused = field(data, "error", "prompt_feedback", "promptFeedback")
        if (replies := field(data, "choices", "candidates")) == [] or (isinstance(refused, dict) and not replies):
            return {role: None}
    if not _is_message(data, strictly=isinstance(value, str) and not is_reply) or (turns := read_turns(data)) is None:
        return {}
    if role == "prompt":
        return _of_request(turns)
    if not turns:
        return {role: None}
    if role == "response":  # An agent may hand back the whole conversation.
        turns = turns[_last_prompt(turns) + 1 :] or turns[-1:]
    *steps, last = turns
    cells = {role: "" if last.role == "tool" else last.text}
    calls = {_CALLS_OF[role]: _calls(turns)} if role in _CALLS_OF else {}
    events = _events(turns) if role == "response" and steps else {}
    return cells | calls | events


def _is_message(data: object, *, strictly: bool) -> bool:
    """`strictly` is for text, where a role and its content may be just the JSON that a model was asked for."""
    last: Any = structured(data[-1]) if isinstance(data, list) and data else data
    parts, replies = field(last, "parts"), field(last, "choices", "candidates")
    if isinstance(parts, list) and any(field(structured(part), "text") is not None for part in parts):
        return True
    if isinstance(replies, list) and replies:
        reply = structured(replies[0])
        return isinstance(field(reply, "message", "content"), dict) or bool(field(reply, *_FINISH))
    spoken = field(last, "role") in ("system", "developer", "user", "assistant", "model", "tool")
    return spoken and not strictly and any(key in last for key in ("content", "parts", "tool_calls"))


def _of_request(turns: list[Turn]) -> Cells:
    """What a model was sent. As in Vertex, a closing turn of the model's is the answer that was hoped for."""
    cells: Cells = {}
    if turns and turns[-1].role == "assistant":
        *turns, hoped = turns
        cells = {"reference": hoped.text, "reference_tool_calls": as_calls(hoped.calls)}
    asked = _last_prompt(turns)
    steps = turns[asked + 1 :]
    return cells | _inputs(turns, asked) | ({"intermediate_events": as_messages(steps)} if steps else {})


def _of_trace(turns: list[Turn], response: str | None, has_response: bool) -> Cells:
    """What happened. The prompt is the last thing that the user asked and the agent took up."""
    cells: Cells = {"tool_calls": _calls(turns)} if response is not None or not has_response else {}
    spoken = [n for n, turn in enumerate(turns) if turn.role in ("assistant", "tool")]
    if not spoken or (has_response and turns[-1].role == "user" and turns[spoken[-1]].text != response):
        return _of_request(turns) | (cells if spoken else {})  # The response answers the last turn.
    turns = turns[: spoken[-1] + 1]
    asked = _last_prompt(turns)
    last = turns[-1]
    answer = "" if last.role == "tool" else last.text
    return cells | _inputs(turns, asked) | _events(turns[asked + 1 :]) | ({} if has_response else {"response": answer})


def _inputs(turns: list[Turn], asked: int) -> Cells:
    system = "\n\n".join(turn.text for turn in turns if turn.role == "system")
    history = as_messages(turn for turn in turns[: max(asked, 0)] if turn.role != "system")
    cells = {"system": system, "history": history}
    return {role: cell for role, cell in cells.items() if cell} | ({"prompt": turns[asked].text} if asked >= 0 else {})


def _events(answer: list[Turn]) -> Cells:
    """The steps between the prompt and the response. The response is left out, or it would vouch for itself."""
    *steps, last = answer
    if last.role == "tool" or last.calls:
        steps.append(last if last.role == "tool" else replace(last, text=""))
    steps = [step for step in steps if step.role != "system"]
    return {"intermediate_events": as_messages(steps)} if steps else {}


def _last_prompt(turns: list[Turn]) -> int:
    return max((n for n, turn in enumerate(turns) if turn.role == "user"), default=-1)


def _calls(turns: list[Turn]) -> list[dict[str, Any]]:
    return as_calls(call for turn in turns for call in turn.calls)


def _declared(record: object) -> Cells:
    """The tools of a request, or the instructions and tools of the agents in Vertex agent data."""
    agents = field(record, "agents") or []
    agents = [structured(agent) for agent in (agents.values() if isinstance(agents, dict) else agents)]
    tools = [tool for owner in (record, *agents) for tool in field(owner, "tools") or ()]
    cells = {"system": "\n\n".join(_instructions(agents)), "tools": tools}
    return {role: cell for role, cell in cells.items() if cell}


def _instructions(agents: list[Any]) -> Iterator[str]:
    for agent in agents:
        if instruction := field(agent, "instruction"):
            yield f"{field(agent, 'agent_id') or 'agent'}: {instruction}" if len(agents) > 1 else instruction


def _holds_requests(dataset: Dataset) -> bool:
    """A `request` of plain text beside a `prompt` is only a note of what was sent."""
    if "request" not in dataset or "request" in dataset.roles.values():
        return False
    return "prompt" not in dataset or read_turns(_data(_first(dataset.frame["request"]))) is not None


def _holds_messages(dataset: Dataset, role: str) -> bool:
    """Whether the column is worth reading cell by cell. Most hold plain text, and must cost nothing."""
    cells = dataset.frame[dataset.roles[role]]
    if isinstance(first := _first(cells), str) and _is_message(parse_literal(first), strictly=True):
        return True
    if not pd.api.types.infer_dtype(cells, skipna=True).startswith(("mixed", "unknown")):
        return False
    return any(_is_message(structured(cell), strictly=False) for cell in cells if not isinstance(cell, str))


def _first(cells: "pd.Series[Any]") -> object:
    return next((cell for cell in cells if not is_missing(cell)), None)


def _data(cell: object) -> object:
    """A sheet holds a structure as JSON, or as Python prints it."""
    parsed = parse_literal(cell) if isinstance(cell, str) else structured(cell)
    return cell if parsed is None else parsed
