"""One candidate against another, case by case: who won, and how often."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalkit.data.dataset import Positions
from evalkit.data.identity import identities
from evalkit.results.pairing import Pairing, scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.results.summary import slices
from evalkit.stats.intervals import Estimate, mean_interval
from evalkit.stats.moments import Floats


@dataclass(frozen=True, eq=False)
class Duel:
    """The cases that were scored for both. An outcome is 1 where the challenger won, 0.5 for a tie and 0 for a loss."""

    result: Result
    outcomes: Floats
    clusters: Positions
    rows: Positions
    """The challenger's row for each case."""
    rival_rows: Positions | None
    """None where a judge set the two against each other, so that the challenger's row holds both responses."""
    left_out: int

    @classmethod
    def of(cls, result: Result, record: MetricRecord, challenger: str, rival: str | None) -> "Duel":
        """A `rival` of None is the `baseline_response` column."""
        dataset, scores = result.dataset, scores_of(result.dataset, record.name)
        if record.pairwise and challenger == dataset.baseline and rival is not None:
            turned = cls.of(result, record, rival, challenger)
            return cls(result, 1 - turned.outcomes, turned.clusters, turned.rows, None, turned.left_out)
        ours = dataset.candidates[challenger]
        if rival is None or (record.pairwise and rival == dataset.baseline):
            rows = ours[~np.isnan(scores[ours])]
            return cls(result, scores[rows], result.clusters[rows], rows, None, len(ours) - len(rows))
        theirs, goodness = dataset.candidates[rival], record.scale.goodness(scores)
        pairing = Pairing.of(identities(dataset, ours), identities(dataset, theirs))
        mine, others = pairing.means(goodness[ours], goodness[theirs])
        both = ~np.isnan(mine - others)
        outcomes = np.where(np.isclose(mine, others, rtol=1e-9, atol=0), 0.5, mine > others)[both]
        rows, rival_rows = ours[pairing.rows[0]][both], theirs[pairing.rows[1]][both]
        return cls(
            result, outcomes, pairing.clusters[both], rows, rival_rows, int((~both).sum()) + sum(pairing.unpaired)
        )

    def rate(self, cases: Positions | slice = slice(None)) -> Estimate:
        """The win rate, with a tie as half a win."""
        return mean_interval(self.outcomes[cases], self.clusters[cases], 0, 1)

    def share(self, outcome: float) -> Estimate:
        return mean_interval((self.outcomes == outcome).astype(float), self.clusters, 0, 1)

    def counts(self, cases: Positions | slice = slice(None)) -> list[int]:
        """Losses, ties and wins."""
        return [int((self.outcomes[cases] == outcome).sum()) for outcome in (0, 0.5, 1)]

    def by(self, column: str) -> Iterator[tuple[Any, Positions]]:
        """The cases that have each value of a column."""
        return slices(self.result.dataset.take(self.rows), column) if len(self.rows) else iter(())
