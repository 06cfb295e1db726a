"""One metric's rows as the gate sees them, with each failed row at its worst."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset, Positions
from evalkit.errors import excerpt
from evalkit.results.pairing import scores_of
from evalkit.results.record import MetricRecord
from evalkit.stats.moments import Floats

if TYPE_CHECKING:
    from evalkit.results.result import Result

Problem = list[str]
"""A sentence, then a line for each row behind it."""

WORST_ROWS = 3
GIVE_A_RANGE = "Its scale has no worst score to count them at: give it a score_range, or fix those rows."


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What one metric made of one candidate's rows. Every array has a value per row of `rows`."""

    result: "Result"
    record: MetricRecord
    candidate: str

    @property
    def rows(self) -> Positions:
        return self.result.dataset.candidates[self.candidate]

    @property
    def title(self) -> str:
        several = len(self.result.dataset.candidates) > 1
        return f"{self.record.name} of {self.candidate}" if several else self.record.name

    @cached_property
    def scores(self) -> Floats:
        return scores_of(self.result.dataset, self.record.name)[self.rows]

    @cached_property
    def failed(self) -> NDArray[np.bool_]:
        return self.result.table[f"{self.record.name}/error"].notna().to_numpy()[self.rows]

    @property
    def scored(self) -> int:
        return int((~np.isnan(self.scores) if self.record.scored else ~self.failed).sum())

    @property
    def worst(self) -> float | None:
        """The end of the scale that is furthest from its best. None where it is open."""
        scale = self.record.scale
        if scale.best in (None, scale.high):
            return scale.low
        if scale.best == scale.low or scale.high is None:
            return scale.high
        ends = np.array([scale.low, scale.high], float)
        return None if scale.low is None else float(ends[scale.goodness(ends).argmin()])

    @property
    def at_worst(self) -> Floats:
        return self.scores if self.worst is None else np.where(self.failed, self.worst, self.scores)

    @property
    def not_applicable(self) -> Floats:
        return np.where(self.failed, np.nan, np.isnan(self.scores))

    @property
    def guidelines(self) -> list[str]:
        """The names of its figures for single guidelines, less the metric's own name."""
        prefix, figures = f"{self.record.name}/", self.result.figures.get(self.candidate, {})
        return [key.removeprefix(prefix) for key in figures if key.startswith(f"{prefix}pass_rate/")]

    def passes(self, figure: str) -> Floats | None:
        """For a figure that is a share of rows: 1 or 0 per row, NaN for one with no score. None for other figures."""
        if figure in ("pass_rate", "win_share"):
            return np.where(np.isnan(self.scores), np.nan, self.scores == self.record.scale.best)
        if not figure.startswith("pass_rate/") or f"{self.record.name}/items" not in self.result.table:
            return None
        guideline = figure.removeprefix("pass_rate/")
        checked = self.result.table[f"{self.record.name}/items"].iloc[self.rows]
        found = (next((it["passed"] for it in items or () if it["text"] == guideline), None) for items in checked)
        return np.array(list(found), float)

    def show(self, row: int, scores: str) -> str:
        """A line on one of `rows`: where it is, its scores, what it said and why it scored so."""
        dataset, position = self.result.dataset, int(self.rows[row])
        cells = dataset.row(position)
        texts = [
            f'{role} "{excerpt(cells.text(role), 60)}"'
            for role in ("prompt", "response", "reference")
            if role in self.record.reads and cells.has(role)
        ]
        reason = as_text(cells.get(f"{self.record.name}/explanation"))
        return f"{name_row(dataset, position)}: {', '.join([scores, *texts])}. {excerpt(reason or '', 200)}".rstrip()


def verdicts_of(result: "Result") -> Iterator[Verdicts]:
    """A pairwise metric's baseline has no scores of its own, so it is left out."""
    for record in result.records.values():
        for candidate in result.dataset.candidates:
            if not (record.pairwise and candidate == result.dataset.baseline):
                yield Verdicts(result, record, candidate)


def name_row(dataset: Dataset, position: int) -> str:
    """By its label in `result.table`, and by its id if it has one."""
    ids = [as_text(dataset.frame[column].iloc[position]) for column in dataset.ids]
    known = f" (id {excerpt(', '.join(filter(None, ids)), 60)})" if any(ids) else ""
    return f"row {dataset.frame.index[position]}{known}"
