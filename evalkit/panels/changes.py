"""The rows whose verdict moved between two results."""

from collections.abc import Callable, Mapping
from typing import Any

from evalkit.errors import InputError
from evalkit.metrics import Metric
from evalkit.panels.base import LOCK, Panel, View, dropdown, offer, reveal, row
from evalkit.panels.paging import Pager
from evalkit.panels.versions import differences
from evalkit.render import numbers
from evalkit.results.comparison import Comparison, compare
from evalkit.results.result import Result
from evalkit.results.rows import RowViews

_NOTHING = "Reword a rubric and run it again. The rows whose verdict moved will be listed here, with both explanations."
_TEXT = 30_000


class ChangesPanel(Panel):
    """The rows that scored differently in two results, with both explanations side by side.

    `rerun` repeats the later run with fresh votes, to show on request how many rows move by chance alone.

    >>> import evalkit as ek
    >>> rows = [{"prompt": "Capital of Peru?", "response": "Lima", "reference": "Lima"}]
    >>> before, after = (ek.evaluate([{**rows[0], "response": text}], ["exact_match"]) for text in ("Cusco", "Lima"))
    >>> ChangesPanel(before, after).headline
    '1 of 1 row changed since before'
    """

    def __init__(
        self, before: Result | None = None, after: Result | None = None, rerun: Callable[[], Result] | None = None
    ) -> None:
        self._pager, self._quiet = Pager(self._draw), False
        self._since, self._metric = dropdown("Since", [], self._compare), dropdown("Metric", [], self._choose)
        self._choosers = row(self._since, self._metric)
        self._view = View(noise=self._measure_noise, **self._pager.actions)
        super().__init__(self._choosers, self._view)
        self.comparison: Comparison | None = None
        self.headline: str | None = None
        self.moved: int | None = None
        if before is not None and after is not None:
            self.update({"before": before}, after, rerun)

    def update(self, earlier: Mapping[str, Result], after: Result, rerun: Callable[[], Result] | None = None) -> None:
        """`earlier` are the results to choose from, by title. The first with another rubric or judge is chosen."""
        self._earlier = {title: each for title, each in earlier.items() if each.records.keys() & after.records.keys()}
        self._after, self._rerun = after, rerun
        self._noise: Comparison | None = None
        self._measuring = False
        edited = (title for title, each in self._earlier.items() if _edited(each, after))
        self._quiet = True
        offer(self._since, [(title, title) for title in self._earlier])
        self._since.value = next(edited, next(iter(self._earlier), None))
        self._compare(force=True)

    def snapshot(self) -> str | None:
        return self.comparison and self.comparison._repr_html_()

    def _compare(self, force: bool = False) -> None:
        if self._quiet and not force:
            return
        self._quiet, self.comparison, self.headline, self.moved = True, None, None, None
        self._view.draw("empty.html", text=_NOTHING)
        with self.guard():
            if self._since.value is not None:
                self._before = self._earlier[self._since.value]
                self.comparison = compare(self._before, self._after)
                names = list(dict.fromkeys(self.comparison.summary["metric"]))
                offer(self._metric, [(name, name) for name in names])
                edited = [name for name in _edited(self._before, self._after) if name in names]
                self._metric.value = self._metric.value if self._metric.value in edited else (edited or names)[0]
        self._quiet = False
        reveal(self._since, len(self._earlier) > 1)
        reveal(self._metric, len(self._metric.options) > 1)
        reveal(self._choosers, self.comparison and max(len(self._earlier), len(self._metric.options)) > 1)
        self._choose()

    def _choose(self) -> None:
        if self._quiet or self.comparison is None:
            return
        name, summary, changed = self._metric.value, self.comparison.summary, self.comparison.changed
        self._lines, self._changed = summary[summary["metric"] == name], changed[changed["metric"] == name]
        self._sides = [RowViews(result, limit=_TEXT) for result in (self._before, self._after)]
        pairs = numbers.count(int(self._lines["pairs"].sum()), "row")
        self._title = f"{len(self._changed):,} of {pairs} changed since {self._since.value}"
        if len(self._changed) or _edited(self._before, self._after):
            self.headline, self.moved = self._title, len(self._changed)
        self._pager.rewind()
        self._pager.opened.add(0)
        self._draw()

    def _draw(self) -> None:
        name, results = self._metric.value, (self._before, self._after)
        window, paging = self._pager.window(len(self._changed))
        noise = self._noise and self._noise.summary[self._noise.summary["metric"] == name]
        old, new = (result.records[name] for result in results)
        self._view.draw(
            "changes.html",
            title=self._title,
            since=self._since.value,
            lines=self._lines.to_dict("records"),
            counts=self._changed["change"].value_counts().to_dict(),
            edits=differences(*map(Metric.from_spec, (old.spec, new.spec))) if old.judged and new.judged else [],
            rescaled=old.scale != new.scale,
            judges=[result.judge for result in results],
            can_rerun=self._rerun is not None and new.judged,
            measuring=self._measuring,
            noise=None if noise is None else (int((self._noise.changed["metric"] == name).sum()), noise["pairs"].sum()),  # type: ignore[union-attr]
            pairs=[self._pair(n, line) for n, line in enumerate(self._changed[window].itertuples(), window.start)],
            paging=paging,
        )

    def _pair(self, number: int, line: Any) -> dict[str, Any]:
        name, opened = self._metric.value, number in self._pager.opened
        places = zip(self._sides, (self._before, self._after), (line.row_before, line.row_after), strict=True)
        sides = [(views, list(result.records).index(name), at, result.dataset.row(at)) for views, result, at in places]
        (before, _, _, old), (after, _, position, new) = sides
        head = after.head(position, new) | {"scores": [views.score(*rest) for views, *rest in sides]}
        pair = {"number": number, "head": head, "body": None}
        if opened:
            differs = "response" in after.names and old.get("response") != new.get("response")
            pair["body"] = {
                "fields": after.fields(new, without=("response",) * differs),
                "responses": [before.field(old, "response"), after.field(new, "response")] if differs else [],
                "verdicts": _only_what_moved(*(views.verdict(*rest) for views, *rest in sides)),
            }
        return pair

    def _measure_noise(self, _: str) -> None:
        after, rerun = self._after, self._rerun
        assert rerun

        def measure() -> None:
            noise = None
            try:
                if (again := rerun()).partial:
                    raise InputError(f"The re-run ended early. {again.stopped}")
                noise = compare(after, again)
            finally:
                with LOCK:
                    if after is self._after and self.comparison:
                        self._noise, self._measuring = noise, False
                        self._draw()

        self._measuring = True
        self._draw()
        self.background(measure)


def _edited(before: Result, after: Result) -> list[str]:
    """The metrics that both have, with another rubric or judge."""
    shared = (name for name in after.records if name in before.records)
    return [name for name in shared if before.records[name].signature != after.records[name].signature]


def _only_what_moved(*verdicts: dict[str, Any]) -> list[dict[str, Any]]:
    """Items with the same verdict on both sides would bury the few that moved."""
    before, after = ({(check["text"], check["passed"]) for check in each["checks"]} for each in verdicts)
    same = {item for item in before & after if item[1] is not None}
    moved = ([check for check in each["checks"] if (check["text"], check["passed"]) not in same] for each in verdicts)
    return [each | {"checks": checks, "same": len(same)} for each, checks in zip(verdicts, moved, strict=True)]
