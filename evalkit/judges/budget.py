"""Caps on calls and cost that hold with calls in flight."""

import asyncio

from evalkit.errors import Stopped


class Budget:
    """Each call reserves the most that it could cost before it starts, and settles for what it did cost.

    Only `reserve` and `settle` are used, so a stand-in can pass them on to one budget shared by many processes.
    """

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None) -> None:
        self.max_calls, self.max_cost = max_calls, max_cost
        self._calls = self._in_flight = 0
        self._cost = self._reserved = 0.0
        self._settled = asyncio.Event()

    async def reserve(self, cost: float) -> None:
        """Wait until one more call surely fits, or raise `Stopped` if it never will."""
        while cap := self._passed(self._calls + self._in_flight + 1, self._cost + self._reserved + cost):
            if not self._in_flight:
                raise Stopped(f"The run reached {cap}")
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        self._reserved += cost

    async def settle(self, reserved: float, calls: int, cost: float) -> None:
        """Give back a reservation. `calls` is 0 when the server turned the call away."""
        self._in_flight -= 1
        self._reserved -= reserved
        self._calls += calls
        self._cost += cost
        self._settled.set()

    def _passed(self, calls: int, cost: float) -> str | None:
        if self.max_calls is not None and calls > self.max_calls:
            return f"max_calls={self.max_calls:,}"
        if self.max_cost is not None and cost > self.max_cost:
            return f"max_cost={self.max_cost:g}"
        return None
