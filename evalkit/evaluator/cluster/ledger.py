"""One budget and one rate limit for all the workers of a Dask cluster.

They are kept on the scheduler, since any worker may die. Only numbers and names travel to it.
"""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from typing import Any
from uuid import uuid4

from distributed import Client, Scheduler, SchedulerPlugin, get_worker

from evalkit.errors import Stopped
from evalkit.judges.budget import Budget
from evalkit.judges.pacing import Rate

_HANDLER = "evalkit_ledger"

Holder = tuple[str, str]
"""A worker's address, and one attempt at one partition there."""


class Ledger:
    """One run's caps, and who holds which reservations."""

    def __init__(self, client: str, caps: tuple[Any, Any], rate: tuple[Any, Any], concurrency: int | None) -> None:
        self.client = client
        self._budget, self._rate = Budget(*caps), Rate(*rate)
        self._places = asyncio.Semaphore(concurrency or 2**31)
        self._held: defaultdict[Holder, list[float]] = defaultdict(list)
        self._calls, self._cost = 0, 0.0
        self._stopped: str | None = None

    async def reserve(self, holder: Holder, cost: float) -> str | None:
        """Wait until the call may start, or give the reason why it never may."""
        held = self._held[holder]
        async with AsyncExitStack() as undo:
            await undo.enter_async_context(self._places)
            try:
                await self._budget.reserve(cost)
            except Stopped as cause:
                return str(cause)
            undo.push_async_callback(self._budget.settle, cost, 0, 0.0)
            if self._stopped or holder not in self._held:
                return self._stopped or "The worker left"
            undo.pop_all()
        held.append(cost)
        return None

    async def settle(self, holder: Holder, reserved: float, calls: int, cost: float) -> None:
        if reserved in self._held.get(holder, ()):
            self._held[holder].remove(reserved)
            await self._spend(reserved, calls, cost)

    async def release(self, worker: str, attempt: str | None = None) -> None:
        """Close a worker's holders, or one of them. Calls that never reported back count as billed in full."""
        for holder in [each for each in self._held if each[0] == worker and attempt in (None, each[1])]:
            for reserved in self._held.pop(holder):
                await self._spend(reserved, 1, reserved)

    async def delay(self, tokens: int) -> float:
        return await self._rate.delay(tokens)

    async def correct(self, tokens: int) -> None:
        await self._rate.correct(tokens)

    async def stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason

    async def spent(self) -> tuple[int, float]:
        return self._calls, self._cost

    async def _spend(self, reserved: float, calls: int, cost: float) -> None:
        self._calls, self._cost = self._calls + calls, self._cost + cost
        self._places.release()
        await self._budget.settle(reserved, calls, cost)


class _Ledgers(SchedulerPlugin):  # type: ignore[misc]
    """A ledger outlives its run, because Dask scores a partition again if the worker that holds it dies later."""

    name = "evalkit-ledgers"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._ledgers: dict[str, Ledger] = {}
        scheduler.handlers[_HANDLER] = self._handle

    async def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        for ledger in list(self._ledgers.values()):
            await ledger.release(worker)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        self._ledgers = {run: ledger for run, ledger in self._ledgers.items() if ledger.client != client}

    async def _handle(self, run: str, action: str, arguments: tuple[Any, ...]) -> Any:
        if action == "open":
            self._ledgers[run] = Ledger(*arguments)
            return None
        if run not in self._ledgers:
            return "The run's client has gone" if action == "reserve" else None
        return await getattr(self._ledgers[run], action)(*arguments)


class LedgerOwner:
    """Opens a ledger, and is the client's way to it."""

    def __init__(self, client: Client, budget: Budget, rate: Rate | None, concurrency: int | None) -> None:
        self.run, self._client = uuid4().hex, client
        client.register_plugin(_Ledgers())
        limits = (rate.requests, rate.tokens) if rate else (None, None)
        self._ask("open", client.id, (budget.max_calls, budget.max_cost), limits, concurrency)

    def stop(self, reason: str) -> None:
        self._ask("stop", reason)

    def spent(self) -> tuple[int, float]:
        """Calls and dollars, those of workers that died included."""
        calls, cost = self._ask("spent")
        return calls, cost

    def _ask(self, action: str, *arguments: Any) -> Any:
        ask = getattr(self._client.scheduler, _HANDLER)
        return self._client.sync(ask, run=self.run, action=action, arguments=arguments)


class LedgerUser(Budget, Rate):
    """Stands in for a partition's budget and rate. Make it on the thread that runs the task."""

    def __init__(self, run: str, max_cost: float | None, rate: Rate | None) -> None:
        self.max_cost, self.tokens = max_cost, rate.tokens if rate else None
        self._run, self._worker = run, get_worker()
        self._holder = (self._worker.address, uuid4().hex)
        # Each waiting request holds a connection, and a worker that ran out of those could never settle.
        self._one_waits = asyncio.Lock()

    async def reserve(self, cost: float) -> None:
        async with self._one_waits:
            if refusal := await self._ask("reserve", self._holder, cost):
                raise Stopped(refusal)

    async def settle(self, reserved: float, calls: int, cost: float) -> None:
        await self._ask("settle", self._holder, reserved, calls, cost)

    async def delay(self, tokens: int) -> float:
        return float(await self._ask("delay", tokens) or 0)

    async def correct(self, tokens: int) -> None:
        await self._ask("correct", tokens)

    async def release(self) -> None:
        await self._ask("release", *self._holder)

    async def _ask(self, action: str, *arguments: Any) -> Any:
        asking = getattr(self._worker.scheduler, _HANDLER)(run=self._run, action=action, arguments=arguments)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, self._worker.loop.asyncio_loop))
