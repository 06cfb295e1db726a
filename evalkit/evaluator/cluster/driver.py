"""The client's side of a run on Dask: check it, send it, and add up what the partitions report."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from distributed import Client, Scheduler, as_completed, default_client, futures_of

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset
from evalkit.data.frames import stack
from evalkit.data.sources import Source
from evalkit.errors import InputError, JudgeError
from evalkit.evaluator.cluster.ledger import LedgerOwner
from evalkit.evaluator.cluster.partitions import Report, conform, forecast_partition, load_partition, score_partition
from evalkit.evaluator.forecast import Forecast, has_caps, refuse
from evalkit.evaluator.options import Options
from evalkit.evaluator.plan import Plan, make_plan
from evalkit.evaluator.progress import Display, Progress, RunWarning
from evalkit.judges.budget import Budget
from evalkit.judges.usage import Usage
from evalkit.metrics.resolve import MetricSpec, resolve_metrics
from evalkit.results.distributed import DistributedResult
from evalkit.results.record import MetricRecord

_ROWS_PLANNED_ON = 100
_SECONDS_BETWEEN_LOOKS, _LONGEST_PAUSE = 5, 60


def evaluate(source: Source, specs: MetricSpec, options: Options) -> DistributedResult:
    """Score each partition on the current Dask client, or on Dask's threads if there is none."""
    frames = _one_table(source, options).to_delayed()
    plan = _plan(frames, specs, options)
    shared_plan = dask.delayed(plan, traverse=False)
    if plan.judge and has_caps(plan.options):
        _refuse_if_over_caps(frames, shared_plan, plan.options)
    client = ledger = None
    with suppress(ValueError):
        client = default_client()
    budget = Budget(options.max_calls, options.max_cost)
    if client and plan.judge:
        ledger = LedgerOwner(client, budget, plan.judge.rate, options.concurrency)
    caps = ledger.run if ledger else None if client else dask.delayed(budget, traverse=False)
    scored = [dask.delayed(score_partition, nout=2)(frame, shared_plan, caps) for frame in frames]
    partitions, pending = dask.persist([each[0] for each in scored], [each[1] for each in scored])
    try:
        for report in _as_they_come(client, pending, options.progress) if client else ():
            if ledger and report.judge_failed:
                ledger.stop(str(report.stopped).removesuffix("."))
    except BaseException:
        if ledger:
            ledger.stop("The run was cancelled")
        if client:
            client.cancel([*partitions, *pending])
        raise
    reports = [report for report in dask.compute(*pending) if report]
    return _result(plan, partitions, reports, ledger.spent() if ledger else None)


def _one_table(source: Source, options: Options) -> Any:
    if isinstance(source, dd.DataFrame):
        return source
    named = source if isinstance(source, Mapping) else {f"candidate_{n}": part for n, part in enumerate(source, 1)}
    column = str((options.columns or {}).get("candidate") or "candidate")
    for name, part in named.items():
        if not isinstance(part, dd.DataFrame):
            raise InputError(f"Make {name!r} a Dask DataFrame like the first candidate, with dd.from_pandas.")
        if column in part.columns:
            raise InputError(f"{name!r} has a {column!r} column already. Drop it, or pass one table with dd.concat.")
    return dd.concat([part.assign(**{column: as_text(name)}) for name, part in named.items()])


def _plan(frames: Sequence[Any], specs: MetricSpec, options: Options) -> Plan:
    """Check the run on its first rows."""
    if options.sample is not None:
        raise InputError("sample= does not work on Dask. Pass dataset.sample(frac=...) or dataset.head(...) instead.")
    heads = (frame.head(_ROWS_PLANNED_ON).compute() for frame in frames)
    first = next((head for head in heads if len(head)), pd.DataFrame())
    dataset, metrics = load_partition(first, options.columns), resolve_metrics(specs)
    pairwise = any(metric.pairwise for metric in metrics)
    if options.baseline is not None or (pairwise and "baseline_response" not in dataset):
        raise InputError(
            "Rows are not paired across Dask partitions. Merge the baseline's responses in as a "
            "'baseline_response' column, and leave baseline= out."
        )
    return make_plan(dataset, metrics, options)


