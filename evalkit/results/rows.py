"""A result's rows as plain data, for `rows.html`. Only the columns that a metric read, or that were asked for."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalkit.data.cells import as_text
from evalkit.data.conversations import CONVERSATIONS, read_tool_calls, read_turns
from evalkit.data.dataset import Dataset, Positions, Row
from evalkit.errors import NOT_REACHED
from evalkit.metrics.checks import Requirement
from evalkit.metrics.overlap import shared_spans
from evalkit.render import marks, numbers
from evalkit.render.colours import candidate_colours
from evalkit.render.prose import direction, has_markdown
from evalkit.results import bins
from evalkit.results.record import MetricRecord

if TYPE_CHECKING:
    from evalkit.results.result import Result

Data = dict[str, Any]

# In reading order; those on one line stand side by side.
_LAYOUT = (
    ("system",),
    ("tools",),
    ("history",),
    ("context",),
    ("prompt",),
    ("messages",),
    ("intermediate_events",),
    ("tool_calls", "reference_tool_calls"),
    ("response", "baseline_response", "reference"),
)
_BACKGROUND = ("system", "tools", "history", "context")
_DECORATION = re.compile(r"^#+ |\*\*(\w[^*\n]*)\*\*", re.MULTILINE)
_LONG = 700
_SNIPPET = 160
_ORDER_WINNERS = {"CANDIDATE": "the candidate wins", "BASELINE": "the baseline wins", "TIE": "a tie"}


def clip(text: str, limit: int | None) -> str:
    """The text, or its start and how much is left out."""
    if limit is None or len(text) <= limit + 30:
        return text
    return f"{text[:limit]}… [{len(text) - limit:,} more characters]"


def snippet(text: str) -> str:
    """How a text starts, on one line and without the marks of headings and bold type."""
    return " ".join(_DECORATION.sub(r"\1", text[: _SNIPPET * 2]).split())[:_SNIPPET]


def row_label(dataset: Dataset, position: int) -> int:
    """The user's own row number. Any other kind of index may hold what they did not choose to share."""
    index = dataset.frame.index
    return int(index[position]) if pd.api.types.is_integer_dtype(index) and not index.hasnans else position


