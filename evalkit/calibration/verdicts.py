"""What a person can say about a row, and how that lines up with a metric's scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.numbers import as_numbers
from evalkit.errors import InputError
from evalkit.metrics.verdict import Scale
from evalkit.render.numbers import score
from evalkit.results.record import MetricRecord
from evalkit.stats.moments import Codes, Floats

_WINNERS = {"baseline": "0", "baseline_response": "0", "loss": "0", "tie": "0.5"}
_WINNERS |= {"candidate": "1", "response": "1", "win": "1"}
_MOST_CLASSES = 11


def choices(record: MetricRecord) -> dict[float, str]:
    """The labels on offer for a metric, and what each is called."""
    if record.pairwise:
        return {0: "baseline", 0.5: "tie", 1: "candidate"}
    if record.scale.steps and (record.scale.steps != (0, 1) or record.scale.best != 1):
        return {step: score(step) for step in record.scale.steps}
    return {0: "fail", 1: "pass"}


def read_labels(cells: "pd.Series[Any]", record: MetricRecord) -> Floats:
    """Labels as numbers, NaN for gaps. Raises, naming the row, for one that a rating could not have given."""
    if record.pairwise and not pd.api.types.is_numeric_dtype(cells.dtype):
        cells = cells.astype(object).map(lambda cell: _WINNERS.get(str(cell).strip().lower(), cell))
    labels, steps = as_numbers(cells), record.scale.steps
    off = np.isinf(labels) | ((labels < steps[0]) | (labels > steps[-1]) if steps else False)
    if off.any():
        row, allowed = int(off.argmax()), ", ".join(choices(record).values()) if steps else "finite numbers"
        raise InputError(
            f"Row {cells.index[row]} of column {cells.name!r} holds {labels[row]:g}, which is off the scale of "
            f"{record.name} ({allowed}). Correct it, or leave the cell empty."
        )
    return labels


def on_scale(labels: Floats, scale: Scale) -> bool:
    low, high = -np.inf if scale.low is None else scale.low, np.inf if scale.high is None else scale.high
    return not ((labels < low) | (labels > high)).any()


def flipped(orders: Sequence[Any] | None) -> bool:
    """Whether a pairwise row's two orders gave different verdicts."""
    return orders is not None and len({order["verdict"] for order in orders}) > 1


@dataclass(frozen=True)
class Classes:
    """A few verdicts, onto which both labels and scores can be put."""

    names: dict[float, str]
    all_or_nothing: bool = False
    """Whether people passed or failed whole rows, which the judge passes only when every item passes."""

    @classmethod
    def of(cls, record: MetricRecord, labels: Floats, scores: Floats) -> "Classes | None":
        """None where scores are continuous, or labels are on another scale."""
        if record.scale.steps:
            return cls(choices(record))
        if record.scale.share:
            return cls(choices(record), all_or_nothing=True) if on_scale(labels, record.scale) else None
        judged = pd.unique(scores)
        seen = np.union1d(judged, labels) if len(judged) <= _MOST_CLASSES else judged
        if len(seen) > _MOST_CLASSES or not (on_scale(labels, record.scale) and np.isin(labels, judged).any()):
            return None
        return cls({float(value): score(value) for value in seen})

    def codes(self, values: Floats) -> Codes:
        """The class of each value. A mean of several people's labels takes the nearest."""
        if self.all_or_nothing:
            return np.where(values == 1, 1, 0)
        steps = np.array(list(self.names))
        return np.searchsorted((steps[1:] + steps[:-1]) / 2, values)
