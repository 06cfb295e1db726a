"""The gateway that every call to a judge passes: it asks only what is neither cached nor already on its way."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from operator import attrgetter
from typing import Self

import orjson

from evalkit.errors import InputError, JudgeError, RowError, Stopped
from evalkit.files import StrPath
from evalkit.judges.budget import Budget
from evalkit.judges.cache import Cache, Record, Store
from evalkit.judges.caller import Caller
from evalkit.judges.judge import Judge
from evalkit.judges.questions import Answer, Choose, Decision, Generate, Generation, Question, Write
from evalkit.judges.usage import Usage
from evalkit.judges.voting import Ballot

# More would outgrow what services allow in a schema, and a model's attention.
ITEMS_PER_CALL = 40
_EMBEDDED_APPETITE = 16

Wanted = Mapping[bytes, str]
"""The cache key of each answer that one call would give, and its item."""

_all_but_items = attrgetter(*(name for name in Choose.__slots__ if name != "items"))


class Gateway:
    """One run's way to a judge: votes, cache, pacing, retries and caps. Use it as an async context manager.

    Its questions raise `RowError` when that one cannot be answered, and `Stopped` or `JudgeError` once no
    new call may start. Cached answers are given even then. `budget` replaces the caps with a shared one.
    """

    def __init__(
        self,
        judge: Judge,
        *,
        votes: int = 5,
        early_stop: bool = True,
        replicate: int = 0,
        cache: bool | StrPath = True,
        concurrency: int | None = None,
        max_calls: int | None = None,
        max_cost: float | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.judge, self.votes = judge, votes
        self.versions: set[str] = set()
        self._early_stop, self._replicate, self._cache = early_stop, replicate, cache
        self._caller = Caller(judge, concurrency, budget or Budget(max_calls, max_cost))
        self.appetite = _EMBEDDED_APPETITE if judge.embedded else max(512, 4 * (concurrency or 0))
        """How many questions should be open at once to keep the judge busy."""
        self._in_flight: dict[bytes, asyncio.Future[Mapping[bytes, Record] | BaseException]] = {}
        self._remembered: dict[bytes, Record] = {}
        self._stores: dict[str, Store] = {}
        self._exits = AsyncExitStack()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._caller.judge = await self._exits.enter_async_context(self.judge.session())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._loop = None
        abandoned = set(self._in_flight.values())
        for call in abandoned:
            call.cancel()
        async with self._exits:
            await asyncio.gather(*abandoned, return_exceptions=True)

    @property
    def usage(self) -> Usage:
        """So far, with the calls in flight counted."""
        return self._caller.usage + Usage(0 if self.judge.embedded else self._caller.in_flight, self._caller.cached)

    @property
    def caching(self) -> bool:
        """Whether answers have been going to a cache."""
        return bool(self._stores)

    @property
    def cache_trouble(self) -> str | None:
        """What went wrong with the cache, if anything."""
        return next((store.trouble for store in list(self._stores.values()) if store.trouble), None)

    @property
    def useless(self) -> bool:
        """Whether the judge failed for good before it answered anything."""
        return isinstance(self._caller.halted, JudgeError) and not self._caller.answered

    @property
    def halted(self) -> Stopped | JudgeError | None:
        """Why no new call may start, if so."""
        return self._caller.halted

    @property
    def waiting_for(self) -> str | None:
        """Why the judge is taking no calls just now, if so."""
        return self._caller.waiting_for or self.judge.preparing

    def stop(self, reason: str | Stopped | JudgeError) -> None:
        """Start no new call, from any thread. Calls in flight finish and are cached."""
        if self._caller.halted:
            return
        cause = self._caller.halted = Stopped(reason) if isinstance(reason, str) else reason
        if loop := self._loop:
            loop.call_soon_threadsafe(self._caller.halt, cause)

    async def choose(self, question: Choose, votes: int | None = None) -> list[Decision]:
        """One decision per item, from up to `votes` votes each."""
        size = 1 if self.judge.embedded else votes or self.votes
        if size > 1 and self.judge.temperature == 0:
            raise InputError(
                "At temperature 0 every vote is the same, so each row would look certain. "
                "Pass votes=1, or leave the judge's temperature at its default."
            )
        ballot = Ballot(question.kind, tuple(question.options), size, self._early_stop)
        stem = self._stem(question)
        drawn: dict[str, list[Answer]] = {item: [] for item in question.items}
        while True:
            calls: dict[int, dict[bytes, str]] = {}
            for item, answers in drawn.items():
                for vote in range(len(answers), len(answers) + ballot.wanted(answers)):
                    calls.setdefault(vote, {})[_key(stem, vote, item)] = item
            if not calls:
                return [ballot.decide(drawn[item]) for item in question.items]
            found = await self._answers(question, calls.values())
            for vote in sorted(calls):
                for key, item in calls[vote].items():
                    drawn[item].append(Answer(*found[key][0]))

    async def write(self, question: Write) -> str | list[str]:
        """The text or list asked for: the same one each time within a run, so that candidates share a checklist."""
        key = _key(self._stem(question), 0)
        written, _ = (await self._answers(question, [{key: ""}]))[key]
        return written if isinstance(written, str) else list(written)

    async def generate(self, request: Generate, sample: int = 0) -> Generation:
        """The model's reply to the user's messages. Each `sample` is drawn, and cached, on its own."""
        key = _key(self._stem(request), sample)
        fields, _ = (await self._answers(request, [{key: ""}]))[key]
        return Generation(*fields)

    def store(self, owner: str) -> Store | None:
        """The cache, for keeping answers under a judge's or a function's name. None when it is off."""
        if self._cache is not False and owner not in self._stores:
            self._stores[owner] = Store(Cache(None if self._cache is True else self._cache), owner)
            self._exits.callback(self._stores[owner].close)
        return self._stores.get(owner)

    @cached_property
    def _identity(self) -> str | None:
        return self.judge.identity

    @cached_property
    def _store(self) -> Store | None:
        return None if self._identity is None else self.store(self.judge.name)

    def _stem(self, question: Question) -> bytes:
        """A digest of all that could change an answer, but for the item and the vote number."""
        choosing = isinstance(question, Choose)
        asked = _all_but_items(question) if choosing else question
        replicate = 0 if choosing and self.judge.embedded else self._replicate  # Probabilities never vary.
        try:
            return sha256(orjson.dumps([self._identity, replicate, asked], default=dict)).digest()
        except TypeError as error:
            raise RowError(f"This row cannot be sent to the judge: {error}") from None

    async def _answers(self, question: Question, calls: Iterable[Wanted]) -> dict[bytes, Record]:
        """Everything that these calls want, making only those that the cache leaves open."""
        found: dict[bytes, Record] = {}
        open_calls = []
        for call in calls:
            if missing := self._look_up(question, call, found):
                open_calls.append(missing)
            else:
                self._caller.cached += 1
        if open_calls:
            found |= await self._fetch(question, open_calls)
        for _, version in found.values():
            if version:
                self.versions.add(version)
        return found

    def _look_up(self, question: Question, wanted: Wanted, found: dict[bytes, Record]) -> Wanted:
        """Add what is known to `found`, and return the rest."""
        missing, store = {}, self._store
        for key, item in wanted.items():
            if record := self._remembered.get(key) or (store and store.get(key)):
                found[key] = record
            else:
                missing[key] = item
        return missing

    async def _fetch(self, question: Question, calls: Sequence[Wanted]) -> dict[bytes, Record]:
        """Make these calls side by side, less the answers that another row is already asking for."""
        shared = {self._in_flight[key] for call in calls for key in call if key in self._in_flight}
        own = []
        for call in calls:
            fresh = {key: item for key, item in call.items() if key not in self._in_flight}
            self._caller.cached += not fresh
            own += in_calls(fresh)
        # Calls are tasks of their own, so that one row failing or being cancelled wastes none that is paid for.
        for call in own:
            task = asyncio.create_task(self._call(question, call))
            self._in_flight.update(dict.fromkeys(call, task))
            shared.add(task)
        await asyncio.wait(shared)
        found: dict[bytes, Record] = {}
        for outcome in sorted((task.result() for task in shared), key=lambda each: not isinstance(each, RowError)):
            if isinstance(outcome, BaseException):
                raise outcome
            found.update(outcome)
        return found

    async def _call(self, question: Question, wanted: Wanted) -> Mapping[bytes, Record] | BaseException:
        """One call's answers, stored. A failure is returned, since every row that shares the call must see it."""
        try:
            if isinstance(question, Choose) and (items := tuple(wanted.values())) != question.items:
                question = replace(question, items=items)
            reply, seconds = await self._caller.ask(question, seed=int.from_bytes(next(iter(wanted))[:4]) >> 1)
            if isinstance(question, Choose):
                answers = [(a.option, a.explanation, a.probabilities and dict(a.probabilities)) for a in reply.value]
            elif isinstance(question, Write):
                answers = [reply.value]
            else:
                answers = [(reply.value, seconds, reply.input_tokens, reply.output_tokens)]  # type: ignore[list-item]
            records = {key: (answer, reply.version) for key, answer in zip(wanted, answers, strict=True)}
            if self._store:
                return self._store.put(records)
            if isinstance(question, Write):
                self._remembered.update(records)
            return records
        except Exception as error:
            return error
        finally:
            for key in wanted:
                del self._in_flight[key]


def in_calls(wanted: Wanted) -> list[Wanted]:
    """Split into as many calls as the items need."""
    entries = list(wanted.items())
    return [dict(entries[at : at + ITEMS_PER_CALL]) for at in range(0, len(entries), ITEMS_PER_CALL)]


def _key(stem: bytes, number: int, item: str = "") -> bytes:
    return sha256(b"%b%d %b" % (stem, number, item.encode(errors="surrogatepass"))).digest()[:20]
