"""Text from a chat model, one token at a time."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.errors import RowError
from evalkit.judges.judge import Reply
from evalkit.judges.local.models import ChatModel
from evalkit.judges.questions import Messages

_ROOM = 1024
_HONOURED = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed", "logit_bias"}
_HONOURED |= {"presence_penalty", "frequency_penalty", "response_format"}


def encoded(model: ChatModel, messages: Messages, lead: str = "") -> list[int]:
    """The conversation's tokens, then those of the start of its reply. Too long a one is refused, never cut."""
    characters = sum(len(message["content"]) for message in messages)
    ids = model.vocabulary.encode(model.vocabulary.chat(messages) + lead) if characters < 50 * model.longest else None
    if ids is None or len(ids) >= model.longest:
        raise RowError(
            f"At {characters:,} characters, this row is too long for the embedded judge, which reads "
            f"{model.longest:,} tokens. Shorten it, or use a hosted judge."
        )
    return ids


def complete(model: ChatModel, messages: Messages, settings: Mapping[str, Any], seed: int) -> Reply[str]:
    """The reply under these OpenAI-style settings. It is cut short only at a `max_tokens` among them."""
    settings = {name: value for name, value in settings.items() if value is not None}
    if unknown := settings.keys() - _HONOURED:
        raise RowError(f"The embedded model has no setting {', '.join(sorted(unknown))}.")
    if settings.get("logit_bias"):
        raise RowError("The embedded model takes no logit_bias, whose token numbers belong to another model.")
    lead = "{" if dict(settings.get("response_format", {})).get("type", "text") != "text" else ""
    prompt, written = encoded(model, messages, lead), list[int]()
    asked = settings.get("max_tokens") or settings.get("max_completion_tokens")
    room = min(int(asked or _ROOM), model.longest - len(prompt))
    stops = [stop] if isinstance(stop := settings.get("stop", []), str) else stop
    ending = re.compile("|".join(re.escape(each) for each in stops if each) or "(?!)")
    random = np.random.default_rng([seed, abs(int(settings.get("seed", 0)))])
    text = lead
    while len(written) < room:
        token = _draw(model.next_logits([prompt + written])[0], Counter(written), settings, random)
        if token in model.vocabulary.stops:
            break
        written.append(token)
        text, *beyond = ending.split(lead + model.vocabulary.tokenizer.decode(written), maxsplit=1)
        if beyond:
            break
    else:
        if room != int(asked or 0):
            raise RowError(f"The embedded model's reply was cut off after {room:,} tokens.")
    return Reply(text, len(prompt), len(written), model.version)


def _draw(logits: Any, seen: Counter[int], settings: Mapping[str, Any], random: np.random.Generator) -> int:
    for token, count in seen.items():
        logits[token] -= float(settings.get("presence_penalty", 0)) + count * float(
            settings.get("frequency_penalty", 0)
        )
    if not (temperature := float(settings.get("temperature", 0.7))):
        return int(logits.argmax())
    order = np.argsort(-logits)
    reached = np.cumsum(np.exp((logits[order] - logits.max()) / temperature, dtype=np.float64))
    nucleus = reached[min(np.searchsorted(reached, float(settings.get("top_p", 1)) * reached[-1]), len(order) - 1)]
    return int(order[np.searchsorted(reached, random.uniform(0, nucleus))])


def entries(text: str) -> list[str]:
    """A list's entries, without the words that a model puts around it."""
    marked = re.findall(r"^\s*(?:[-*•]|\d+[.)])\s+(\S.*?)\s*$", text, re.MULTILINE)
    return list(dict.fromkeys(marked or filter(None, map(str.strip, text.splitlines()))))
