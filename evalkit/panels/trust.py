"""Whether to believe the judge: agreement with your labels, an audit, and edits that might improve it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup

from evalkit.calibration import Audit, Calibration, Suggestions, audit_judge, calibrate, suggest
from evalkit.calibration.sample import LabelSource
from evalkit.calibration.views import suggestions_html
from evalkit.evaluator.run import evaluate
from evalkit.metrics import Metric
from evalkit.panels.base import LOCK, Panel, View, dropdown
from evalkit.panels.label import offer_metrics
from evalkit.results.result import Result

Versions = Callable[[str], Mapping[int, Metric]]


class TrustPanel(Panel):
    """`ek.calibrate`, `ek.audit_judge` and `ek.suggest` for one result. `options` are those of `ek.evaluate`.

    `versions` gives a rubric's wordings by number, to measure each against the same labels. `on_apply` receives a
    suggested rubric when the user takes it up.

    >>> import evalkit as ek
    >>> TrustPanel(ek.evaluate(ek.example("rag"), "grounding"), "supported").calibration.metric
    'grounding'
    """

    def __init__(
        self,
        result: Result,
        labels: LabelSource,
        metric: str | None = None,
        *,
        versions: Versions | None = None,
        on_apply: Callable[[Metric], object] | None = None,
        **options: Any,
    ) -> None:
        self._labels, self._versions, self._on_apply, self._options = labels, versions, on_apply, options
        self._runs: dict[tuple[str, str], Result] = {}
        """By metric and signature, the latest result with that wording and judge."""
        self._found: dict[tuple[str, str, str], Audit | Suggestions] = {}
        self._busy: str | None = None
        self.calibration: Calibration | None = None
        self._metric = dropdown("Metric", [], self._refresh)
        jobs = {job: partial(self._begin, job) for job in ("audit", "suggest", "versions")}
        self._view = View(apply=self._apply, **jobs)
        super().__init__(self._metric, self._view)
        self.update(result, metric)

    def update(self, result: Result, metric: str | None = None, **options: Any) -> None:
        """Show a result, with the labels as they now stand. Any `options` replace the earlier ones."""
        self._result, self._options = result, options or self._options
        self._runs |= {(record.name, record.signature): result for record in result.records.values()}
        with self._quietly():
            offer_metrics(self._metric, result, metric)
        self._refresh()

    def snapshot(self) -> str | None:
        shown = (self.calibration, self._shown("audit"), self._shown("suggest"))
        return "".join(each._repr_html_() for each in shown if each) if self.calibration else None

    def _refresh(self) -> None:
        if not self._quiet:
            with self.guard():
                self._draw()

    def _shown(self, job: str) -> Any:
        record = self._result.record(self._metric.value)
        return self._found.get((job, record.name, record.signature))

    def _draw(self) -> None:
        record = self._result.record(self._metric.value)
        self.calibration = calibrate(self._result, self._labels, record.name)
        audit, suggestions = self._shown("audit"), self._shown("suggest")
        self._view.draw(
            "trust.html",
            calibration=Markup(self.calibration.to_html()),
            labels=self.calibration.labels,
            judged=record.judged,
            busy=self._busy,
            versions=self._agreement_by_version(),
            audit=audit and Markup(audit._repr_html_()),
            suggestions=suggestions and Markup(suggestions_html(suggestions, True, live=bool(self._on_apply))),
        )
        self.share()

    def _wordings(self) -> Mapping[int, Metric]:
        return self._versions(self._metric.value) if self._versions else {}

    def _agreement_by_version(self) -> list[dict[str, Any]]:
        """Each wording against the same labels, under the judge and votes of the result on show."""
        record, lines = self._result.record(self._metric.value), []
        judging = record.signature.removeprefix(record.own_signature)
        for number, wording in self._wordings().items():
            run = self._runs.get((record.name, signature := wording.signature + judging))
            calibration = run and calibrate(run, self._labels, record.name)
            # A run on other rows, such as an early trial, would not be a like-for-like figure.
            complete = calibration and self.calibration and calibration.labels >= self.calibration.labels
            lines.append(
                {
                    "number": number,
                    "current": signature == record.signature,
                    "calibration": calibration,
                    "complete": bool(complete),
                }
            )
        return lines

    def _begin(self, job: str, _: str) -> None:
        if self._busy or self.calibration is None:
            return
        result, labelled = self._result, self.calibration.labelled
        record, wordings = labelled.record, self._wordings()
        # The result's rows are already mapped, sampled and paired.
        options = {**self._options, "columns": None, "baseline": None, "sample": None, "progress": False}

        def work() -> None:
            found, runs = dict(self._found), {}
            try:
                if job == "versions":
                    rows = result.dataset.take(np.flatnonzero(labelled.audit))
                    for wording in wordings.values():
                        run = evaluate(rows, wording, **options)
                        runs[record.name, run.record().signature] = run
                elif job == "audit":
                    rubric = Metric.from_spec(record.spec)
                    found[job, record.name, record.signature] = audit_judge(result.dataset, rubric, **options)
                else:
                    found[job, record.name, record.signature] = suggest(result, self._labels, record.name, **options)
            finally:
                with LOCK:
                    runs.pop((record.name, record.signature), None)  # The full result serves for any later label.
                    self._found, self._runs, self._busy = found, self._runs | runs, None
                    self._draw()

        self._busy = job
        self._refresh()
        self.background(work)

    def _apply(self, number: str) -> None:
        with self.guard():
            if self._on_apply:
                self._on_apply(self._shown("suggest").edits[int(number)].metric)
