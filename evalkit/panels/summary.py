"""A result's means and histograms, whole or in slices."""

from collections.abc import Callable
from typing import Any

from evalkit.panels.base import Panel, View, dropdown, offer, reveal
from evalkit.panels.query import slicers, value_label
from evalkit.render.colours import candidate_colours
from evalkit.results.overview import overview
from evalkit.results.result import Result
from evalkit.results.view import snapshot

_MOST_LINES = 120


class SummaryPanel(Panel):
    """Each metric's mean, interval, failures and histograms, and the same for each value of a column.

    >>> import evalkit as ek
    >>> panel = SummaryPanel(ek.evaluate([{"response": "Lima", "reference": "Lima"}], ["exact_match"]))
    >>> "exact_match" in panel.snapshot()
    True
    """

    def __init__(self, result: Result, on_pick: Callable[..., object] | None = None) -> None:
        """`on_pick` gets the arguments of `RowExplorer.pick` for a bar or a slice that is clicked."""
        self._on_pick, self._result, self._running = on_pick, result, False
        self._by = dropdown("Slice by", [], self._draw, look="corner beside")
        self._view = View(bin=self._pick_bar, slice=self._pick_slice)
        super().__init__(self._by, self._view)
        self.add_class("ek-overview")
        self._load()

    def update(self, result: Result, running: bool = False) -> None:
        if (result, running) != (self._result, self._running):
            self._result, self._running = result, running
            self._load()

    def snapshot(self) -> str:
        return snapshot(self._result)

    def _load(self) -> None:
        self._data = overview(self._result, most=_MOST_LINES)
        if self._running and self._result.partial:
            del self._data["notices"][0]  # The progress bar says as much.
        offer(self._by, slicers(self._result))
        reveal(self._by, len(self._by.options) > 1)
        self._draw()

    def _draw(self) -> None:
        shared = {"view": self._data, "live": self._on_pick is not None}
        if (by := self._by.value) in ("", None):
            self._view.draw("summary.html", **shared)
            return
        table, colours = self._result.summary_by(by), candidate_colours(self._result.dataset.candidates)
        self._lines: list[Any] = table.to_dict("records")
        for number, line in enumerate(self._lines):
            line.update(label=value_label(line[table.columns[1]]), number=number, colour=colours[line["candidate"]])
        cards = [
            (card, [each for each in self._lines if each["metric"] == card["name"]]) for card in self._data["metrics"]
        ]
        self._view.draw(
            "slices.html", cards=cards, by=by, several=len(colours) > 1, partial=self._result.partial, **shared
        )

    def _pick_bar(self, choice: str) -> None:
        assert self._on_pick
        metric, candidate, chart, bar = choice.split()
        card = next(card for card in self._data["metrics"] if card["number"] == int(metric))
        line = next(line for line in card["lines"] if line["number"] == int(candidate))
        picked = {"failed": True} if chart == "failed" else {"bar": (chart, line[f"{chart}s"][int(bar)]["label"])}
        self._on_pick(metric=card["name"], candidate=line["candidate"] or "", **picked)

    def _pick_slice(self, number: str) -> None:
        assert self._on_pick
        line = self._lines[int(number)]
        candidate = line["candidate"] if len(self._result.dataset.candidates) > 1 else ""
        self._on_pick(metric=line["metric"], candidate=candidate, column=self._by.value, value=line["label"])
