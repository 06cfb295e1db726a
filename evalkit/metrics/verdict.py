"""What a metric says: about one row, about many, and on what scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Scale:
    """The scores that a metric can give. An end is None where there is no bound."""

    low: float | None = 0
    high: float | None = 1
    best: float | None = 1
    """Better means nearer to this. None where higher is better without bound."""
    steps: tuple[float, ...] = ()
    """Every possible score, where there are few."""
    share: bool = False
    """Whether a score is the share of a row's items that passed."""

    @property
    def has_pass_rate(self) -> bool:
        """Whether it means something to count the rows at the best score."""
        return self.share or len(self.steps) == 2

    def goodness(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The scores turned so that higher is better."""
        return scores if self.best in (None, self.high) else -np.abs(scores - self.best)

    def merit(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The scores from 0, the worst on this scale, to 1, the best. The scale must have both its ends."""
        marks = self.goodness(np.array([self.low, self.high, self.high if self.best is None else self.best], float))
        return np.asarray((self.goodness(scores) - marks.min()) / np.ptp(marks) if np.ptp(marks) else scores * 0 + 1)


PASS_OR_FAIL = Scale(steps=(0, 1))


class Item(TypedDict):
    """One entry of a row's `/items`: a checklist item, a sentence, or one order of a pairwise question."""

    text: str
    verdict: str
    passed: bool | None
    """None where the item does not count toward the score."""
    explanation: str
    confidence: float | None
    votes: str | None
    guideline: NotRequired[bool]
    span: NotRequired[list[int]]
    """Where a sentence starts and ends in the response."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """One metric's word on one row. With neither a score nor an error, the metric does not apply to it."""

    score: float | None = None
    error: str | None = None
    explanation: str | None = None
    confidence: float | None = None
    votes: str | None = None
    """Such as "3 of 3". None where confidence is a probability."""
    pairwise_choice: str | None = None
    items: list[Item] | None = None
    outputs: Any = None
    """What a metric with several parts found in this row."""


@dataclass(frozen=True, slots=True)
class Scores:
    """One metric's verdicts on many rows, by column."""

    score: NDArray[np.float64]
    """NaN where there is none."""
    error: NDArray[np.object_]
    details: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Further columns of the table, such as `explanation`."""
    statistics: NDArray[Any] | None = None
    """A row of counts per row, for a metric whose run-level figures are not means, such as corpus BLEU."""

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], details: Sequence[str] = ()) -> "Scores":
        def column(name: str) -> NDArray[Any]:
            cells = np.fromiter((getattr(verdict, name) for verdict in verdicts), object, len(verdicts))
            return cells.astype(float) if name in ("score", "confidence") else cells

        return cls(column("score"), column("error"), {name: column(name) for name in details})

    @classmethod
    def concat(cls, parts: Sequence["Scores"]) -> "Scores":
        counted = [part.statistics for part in parts if part.statistics is not None]
        return cls(
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.error for part in parts]),
            {name: np.concatenate([part.details[name] for part in parts]) for name in parts[0].details},
            np.concatenate(counted) if len(counted) == len(parts) else None,
        )

    def take(self, positions: NDArray[np.intp]) -> "Scores":
        details = {name: column[positions] for name, column in self.details.items()}
        statistics = None if self.statistics is None else self.statistics[positions]
        return Scores(self.score[positions], self.error[positions], details, statistics)


@dataclass(frozen=True, slots=True)
class Part:
    """What a result lists as one metric. Most metrics have one part; a flow has one for each numeric output."""

    name: str
    scores: Scores
    scale: Scale | None
    """None where rows get no score, only outputs and run-level figures."""
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Outputs that are not scores."""
