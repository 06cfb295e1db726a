"""Everything about a run that can be settled, or refused, before the first call."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

import pandas as pd

from evalkit.data.cells import as_text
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
from evalkit.metrics.verdict import Part, Scores
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result

T = TypeVar("T")

Tallies = dict[str, dict[str, Any]]
"""By candidate, then by metric."""
Figures = dict[str, dict[str, float | str]]
"""By candidate, then by name."""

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
        figures: Figures | None = None,
    ) -> Result:
        """Set each metric's scores, by its name, beside the rows."""
        frame = self.dataset.frame
        parts = {
            metric.name: {part.name: part for part in metric.parts(scores[metric.name])} for metric in self.metrics
        }
        owners = {metric.name: metric for metric in self.metrics}
        columns: dict[str, Any] = {}
        records = {}
        for owner, name, part in _distinct(parts, "."):
            outputs = {}
            for output, cells in part.columns.items():
                column = output
                while column in frame or column in columns:  # An output never replaces what the user brought.
                    column = f"{owner}.{column}"
                outputs[output], columns[column] = column, cells
            own = {"score": part.scores.score, "error": part.scores.error, **part.scores.details}
            columns |= {f"{name}/{detail}": cells for detail, cells in own.items()}
            records[name] = self._record(owners[owner], replace(part, name=name), outputs)
        added = {name: pd.Series(cells, frame.index, cells.dtype, copy=False) for name, cells in columns.items()}
        earlier = [column for column in columns if column in frame]
        table = pd.concat([frame.drop(columns=earlier), pd.DataFrame(added, copy=False)], axis=1)
        return Result(
            replace(self.dataset, frame=table),
            records,
            self.figures([self.tallies(scores)]) if figures is None else figures,
            self.judge.name if self.judge else None,
            tuple(sorted(versions)),
            usage,
            stopped,
        )

    def tallies(self, scores: Mapping[str, Scores]) -> Tallies:
        """What the metrics' aggregate steps need to know of these rows."""
        tallies = {}
        aggregating = [metric for metric in self.metrics if type(metric).aggregate is not Metric.aggregate]
        for candidate, positions in self.dataset.candidates.items() if aggregating else ():
            rows = self.dataset.take(positions)
            tallies[candidate] = {
                each.name: each.tally(rows, scores[each.name].take(positions)) for each in aggregating
            }
        return tallies

    def figures(self, partitions: Sequence[Tallies]) -> Figures:
        """The run-level figures, from the tallies of each partition of the rows."""
        figures = {}
        for candidate in dict.fromkeys(name for partition in partitions for name in partition):
            own = [partition[candidate] for partition in partitions if candidate in partition]
            aggregating = (metric for metric in self.metrics if metric.name in own[0])
            given = {metric.name: metric.aggregate([tally[metric.name] for tally in own]) for metric in aggregating}
            figures[candidate] = {name: value for _, name, value in _distinct(given, "/")}
        return figures

    def _record(self, metric: Metric, part: Part, outputs: dict[str, str]) -> MetricRecord:
        signature, track_record = metric.signature, None
        if self.judge and _uses_judge(metric):
            voting = "" if self.judge.embedded else f"|votes:{self.options.votes}"
            signature += f"|judge:{self.judge.name}{voting}"
            if questions := _first_questions(metric, self.dataset, rows=1):
                track_record = self.judge.track_record(questions[-1])
        reads, scale = metric.reads(self.dataset), part.scale or metric.scale
        return MetricRecord(
            part.name, metric.to_spec(), signature, scale, reads, track_record, bool(part.scale), outputs
        )


def make_plan(source: Source, specs: MetricSpec, options: Options) -> Plan:
    """Raises `InputError` for whatever is wrong with the whole run."""
    metrics = resolve_metrics(specs)
    dataset = source if isinstance(source, Dataset) else load_dataset(source, options.columns)
    metrics = [metric.prepare(dataset) for metric in metrics]
    for metric in metrics:
        dataset.require(metric.lacks(dataset), metric.name)
    dataset = _paired(dataset, as_text(options.baseline), [metric for metric in metrics if metric.pairwise])
    if options.sample is not None:
        dataset = sample_rows(dataset, options.sample)
    judge = resolve_judge(options.judge) if any(map(_uses_judge, metrics)) else None
    if judge:
        options = options.replace(judge=judge)
        for metric in metrics:
            if questions := _first_questions(metric, dataset, _ROWS_VETTED):
                judge.vet(metric.name, questions)
    return Plan(dataset, metrics, options, judge)


def _distinct(named: Mapping[str, Mapping[str, T]], joint: str) -> Iterator[tuple[str, str, T]]:
    """Each metric's things with their names. A name that two metrics use gets that of its metric before it."""
    uses = Counter(name for things in named.values() for name in things)
    for owner, things in named.items():
        for name, thing in things.items():
            yield owner, f"{owner}{joint}{name}" if uses[name] > 1 and name != owner else name, thing


def _paired(dataset: Dataset, baseline: str | None, pairwise: Sequence[Metric]) -> Dataset:
    names = list(dataset.candidates)
    if baseline is not None and (len(names) == 1 or baseline not in names):
        raise InputError(
            f"baseline={baseline!r} must name one of several candidates, and the dataset has "
            f"{', '.join(map(repr, names))}. Pass {{name: dataset}}, or map columns={{'candidate': '<column>'}}."
        )
    if not pairwise or (baseline is None and "baseline_response" in dataset):
        return replace(dataset, baseline=baseline)
    shown = sorted({name for metric in pairwise for name in metric.reads(dataset)})
    return with_baseline(dataset, names[0] if baseline is None else baseline, shown)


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
