"""A result's means and histograms, whole or in slices."""

from collections.abc import Callable
from typing import Any

from evalkit.panels.base import Panel, View, dropdown, offer, reveal, row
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
        self._by = dropdown("Slice by", [], self._draw_slices)
        self._whole, self._slices = View(bin=self._pick_bar), View(slice=self._pick_slice)
        super().__init__(self._whole, row(self._by), self._slices)
        self._draw()

    def update(self, result: Result, running: bool = False) -> None:
        if (result, running) != (self._result, self._running):
            self._result, self._running = result, running
            self._draw()

    def snapshot(self) -> str:
        return snapshot(self._result)

    def _draw(self) -> None:
        self._data = overview(self._result, most=_MOST_LINES)
        if self._running and self._result.partial:
            del self._data["notices"][0]  # The progress bar says as much.
        self._whole.draw("summary.html", view=self._data, live=self._on_pick is not None)
        offer(self._by, slicers(self._result))
        reveal(self._by, len(self._by.options) > 1)
        self._draw_slices()

    def _draw_slices(self) -> None:
        if self._by.value in ("", None):
            self._slices.say(None)
            return
        with self.guard():
            table, colours = self._result.summary_by(self._by.value), candidate_colours(self._result.dataset.candidates)
            self._lines: list[Any] = table.to_dict("records")
            for number, line in enumerate(self._lines):
                line |= {
                    "label": value_label(line[table.columns[1]]),
                    "number": number,
                    "colour": colours[line["candidate"]],
                }
            cards = [
                (card, [line for line in self._lines if line["metric"] == card["name"]])
                for card in self._data["metrics"]
            ]
            live = self._on_pick is not None
            self._slices.draw("slices.html", cards=cards, by=self._by.value, several=len(colours) > 1, live=live)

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
