"""What a run will use, before it starts."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

from evalkit.data.sources import Source
from evalkit.errors import InputError, RowError
from evalkit.evaluator.job import Job
from evalkit.evaluator.options import Options, takes_options
from evalkit.evaluator.plan import make_plan
from evalkit.evaluator.scoring import Scoring
from evalkit.judges import resolve_judge
from evalkit.judges.caller import unpriced
from evalkit.judges.loop import finish
from evalkit.judges.rehearsal import Rehearsal
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import RowMetric
from evalkit.metrics.resolve import MetricSpec
from evalkit.render.numbers import count, dollars

_SAMPLE = 50


@dataclass(frozen=True, slots=True)
class Forecast:
    """What a run would use beyond what the cache holds. Retries and a model's hidden thinking come on top.

    >>> print(Forecast(calls=600, max_calls=1000, cached=30, input_tokens=240_000, output_tokens=36_000, cost=0.0576))
    600 calls (up to 1,000 if votes disagree), 30 more cached, about 276,000 tokens, about $0.058
    """

    calls: int = 0
    """On a steady judge, whose votes agree."""
    max_calls: int = 0
    """If every vote has to be drawn."""
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars, for `calls`. None when the judge's price is unknown."""

    def __add__(self, other: "Forecast") -> "Forecast":
        sums: list[Any] = [
            None if None in pair else sum(pair) for pair in zip(astuple(self), astuple(other), strict=True)
        ]
        return Forecast(*sums)

    def __str__(self) -> str:
        most = f" (up to {self.max_calls:,} if votes disagree)" if self.max_calls > self.calls else ""
        parts = [
            count(self.calls, "call") + most,
            f"{self.cached:,} more cached" if self.cached else "",
            f"about {self.input_tokens + self.output_tokens:,} tokens" if self.input_tokens else "",
            "cost unknown" if self.cost is None else f"about {dollars(self.cost)}" if self.cost else "",
        ]
        return ", ".join(filter(None, parts))


@takes_options
def estimate(dataset: Source, metrics: MetricSpec = None, **options: Any) -> Forecast:
    """Forecast the calls, tokens and cost of `evaluate` with the same arguments. No judge is called.

    A flow's code is not run either, so its calls are counted as if none were cached, and their cost is unknown.

    >>> rows = [{"prompt": "Greet me.", "response": "Hello!"}]
    >>> forecast = estimate(rows, ["fluency"], judge="openai/gpt-4o-mini", cache=False)
    >>> forecast.calls, forecast.max_calls
    (3, 5)
    """
    plan = make_plan(dataset, metrics, Options(**options))
    forecast, rows = rehearse(Scoring(plan), plan.options), len(plan.dataset)
    for metric in plan.metrics:
        if plan.judge and isinstance(metric, RowMetric) and metric.uses_judge and not isinstance(metric, JudgedMetric):
            least, most = metric.calls_per_row(1 if plan.judge.embedded else plan.options.votes)
            forecast += Forecast(least * rows, most * rows, cost=0.0 if plan.judge.embedded else None)
    return forecast


def refuse_if_over_caps(job: Job[Any, Any], options: Options) -> None:
    """Raise `InputError`, with the forecast, when the job is expected to pass `max_calls` or `max_cost`."""
    if not has_caps(options):
        return
    # Most runs are far below their caps, and a few rows show that.
    sample = list(job.sample(_SAMPLE))
    rough = finish(_rehearse(job, sample, options.replace(cache=False)))
    calls = 2 * (rough.calls + rough.cached) * len(job.rows) / max(len(sample), 1)
    if _cap_passed(options, calls, calls * rough.cost / rough.calls if rough.cost else 0):
        refuse(rehearse(job, options), options)


def has_caps(options: Options) -> bool:
    """Whether a cap applies to this judge. Raises `InputError` for a `max_cost` without a price."""
    judge = resolve_judge(options.judge)
    if options.max_cost is not None and judge.price() is None:
        raise InputError(unpriced(judge))
    return not judge.embedded and (options.max_calls is not None or options.max_cost is not None)


def rehearse(job: Job[Any, Any], options: Options) -> Forecast:
    """The forecast for the job's rehearsed steps, on every row."""
    return finish(_rehearse(job, job.rows, options))


def refuse(forecast: Forecast, options: Options) -> None:
    """Raise `InputError` if the forecast passes a cap."""
    if cap := _cap_passed(options, forecast.calls, forecast.cost or 0):
        raise InputError(
            f"This run would pass {cap}={getattr(options, cap):,}: it needs {forecast}. Nothing was spent. "
            f"Raise {cap} (None lifts it), or try a few rows first with sample=."
        )


def _cap_passed(options: Options, calls: float, cost: float) -> str | None:
    if options.max_calls is not None and calls > options.max_calls:
        return "max_calls"
    return "max_cost" if options.max_cost is not None and cost > options.max_cost else None


async def _rehearse(job: Job[Any, Any], rows: Iterable[Any], options: Options) -> Forecast:
    if not job.rehearsed:
        return Forecast()
    settings = {name: getattr(options, name) for name in ("votes", "early_stop", "replicate", "cache")}
    async with Rehearsal(resolve_judge(options.judge), **settings) as gateway:
        for number, row in enumerate(rows):
            for step in job.rehearsed:
                with suppress(RowError):
                    await step(row, gateway)
            if number % 256 == 255:
                await asyncio.sleep(0)  # Other runs share this loop.
    used = gateway.expected
    most = used.calls + gateway.spare_votes
    return Forecast(used.calls, most, gateway.usage.cached, used.input_tokens, used.output_tokens, used.cost)
