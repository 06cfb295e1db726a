"""A result's scores set beside people's labels, wherever those are kept."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.calibration.labels import Labels
from evalkit.calibration.verdicts import Classes, on_scale, read_labels
from evalkit.data.dataset import Positions
from evalkit.errors import InputError, did_you_mean
from evalkit.results.pairing import scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.stats.moments import Floats

LabelSource = str | Labels | os.PathLike[str]
"""A column's name, or a labels file."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Every array has an entry per row of the result."""

    result: Result
    record: MetricRecord
    labels: Floats
    audit: NDArray[np.bool_]
    """Whether the row's label belongs to the random sample."""
    notes: NDArray[np.object_]
    stale: int = 0
    column: str | None = None

    @classmethod
    def of(cls, result: Result, source: LabelSource, metric: str | None) -> "Labelled":
        if not isinstance(result, Result):
            raise InputError(f"Pass a result of ek.evaluate, not {type(result).__name__}.")
        record = result.record(metric)
        if isinstance(source, str) and source in result.table:
            labels = read_labels(result.table[source], record)
            return cls(result, record, labels, ~np.isnan(labels), np.full(len(labels), None), column=source)
        if isinstance(source, str | os.PathLike):
            if not (file := Labels(source)).path.is_file():
                hint = did_you_mean(str(source), result.table.columns)
                name = source if isinstance(source, str) and os.sep not in source else file.path.name
                raise InputError(f"There is no column or labels file called {name!r}.{hint}")
            source = file
        if not isinstance(source, Labels):
            raise InputError(f"labels is the name of a column, or an ek.Labels file, not {type(source).__name__}.")
        found = source.match(result, record.name)
        labels, audit = read_labels(found["label"], record), (found["sample"] == "audit").to_numpy(bool)
        return cls(result, record, labels, audit, found["note"].to_numpy(object), int(found["stale"].sum()))

    @cached_property
    def scores(self) -> Floats:
        return scores_of(self.result.dataset, self.record.name)

    @cached_property
    def rows(self) -> Positions:
        """The rows with both a label and a score."""
        return np.flatnonzero(~np.isnan(self.labels - self.scores))

    @cached_property
    def classes(self) -> Classes | None:
        return Classes.of(self.record, self.labels[self.rows], self.scores[~np.isnan(self.scores)])

    @cached_property
    def same_scale(self) -> bool:
        return on_scale(self.labels, self.record.scale)

    def disagreements(self, rows: Positions) -> pd.DataFrame:
        """Those of these rows on which the judge and the label differ, the widest gap first."""
        labels, scores = self.labels[rows], self.scores[rows]
        if self.classes:
            gaps = np.abs(labels - scores) * (self.classes.codes(labels) != self.classes.codes(scores))
        else:
            # With no verdicts in common, a row counts when the two put it over a quarter of the order apart.
            gaps = (pd.Series(labels).rank(pct=True) - pd.Series(scores).rank(pct=True)).abs().to_numpy(float)
            gaps = gaps * (gaps > 0.25)
        rows = rows[np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]]
        dataset, name = self.result.dataset, self.record.name
        shown = [*dataset.ids, *map(dataset.column, ("candidate", *self.record.reads))]
        table = dataset.frame[[column for column in dict.fromkeys(shown) if column]].iloc[rows]
        details = {
            detail: dataset.frame[f"{name}/{detail}"].array.take(rows)
            for detail in ("explanation", "confidence")
            if f"{name}/{detail}" in dataset.frame
        }
        return table.assign(
            row=rows,
            label=self.labels[rows],
            score=self.scores[rows],
            **details,
            note=self.notes[rows],
            sample=np.where(self.audit[rows], "audit", "tuning"),
        )
