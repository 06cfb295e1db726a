"""What changed from one wording of a rubric to the next."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from evalkit.metrics import Metric
from evalkit.workspace import Version

_LABELS = {
    "criteria": "Criterion",
    "rating_scores": "Score",
    "evaluation_steps": "Step",
    "few_shot_examples": "Examples",
    "edited_checklists": "Checklist of",
    "metric_definition": "Definition",
}
_UNSHOWN = ("name", "description", "tasks", "built_in", "embedded_items")

Pieces = list[tuple[str, str]]
"""Each is "ins", "del" or "" for text that stayed, and the text."""


def history(versions: Sequence[Version], current: Metric) -> list[dict[str, Any]]:
    """Newest first, each with how it differs from the one before. A wording that has not been run comes on top."""
    lines = [{"number": each.number, "saved": f"{each.saved:%d %b, %H:%M}", "metric": each.metric} for each in versions]
    if all(each.metric.signature != current.signature for each in versions):
        lines.append({"number": None, "saved": "not run yet", "metric": current})
    earlier: Any = None
    for line in lines:
        metric: Any = line.pop("metric")
        line |= {"current": metric.signature == current.signature, "changes": earlier and differences(earlier, metric)}
        earlier = metric
    return lines[::-1]


def differences(before: Metric, after: Metric) -> list[tuple[str, Pieces]]:
    """Each part that differs, word by word.

    >>> polite = Metric(name="general_quality", guidelines="Stays polite.")
    >>> differences(polite, polite.replace(guidelines="Stays brief."))
    [('Guidelines', [('', 'Stays '), ('del', 'polite'), ('ins', 'brief'), ('', '.')])]
    """
    old, new = (dict(_parts(each.model_dump(mode="json"))) for each in (before, after))
    texts = {label: (old.get(label, ""), new.get(label, "")) for label in old | new}
    kept = zip(*([label for label in side if label in old and label in new] for side in (old, new)), strict=True)
    moved = [(was, now) for was, now in kept if was != now]
    texts["Order"] = (", ".join(was for was, _ in moved), ", ".join(now for _, now in moved))
    return [(label, _by_word(was, now)) for label, (was, now) in texts.items() if was != now]


def _parts(spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in spec.items():
        label = _LABELS.get(key, key.replace("_", " ").capitalize())
        if key == "prompt_template" and isinstance(value, dict):
            yield from _parts(value)
        elif isinstance(value, dict):
            yield from ((f"{label} {name.partition(' #')[0]}", _text(each)) for name, each in value.items())
        elif key not in _UNSHOWN:
            yield label, _text(value)


def _text(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _by_word(before: str, after: str) -> Pieces:
    old, new = (re.findall(r"\w+|\W", text) for text in (before, after))
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    if matcher.ratio() < 0.5:  # A rewrite reads better whole than as confetti.
        return [piece for piece in (("del", before), ("", " " * bool(before and after)), ("ins", after)) if piece[1]]
    pieces = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        was, now = "".join(old[start:end]), "".join(new[new_start:new_end])
        pieces += [("", was)] if tag == "equal" else [("del", was), ("ins", now)]
    return [piece for piece in pieces if piece[1]]