def _refuse_if_over_caps(frames: Sequence[Any], plan: Any, options: Options) -> None:
    # Ever more partitions at a time, so that a huge table is refused as soon as a part of it passes a cap.
    forecast, done = Forecast(), 0
    while wave := frames[done : 8 * (done + 1)]:
        forecast = sum(dask.compute(*(dask.delayed(forecast_partition)(frame, plan) for frame in wave)), forecast)
        done += len(wave)
        try:
            refuse(forecast, options)
        except InputError as refusal:
            part = f"Counting only {done:,} of {len(frames):,} partitions: " if done < len(frames) else ""
            raise InputError(f"{part}{refusal}".replace("with sample=", "with dataset.head()")) from None


def _as_they_come(client: Client, pending: Sequence[Any], show_progress: bool) -> Iterator[Report]:
    """Raises what any partition raises, as soon as it does."""
    display, progress, started = Display(), Progress(0, 0, 0, Usage()), time.monotonic()
    try:
        for count, report in enumerate(_finished(client, pending), 1):
            if report:
                yield report
                done, left = progress.done + report.rows, len(pending) / count - 1
                progress = Progress(
                    round(done * (1 + left)),  # A partition's length is known only once it is read.
                    done,
                    progress.failed + report.failed,
                    progress.usage + report.usage,
                    seconds_left=(time.monotonic() - started) * left,
                )
                if show_progress:
                    display.show(progress)
    finally:
        display.close(progress)


def _finished(client: Client, pending: Sequence[Any]) -> Iterator[Report | None]:
    """Dask pauses a worker that is short of memory, and waits for ever if that memory is not its own to spill."""
    left, last_working = set(futures_of(pending)), time.monotonic()
    while left:
        with suppress(TimeoutError):
            for future in as_completed(left, timeout=_SECONDS_BETWEEN_LOOKS):
                left.remove(future)
                yield future.result()
        if not (left and client.run_on_scheduler(_all_paused)):
            last_working = time.monotonic()
        elif time.monotonic() - last_working > _LONGEST_PAUSE:
            raise InputError(
                f"Every Dask worker has been paused for {_LONGEST_PAUSE} s, for lack of memory. Give each at least "
                "1 GB, or use smaller partitions. Answers that were cached are kept."
            )


def _all_paused(dask_scheduler: Scheduler) -> bool:
    return bool(dask_scheduler.workers) and not dask_scheduler.running


def _result(
    plan: Plan, partitions: Sequence[Any], reports: Sequence[Report], spent: tuple[int, float] | None
) -> DistributedResult:
    failures = [report.stopped for report in reports if report.judge_failed]
    if failures and not any(report.answered for report in reports):
        raise JudgeError(failures[0])
    usage = sum((report.usage for report in reports), Usage())
    if spent and spent[0] > usage.calls:  # Workers that died had made calls too.
        usage = replace(usage, calls=spent[0], cost=None if usage.cost is None else max(usage.cost, spent[1]))
    records, borrowed = _records(reports)
    layout = _layout(reports, [name for report in reports for name in report.records if name not in records])
    shared_layout = dask.delayed(layout, traverse=False)
    result = DistributedResult(
        [dask.delayed(conform)(partition, shared_layout, borrowed) for partition in partitions],
        layout,
        sum(report.rows for report in reports),
        list(dict.fromkeys(name for report in reports for name in report.candidates)),
        records,
        plan.figures([report.tallies for report in reports]),
        plan.judge.name if plan.judge else None,
        tuple(sorted(frozenset().union(*(report.versions for report in reports)))),
        usage,
        next((report.stopped for report in reports if report.stopped), None),
    )
    if result.stopped:
        warnings.warn(f"{result.stopped} The result is partial.", RunWarning, stacklevel=5)
    if len(result.versions) > 1:
        warnings.warn(f"Several model versions answered: {', '.join(result.versions)}.", RunWarning, stacklevel=5)
    return result


def _records(reports: Sequence[Report]) -> tuple[dict[str, MetricRecord], dict[str, str]]:
    """The run's records, and for each that some partition lacks, the record that stands for it there."""
    seen = {name: record for report in reports for name, record in report.records.items()}
    scored = [record.spec["name"] for record in seen.values() if record.scored]
    records = {name: record for name, record in seen.items() if record.scored or record.spec["name"] not in scored}
    return records, {name: record.spec["name"] for name, record in records.items()}


def _layout(reports: Sequence[Report], dropped: Sequence[str]) -> Dataset:
    frame = stack([report.layout.frame for report in reports])
    frame = frame.drop(columns=[f"{name}/{part}" for name in dropped for part in ("score", "error")], errors="ignore")
    roles = {role: column for report in reports for role, column in report.layout.roles.items()}
    return replace(reports[0].layout, frame=frame.set_axis(reports[0].layout.frame.index), roles=roles)