class RowViews:
    """Draws on one result. `limit` is the most characters shown of any one text."""

    def __init__(self, result: "Result", columns: Sequence[str] = (), limit: int | None = None) -> None:
        dataset = self._dataset = result.dataset
        self.records, self._limit = list(result.records.values()), limit
        self.merits = [bins.merit(result, record) for record in self.records]
        self._colours = candidate_colours(dataset.candidates)
        roles = {column: role for role, column in dataset.roles.items()}
        read = [name for record in self.records for name in (*record.reads, *record.outputs.values())]
        names = dict.fromkeys(name for name in read if name in dataset and name != "rubric_groups")
        for name in [columns] if isinstance(columns, str) else columns:
            column = dataset.find(name, "Cannot show")
            names[roles.get(column, column)] = None
        self.names = [name for name in names if name != "candidate"]
        """The roles or columns on show."""
        laid = [[name for name in line if name in names] for line in _LAYOUT]
        others = [name for name in self.names if not any(name in line for line in _LAYOUT)]
        self._lines = [*filter(None, laid), *(others[n : n + 3] for n in range(0, len(others), 3))]
        leading = [name for name in ("prompt", "response") if name in names]
        self._previewed = list(dict.fromkeys([*leading, *self.names]))[:2]

    def at(self, positions: Positions) -> Iterator[tuple[int, Row]]:
        return zip(positions.tolist(), self._dataset.take(positions), strict=True)

    def head(self, position: int, row: Row) -> Data:
        """What a closed row shows."""
        texts = (row.text(name) for name in self._previewed if row.has(name))
        return {
            "position": position,
            "label": row_label(self._dataset, position),
            "candidate": row.candidate if len(self._colours) > 1 else None,
            "colour": self._colours[row.candidate],
            "texts": [snippet(text) for text in texts],
            "scores": [self.score(n, position, row) for n in range(len(self.records))],
        }

    def body(self, position: int, row: Row) -> Data:
        verdicts = [self.verdict(n, position, row) for n in range(len(self.records))]
        told = [each for each in verdicts if each["error"] or each["explanation"] or each["checks"]]
        return {"fields": self.fields(row), "verdicts": told}

    def score(self, metric: int, position: int, row: Row) -> Data:
        record = self.records[metric]
        value, error = row.get(f"{record.name}/score"), row.get(f"{record.name}/error")
        tone = "neutral"
        if error:
            text = "…" if error.startswith(NOT_REACHED) else "failed"
        elif not record.scored:
            outputs = (as_text(row.get(column)) for column in record.outputs.values())
            text = textwrap.shorten(next(filter(None, outputs), "ran")[:40], 11, placeholder="…")
        elif value is None:
            text = "baseline" if record.pairwise else "n/a"
        else:
            text = bins.OUTCOMES[round(value * 2)] if record.pairwise else numbers.score(value)
            tone = _tone(record, self.merits[metric][position])
        return {"name": record.name, "text": text, "tone": tone}

    def verdict(self, metric: int, position: int, row: Row) -> Data:
        record = self.records[metric]
        error, explanation, items, confidence, votes = (
            row.get(f"{record.name}/{detail}") for detail in ("error", "explanation", "items", "confidence", "votes")
        )
        # The explanation of a checklist, or of claims, only repeats the items that failed.
        repeats = items and record.kind in ("checklist", "claims")
        return self.score(metric, position, row) | {
            "error": error and clip(error, self._limit),
            "explanation": None if repeats or not explanation else clip(str(explanation), self._limit),
            "confidence": _sureness(confidence, votes),
            "checks": [self._check(item, record, explanation or "") for item in items or ()],
        }

    def fields(self, row: Row, without: Sequence[str] = ()) -> list[list[Data]]:
        # An optional input that this row lacks is not worth a heading. A missing response is.
        shown = {name for name in self.names if name == "response" or row.get(name) not in (None, [])} - set(without)
        lines = ([name for name in line if name in shown] for line in self._lines)
        return [[self.field(row, name) for name in line] for line in lines if line]

    def field(self, row: Row, name: str) -> Data:
        value = row.get(name)
        text = as_text(value) or ""
        label = self._dataset.baseline if name == "baseline_response" else None
        label = f"Baseline ({label})" if label else name.replace("_", " ").capitalize() if name.islower() else name
        field: Data = {"label": label, "folded": name in _BACKGROUND and len(text) > _LONG, "dir": direction(text)}
        if name in CONVERSATIONS and (turns := read_turns(value)) is not None:
            each = self._limit and max(self._limit * 2 // max(len(turns), 1), 200)
            return field | {
                "turns": [
                    {
                        "role": turn.role,
                        "label": " · ".join(
                            filter(None, ["tool result" if turn.role == "tool" else turn.role, turn.name])
                        ),
                        "text": clip(turn.text, each),
                        "calls": [(call.name, clip(as_text(call.arguments) or "", each)) for call in turn.calls],
                    }
                    for turn in turns
                ]
            }
        if name.endswith("tool_calls") and (calls := read_tool_calls(value)):
            return field | {"code": clip("\n".join(map(str, calls)), self._limit)}
        if isinstance(value, dict) or (isinstance(value, list) and not all(isinstance(each, str) for each in value)):
            return field | {"code": clip(text, self._limit)}
        text = clip(text, self._limit)
        if spans := self._unsupported(row, name):
            return field | {"pieces": marks.pieces(text, spans, "unsupported"), "folded": False}
        if spans := self._overlap(row, name, text):
            shared = " (words in the response are marked)" if name == "reference" else ""
            return field | {"pieces": marks.pieces(text, spans, "shared"), "label": label + shared}
        return field | {"text": None if value is None else text}

    def _unsupported(self, row: Row, name: str) -> list[marks.Span]:
        checking = (each for each in self.records if each.spec.get("claims_in", "response") == name)
        items = (
            item for record in checking if record.kind == "claims" for item in row.get(f"{record.name}/items") or ()
        )
        return [(*item["span"], item["verdict"]) for item in items if item["passed"] is False and item.get("span")]

    def _overlap(self, row: Row, name: str, text: str) -> list[marks.Span]:
        other = {"response": "reference", "reference": "response"}.get(name)
        if other not in self.names or other is None or (name == "response" and has_markdown(text)):
            return []
        return [(start, end, "") for start, end in shared_spans(text, as_text(row.get(other)) or "")]

    def _check(self, item: Data, record: MetricRecord, told: str) -> Data:
        text, reason = item["text"], item.get("explanation") or ""
        if record.pairwise:
            text, reason = f"{text}: {_ORDER_WINNERS[item['verdict']]}", "" if reason in told else reason
        elif record.kind == "checklist":
            text = Requirement.read(text).wording or text  # The explanation says what code found.
        notes = (
            "guideline" if item.get("guideline") else "",
            item["verdict"].replace("_", " ") if record.kind == "claims" else "",
            _sureness(item["confidence"], item["votes"]) if item.get("votes") and item["confidence"] != 1 else "",
        )
        limit = self._limit and self._limit // 6
        note = " · ".join(filter(None, notes))
        return {"text": clip(text, limit), "passed": item["passed"], "note": note, "explanation": clip(reason, limit)}


def worst_first(result: "Result", views: RowViews, count: int) -> Positions:
    """The rows that score lowest over all metrics, after a few that failed."""
    merits = np.array(views.merits)
    known = (~np.isnan(merits)).sum(axis=0)
    overall = np.where(known, np.nansum(merits, axis=0) / np.maximum(known, 1), 2)
    failed = np.flatnonzero(np.any([bins.failures(result, record) for record in views.records], axis=0))
    overall[failed[:2]] = -1
    chosen = np.flatnonzero(overall <= np.partition(overall, min(count, len(overall)) - 1)[:count].max())
    return chosen[np.argsort(overall[chosen], kind="stable")[:count]]


def _tone(record: MetricRecord, merit: float) -> str:
    """Only a verdict is coloured. No one can say that a BLEU of 0.3 is bad."""
    if math.isnan(merit) or not (record.scale.steps or record.scale.share) or (record.pairwise and merit == 0.5):
        return "neutral"
    return "good" if merit >= (1 if record.scale.share else 0.75) else "warn" if merit >= 0.5 else "bad"


def _sureness(confidence: float | None, votes: str | None) -> str:
    if votes:
        return "" if votes == "1 of 1" else f"{votes} votes"
    return "" if confidence is None else f"probability {numbers.percent(confidence)}"
