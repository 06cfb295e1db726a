"""Starting a run, watching it, stopping it and waiting for it."""

import asyncio
import concurrent.futures
import sys
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evalkit.data.sources import Source
from evalkit.errors import InputError, JudgeError
from evalkit.evaluator.cluster import evaluate_on_cluster, is_dask
from evalkit.evaluator.forecast import refuse_if_over_caps
from evalkit.evaluator.job import Failed, Job, Rows, RowT, Step, T
from evalkit.evaluator.options import Options, takes_options
from evalkit.evaluator.plan import make_plan
from evalkit.evaluator.progress import Display, Progress, RunWarning
from evalkit.evaluator.scoring import Scoring
from evalkit.judges.loop import refuse_on_loop, submit
from evalkit.judges.usage import Usage
from evalkit.metrics.resolve import MetricSpec
from evalkit.results.result import Result

R = TypeVar("R")

_TICK = 0.2
_MARKS = 150  # The ticks whose pace gives the time left.
_QUIET_START = 0.5  # A quick run shows no progress.
_GRACE = 2.0  # After a stop, how long the result waits for calls in flight.
_LINGER = 30.0  # How long they may then still reach the cache.


class Run(Generic[R]):
    """A run in the background, from `ek.start`. Await it or `wait()` for its result.

    >>> run = start([{"response": "Paris", "reference": "Paris"}], ["exact_match"])
    >>> run.wait().metrics["exact_match/mean"], run.done, str(run.progress)
    (1.0, True, '1/1 rows')
    """

    def __init__(
        self, job: Job[Any, Any], options: Options, collect: Callable[[Usage, frozenset[str], str | None], R]
    ) -> None:
        """`collect` makes the result from the job as it stands, given the usage, the versions and why it stopped."""
        refuse_on_loop()
        if job.steps:
            refuse_if_over_caps(job, options)
        self._job, self._collect, self._shows_progress = job, collect, options.progress
        self._gateway = options.gateway()
        self._started = time.monotonic()
        self._marks = deque([(self._started, 0)], _MARKS)
        self._seconds: float | None = None
        self._warned = False
        self._outcome: concurrent.futures.Future[R] = concurrent.futures.Future()
        self._outcome.set_running_or_notify_cancel()
        self._task = submit(self._work())

    @property
    def done(self) -> bool:
        """Whether the run is over, in any way."""
        return self._outcome.done()

    @property
    def progress(self) -> Progress:
        """Rows done and failed, usage, and time left."""
        job, gateway, now = self._job, self._gateway, time.monotonic()
        rows, done = len(job.rows), job.done
        # The recent pace, since cached rows at the start say nothing about the rest.
        since, done_then = self._marks[0]
        left = None if self.done or done <= done_then else (rows - done) * (now - since) / (done - done_then)
        seconds = self._seconds or now - self._started
        return Progress(
            rows, done, job.failed, gateway.usage, seconds, left, None if self.done else gateway.waiting_for
        )

    @property
    def result(self) -> R:
        """The result so far, marked partial while the run goes on. Raises what ended the run, if it gave none."""
        return self._outcome.result() if self.done else self._so_far("The run is still going.")

    @property
    def notices(self) -> list[str]:
        """What `wait` warns of."""
        gateway, notices = self._gateway, []
        if self.done and not self._job.complete:
            progress = f"{self._job.done:,} of {len(self._job.rows):,} rows are done"
            again = "Running again pays only for the rest." if gateway.caching else ""
            notices.append(f"{self._why_stopped()} The result is partial: {progress}. {again}".strip())
        if len(gateway.versions) > 1:
            notices.append(
                f"Several model versions answered: {', '.join(sorted(gateway.versions))}. "
                "Pass a new replicate= to have the current one answer everything."
            )
        return [*notices, *filter(None, [gateway.cache_trouble])]

    def cancel(self) -> None:
        """Start no new call. The result, partial, follows within seconds. It is safe from any thread."""
        self._gateway.stop("The run was cancelled.")
        self._job.cancelled = True

    def wait(self, timeout: float | None = None) -> R:
        """The result, once there is one. An interrupt cancels the run and gives the partial result.

        After `timeout` seconds this raises `TimeoutError`, and the run goes on.
        """
        refuse_on_loop()
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with self._displaying() as show:
            try:
                while not self.done:
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError(f"The run is still going: {self.progress}")
                    concurrent.futures.wait([self._outcome], min(_TICK, left))
                    show()
            except KeyboardInterrupt:
                self.cancel()
                concurrent.futures.wait([self._outcome])
        return self._deliver()

    def __await__(self) -> Generator[Any, None, R]:
        return self._awaited().__await__()

    def __repr__(self) -> str:
        return f"<Run {'over' if self.done else 'going'}: {self.progress}>"

    async def _awaited(self) -> R:
        over = asyncio.wrap_future(self._outcome)
        over.add_done_callback(lambda future: future.exception())  # `_deliver` raises it.
        with self._displaying() as show:
            try:
                while not self.done:
                    await asyncio.wait([over], timeout=_TICK)
                    show()
            except asyncio.CancelledError:  # How a notebook interrupts an `await`.
                self.cancel()
                raise
        return self._deliver()

    @contextmanager
    def _displaying(self) -> Iterator[Callable[[], None]]:
        display = Display()

        def show() -> None:
            if self._shows_progress and time.monotonic() - self._started > _QUIET_START and not self.done:
                display.show(self.progress)

        try:
            yield show
        finally:
            display.close(self.progress)

    def _deliver(self) -> R:
        result = self._outcome.result()
        if not self._warned:
            self._warned = True
            for notice in self.notices:
                warnings.warn(notice, RunWarning, stacklevel=_users_frame())
        return result

    async def _work(self) -> None:
        gateway = self._gateway
        try:
            async with gateway:
                working = asyncio.create_task(self._job.run(gateway))
                try:
                    await self._follow(working)
                    if working.done():
                        working.result()
                    elif gateway.caching and not (gateway.judge.embedded or gateway.useless):
                        await self._conclude()
                        await asyncio.wait([working], timeout=_LINGER)
                finally:
                    working.cancel()
            await self._conclude()
        except BaseException as error:
            self._seconds = time.monotonic() - self._started
            with suppress(concurrent.futures.InvalidStateError):
                self._outcome.set_exception(error)

    async def _follow(self, working: asyncio.Task[None]) -> None:
        """Wait until the job is over, or is no longer worth waiting for."""
        while not (working.done() or self._job.cancelled or self._gateway.useless):
            await asyncio.wait([working], timeout=_TICK)
            mark, usage = (time.monotonic(), self._job.done), self._gateway.usage
            if usage.cached and not usage.calls:
                self._marks = deque([self._marks[-1]], _MARKS)
            self._marks.append(mark)
        if not (working.done() or self._gateway.useless):
            await asyncio.wait([working], timeout=_GRACE)

    async def _conclude(self) -> None:
        if self.done:
            return
        if self._gateway.useless:
            raise JudgeError(str(self._gateway.halted))
        result = await asyncio.to_thread(self._so_far, self._why_stopped())
        self._seconds = time.monotonic() - self._started
        self._outcome.set_result(result)

    def _why_stopped(self) -> str:
        return f"{str(self._gateway.halted).removesuffix('.')}."

    def _so_far(self, why: str) -> R:
        gateway = self._gateway
        return self._collect(gateway.usage, frozenset(gateway.versions), None if self._job.complete else why)


