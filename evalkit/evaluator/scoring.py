"""Scoring a plan's rows."""

import asyncio
from collections.abc import Iterable

from evalkit.data.dataset import Dataset, Row
from evalkit.errors import JudgeError
from evalkit.evaluator.batches import score_batches
from evalkit.evaluator.job import Failed, Job
from evalkit.evaluator.plan import Plan
from evalkit.judges.gateway import Gateway
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import BatchMetric, Metric, RowMetric
from evalkit.metrics.verdict import Scores, Verdict


class Scoring(Job[Row, Verdict]):
    """The computed metrics in batches, then the others row by row."""

    rows: Dataset

    def __init__(self, plan: Plan) -> None:
        self.options = plan.options if plan.judge else plan.options.replace(judge=_no_judge, max_cost=None)
        """To build its gateway from. Metrics that need no judge never resolve one."""
        self._batched = [metric for metric in plan.metrics if isinstance(metric, BatchMetric)]
        self._by_row = [metric for metric in plan.metrics if isinstance(metric, RowMetric)]
        self._batch_scores: dict[str, Scores] = {}
        rehearsed = [metric.score_row for metric in self._by_row if isinstance(metric, JudgedMetric)]
        super().__init__(plan.dataset, [metric.score_row for metric in self._by_row], rehearsed)

    def sample(self, size: int) -> Iterable[Row]:
        return self.rows.take(slice(None, None, max(1, len(self.rows) // size)))

    async def run(self, gateway: Gateway) -> None:
        cut_short = False

        def go_on(done: int) -> bool:
            nonlocal cut_short
            cut_short = self.cancelled
            if not (self._by_row or cut_short):
                self.done = done
            return not cut_short

        if self._batched:
            self._batch_scores = await asyncio.to_thread(score_batches, self.rows, self._batched, go_on)
        if self._by_row:
            await super().run(gateway)
        elif not cut_short:
            self.done = len(self.rows)

    def scores(self, stopped: str | None) -> dict[str, Scores]:
        """Each metric's scores so far, by its name. `stopped` is the error of the rows not reached."""
        scores = dict(self._batch_scores)
        for metric in self._batched:
            if metric.name not in scores:
                scores[metric.name] = _scores(metric, [Failed.unreached(stopped)] * len(self.rows))
        for by_row, outcomes in zip(self._by_row, self.settled(stopped), strict=True):
            scores[by_row.name] = _scores(by_row, outcomes)
        return scores


def _no_judge(prompt: str) -> str:
    raise JudgeError("A metric asked the judge without saying that it uses one.")


def as_verdicts(outcomes: Iterable[Verdict | Failed]) -> list[Verdict]:
    return [Verdict(error=each.error) if isinstance(each, Failed) else each for each in outcomes]


def _scores(metric: Metric, outcomes: list[Verdict | Failed]) -> Scores:
    return Scores.of(as_verdicts(outcomes), metric.details)
