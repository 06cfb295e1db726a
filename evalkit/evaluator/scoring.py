"""Scoring a plan's rows."""

import asyncio

from evalkit.data.dataset import Row
from evalkit.errors import RowError, Stopped
from evalkit.evaluator.batches import score_batches
from evalkit.evaluator.plan import Plan
from evalkit.judges.usage import Usage
from evalkit.metrics.metric import BatchMetric, RowMetric
from evalkit.metrics.verdict import Scores, Verdict
from evalkit.results.result import Result

_WORKERS = 256


async def score(plan: Plan) -> Result:
    batched = [metric for metric in plan.metrics if isinstance(metric, BatchMetric)]
    by_row = [metric for metric in plan.metrics if isinstance(metric, RowMetric)]
    scores = await asyncio.to_thread(score_batches, plan.dataset, batched, lambda done: True)
    if not by_row:
        return plan.result(scores, Usage())
    verdicts = {metric.name: [Verdict(error="Not scored yet.")] * len(plan.dataset) for metric in by_row}
    jobs = ((position, row, metric) for position, row in enumerate(plan.dataset) for metric in by_row)
    async with plan.options.gateway() as gateway:

        async def verdict(metric: RowMetric, row: Row) -> Verdict:
            try:
                return await metric.score_row(row, gateway)
            except (RowError, Stopped) as failure:
                return Verdict(error=str(failure))

        async def work() -> None:
            for position, row, metric in jobs:
                verdicts[metric.name][position] = await verdict(metric, row)

        await asyncio.gather(*(work() for _ in range(_WORKERS)))
    scores |= {metric.name: Scores.of(verdicts[metric.name], metric.details) for metric in by_row}
    return plan.result(scores, gateway.usage, frozenset(gateway.versions))
