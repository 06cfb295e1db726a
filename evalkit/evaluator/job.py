"""Rows streaming through a gateway: the one runner behind scoring, inference, rubric writing and flows."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from evalkit.errors import NOT_REACHED, JudgeError, RowError, Stopped
from evalkit.judges.gateway import Gateway
from evalkit.judges.pacing import PRIORITY

RowT = TypeVar("RowT")
RowT_co = TypeVar("RowT_co", covariant=True)
T = TypeVar("T")

Step = Callable[[RowT, Gateway], Awaitable[T]]
"""Work on one row. It raises `RowError` to fail that row."""

_ROWS_BETWEEN_BREATHS = 64


class Rows(Protocol[RowT_co]):
    """A list, a `Dataset`, or anything else with a length that can be gone through more than once."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[RowT_co]: ...


@dataclass(frozen=True, slots=True)
class Failed:
    """What a row has in place of a step's value."""

    error: str

    @classmethod
    def unreached(cls, why: str | None) -> "Failed":
        return cls(f"{NOT_REACHED} {why}")


_PENDING = Failed("The run had not reached this row.")


class Job(Generic[RowT, T]):
    """Each step on each row, with only a bounded number of rows open at once.

    `rehearsed` are the steps that do nothing but ask the gateway, so a forecast may run them beforehand.
    """

    def __init__(
        self, rows: Rows[RowT], steps: Sequence[Step[RowT, T]], rehearsed: Sequence[Step[RowT, T]] = ()
    ) -> None:
        self.rows, self.steps, self.rehearsed = rows, steps, rehearsed
        self.outcomes: list[list[T | Failed]] = [[_PENDING] * len(rows) for _ in steps]
        """By step, then by row."""
        self.done = self.failed = 0
        """Rows with every step over, and those among them with a failure."""
        self.cancelled = False

    def sample(self, size: int) -> Iterable[RowT]:
        """About this many rows, evenly spread."""
        stride = max(1, len(self.rows) // size)
        return (row for position, row in enumerate(self.rows) if position % stride == 0)

    async def run(self, gateway: Gateway) -> None:
        """Fill `outcomes`. After a cap or a spent quota it goes on, since the cache may answer the rest."""
        tasks = ((at, row, step) for at, row in enumerate(self.rows) for step in range(len(self.steps)))

        async def work() -> None:
            for count, (position, row, step) in enumerate(tasks, 1):
                if self.cancelled or gateway.useless:
                    return
                PRIORITY.set(position)
                await self._take(step, position, row, gateway)
                if count % _ROWS_BETWEEN_BREATHS == 0:
                    await asyncio.sleep(0)  # Cached rows never wait, and would keep the loop to themselves.

        workers = [asyncio.create_task(work()) for _ in range(min(gateway.appetite, len(self.rows) * len(self.steps)))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _take(self, step: int, position: int, row: RowT, gateway: Gateway) -> None:
        try:
            self.outcomes[step][position] = await self.steps[step](row, gateway)
        except RowError as failure:
            self.outcomes[step][position] = Failed(str(failure))
        except (Stopped, JudgeError) as cause:
            gateway.stop(cause)
            return
        failed = False
        for outcomes in self.outcomes:
            if outcomes[position] is _PENDING:
                return
            failed |= isinstance(outcomes[position], Failed)
        self.done += 1
        self.failed += failed

    def settled(self, stopped: str | None) -> list[list[T | Failed]]:
        """A copy of `outcomes` in which the rows that were not reached say why."""
        unreached = Failed.unreached(stopped)
        return [[unreached if outcome is _PENDING else outcome for outcome in own] for own in self.outcomes]

    @property
    def complete(self) -> bool:
        return self.done == len(self.rows)
