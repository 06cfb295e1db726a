"""Sorting a result's rows into histogram bars. The summary, the plots and the row filters share these."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.data.dataset import Positions
from evalkit.errors import NOT_REACHED
from evalkit.render import colours
from evalkit.render.numbers import score
from evalkit.results.pairing import ends, scores_of
from evalkit.results.record import MetricRecord

if TYPE_CHECKING:
    from evalkit.results.result import Result

Mask = NDArray[np.bool_]

UNSURE = 0.7
"""Confidence under this is low: two votes of three, three of five, or a probability like those."""
OUTCOMES = ("loss", "tie", "win")

_BARS = 10
_MOST_STEPS = 11


@dataclass(frozen=True)
class Bins:
    codes: Positions
    """Each row's bar; -1 for a row with none."""
    labels: list[str]
    ticks: list[str]
    """What fits under each bar."""

    @property
    def counted(self) -> bool:
        """Whether the bars are counts of votes."""
        return " of " in self.labels[0]

    def counts(self, rows: Positions) -> list[int]:
        return [int(count) for count in np.bincount(self.codes[rows] + 1, minlength=len(self.labels) + 1)[1:]]

    def bars(self, rows: Positions) -> list[dict[str, Any]]:
        bars = zip(self.labels, self.ticks, self.counts(rows), strict=True)
        return [{"label": label, "tick": tick, "count": count} for label, tick, count in bars]


def score_bins(result: "Result", record: MetricRecord) -> Bins:
    """A bar for each step of a short scale, or else ten of equal width."""
    scores, steps = scores_of(result.dataset, record.name), record.scale.steps
    if 0 < len(steps) <= _MOST_STEPS and np.isin(scores[~np.isnan(scores)], steps).all():
        labels = list(OUTCOMES) if record.pairwise else [score(step) for step in steps]
        return Bins(np.where(np.isnan(scores), -1, np.searchsorted(steps, scores)), labels, labels)
    return _even(scores, *ends(record.scale, scores))


def confidence_bins(result: "Result", record: MetricRecord) -> Bins | None:
    """A bar for each count of votes, such as "3 of 4", or for each tenth of probability. None without either."""
    confidence = confidences(result, record)
    if np.isnan(confidence).all():
        return None
    votes = result.table.get(f"{record.name}/votes")
    if votes is None or votes.isna().all():
        return _even(confidence, 0, 1)
    codes, labels = pd.factorize(votes)
    counts = [tuple(map(int, label.split(" of "))) for label in labels]
    order = sorted(range(len(labels)), key=lambda n: (counts[n][0] / counts[n][1], counts[n][1]))
    ticks = [labels[n] if len(order) <= 5 else labels[n].replace(" of ", "/") for n in order]
    return Bins(np.append(np.argsort(order), -1)[codes], [labels[n] for n in order], ticks)


def outcome_parts(counts: list[int], colour: str, rival_colour: str) -> list[dict[str, Any]]:
    """Wins in the candidate's colour and losses in its rival's, as `ui.shares` draws them."""
    losses, ties, wins = counts
    parts = (("Win", wins, colour, 2), ("Tie", ties, "rgba(139,147,161,0.45)", 1), ("Loss", losses, rival_colour, 0))
    return [dict(zip(("label", "count", "colour", "bin"), part, strict=True)) for part in parts]


def baseline_colour(result: "Result") -> str:
    return colours.candidate_colours(result.dataset.candidates).get(result.dataset.baseline or "", colours.BASELINE)


def confidences(result: "Result", record: MetricRecord) -> NDArray[np.float64]:
    column = result.table.get(f"{record.name}/confidence")
    return np.full(len(result.table), np.nan) if column is None else column.to_numpy(float, na_value=np.nan)


def failures(result: "Result", record: MetricRecord) -> Mask:
    """The rows with an error, apart from those that the run did not reach."""
    errors = result.table[f"{record.name}/error"]
    failed = np.isnan(scores_of(result.dataset, record.name))
    codes, causes = pd.factorize(errors[failed])
    failed[failed] = np.array([*(not cause.startswith(NOT_REACHED) for cause in causes), False])[codes]
    return failed


def merit(result: "Result", record: MetricRecord) -> NDArray[np.float64]:
    """Each row's score from 0, the worst that its scale allows, to 1, the best. NaN where it has none."""
    scores, scale = scores_of(result.dataset, record.name), record.scale
    low, high = ends(scale, scores)
    return replace(scale, low=low, high=high).merit(scores)


def _even(values: NDArray[np.float64], low: float, high: float) -> Bins:
    if high <= low:
        return Bins(np.where(np.isnan(values), -1, 0), [score(low)], [score(low)])
    # The nudge keeps 0.3 in the bar that starts at 0.3, whatever rounding did to it.
    places = np.clip((values - low) / (high - low) * _BARS + 1e-9, 0, _BARS - 1)
    edges = [score(edge) for edge in np.linspace(low, high, _BARS + 1)]
    labels = [f"{start} to {end}" for start, end in pairwise(edges)]
    return Bins(np.nan_to_num(places, nan=-1).astype(np.intp), labels, [edges[0], *[""] * (_BARS - 2), edges[-1]])
