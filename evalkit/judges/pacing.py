"""How many calls are in flight, and how fast they start."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import TypeVar

from evalkit.judges.faults import Stalled

T = TypeVar("T")

PRIORITY: ContextVar[int] = ContextVar("priority", default=0)
"""Calls with a lower number go first, so that a run which is cut short has whole rows to show for its calls."""

_FIRST_LIMIT = 32
_QUEUEING = 4  # A reply this many times slower than the fastest has waited in the server's queue.
_LONG_QUEUE = 256
_LONGEST_CALM = 30.0


class Rate:
    """Limits per minute, kept by spacing calls evenly, since services enforce them over shorter spans too."""

    def __init__(self, requests: float | None, tokens: float | None) -> None:
        self.requests, self.tokens = requests, tokens
        self._next_request = self._next_token = 0.0

    async def delay(self, tokens: int) -> float:
        """Take the next turn and return 0, or return the seconds until it comes."""
        now = time.time()
        if (wait := max(self._next_request, self._next_token) - now) > 0:
            return wait
        self._next_request = now + 60 / (self.requests or math.inf)
        self._next_token = now + 60 * tokens / (self.tokens or math.inf)
        return 0.0

    async def correct(self, tokens: int) -> None:
        """Account for a call that used this many tokens more than was expected, or fewer."""
        self._next_token += 60 * tokens / (self.tokens or math.inf)


class Pace:
    """A limit on calls in flight that finds the server's own.

    It doubles with each round of prompt replies. A refusal drops it to the calls that the server did accept,
    and from there it climbs one call for each round of replies. So a limit on concurrency is used to the full,
    while a spent rate limit, which refuses every call, stops them all until the wait is over.
    """

    def __init__(self, ceiling: int, *, start_at_ceiling: bool = False) -> None:
        self.limit: float = ceiling if start_at_ceiling else min(_FIRST_LIMIT, ceiling)
        self.last_reply: float | None = None
        self._ceiling = ceiling
        self._doubling_until: float = ceiling
        self._active = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._fastest, self._slowest, self._longest_silence = math.inf, 0.0, 0.0
        self._wait = self._held_until = self._calm_until = 0.0
        self._refused_at, self._calm = -1, 0.0

    @property
    def held_for(self) -> float:
        """Seconds until the last wait that the server asked for is over."""
        return max(self._held_until - time.monotonic(), 0)

    async def enter(self) -> None:
        """Wait for a place."""
        if self._active < int(self.limit) and not self._waiting:
            self._active += 1
            return
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (PRIORITY.get(), next(self._arrivals), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._active -= 1
        self._admit()

    def replied(self, seconds: float) -> None:
        """Note a reply, before leaving."""
        now = time.monotonic()
        self._longest_silence = max(self._longest_silence, min(seconds, now - (self.last_reply or -math.inf)))
        self.last_reply = now
        self._fastest, self._slowest = min(self._fastest, seconds), max(self._slowest, seconds)
        if not self._waiting:
            return
        if self.limit < self._doubling_until and now >= self._held_until:
            if seconds <= _QUEUEING * self._fastest or self.limit < _FIRST_LIMIT:
                self.limit += 1
        elif now >= self._calm_until and self._worth_a_refusal(seconds):
            self.limit = min(self.limit + 1 / max(self.limit, 1), self._ceiling)

    def refused(self, wait: float) -> None:
        """Note a refusal, before leaving."""
        now, accepted = time.monotonic(), min(int(self.limit), self._active - 1)
        # One outage halves it once, however many short waits its refusals span.
        if (self.last_reply or now) >= self._held_until and self.limit >= 2:
            self._doubling_until = self.limit / 2
        # Refused at the same level again: that is the server's limit, so try past it ever less often.
        same = 0 < accepted == self._refused_at
        self._calm = min(2 * self._calm + wait, _LONGEST_CALM) if same else 0.0
        self.limit = self._refused_at = accepted
        self._wait, self._held_until, self._calm_until = wait, max(self._held_until, now + wait), now + self._calm
        if not self.limit:
            asyncio.get_running_loop().call_later(self._held_until - now, self._resume, self._held_until)

    def open(self) -> None:
        """Let every waiting call through, to find that the run has stopped."""
        self.limit = self._ceiling = self._doubling_until = 2**31
        self._admit()

    async def watch(self, call: Awaitable[T], timeout: float | None, stalls: int) -> T:
        """Await `call`, giving up only when the server has answered nothing for a while.

        Any reply restarts the clock, so calls queued at a slow server that takes one at a time are left alone.
        """
        if timeout is None:
            return await call
        loop, started = asyncio.get_running_loop(), time.monotonic()

        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            patience = max(timeout * 2**stalls, 2 * self._longest_silence)
            if self.last_reply and not stalls:
                patience = min(patience, max(30, 20 * self._slowest))
            left = max(started, self.last_reply or 0) + patience - time.monotonic()
            if left > 0:
                timer = loop.call_later(min(left, 30), check)
            else:
                deadline.reschedule(0)

        timer = loop.call_later(min(timeout, 30), check)
        try:
            async with asyncio.timeout(None) as deadline:
                return await call
        except TimeoutError:
            raise Stalled(f"The judge did not reply within {time.monotonic() - started:.3g} s") from None
        finally:
            timer.cancel()

    def _worth_a_refusal(self, seconds_a_round: float) -> bool:
        """Whether so much is left to do that one call's wait would not delay the end of the run."""
        rounds = len(self._waiting) / max(self.limit, 1)
        return len(self._waiting) >= _LONG_QUEUE or (rounds > 2 and rounds * seconds_a_round > 2 * self._wait)

    def _resume(self, held_until: float) -> None:
        if held_until == self._held_until:  # Otherwise a later refusal has set its own timer.
            self.limit = max(self.limit, 1)
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._active < int(self.limit):
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                self._active += 1
                turn.set_result(None)
