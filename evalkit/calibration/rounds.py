"""Several rounds of questions to one judge, under one set of caps."""

from collections.abc import Sequence

import numpy as np

from evalkit.data.dataset import Row
from evalkit.errors import InputError
from evalkit.evaluator.job import Failed, RowT, Step, T
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import drive
from evalkit.evaluator.scoring import as_verdicts
from evalkit.judges import resolve_judge
from evalkit.judges.gateway import Gateway
from evalkit.judges.usage import Usage
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.verdict import Verdict
from evalkit.stats.moments import Floats


class Rounds:
    """Each round may need the answers of the last. One that cannot start fails its rows, and keeps earlier work."""

    def __init__(self, options: Options) -> None:
        self.judge = resolve_judge(options.judge)
        self.options = options.replace(judge=self.judge)
        self.usage = Usage()
        self.stopped: str | None = None
        self._begun = False

    def run(self, rows: Sequence[RowT], step: Step[RowT, T], *, fresh: bool = False) -> list[T | Failed]:
        """`fresh` draws new votes, where the cache would repeat those of an earlier round."""
        if self.stopped or not rows:
            return [Failed.unreached(self.stopped)] * len(rows)
        options = self.options.after(self.usage).replace(replicate=self.options.replicate + fresh)
        try:
            run = drive(rows, step, options)
        except InputError:
            if not self._begun:
                raise
            self.stopped = "The rest would pass max_calls or max_cost. Raise the cap and run again."
            return self.run(rows, step)
        self._begun = True
        driven = run.wait()
        self.usage, self.stopped = self.usage + driven.usage, driven.stopped
        return driven.outcomes

    def verdicts(self, cases: Sequence[tuple[JudgedMetric, Row]], *, fresh: bool = False) -> list[Verdict]:
        return as_verdicts(self.run(cases, _score, fresh=fresh))


def scores(verdicts: Sequence[Verdict]) -> Floats:
    """NaN where there is none."""
    return np.array([verdict.score for verdict in verdicts], float)


async def _score(case: tuple[JudgedMetric, Row], gateway: Gateway) -> Verdict:
    metric, row = case
    return await metric.score_row(row, gateway)
