"""Reading a chat model's reply. An answer is JSON of the shape asked for: nothing is guessed from prose."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from evalkit.errors import excerpt
from evalkit.judges.faults import Unreadable
from evalkit.judges.prompts import item_names
from evalkit.judges.questions import Answer, Choose, Write

_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECTS = 200
_AMBIGUOUS = "The judge's reply holds several different answers"


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[name] != value for name, value in pairs):
        raise Unreadable(_AMBIGUOUS)
    return fields


# Not strict, since models without a grammar put raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_unambiguous)


def read_answers(question: Choose, text: str, prompt: str) -> list[Answer]:
    """One answer per item, or `Unreadable`."""
    names = item_names(question)
    if not names:
        return [_answer(_payload(text, "choice", prompt), question.options)]
    payload = _payload(text, names[0], prompt)
    if missing := [name for name in names if name not in payload]:
        raise Unreadable(f"The judge left {len(missing)} of {len(names)} items unanswered")
    return [_answer(payload[name], question.options) for name in names]


def read_writing(question: Write, text: str, prompt: str) -> str | list[str]:
    """The text or list asked for, or `Unreadable`."""
    if question.shape == "text":
        written = _payload(text, "text", prompt)["text"]
        if not isinstance(written, str) or not written.strip():
            raise Unreadable("The judge wrote no text")
        return written
    entries = _payload(text, "items", prompt)["items"]
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise Unreadable(f"The judge's reply is not a list of texts: {excerpt(text)}")
    kept = [entry.strip() for entry in entries if entry.strip()]
    if not kept and question.shape == "checklist":
        raise Unreadable("The judge wrote no checklist items")
    return kept


def _answer(verdict: object, options: Iterable[str]) -> Answer:
    if not isinstance(verdict, dict) or "choice" not in verdict or not isinstance(verdict.get("reason"), str):
        raise Unreadable(f"The judge's reply lacks a reason or a choice: {excerpt(str(verdict))}")
    choice = verdict["choice"]
    label = str(choice).removesuffix(".0") if isinstance(choice, float) else str(choice)
    if label not in options:
        matches = [option for option in options if option.casefold() == label.strip().casefold()]
        if len(matches) != 1 or choice is None:
            raise Unreadable(f"The judge chose {excerpt(label, 40)!r}, which is not one of: {', '.join(options)}")
        label = matches[0]
    return Answer(label, verdict["reason"].strip())


def _payload(text: str, key: str, prompt: str) -> dict[str, Any]:
    """The reply's one JSON object that has `key`, bare or inside a code fence or prose."""
    text = text.strip()
    if not text:
        raise Unreadable("The judge's reply was empty")
    found = [each for each in _objects_in(_after_thinking(text), prompt) if key in each]
    if not found:
        raise Unreadable(f"The judge's reply was cut off or is not the JSON asked for: {excerpt(text)}")
    if any(each != found[0] for each in found):
        raise Unreadable(_AMBIGUOUS)
    return found[0]


def _after_thinking(text: str) -> str:
    """Drop the drafts that a thinking model writes before its answer."""
    # Some chat templates open the tag themselves, so the reply only closes it.
    thinks = text.startswith("<think>") or ("</think>" in text and not text.startswith(("{", "```")))
    return text.partition("</think>")[2] if thinks else text


def _objects_in(text: str, prompt: str) -> Iterator[dict[str, Any]]:
    end = 0
    for _ in range(_MOST_OBJECTS):
        if not (start := _OBJECT_START.search(text, end)):
            return
        try:
            found, end = _DECODER.raw_decode(text, start.start())
            orjson.dumps(found)  # Refuses half a surrogate pair, which could not be stored.
        except (ValueError, TypeError, RecursionError):
            end = start.end()
            continue
        # A verdict that the row itself holds is being quoted, not given.
        if end - start.start() == len(text) or text[start.start() : end] not in prompt:
            yield found
    raise Unreadable("The judge's reply holds too many JSON fragments to tell which is the answer")
