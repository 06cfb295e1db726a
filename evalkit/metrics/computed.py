"""The base of computed metrics that look at one row at a time."""

from abc import abstractmethod
from typing import ClassVar, Self

from evalkit.data.dataset import Dataset, Row
from evalkit.errors import InputError, RowError
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.verdict import Scores, Verdict

PASSED = Verdict(1.0)


class ComputedMetric(BatchMetric):
    """A row that falls short of the best score says why in its explanation."""

    details: ClassVar[tuple[str, ...]] = ("explanation",)
    portable: ClassVar[bool] = True
    column_or_option: ClassVar[str | None] = None
    """A setting that each row gives in a column of this name, unless the metric gives it for all."""

    def prepare(self, dataset: Dataset) -> Self:
        if self.column_or_option and self.lacks(dataset) == [self.column_or_option]:
            raise InputError(
                f"{self.name} needs a {self.column_or_option!r} column, or one value for every row: "
                f"types.Metric(name={self.name!r}, {self.column_or_option}=...)."
            )
        return self

    @abstractmethod
    def score_one(self, row: Row) -> Verdict:
        """Score one row, or raise `RowError` to fail it."""

    def score_batch(self, rows: Dataset) -> Scores:
        verdicts = []
        for position in range(len(rows)):
            try:
                verdicts.append(self.score_one(Row(rows, position)))
            except RowError as failure:
                verdicts.append(Verdict(error=str(failure)))
            except RecursionError:
                verdicts.append(Verdict(error="This row is nested too deeply to be read."))
        return Scores.of(verdicts, self.details)


def short(why: str, score: float = 0.0) -> Verdict:
    """The verdict on a row that falls short."""
    return Verdict(score, explanation=why if len(why) <= 600 else f"{why[:599]}…")
