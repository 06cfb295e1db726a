"""Giving your own verdict on rows, one key each, without seeing the judge's."""

from dataclasses import replace
from typing import Any
from zlib import crc32

import ipywidgets as widgets
import numpy as np

from evalkit.calibration.labels import Labels, Sample
from evalkit.calibration.verdicts import choices
from evalkit.files import StrPath
from evalkit.panels.base import Panel, View, control, dropdown, offer, reveal, row
from evalkit.render import render
from evalkit.results.result import Result
from evalkit.results.rows import RowViews, row_label

GOAL = 50
"""Labels on random rows. With about this many, agreement is known to within ten points or so."""

_SAMPLES = [("Random rows, to measure the judge", "audit"), ("Unsure rows, to tune the rubric", "tuning")]
_SIDES = ("response", "baseline_response")


class LabelPanel(Panel):
    """Shows one row at a time. Each verdict is on disk at once, and only then is the judge's revealed.

    >>> import evalkit as ek
    >>> LabelPanel(ek.evaluate(ek.example("support"), "fluency"), "labels.jsonl")
    <LabelPanel: display it in a notebook>
    """

    def __init__(self, result: Result, labels: Labels | StrPath, metric: str | None = None) -> None:
        self.labels = labels if isinstance(labels, Labels) else Labels(labels)
        self._metric = dropdown("Metric", [], self._restart)
        self._sample = control(widgets.Dropdown, "Rows", self._restart, "grow", options=_SAMPLES)
        self._note = control(widgets.Text, "Note", None, "bare", placeholder="Optional note: why?")
        self._card = View()
        self._keys = View(
            choose=self._choose, press=self._press, skip=self._skip, undo=self._undo, annotate=self._annotate
        )
        super().__init__(row(self._metric, self._sample), self._card, self._note, self._keys)
        self.update(result, metric)

    def update(self, result: Result, metric: str | None = None) -> None:
        """Go on with another result. Labels carry over to its rows."""
        self._result = result
        with self._quietly():
            offer_metrics(self._metric, result, metric)
        self._restart()

    def snapshot(self) -> str:
        return render("notice.html", text=f"{len(self.labels):,} labelled in {self.labels.path.name}.", tone="neutral")

    def _restart(self) -> None:
        if self._quiet:
            return
        self._skipped: set[int] = set()
        self._given: list[tuple[int, float]] = []
        self._current: int | None = None
        with self.guard():
            self._record = record = self._result.record(self._metric.value)
            alone = replace(self._result, records={record.name: record})
            # Marks on unsupported sentences would give the judge's verdict away.
            blind = replace(alone.dataset, frame=alone.table.drop(columns=f"{record.name}/items", errors="ignore"))
            self._open, self._blind = RowViews(alone), RowViews(replace(alone, dataset=blind))
            self._draw()

    def _choose(self, place: str) -> None:
        if self._current is not None:
            self._add(self._current, self._options(self._current)[int(place)][0])

    def _press(self, value: str) -> None:
        """A key names its row, so that one pressed twice cannot label the next row unseen."""
        position, place = value.split()
        if int(position) == self._current:
            self._choose(place)

    def _annotate(self, _: str) -> None:
        if self._given and self._note.value.strip():
            self._add(*self._given[-1])

    def _add(self, position: int, label: float) -> None:
        with self.guard():
            sample: Sample = self._sample.value
            self.labels.add(self._result, position, label, self._record.name, note=self._note.value, sample=sample)
            self._given.append((position, label))
            self._note.value = ""
            self._draw()

    def _skip(self, _: str) -> None:
        with self.guard():
            self._skipped = set() if self._current is None else self._skipped | {self._current}
            self._note.value = ""
            self._draw()

    def _undo(self, _: str) -> None:
        with self.guard():
            if self._given and self.labels.undo():
                self._given.pop()
                self._draw()

    def _draw(self) -> None:
        name, sample = self._record.name, self._sample.value
        queue, matched = self.labels.queue(self._result, name, sample), self.labels.match(self._result, name)
        self._current = position = next((int(each) for each in queue if each not in self._skipped), None)
        self._card.draw(
            "label_card.html",
            done=int((matched["sample"] == sample).sum()),
            left=len(queue),
            goal=GOAL if sample == "audit" else None,
            stale=int(matched["stale"].sum()),
            fields=None if position is None else self._fields(position),
            scale=self._meanings(),
        )
        last = None
        if self._given:
            at, label = self._given[-1]
            verdict = self._open.verdict(0, at, self._result.dataset.row(at))
            last = {
                "row": row_label(self._result.dataset, at),
                "label": choices(self._record)[label],
                "verdict": verdict,
            }
            last["note"] = matched["note"].iloc[at]
        options = [] if position is None else self._options(position)
        self._keys.draw("label_keys.html", position=position, options=options, last=last, skipped=len(self._skipped))
        reveal(self._note, position is not None or last)
        self.share()

    def _options(self, position: int) -> list[tuple[float, str, str | None]]:
        """Each label, what it is called, and its key."""
        named = choices(self._record)
        if self._record.pairwise:
            named = dict(zip((1, 0.5, 0)[:: self._order(position)], ("A is better", "Tie", "B is better"), strict=True))
        own_keys = all(len(name) == 1 for name in named.values())
        return [
            (label, name, name if own_keys else str(place % 10) if place <= 10 else None)
            for place, (label, name) in enumerate(named.items(), 1)
        ]

    def _fields(self, position: int) -> list[list[dict[str, Any]]]:
        ((_, shown),) = self._blind.at(np.array([position]))
        if not self._record.pairwise:
            return self._blind.fields(shown)
        sides = zip(_SIDES[:: self._order(position)], "AB", strict=True)
        pair = [self._blind.field(shown, role) | {"label": f"Response {letter}"} for role, letter in sides]
        return [*self._blind.fields(shown, without=_SIDES), pair]

    def _order(self, position: int) -> int:
        """People favour a side and a name too, so a pair is shown unnamed and in either order."""
        return 1 if crc32(self._result.dataset.row(position).text("response").encode(errors="replace")) % 2 else -1

    def _meanings(self) -> dict[str, str]:
        """The rubric's criteria and scale, so that the person answers the judge's question."""
        spec = self._record.spec
        parts = spec["prompt_template"] if isinstance(spec.get("prompt_template"), dict) else {}
        guidelines = {f"Guideline {n}": text for n, text in enumerate(spec.get("guidelines", ()), 1)}
        scale = spec.get("rating_scores") or parts.get("rating_scores", {})
        return {**parts.get("criteria", {}), **guidelines, **scale}


def offer_metrics(chooser: widgets.Dropdown, result: Result, chosen: str | None) -> None:
    """The metrics that score rows, those that a judge scores first."""
    records = sorted((each for each in result.records.values() if each.scored), key=lambda each: not each.judged)
    offer(chooser, [(record.name, record.name) for record in records])
    if chosen is not None:
        chooser.value = result.record(chosen).name
    reveal(chooser, len(records) > 1)
