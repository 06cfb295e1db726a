"""How one metric's scores changed between two sides, case by case."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import identities
from evalkit.results.pairing import Pairing, ends, scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.stats.intervals import difference_interval
from evalkit.stats.moments import Floats

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a comparison: some of a result's rows."""

    name: str
    result: Result
    rows: Positions

    @cached_property
    def dataset(self) -> Dataset:
        whole = self.result.dataset
        return whole if len(self.rows) == len(whole) else whole.take(self.rows)

    @cached_property
    def cases(self) -> Dataset:
        return identities(self.result.dataset, self.rows)

    def scores(self, record: MetricRecord) -> Floats:
        if record.pairwise and list(self.cases.candidates) == [self.cases.baseline]:
            return np.full(len(self.rows), 0.5)  # A baseline ties with itself.
        return scores_of(self.result.dataset, record.name)[self.rows]


@dataclass(frozen=True, eq=False)
class Changes:
    """One metric's scores on the cases that two sides share."""

    record: MetricRecord
    sides: tuple[Side, Side]
    pairing: Pairing
    labels: dict[str, str]

    @cached_property
    def scores(self) -> tuple[Floats, Floats]:
        return self.pairing.means(*(side.scores(self.record) for side in self.sides))

    @cached_property
    def tested(self) -> tuple[Floats, Floats, float]:
        """What is compared on each side, and the most by which one case could change."""
        scale, (before, after) = self.record.scale, (side.scores(self.record) for side in self.sides)
        low, high = ends(scale, before, after)
        if scale.best is None or scale.best in (scale.low, scale.high):
            against_baseline = self.record.pairwise and self.sides[0].cases.baseline in [s.name for s in self.sides]
            return *self.scores, 0.5 if against_baseline else high - low
        # Too long and too short would cancel in a mean, so a scale that is best in the middle is folded there.
        distances = self.pairing.means(np.abs(before - scale.best), np.abs(after - scale.best))
        return *distances, max(high - scale.best, scale.best - low)

    @property
    def direction(self) -> int:
        """1 where a rise in what is compared is a gain, and -1 where it is a loss."""
        return 1 if self.record.scale.best in (None, self.record.scale.high) else -1

    @cached_property
    def gains(self) -> Floats:
        gains = self.direction * (self.tested[1] - self.tested[0])
        return np.where(np.abs(gains) < _ROUNDING * self.tested[2], 0.0, gains)

    def line(self, cases: Positions) -> dict[str, Any]:
        scored = cases[~np.isnan(self.gains[cases])]
        (before, after, span), gains = self.tested, self.gains[scored]
        test = difference_interval(self.direction * gains + 0.0, self.pairing.clusters[scored], span)
        return {
            "difference": test.mean,
            "low": test.low,
            "high": test.high,
            "before": before[scored].mean() if len(scored) else math.nan,
            "after": after[scored].mean() if len(scored) else math.nan,
            "pairs": len(scored),
            "wins": int((gains > 0).sum()),
            "ties": int((gains == 0).sum()),
            "losses": int((gains < 0).sum()),
            "unscored": len(cases) - len(scored),
            "unpaired": sum(self.pairing.unpaired),
            "p_uncorrected": test.p_value,
            "test": test,
            "gain": self.direction * test.mean,
        }

    def table(self) -> pd.DataFrame:
        before, after = self.scores
        cases = np.flatnonzero((np.abs(self.gains) > 0) | (np.abs(after - before) > _ROUNDING * self.tested[2]))
        cases = cases[np.argsort(self.gains[cases], kind="stable")]
        sides = zip(("before", "after"), self.sides, self.pairing.rows, strict=True)
        shown = {name: (side.result.dataset, side.rows[rows[cases]]) for name, side, rows in sides}

        def cells(name: str, column: str | None) -> Any:
            dataset, rows = shown[name]
            return dataset.frame[column].array.take(rows) if column in dataset.frame else None

        latest, reads = shown["after"][0], self.record.reads
        table = {"metric": self.record.name, **self.labels}
        table |= {column: cells("after", column) for column in latest.ids}
        table |= {"prompt": cells("after", latest.column("prompt"))} if "prompt" in latest else {}
        figures = {"before": before[cases], "after": after[cases], "difference": (after - before)[cases]}
        change = np.array(["worse", "neither", "better"], object)[np.sign(self.gains[cases]).astype(int) + 1]
        details = {}
        for name, (dataset, rows) in shown.items():
            details[f"response_{name}"] = cells(name, dataset.column("response")) if "response" in reads else None
            details[f"explanation_{name}"] = cells(name, f"{self.record.name}/explanation")
            details[f"row_{name}"] = rows
        return pd.DataFrame({**table, **figures, "change": change, **details})
