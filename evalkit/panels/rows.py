"""Reading rows: sort, filter, search and page."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from evalkit.data.dataset import Positions
from evalkit.panels.base import Panel, View, control, dropdown, offer, reveal, row
from evalkit.panels.paging import Pager
from evalkit.panels.query import Columns, own_columns
from evalkit.results import bins
from evalkit.results.result import Result
from evalkit.results.rows import RowViews
from evalkit.results.view import snapshot

_SHOW = ("all rows", "below the best score", "best score", "low confidence", "failed")
_SORTS = ("worst first", "best first", "least sure first", "input order")
_BY_COLUMN = {"column, rising": 1, "column, falling": -1}
_TEXT = 30_000


class RowExplorer(Panel):
    """A result's rows, each opening onto its texts and verdicts. `.rows` is the table as filtered and sorted.

    >>> import evalkit as ek
    >>> rows = [{"response": "Lima", "reference": "Lima"}, {"response": "Oslo", "reference": "Bern"}]
    >>> RowExplorer(ek.evaluate(rows, ["exact_match"])).rows["response"].tolist()
    ['Oslo', 'Lima']
    """

    def __init__(
        self, result: Result, columns: Sequence[str] = (), on_inspect: Callable[[str, int, str], object] | None = None
    ) -> None:
        """`columns` are shown beside those that the metrics read."""
        self._asked, self._on_inspect = list(columns), on_inspect
        self._result, self._pager = result, Pager(self._draw)
        self._bar: tuple[str, str] | None = None
        typed = {"placeholder": "Texts and explanations"}
        self._search = control(widgets.Text, "Search", self._changed, "grow", **typed)
        self._metric, self._candidate = (
            dropdown("Metric", [], self._new_metric),
            dropdown("Candidate", [], self._changed),
        )
        self._show, self._sort = dropdown("Show", _SHOW, self._changed), dropdown("Sort", [], self._changed)
        self._column, self._value = dropdown("Column", [], self._new_column), dropdown("Value", [], self._changed)
        self._condition = control(widgets.Text, "Matches", self._changed, "name", placeholder="text, or > 3")
        self._view = View(clear=lambda _: self.pick(), inspect=self._inspect, **self._pager.actions)
        controls = (self._metric, self._candidate, self._show, self._sort, self._column, self._value, self._condition)
        super().__init__(row(self._search, *controls, look="filters"), self._view)
        self._load(result)

    @property
    def rows(self) -> pd.DataFrame:
        return self._result.table.iloc[self._order]

    def update(self, result: Result) -> None:
        """Show another result under the same filters."""
        if result is not self._result:
            if not result.table.index.equals(self._result.table.index):
                self._pager.rewind()
            self._load(result)

    def pick(
        self,
        metric: str | None = None,
        candidate: str = "",
        bar: tuple[str, str] | None = None,
        failed: bool = False,
        column: Any = "",
        value: str = "",
    ) -> None:
        """Drop every filter but these. `bar` is "score" or "confidence", and the label of a bar in that histogram."""
        with self._quietly():
            self._metric.value = metric or self._metric.value
            self._search.value, self._condition.value, self._candidate.value = "", "", candidate
            self._show.value, self._column.value = "failed" if failed else _SHOW[0], column
            self._offer_values()
            self._value.value, self._bar = value, bar
        self._changed()

    def snapshot(self) -> str:
        return snapshot(self._result, self._asked)

    def _load(self, result: Result) -> None:
        self._result, self._columns = result, Columns(result.dataset)
        candidates, scores = result.dataset.candidates, [f"{name}/score" for name in result.records]
        with self._quietly():
            offer(self._metric, [(name, name) for name in result.records])
            offer(self._candidate, [("all", ""), *((name, name) for name in candidates)])
            offer(self._column, [("none", ""), *((str(name), name) for name in (*own_columns(result), *scores))])
            self._offer_values()
        reveal(self._metric, len(result.records) > 1)
        reveal(self._candidate, len(candidates) > 1)
        self._select()

    def _offer_values(self) -> None:
        column = self._column.value
        values = self._columns.values(column) if column != "" else None
        listed = values is not None and not str(column).endswith("/score")
        offer(self._value, [("any", ""), *((label, label) for label in (values or () if listed else ()))])
        offer(self._sort, [(name, name) for name in (*_SORTS, *(_BY_COLUMN if column != "" else ()))])
        reveal(self._value, listed)
        reveal(self._condition, column != "" and not listed)
        dataset = self._result.dataset
        readable = column in own_columns(self._result) and (column in dataset or column in dataset.roles.values())
        chosen = [column] if readable else []
        self._views = RowViews(self._result, [*self._asked, *chosen], _TEXT)

    def _new_metric(self) -> None:
        self._bar = None
        self._changed()

    def _new_column(self) -> None:
        if not self._quiet:
            with self._quietly():
                self._condition.value = ""
                self._offer_values()
            self._changed()

    def _changed(self) -> None:
        if not self._quiet:
            self._pager.rewind()
            self._select()

    def _select(self) -> None:
        self._order: Positions = np.arange(0)
        with self.guard():
            kept = np.ones(len(self._result.dataset), bool)
            for mask in self._filters():
                kept &= mask
            self._order = np.flatnonzero(kept)
            if (keys := self._sort_keys()) is not None:
                self._order = self._order[np.argsort(keys[self._order], kind="stable")]
        self._draw()

    def _filters(self) -> Iterator[bins.Mask]:
        result, columns, column = self._result, self._columns, self._column.value
        record, merit, show = result.records[self._metric.value], self._merit, self._show.value
        if show in _SHOW[1:3]:
            yield merit == 1 if show == "best score" else merit < 1
        elif show != _SHOW[0]:
            yield bins.failures(result, record) if show == "failed" else bins.confidences(result, record) < bins.UNSURE
        if self._bar:
            binned = (bins.score_bins if self._bar[0] == "score" else bins.confidence_bins)(result, record)
            labels = binned.labels if binned else []
            yield binned.codes == labels.index(self._bar[1]) if binned and self._bar[1] in labels else merit < 0
        if self._candidate.value:
            yield self._among(result.dataset.candidates[self._candidate.value])
        if self._value.value:
            yield self._among((columns.values(column) or {})[self._value.value])
        if self._condition.value.strip() and column != "":
            yield columns.matching(column, self._condition.value)
        if text := self._search.value.strip():
            told = [f"{name}/{detail}" for name in result.records for detail in ("explanation", "error")]
            searched = [
                *map(result.dataset.column, self._views.names),
                *(each for each in told if each in result.table),
            ]
            yield columns.searching([each for each in searched if each is not None], text)

    def _among(self, positions: Positions) -> bins.Mask:
        mask = np.zeros(len(self._result.dataset), bool)
        mask[positions] = True
        return mask

    @property
    def _merit(self) -> Any:
        return self._views.merits[list(self._result.records).index(self._metric.value)]

    def _sort_keys(self) -> Any:
        sort = self._sort.value
        if sort in _BY_COLUMN:
            return self._columns.ranks(self._column.value) * _BY_COLUMN[sort]
        if sort == "least sure first":
            return bins.confidences(self._result, self._result.records[self._metric.value])
        return {"worst first": self._merit, "best first": -self._merit}.get(sort)

    def _draw(self) -> None:
        window, paging = self._pager.window(len(self._order))
        views, opened = self._views, self._pager.opened
        rows = [
            (views.head(position, row), views.body(position, row) if position in opened else None)
            for position, row in views.at(self._order[window])
        ]
        record = self._result.records[self._metric.value]
        drawers = ["prompt", *["checklist"] * (record.kind == "checklist")] if record.judged else []
        self._view.draw(
            "explorer.html",
            rows=rows,
            paging=paging,
            names=list(self._result.records),
            everything=len(self._result.dataset),
            bar=self._bar,
            drawers=drawers if self._on_inspect else [],
        )

    def _inspect(self, choice: str) -> None:
        assert self._on_inspect
        position, drawer = choice.split()
        self._on_inspect(self._metric.value, int(position), drawer)
