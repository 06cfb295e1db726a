"""Candidates side by side."""

from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from evalkit.panels.base import Panel, View, dropdown, offer, reveal, row
from evalkit.panels.paging import Pager
from evalkit.panels.query import slicers, value_label
from evalkit.render import render
from evalkit.render.colours import candidate_colours
from evalkit.results import bins
from evalkit.results.duels import Duel
from evalkit.results.result import Result
from evalkit.results.rows import RowViews

_ALONE = (
    "There is one candidate and no baseline. To compare, give a candidate column its role under Columns, "
    "pass {name: dataset}, or tick a pairwise metric."
)
_COLUMN = ""
"""Stands for the `baseline_response` column among the rivals."""
_MOST_IN_MATRIX = 10
_TEXT = 30_000


class ComparePanel(Panel):
    """One candidate against another: wins, ties and losses with intervals, by slice, and row by row.

    >>> import evalkit as ek
    >>> asked = {"prompt": "Capital of Peru?", "reference": "Lima"}
    >>> both = {"old": [{**asked, "response": "Cusco"}], "new": [{**asked, "response": "Lima"}]}
    >>> "100%" in ComparePanel(ek.evaluate(both, ["exact_match"])).snapshot()
    True
    """

    def __init__(self, result: Result) -> None:
        self._pager = Pager(self._draw)
        labels = ("Metric", "Candidate", "Against", "Slice by")
        self._metric, self._ours, self._theirs, self._by = (dropdown(label, [], self._choose) for label in labels)
        self._choosers = row(self._metric, self._ours, self._theirs, self._by)
        self._view = View(pair=self._pick_pair, **self._pager.actions)
        super().__init__(self._choosers, self._view)
        self._result: Any = None
        self.update(result)

    def update(self, result: Result) -> None:
        if result is self._result:
            return
        self._result, self._views = result, RowViews(result, limit=_TEXT)
        self._duel = cache(lambda metric, ours, theirs: Duel.of(result, result.records[metric], ours, theirs or None))
        self._colours = candidate_colours(result.dataset.candidates) | {_COLUMN: bins.baseline_colour(result)}
        several = len(result.dataset.candidates) > 1
        records = sorted(result.records.values(), key=lambda record: not record.pairwise)
        with self._quietly():
            offer(
                self._metric, [(each.name, each.name) for each in records if each.pairwise or (several and each.scored)]
            )
            offer(self._by, slicers(result))
        self._choose()

    def snapshot(self) -> str | None:
        return render("compare.html", **self._data, pairs=[], paging=None, live=False) if self._data else None

    def _choose(self) -> None:
        if self._quiet:
            return
        self._data: dict[str, Any] = {}
        reveal(self._choosers, self._metric.options)
        if not self._metric.options:
            self._view.draw("empty.html", text=_ALONE)
        else:
            self._view.say(None)
            with self.guard():
                self._offer_sides()
                self._data = self._figures()
                self._pager.rewind()
                self._draw()
        self.share()

    def _offer_sides(self) -> None:
        dataset, record = self._result.dataset, self._result.records[self._metric.value]
        first = dataset.baseline or next(iter(dataset.candidates))
        names = [name for name in dataset.candidates if name != first]
        column = [("the baseline column", _COLUMN)] if record.pairwise and dataset.baseline is None else []
        with self._quietly():
            ours = [first, *names] if column else [*names, first]
            offer(self._ours, [(name, name) for name in ours])
            offer(self._theirs, [*column, *((name, name) for name in (first, *names) if name != self._ours.value)])
        for chooser in (self._metric, self._by):
            reveal(chooser, len(chooser.options) > 1)
        for chooser in (self._ours, self._theirs):
            reveal(chooser, len(dataset.candidates) > 1)

    def _figures(self) -> dict[str, Any]:
        result, name, ours, theirs = self._result, self._metric.value, self._ours.value, self._theirs.value
        record, duel = result.records[name], self._duel(name, ours, theirs)
        direct, paint = duel.rival_rows is None, (self._colours[ours], self._colours[theirs])
        judged = theirs if ours == result.dataset.baseline else ours
        self._order = np.argsort(np.where(duel.outcomes == 0.5, 2, duel.outcomes), kind="stable")
        wins = result.wins[(result.wins["metric"] == name) & (result.wins["candidate"] == ours)] if direct else None
        return {
            "ours": (ours if len(result.dataset.candidates) > 1 else "the response", paint[0]),
            "theirs": (theirs or "the baseline", paint[1]),
            "rate": duel.rate(),
            "outcomes": bins.outcome_parts(duel.counts(), *paint),
            "shares": [duel.share(outcome) for outcome in (1, 0.5, 0)],
            "cases": len(duel.outcomes),
            "left_out": duel.left_out,
            "flips": result.figures.get(judged, {}).get(f"{name}/flip_share") if direct else None,
            "controlled": wins.to_dict("records")[0] if wins is not None and len(wins) else None,
            "pairwise": record.pairwise,
            "indirect": record.pairwise and not direct,
            "sentence": None if direct else self._sentence(name, ours, theirs),
            "by": self._by.value,
            "slices": [
                (value_label(value), duel.rate(cases), duel.counts(cases))
                for value, cases in (duel.by(self._by.value) if self._by.value != "" else ())
            ],
            "matrix": self._matrix(name),
        }

    def _sentence(self, name: str, ours: str, theirs: str) -> str:
        summary = self._result.compare(theirs, ours).summary
        return str(summary.loc[summary["metric"] == name, "sentence"].item())

    def _matrix(self, metric: str) -> list[dict[str, Any]]:
        names = list(self._result.dataset.candidates)[:_MOST_IN_MATRIX]
        rates = {}
        for one, other in combinations(names if len(names) > 2 else (), 2):
            rate = self._duel(metric, one, other).rate()
            rates[one, other] = (rate.mean, rate.low, rate.high)
            rates[other, one] = (1 - rate.mean, 1 - rate.high, 1 - rate.low)
        chosen = (self._ours.value, self._theirs.value)
        return [
            {
                "name": one,
                "colour": self._colours[one],
                "cells": [(rates.get((one, o)), (one, o) == chosen) for o in names],
            }
            for one in (names if rates else ())
        ]

    def _pick_pair(self, choice: str) -> None:
        ours, theirs = (list(self._result.dataset.candidates)[int(number)] for number in choice.split())
        self._ours.value = ours
        self._theirs.value = theirs

    def _draw(self) -> None:
        window, paging = self._pager.window(len(self._order))
        pairs = [self._pair(int(case)) for case in self._order[window]]
        self._view.draw("compare.html", **self._data, pairs=pairs, paging=paging, live=True)

    def _pair(self, case: int) -> dict[str, Any]:
        dataset, views, name = self._result.dataset, self._views, self._metric.value
        duel, metric = self._duel(name, self._ours.value, self._theirs.value), list(self._result.records).index(name)
        positions = [int(rows[case]) for rows in (duel.rows, duel.rival_rows) if rows is not None]
        sides = [(position, dataset.row(position)) for position in positions]
        step = round(duel.outcomes[case] * 2)
        outcome = {"name": "", "text": bins.OUTCOMES[step], "tone": ("bad", "neutral", "good")[step]}
        scores = [views.score(metric, *side) for side in sides] if len(sides) > 1 else []
        head: dict[str, Any] = views.head(*sides[0]) | {"candidate": None, "scores": [*scores, outcome]}
        head["texts"] = head["texts"][:1]
        body = None
        if case in self._pager.opened:
            apart = ("response", "baseline_response") if len(sides) > 1 else ()
            body = {
                "fields": views.fields(sides[0][1], without=apart),
                "responses": [
                    views.field(row, "response") | {"label": f"Response of {row.candidate}"}
                    for _, row in (sides if apart and "response" in views.names else ())
                ],
                "verdicts": [views.verdict(metric, *side) for side in sides],
            }
        return {"number": case, "head": head, "body": body}