@takes_options
def start(dataset: Source, metrics: MetricSpec = None, **options: Any) -> Run[Result]:
    """Begin `evaluate` in the background. What is wrong with the dataset, a metric or a cap raises here.

    >>> start([{"response": "Paris", "reference": "Rome"}], ["exact_match"]).wait().metrics["exact_match/mean"]
    0.0
    """
    if is_dask(dataset):
        raise InputError("Score a Dask DataFrame with ek.evaluate. To try a few rows here, pass dataset.head().")
    plan = make_plan(dataset, metrics, Options(**options))
    job = Scoring(plan)
    return Run(
        job,
        job.options,
        lambda usage, versions, stopped: plan.result(job.scores(stopped), usage, versions, stopped),
    )


@takes_options
def evaluate(dataset: Source, metrics: MetricSpec = None, **options: Any) -> Result:
    """Score a dataset's responses. Works alike in a script, a notebook cell and a running event loop.

    An interrupt, a cap or a spent quota gives a result marked partial.

    >>> evaluate([{"response": "Paris", "reference": "Paris"}], ["exact_match"]).metrics["exact_match/mean"]
    1.0
    """
    if is_dask(dataset):
        return evaluate_on_cluster(dataset, metrics, Options(**options))  # type: ignore[return-value]
    return start(dataset, metrics, **options).wait()


@dataclass(frozen=True, slots=True)
class Driven(Generic[T]):
    """What `drive` gives."""

    outcomes: list[T | Failed]
    """One per row, in order."""
    usage: Usage
    versions: frozenset[str]
    stopped: str | None


def drive(rows: Rows[RowT], step: Step[RowT, T], options: Options, *, rehearse: bool = True) -> Run[Driven[T]]:
    """Start `await step(row, gateway)` on every row, with the progress, caps and stopping of `evaluate`.

    Pass `rehearse=False` when the step does more than ask the gateway, so that no forecast runs it beforehand.
    """
    job = Job(rows, [step], [step] if rehearse else [])
    return Run(job, options, lambda usage, versions, stopped: Driven(job.settled(stopped)[0], usage, versions, stopped))


def _users_frame() -> int:
    """The `stacklevel` at which a warning points at the user's own line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(modules, 1) if not name.startswith("evalkit.")), 1)
