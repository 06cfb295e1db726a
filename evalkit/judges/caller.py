"""One question to one judge, until it is answered: paced, capped, retried and counted."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from evalkit.errors import JudgeError, RowError, Stopped
from evalkit.judges.budget import Budget
from evalkit.judges.faults import Busy, Fault, Rejected, Stalled, TooLong, Unreachable, Unreadable, Withheld
from evalkit.judges.judge import Judge, Reply
from evalkit.judges.pacing import Pace
from evalkit.judges.questions import Choose, Question, Write
from evalkit.judges.tokens import expected_tokens, most_input_tokens
from evalkit.judges.usage import Usage

_TRIES: dict[type[Fault], int] = {Stalled: 3, Unreadable: 5, Fault: 6}
_FIRST_BACKOFF = 0.1
_PATIENCE = 180.0
_HOPELESS = 100  # Questions failed, with none ever answered.
_OUTAGE_CALLS, _OUTAGE_SECONDS = 20, 60.0


class Caller:
    """Everything between a question that the cache cannot answer and the judge."""

    def __init__(self, judge: Judge, concurrency: int | None, budget: Budget) -> None:
        self.judge = judge
        self.usage = Usage()
        self.answered = False
        self.in_flight = self.cached = 0
        self.halted: Stopped | JudgeError | None = None
        self.waiting_for: str | None = None
        """Why no call is being answered just now, for a progress display."""
        self._budget = budget
        self._pace = Pace(concurrency or judge.concurrency, start_at_ceiling=bool(concurrency))
        self._halting = asyncio.Event()
        self._rate_queue = asyncio.Lock()
        self._refused_since: float | None = None
        self._given_up = self._failing = 0

    def halt(self, cause: Stopped | JudgeError) -> None:
        """Start no more calls, and wake those that wait. The first cause stands."""
        self.halted = self.halted or cause
        self._halting.set()
        self._pace.open()

    async def ask(self, question: Question, seed: int) -> tuple[Reply[Any], float]:
        """The judge's reply, and the seconds that the successful call took."""
        try:
            self._check()
            if not self.judge.embedded:
                return await self._persist(question, seed)
            started = time.monotonic()
            reply = await self._send(question, seed)
            self._count(reply)
            self.answered = True
            return reply, time.monotonic() - started
        except (Stopped, JudgeError) as cause:
            self.halt(cause)
            raise

    async def _persist(self, question: Question, seed: int) -> tuple[Reply[Any], float]:
        tries: Counter[type[Fault]] = Counter()
        while True:
            try:
                answered = await self._try(question, seed, tries)
            except Busy as busy:
                tries[Busy] += 1
                await self._sleep(busy.wait or 0)
            except (TooLong, Withheld):
                raise
            except Rejected as fault:
                raise self._give_up(str(fault)) from None
            except Fault as fault:
                kind = next(kind for kind in _TRIES if isinstance(fault, kind))
                tries[kind] += 1
                if tries[kind] == _TRIES[kind]:
                    raise self._give_up(f"{fault} (tried {tries[kind]} times)") from None
                if kind is Fault:
                    await self._sleep(_FIRST_BACKOFF * 3 ** (tries[kind] - 1) * random.uniform(0.5, 1))
                seed = random.getrandbits(31)  # The same seed would draw the same broken reply.
            else:
                self.answered = True
                return answered

    async def _try(self, question: Question, seed: int, tries: Counter[type[Fault]]) -> tuple[Reply[Any], float]:
        await self._pace.enter()
        try:
            self._check()
            booked = await self._wait_for_rate(question)
            return await self._call(question, seed, tries, booked, await self._reserve(question))
        finally:
            self._pace.leave()

    async def _call(
        self, question: Question, seed: int, tries: Counter[type[Fault]], booked: int, reserved: float
    ) -> tuple[Reply[Any], float]:
        """One request, for which `booked` tokens and `reserved` dollars are set aside, and its accounts."""
        billable, reply, started = True, None, time.monotonic()
        try:
            self._check()
            reply = await self._pace.watch(self._send(question, seed), self.judge.timeout, tries[Stalled])
            return reply, time.monotonic() - started
        except Unreadable as fault:
            reply = fault.reply
            raise
        except Busy as busy:
            billable = False
            raise self._hold(busy, tries[Busy]) from None
        except Fault as fault:
            self._failing += not tries
            raise self._hold(Busy(str(fault)), tries[Busy]) if self._in_outage() else fault from None
        except (Rejected, Stopped, JudgeError) as error:
            billable = False
            if isinstance(error, JudgeError):
                self.halt(error)  # Before this call's place goes to another.
            raise
        finally:
            cost = None
            if reply:
                self._refused_since, self.waiting_for, self._failing = None, None, 0
                self._pace.replied(time.monotonic() - started)
                cost = self._count(reply)
                if booked and self.judge.rate and reply.input_tokens:
                    await self.judge.rate.correct(reply.input_tokens + (reply.output_tokens or 0) - booked)
            elif billable:
                self.usage += Usage(calls=1, cost=0.0 if self.judge.price() else None)
            # A call that never reported its tokens may still be billed in full.
            await self._budget.settle(reserved, int(billable), reserved * billable if cost is None else cost)

    async def _send(self, question: Question, seed: int) -> Reply[Any]:
        self.in_flight += 1
        try:
            if isinstance(question, Choose):
                return await self.judge.choose(question, seed)
            if isinstance(question, Write):
                return await self.judge.write(question, seed)
            return await self.judge.generate(question, seed)
        finally:
            self.in_flight -= 1

    async def _wait_for_rate(self, question: Question) -> int:
        """Wait for a turn under the judge's limits per minute. Returns the tokens booked."""
        if not (rate := self.judge.rate):
            return 0
        tokens = sum(expected_tokens(question)) if rate.tokens else 0
        async with self._rate_queue:
            while not self.halted and (delay := self._pace.held_for or await rate.delay(tokens)):
                await self._sleep(delay)
        return tokens

    async def _reserve(self, question: Question) -> float:
        if self._budget.max_cost is None:
            await self._budget.reserve(0.0)
            return 0.0
        tokens = most_input_tokens(question)
        if not (price := self.judge.price(tokens)):
            raise JudgeError(unpriced(self.judge))
        while True:
            room = self.judge.room(question)
            await self._budget.reserve(cost := price.of(tokens, room))
            if room >= self.judge.room(question):
                return cost
            await self._budget.settle(cost, 0, 0.0)  # The room grew while this call waited.

    def _count(self, reply: Reply[Any]) -> float | None:
        read, written = reply.input_tokens, reply.output_tokens
        price = self.judge.price(read or 0)
        known = price and (not any(price) or (read is not None and written is not None))
        cost = price.of(read or 0, written or 0) if price and known else None
        self.usage += Usage(1, 0, read or 0, written or 0, cost)
        return cost

    def _in_outage(self) -> bool:
        """Whether a server that was answering now fails every call. That is waited out, and uses up no row's tries."""
        last = self._pace.last_reply
        return self._failing >= _OUTAGE_CALLS and last is not None and time.monotonic() - last < _OUTAGE_SECONDS

    def _hold(self, busy: Busy, refusals: int) -> Busy:
        """Set how long a refused call waits, or end the run when waiting is no use."""
        now, patience = time.monotonic(), self.judge.timeout or _PATIENCE
        self._refused_since = self._refused_since or now
        backoff = min(0.5 * 2 ** min(refusals, 6), 20) * random.uniform(0.5, 1)
        if isinstance(busy, Unreachable) and not self._pace.last_reply:
            self.halt(JudgeError(f"{busy}. Check that the server is running, and its address."))
        elif busy.wait and busy.wait > patience:
            self.halt(JudgeError(f"{busy}, and asks to wait {busy.wait:,.0f} s. Run again then."))
        elif now - self._refused_since > patience:
            self.halt(JudgeError(f"{busy}, and has answered nothing for {patience:g} s. Run again later."))
        if not self.halted:
            # A server that keeps saying "now" must not be asked in a tight loop.
            busy.wait = backoff if busy.wait is None else max(busy.wait, min(0.01 * 2 ** min(refusals, 7), 1))
            self._pace.refused(busy.wait)
            self.waiting_for = None if self._pace.limit else str(busy)
        return busy

    def _give_up(self, error: str) -> RowError:
        self._given_up += 1
        if self._given_up >= _HOPELESS and not (self.answered or self.cached):
            self.halt(JudgeError(f"The first {_HOPELESS} questions all failed. The last: {error}"))
        return RowError(error)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._halting.wait()

    def _check(self) -> None:
        if self.halted:
            raise type(self.halted)(*self.halted.args)


def unpriced(judge: Judge) -> str:
    """Why `max_cost` cannot be used with this judge."""
    return (
        f"max_cost needs a price, and none is known for {judge.name}. Cap max_calls instead, "
        "or give a hosted judge price=(input, output) in dollars per million tokens."
    )
