"""Scoring computed metrics a batch of rows at a time, on every core once that pays."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.data.dataset import Dataset, Positions
from evalkit.errors import NOT_REACHED
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.verdict import Scores, Verdict

Batch = list[slice]
GoOn = Callable[[int], bool]

EVERY_CORE: ContextVar[bool] = ContextVar("every_core", default=True)
"""False where something else already shares the cores out, as on a Dask worker."""

_BATCH_SIZE = 400_000  # Bytes of text. The arrays of a larger batch fall out of the processor's cache.
_ROW_SIZE = 100  # What a row costs beside its text.
_MOST_SIDE_BY_SIDE = 16
_SECONDS_WORTH_A_POOL = 4.0  # A worker takes about one to start.
_SECONDS_TO_JUDGE_PACE = 0.25
_SECONDS_A_POOL_IDLES = 30
_SECONDS_PER_CALL = 0.1
_MOST_ROWS_PER_CALL = 2048


def score_batches(dataset: Dataset, metrics: Sequence[BatchMetric], go_on: GoOn) -> dict[str, Scores]:
    """Each metric's scores, by its name. `go_on` hears how many rows are done; once it says no, the rest fail."""
    portable = [metric for metric in metrics if metric.portable]
    others = [metric for metric in metrics if not metric.portable]
    scores: dict[str, Scores] = {}
    if portable:
        rows = dataset.only(dataset.column(name) for metric in portable for name in metric.reads(dataset))
        batches = _batches(rows, dataset.candidates.values())
        parts = _score_anywhere(rows, batches, portable, (lambda done: go_on(0)) if others else go_on)
        scores |= _joined(portable, parts, len(dataset), _places(batches))
    if others:
        scores |= _joined(others, _score_in_order(dataset, others, go_on), len(dataset))
    return scores


def _score_in_order(dataset: Dataset, metrics: Sequence[BatchMetric], go_on: GoOn) -> list[list[Scores]]:
    """Users' code stays on one thread. It may be slow, so batches grow only while a stop would still be prompt."""
    parts: list[list[Scores]] = []
    done, count = 0, 1
    while done < len(dataset) and go_on(done):
        started = time.monotonic()
        parts.append(_score(dataset.take(slice(done, done + count)), metrics))
        done += count
        fitting = int(count * _SECONDS_PER_CALL / max(time.monotonic() - started, 1e-6))
        count = max(1, min(fitting, 8 * count, _MOST_ROWS_PER_CALL))
    return parts


def _score_anywhere(
    dataset: Dataset, batches: Sequence[Batch], metrics: Sequence[BatchMetric], go_on: GoOn
) -> list[list[Scores]]:
    """The batches' scores in order: here at first, and in other processes if the pace shows a long run."""
    parts: list[list[Scores]] = []
    done = 0

    def remaining() -> Iterator[Dataset]:
        return (_rows(dataset, batch) for batch in takewhile(lambda _: go_on(done), batches[len(parts) :]))

    def keep(part: list[Scores]) -> None:
        nonlocal done
        parts.append(part)
        done += len(part[0].score)

    started = None
    for rows in remaining():
        keep(_score(rows, metrics))
        # The first batch also pays for imports. CPU time, since a pool would not help on a machine that is busy.
        started = started or time.thread_time()
        spent = time.thread_time() - started
        if spent > _SECONDS_TO_JUDGE_PACE and spent * (len(batches) / len(parts) - 1) > _SECONDS_WORTH_A_POOL:
            # A cell may not pickle, or a worker be killed. The rest is then scored here, where a real fault recurs.
            with suppress(Exception):
                for part in _in_processes(remaining(), metrics):
                    keep(part)
            break
    for rows in remaining():
        keep(_score(rows, metrics))
    return parts


def _in_processes(batches: Iterable[Dataset], metrics: Sequence[BatchMetric]) -> Iterable[list[Scores]]:
    """Scores from a pool, or none where there cannot be one.

    Unlike multiprocessing's, joblib's workers neither fork this threaded process nor run the user's script again.
    """
    if not EVERY_CORE.get() or multiprocessing.current_process().daemon:
        return ()
    import joblib

    pool = joblib.Parallel(
        n_jobs=-1,
        backend="loky",
        return_as="generator",
        max_nbytes=None,
        idle_worker_timeout=_SECONDS_A_POOL_IDLES,
        initializer=signal.signal,  # An interrupt reaches the whole process group, and is the parent's to act on.
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    scored: Iterable[list[Scores]] = pool(joblib.delayed(_score)(rows, metrics) for rows in batches)
    return scored


def _score(rows: Dataset, metrics: Sequence[BatchMetric]) -> list[Scores]:
    rows = replace(rows)  # What metrics remember of a batch goes with this copy, however long a pool holds the other.
    return [metric.score_batch(rows) for metric in metrics]


def _joined(
    metrics: Sequence[BatchMetric], parts: Sequence[list[Scores]], rows: int, places: Positions | None = None
) -> dict[str, Scores]:
    """Each metric's scores for all rows. It empties `parts` as it goes, so that no scores are held twice."""
    joined = {}
    for metric in metrics:
        own = [part.pop(0) for part in parts]
        if unreached := rows - sum(len(scores.score) for scores in own):
            stopped = Scores.of([Verdict(error=f"{NOT_REACHED} The run was stopped.")], metric.details)
            own.append(stopped.take(np.zeros(unreached, np.intp)))
        joined[metric.name] = Scores.concat(own) if places is None else Scores.concat(own).take(places)
    return joined


def _batches(dataset: Dataset, candidates: Iterable[Positions]) -> list[Batch]:
    """Cut the rows into batches of about equal size.

    Where candidates follow one another, a batch takes the same stretch of each, to tokenise their references once.
    """
    blocks = [range(rows[0], rows[-1] + 1) for rows in candidates]
    if len(blocks) > _MOST_SIDE_BY_SIDE or sum(map(len, blocks)) != len(dataset):
        blocks = [range(len(dataset))]
    sizes = sum((_sizes(cells) for _, cells in dataset.frame.items()), np.full(len(dataset), _ROW_SIZE))
    across = np.zeros(max(map(len, blocks)), np.intp)
    for block in blocks:
        across[: len(block)] += sizes[block.start : block.stop]
    cuts = np.flatnonzero(np.diff(np.cumsum(across) // _BATCH_SIZE)) + 1
    return [
        [slice(stretch.start, stretch.stop) for block in blocks if (stretch := block[start:end])]
        for start, end in pairwise([0, *cuts.tolist(), len(across)])
    ]


def _places(batches: Sequence[Batch]) -> Positions | None:
    """Where each row comes in the order of scoring; None if that is the table's own order."""
    if len(batches) == 1 or len(batches[0]) == 1:
        return None
    return np.argsort(np.r_[tuple(stretch for batch in batches for stretch in batch)])


def _rows(dataset: Dataset, batch: Batch) -> Dataset:
    if len(batch) == 1:
        return dataset.take(batch[0])
    return replace(dataset, frame=pd.concat([dataset.frame.iloc[stretch] for stretch in batch]))


def _sizes(cells: "pd.Series[str]") -> Positions:
    """About how much text each cell holds."""
    if isinstance(cells.array, pd.arrays.ArrowStringArray):
        return np.asarray(pc.binary_length(pa.array(cells)).fill_null(0), np.intp)
    return np.fromiter(map(_size, cells), np.intp, len(cells))


def _size(cell: object) -> int:
    if isinstance(cell, str):
        return len(cell)
    return sum(map(_size, cell)) if isinstance(cell, list | tuple | np.ndarray) else _ROW_SIZE
