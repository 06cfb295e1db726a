"""Everything about a run that can be settled, or refused, before the first call."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pandas as pd

from evalkit.data.dataset import Dataset
from evalkit.data.identity import sample_rows, with_baseline
from evalkit.data.sources import Source, load_dataset
from evalkit.errors import InputError, RowError
from evalkit.evaluator.options import Options
from evalkit.judges import Judge, resolve_judge
from evalkit.judges.questions import Choose, Write
from evalkit.judges.usage import Usage
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import Metric, RowMetric
from evalkit.metrics.resolve import MetricSpec, resolve_metrics
from evalkit.metrics.verdict import Scores
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result

_ROWS_VETTED = 20


@dataclass(frozen=True)
class Plan:
    """Checked rows, metrics and options."""

    dataset: Dataset
    metrics: list[Metric]
    options: Options
    judge: Judge | None
    """None when no metric uses one."""

    def result(
        self,
        scores: Mapping[str, Scores],
        usage: Usage,
        versions: frozenset[str] = frozenset(),
        stopped: str | None = None,
    ) -> Result:
        """Set each metric's scores, by its name, beside the rows."""
        columns: dict[str, Any] = {}
        for metric in self.metrics:
            own = scores[metric.name]
            for name, cells in {"score": own.score, "error": own.error, **own.details}.items():
                columns[f"{metric.name}/{name}"] = pd.Series(cells, self.dataset.frame.index, cells.dtype, copy=False)
        earlier = [column for column in columns if column in self.dataset.frame]
        table = pd.concat([self.dataset.frame.drop(columns=earlier), pd.DataFrame(columns, copy=False)], axis=1)
        return Result(
            replace(self.dataset, frame=table),
            {metric.name: self._record(metric) for metric in self.metrics},
            self._figures(scores),
            self.judge.name if self.judge else None,
            tuple(sorted(versions)),
            usage,
            stopped,
        )

    def _figures(self, scores: Mapping[str, Scores]) -> dict[str, dict[str, float | str]]:
        figures: dict[str, dict[str, float | str]] = {}
        aggregating = [metric for metric in self.metrics if type(metric).aggregate is not Metric.aggregate]
        for candidate, positions in self.dataset.candidates.items() if aggregating else ():
            rows, figures[candidate] = self.dataset.take(positions), {}
            for metric in aggregating:
                figures[candidate] |= metric.aggregate([metric.tally(rows, scores[metric.name].take(positions))])
        return figures

    def _record(self, metric: Metric) -> MetricRecord:
        signature, track_record = metric.signature, None
        if self.judge and _uses_judge(metric):
            voting = "" if self.judge.embedded else f"|votes:{self.options.votes}"
            signature += f"|judge:{self.judge.name}{voting}"
            if questions := _first_questions(metric, self.dataset, rows=1):
                track_record = self.judge.track_record(questions[-1])
        return MetricRecord(
            metric.name, metric.to_spec(), signature, metric.scale, metric.reads(self.dataset), track_record
        )


def make_plan(source: Source, specs: MetricSpec, options: Options) -> Plan:
    """Raises `InputError` for whatever is wrong with the whole run."""
    metrics = resolve_metrics(specs)
    dataset = load_dataset(source, options.columns)
    for metric in metrics:
        dataset.require(metric.lacks(dataset), metric.name)
    dataset = _paired(dataset, options.baseline, any(metric.pairwise for metric in metrics))
    if options.sample is not None:
        dataset = sample_rows(dataset, options.sample)
    judge = resolve_judge(options.judge) if any(map(_uses_judge, metrics)) else None
    if judge:
        options = options.replace(judge=judge)
        for metric in metrics:
            if questions := _first_questions(metric, dataset, _ROWS_VETTED):
                judge.vet(metric.name, questions)
    return Plan(dataset, metrics, options, judge)


def _paired(dataset: Dataset, baseline: str | int | None, pairwise: bool) -> Dataset:
    names = list(dataset.candidates)
    if baseline is not None and (len(names) == 1 or str(baseline) not in names):
        raise InputError(
            f"baseline={baseline!r} must name one of several candidates, and the dataset has "
            f"{', '.join(map(repr, names))}. Pass {{name: dataset}}, or map columns={{'candidate': '<column>'}}."
        )
    if not pairwise or (baseline is None and "baseline_response" in dataset):
        return replace(dataset, baseline=None if baseline is None else str(baseline))
    return with_baseline(dataset, names[0] if baseline is None else str(baseline))


def _uses_judge(metric: Metric) -> bool:
    return isinstance(metric, RowMetric) and metric.uses_judge


def _first_questions(metric: Metric, dataset: Dataset, rows: int) -> list[Choose | Write]:
    """What the metric asks about a few rows spread over the dataset."""
    if not isinstance(metric, JudgedMetric):
        return []
    asked = []
    for row in dataset.take(slice(None, None, max(1, len(dataset) // _ROWS_VETTED))):
        with suppress(RowError):
            asked.append(metric.questions(row))
    return [question for questions in islice(asked, rows) for question in questions]
