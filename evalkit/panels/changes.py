"""The rows whose verdict moved between two results."""

import time
from collections.abc import Mapping
from typing import Any

from evalkit.calibration import Labels, calibrate
from evalkit.data.sources import Source
from evalkit.errors import InputError
from evalkit.evaluator.run import Run, start
from evalkit.metrics import Metric
from evalkit.panels.base import LOCK, Panel, View, dropdown, offer, reveal, row
from evalkit.panels.paging import Pager
from evalkit.panels.versions import differences
from evalkit.render import numbers
from evalkit.results.comparison import Comparison, compare
from evalkit.results.result import Result
from evalkit.results.rows import RowViews

_NOTHING = "Reword a rubric and run it again. The rows whose verdict moved will be listed here, with both explanations."
_FEW = 3
_TEXT = 30_000


class ChangesPanel(Panel):
    """The rows that scored differently in two results, with both explanations side by side.

    Given the `dataset` and the options of the later run, it can run that again with fresh votes, to show how many
    rows move by chance alone. Given `labels`, it says how well each side agrees with them.

    >>> import evalkit as ek
    >>> rows = [{"prompt": "Capital of Peru?", "response": "Lima", "reference": "Lima"}]
    >>> before, after = (ek.evaluate([{**rows[0], "response": text}], ["exact_match"]) for text in ("Cusco", "Lima"))
    >>> ChangesPanel(before, after).headline
    '1 of 1 row changed since before'
    """

    def __init__(
        self,
        before: Result | Mapping[str, Result],
        after: Result,
        dataset: Source = None,
        *,
        labels: Labels | None = None,
        **options: Any,
    ) -> None:
        self._pager, self._labels = Pager(self._draw), labels
        self._since, self._metric = dropdown("Since", [], self._compare), dropdown("Metric", [], self._choose)
        self._choosers = row(self._since, self._metric)
        self._view = View(noise=self._measure_noise, stop=self._stop, **self._pager.actions)
        self._rerun: Run[Result] | None = None
        super().__init__(self._choosers, self._view)
        self.comparison: Comparison | None = None
        self.headline: str | None = None
        self.moved: int | None = None
        self.update(after, before, dataset, **options)

    def update(
        self, after: Result, before: Result | Mapping[str, Result], dataset: Source = None, **options: Any
    ) -> None:
        """`before` may be several results by title. The first with another rubric or judge is chosen."""
        earlier = before if isinstance(before, Mapping) else {"before": before}
        self._earlier = {title: each for title, each in earlier.items() if each.records.keys() & after.records.keys()}
        self._after, self._source, self._options = after, dataset, options
        self._noise: dict[str, tuple[int, int] | None] = {}
        """By metric, the rows that a plain re-run moved and those that it compared. None while it is going."""
        self._stop("")
        edited = (title for title, each in self._earlier.items() if _edited(each, after))
        with self._quietly():
            offer(self._since, [(title, title) for title in self._earlier])
            self._since.value = next(edited, next(iter(self._earlier), None))
        self._compare()

    def snapshot(self) -> str | None:
        return self.comparison.to_html() if self.comparison else None

    def _compare(self) -> None:
        if self._quiet:
            return
        self.comparison, self.headline, self.moved = None, None, None
        self._view.draw("empty.html", text=_NOTHING)
        with self.guard(), self._quietly():
            if self._since.value is not None:
                self._before = self._earlier[self._since.value]
                self.comparison = compare(self._before, self._after)
                names = list(dict.fromkeys(self.comparison.summary["metric"]))
                offer(self._metric, [(name, name) for name in names])
                edited = [name for name in _edited(self._before, self._after) if name in names]
                self._metric.value = self._metric.value if self._metric.value in edited else (edited or names)[0]
        reveal(self._since, len(self._earlier) > 1)
        reveal(self._metric, len(self._metric.options) > 1)
        reveal(self._choosers, self.comparison and max(len(self._earlier), len(self._metric.options)) > 1)
        self._choose()

    def _choose(self) -> None:
        if self._quiet or self.comparison is None:
            return
        name, summary, changed = self._metric.value, self.comparison.summary, self.comparison.changed
        self._lines, changed = summary[summary["metric"] == name], changed[changed["metric"] == name]
        falls = changed["difference"].abs() * changed["change"].map({"worse": -1, "neither": 0, "better": 1})
        self._changed = changed.iloc[falls.astype(float).argsort(kind="stable")]
        self._agreement = [_agreement(result, self._labels, name) for result in (self._before, self._after)]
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
            agreement=None if None in self._agreement else self._agreement,
            steady=new.judged and not new.votes,
            can_rerun=self._source is not None and new.judged,
            measuring=name in self._noise,
            noise=self._noise.get(name),
            pairs=[self._pair(n, line) for n, line in enumerate(self._changed[window].itertuples(), window.start)],
            paging=paging,
        )

    def _pair(self, number: int, line: Any) -> dict[str, Any]:
        name, opened = self._metric.value, number in self._pager.opened
        places = zip(self._sides, (self._before, self._after), (line.row_before, line.row_after), strict=True)
        sides: list[Any] = [
            (views, list(result.records).index(name), at, result.dataset.row(at)) for views, result, at in places
        ]
        (before, _, _, old), (after, _, position, new) = sides
        head: dict[str, Any] = after.head(position, new) | {"scores": [views.score(*rest) for views, *rest in sides]}
        for pill, mean, side in zip(head["scores"], (line.before, line.after), (old, new), strict=True):
            if mean != side.get(f"{name}/score"):  # Repeats of one input are averaged, and the first stands for them.
                pill.update(text=numbers.score(mean), tone="neutral", name="The mean over this input's repeats")
        pair = {"number": number, "head": head, "body": None}
        if opened:
            differs = "response" in after.names and old.get("response") != new.get("response")
            both = ((before, old, "Response before"), (after, new, "Response now"))
            pair["body"] = {
                "fields": after.fields(new, without=("response",) * differs),
                "responses": [views.field(row, "response") | {"label": label} for views, row, label in both]
                if differs
                else [],
                "verdicts": _mark_what_moved(*(views.verdict(*rest) for views, *rest in sides)),
            }
        return pair

    def _measure_noise(self, _: str) -> None:
        after, name, noise = self._after, self._metric.value, self._noise
        options = self._options | {"replicate": self._options.get("replicate", 0) + 1, "progress": False}

        def measure() -> None:
            try:
                run = self._rerun = start(self._source, Metric.from_spec(after.records[name].spec), **options)
                while not run.done:
                    time.sleep(0.1)
                moved = compare(after, run.result)
                noise[name] = (len(moved.changed), int(moved.summary["pairs"].sum()))
            except Exception:
                del noise[name]
                raise
            finally:
                with LOCK:
                    if after is self._after and self.comparison:
                        self._draw()

        noise[name] = None
        self._draw()
        self.background(measure)

    def _stop(self, _: str) -> None:
        if self._rerun:
            self._rerun.cancel()


def _agreement(result: Result, labels: Labels | None, metric: str) -> float | None:
    try:
        return getattr(calibrate(result, labels, metric).accuracy, "mean", None) if labels else None
    except InputError:  # None of the labels is for this metric and these rows.
        return None


def _edited(before: Result, after: Result) -> list[str]:
    """The metrics that both have, with another rubric or judge."""
    shared = (name for name in after.records if name in before.records)
    return [name for name in shared if before.records[name].signature != after.records[name].signature]


def _mark_what_moved(*verdicts: dict[str, Any]) -> list[dict[str, Any]]:
    """Items that stayed as they were are left out, where they would bury the few that moved."""
    before, after = ({(check["text"], check["passed"]) for check in each["checks"]} for each in verdicts)
    same = before & after
    for verdict in verdicts:
        checks = [check | {"moved": (check["text"], check["passed"]) not in same} for check in verdict["checks"]]
        kept = [check for check in checks if check["moved"] or len(same) <= _FEW]
        verdict.update(checks=kept, same=len(checks) - len(kept))
    return list(verdicts)
