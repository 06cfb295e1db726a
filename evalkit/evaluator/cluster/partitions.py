"""What a Dask worker does with one partition of a table."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from evalkit.data.dataset import Dataset
from evalkit.data.sources import load_dataset
from evalkit.data.structures import parse_structures
from evalkit.errors import JudgeError
from evalkit.evaluator.batches import EVERY_CORE
from evalkit.evaluator.cluster.ledger import LedgerUser
from evalkit.evaluator.cluster.memory import reusing_memory
from evalkit.evaluator.forecast import Forecast, rehearse
from evalkit.evaluator.plan import Plan, Tallies
from evalkit.evaluator.scoring import Scoring
from evalkit.judges.budget import Budget
from evalkit.judges.gateway import Gateway
from evalkit.judges.loop import finish
from evalkit.judges.usage import Usage
from evalkit.results.record import MetricRecord


@dataclass(frozen=True)
class Report:
    """What the client hears of a scored partition."""

    layout: Dataset
    rows: int
    failed: int
    candidates: Sequence[str]
    records: Mapping[str, MetricRecord]
    tallies: Tallies
    usage: Usage
    versions: frozenset[str]
    stopped: str | None
    judge_failed: bool
    """Whether the judge can answer nothing more, so that other partitions need not find that out for themselves."""
    answered: bool


@sizeof.register(Dataset)  # type: ignore[untyped-decorator]
def _size_of_dataset(dataset: Dataset) -> int:
    """Dask spills the largest things to disk when memory runs short."""
    return int(sizeof(dataset.frame))


def load_partition(frame: pd.DataFrame, columns: Any) -> Dataset:
    dataset = load_dataset(frame, columns)
    # Dask turns a column of lists into text, as a spreadsheet does.
    roles = {dataset.roles[role]: role for role in ("response", "reference") if role in dataset}
    parse_structures(dataset.frame, roles, from_sheet=True)
    return dataset


def forecast_partition(frame: pd.DataFrame, plan: Plan) -> Forecast:
    return rehearse(Scoring(_plan_of(frame, plan)), plan.options) if len(frame) else Forecast()


@reusing_memory()
def score_partition(frame: pd.DataFrame, plan: Plan, caps: str | Budget | None) -> tuple[Dataset | None, Report | None]:
    """The scored rows and their report; None for both if there are no rows. `caps` may name a ledger."""
    if not len(frame):
        return None, None
    plan = _plan_of(frame, plan)
    job = Scoring(plan)
    if plan.judge and isinstance(caps, str):
        ledger = LedgerUser(caps, plan.options.max_cost, plan.judge.rate)
        judge = copy(plan.judge)
        judge.rate = judge.rate and ledger
        try:
            gateway = finish(_run(job, job.options.replace(judge=judge).gateway(ledger)))
        finally:
            finish(ledger.release())
    else:
        gateway = finish(_run(job, job.options.gateway(caps if isinstance(caps, Budget) else None)))
    stopped = None if job.complete else f"{str(gateway.halted).removesuffix('.')}."
    scores = job.scores(stopped)
    result = plan.result(scores, gateway.usage, figures={})
    errors = result.table[[f"{name}/error" for name in result.records]]
    return result.dataset, Report(
        result.dataset.take(np.empty(0, np.intp)),
        len(frame),
        int(errors.notna().any(axis=1).sum()),
        list(plan.dataset.candidates),
        result.records,
        plan.tallies(scores),
        gateway.usage,
        frozenset(gateway.versions),
        stopped,
        isinstance(gateway.halted, JudgeError),
        bool(gateway.usage.calls) and not gateway.useless,
    )


def conform(dataset: Dataset | None, layout: Dataset, borrowed: Mapping[str, str]) -> Dataset:
    """A partition with the columns of all of them.

    A flow's outputs are known only from rows that ran, so a partition may lack one. It then takes the errors of the
    record that `borrowed` names.
    """
    if dataset is None:
        return layout
    frame = dataset.frame.reindex(columns=layout.frame.columns)
    for name, lender in borrowed.items():
        if f"{name}/error" not in dataset.frame and f"{lender}/error" in dataset.frame:
            frame[f"{name}/error"] = dataset.frame[f"{lender}/error"]
    return replace(layout, frame=frame)


def _plan_of(frame: pd.DataFrame, plan: Plan) -> Plan:
    if (calls := plan.dataset.column("tool_calls")) and calls not in frame:
        frame = frame.assign(**{calls: None})  # For the traces to fill, even if none in this partition has a call.
    return replace(plan, dataset=replace(load_partition(frame, plan.options.columns), baseline=plan.dataset.baseline))


async def _run(job: Scoring, gateway: Gateway) -> Gateway:
    EVERY_CORE.set(False)
    async with gateway:
        await job.run(gateway)
    return gateway
