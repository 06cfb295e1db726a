"""What to try next: edits to the rubric, and the common causes of low scores."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evalkit.calibration.causes import Causes, find_causes
from evalkit.calibration.edits import Edit, propose_edits
from evalkit.calibration.rounds import Rounds
from evalkit.calibration.sample import Labelled, LabelSource
from evalkit.errors import InputError
from evalkit.evaluator.options import Options, takes_options
from evalkit.judges.usage import Usage
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import Metric
from evalkit.render.numbers import count
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Suggestions:
    """Proposed rubric edits, best first, and the common causes of low scores. It displays inline in a notebook.

    >>> import evalkit as ek
    >>> print(ek.suggest(ek.evaluate(ek.example("support"), "fluency")))
    No row fell short on fluency.
    """

    metric: str
    edits: tuple[Edit, ...]
    grouping: Causes
    notes: tuple[str, ...]
    usage: Usage
    result: Result

    @property
    def causes(self) -> pd.DataFrame:
        """A row per cause, the most common first, with the positions of its `rows` in the result's table."""
        lines = [(cause.text, len(cause.rows), list(cause.rows)) for cause in self.grouping.common]
        return pd.DataFrame(lines, columns=["cause", "count", "rows"])

    @property
    def basis(self) -> str:
        """Which rows the causes come from."""
        short, read = self.grouping.short, self.grouping.read
        if not short:
            return f"No row fell short on {self.metric}."
        sorted_ = f", and {read:,} of them were sorted into causes" if 0 < read < short else ""
        return (
            f"{count(short, 'row')} fell short{sorted_}.{'' if self.grouping.common else ' No common cause was found.'}"
        )

    def to_html(self, rows: bool = True) -> str:
        """The view as an HTML fragment. Without `rows`, it quotes no row."""
        from evalkit.calibration.views import suggestions_html

        return suggestions_html(self, rows)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        edits = (f"{edit.diff}\n{edit.sentence}\n" for edit in self.edits)
        causes = (f"{len(cause.rows):>5,}  {cause.text}" for cause in self.grouping.common)
        return "\n".join([*edits, *self.notes, self.basis, *causes])


@takes_options
def suggest(
    result: Result, labels: LabelSource | None = None, metric: str | None = None, **options: Any
) -> Suggestions:
    """Propose rubric edits from the disagreements and your notes, and group low scores by cause. Applies nothing.

    Edits are written from "tuning" labels and tried on "audit" labels. A column of labels is split in two.

    >>> import evalkit as ek
    >>> rows = [{"prompt": f"Question {n}?", "response": f"Answer {n}.", "mine": 2} for n in range(24)]
    >>> suggest(ek.evaluate(rows, "fluency"), "mine").edits[0].sentence
    'Agreement 0% → 0% on 12 labels that it did not see.'
    """
    if not isinstance(result, Result):
        raise InputError(f"Pass a result of ek.evaluate, not {type(result).__name__}.")
    record = result.record(metric)
    rubric = rubric_of(record)
    labelled = None if labels is None else Labelled.of(result, labels, record.name)
    rounds = Rounds(Options(**options))
    notes = []
    if rounds.judge.name != result.judge:
        if rounds.judge.embedded and options.get("judge") is None:
            raise InputError(f"This result was judged by {result.judge}. Name the judge to ask, with judge=.")
        notes.append(f"The result was judged by {result.judge}, and these edits were tried with {rounds.judge.name}.")
    edits = propose_edits(labelled, rubric, rounds, notes) if labelled else []
    causes = find_causes(result, record, rounds, rubric.language)
    notes += (f"{count(times, 'call')} failed: {cause}" for cause, times in Counter(causes.errors).most_common(3))
    return Suggestions(record.name, tuple(edits), causes, tuple(notes), rounds.usage, result)


def rubric_of(record: MetricRecord) -> JudgedMetric:
    """The judged metric behind a record. Other kinds are refused unread, since making one may import a user's code."""
    if not record.judged or not isinstance(metric := Metric.from_spec(record.spec), JudgedMetric):
        raise InputError(f"{record.name} has no rubric: no judge scores it.")
    return metric
