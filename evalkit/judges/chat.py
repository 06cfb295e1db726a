"""What all chat models share as judges. A new service only has to send a `Chat` and return its text."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import orjson

from evalkit.errors import InputError
from evalkit.judges.faults import Rejected, TooLong, Unreadable
from evalkit.judges.judge import Judge, Reply
from evalkit.judges.pacing import Rate
from evalkit.judges.prices import Price
from evalkit.judges.prompts import Schema, prompt_for, schema_for, wording
from evalkit.judges.questions import Answer, Choose, Generate, Messages, Question, Write
from evalkit.judges.replies import read_answers, read_writing

T = TypeVar("T")

_LEAST_ROOM, _FIRST_ROOM, _MOST_ROOM = 256, 4096, 32_768
_ROOM_SETTINGS = ("max_tokens", "max_completion_tokens")
_REPLIES_TO_LEARN = 16
_ABOUT_ROOM = re.compile(r"max_?(completion_?|output_?|new_?)?tokens|in the completion|output tokens", re.IGNORECASE)
# What a request can do without, and how a server that refuses it says so.
_OPTIONAL = {
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    "seed": re.compile(r"\bseed\b", re.IGNORECASE),
    "schema": re.compile(r"schema|response_?format|structured.output|grammar|guided|json mode", re.IGNORECASE),
    "json": re.compile(r"response_?format|json_object|json mode|mime_?type", re.IGNORECASE),
}


@dataclass(frozen=True, slots=True)
class Chat:
    """One request. What is None is not sent."""

    messages: Messages
    room: int
    """The most tokens that the reply may take, thinking included."""
    temperature: float | None = None
    seed: int | None = None
    schema: Schema | None = None
    json: bool | None = None
    """Ask for any JSON, where there is no schema."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The user's own, under their OpenAI names. They are never dropped."""


class CutOff(Unreadable):
    """The reply ran out of room."""


@dataclass(slots=True)
class _Learned:
    """What a server has shown about itself, kept so that only the first calls pay to find out."""

    replies: int = 0
    longest: int = 0
    """The most output tokens that a reply has taken."""
    most_room: int = _MOST_ROOM
    refused: set[str] = field(default_factory=set)


class ChatJudge(Judge):
    """A judge that reads a prompt and replies in JSON. Subclasses give `complete`, `name` and `source`."""

    def __init__(
        self,
        *,
        temperature: float | None = None,
        max_tokens: int | None = None,
        timeout: float | None = None,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        price: tuple[float, float] | None = None,
    ) -> None:
        positive = {
            "max_tokens": max_tokens,
            "timeout": timeout,
            "requests_per_minute": requests_per_minute,
            "tokens_per_minute": tokens_per_minute,
        }
        for name, value in positive.items():
            if value is not None and not (_is_amount(value) and value > 0):
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        if temperature is not None and not (_is_amount(temperature) and temperature <= 2):
            raise InputError(f"temperature must be from 0 to 2, not {temperature!r}.")
        if price is not None and not (
            isinstance(price, tuple | list) and len(price) == 2 and all(map(_is_amount, price))
        ):
            raise InputError(f"price must be (input, output) in dollars per million tokens, not {price!r}.")
        self.temperature, self.max_tokens, self.timeout = temperature, max_tokens, timeout
        self.rate = Rate(requests_per_minute, tokens_per_minute) if requests_per_minute or tokens_per_minute else None
        self._price = None if price is None else Price(*price)
        self._learned = _Learned()

    @property
    @abstractmethod
    def source(self) -> object:
        """As JSON data: the endpoint, model and own settings that answers depend on. None turns caching off."""

    @abstractmethod
    async def complete(self, chat: Chat) -> Reply[str]:
        """Send one request. Failures are raised as in `faults`, with `failed` for those that were paid for."""

    @property
    def identity(self) -> str | None:
        source = self.source
        parts = [source, self.temperature, self.max_tokens, wording()]
        return None if source is None else orjson.dumps(parts, option=orjson.OPT_SORT_KEYS).decode()

    def price(self, input_tokens: int = 0) -> Price | None:
        return self._price

    def room(self, question: Question) -> int:
        if fixed := _own_room(question) or self.max_tokens:
            return fixed
        # Rate limits and `max_cost` count unused room too, so it follows what this model's replies take.
        learned, least = self._learned, _FIRST_ROOM
        if isinstance(question, Choose) and learned.replies >= _REPLIES_TO_LEARN:
            least = 512 + 128 * len(question.items)
        return min(max(least, 4 * learned.longest), learned.most_room)

    def prompt(self, question: Choose | Write) -> str:
        return prompt_for(question)

    async def choose(self, question: Choose, seed: int) -> Reply[Sequence[Answer]]:
        return await self._ask(question, seed, lambda text, prompt: read_answers(question, text, prompt))

    async def write(self, question: Write, seed: int) -> Reply[str | list[str]]:
        return await self._ask(question, seed, lambda text, prompt: read_writing(question, text, prompt))

    async def generate(self, request: Generate, seed: int) -> Reply[str]:
        settings = {name: value for name, value in request.settings.items() if name not in _ROOM_SETTINGS}
        try:
            chat = Chat(request.messages, self.room(request), self.temperature, seed, settings=settings)
            return await self._send(chat, least_room=_own_room(request) or _LEAST_ROOM)
        except CutOff as cut:
            if cut.reply and cut.reply.value and _own_room(request):
                return cut.reply  # The user asked for no more than this.
            raise

    async def _ask(self, question: Choose | Write, seed: int, read: Callable[[str, str], T]) -> Reply[T]:
        prompt = prompt_for(question)
        messages = [{"role": "user", "content": prompt}]
        reply = await self._send(
            Chat(messages, self.room(question), self.temperature, seed, schema_for(question), True)
        )
        try:
            return Reply(read(reply.value, prompt), reply.input_tokens, reply.output_tokens, reply.version)
        except Unreadable as fault:
            raise failed(fault, reply) from None

    async def _send(self, chat: Chat, least_room: int = _LEAST_ROOM) -> Reply[str]:
        """Complete `chat`, doing without whatever the server refuses and we can spare."""
        learned, refused, most_room = self._learned, set(self._learned.refused), _MOST_ROOM
        while True:
            sent = replace(chat, **dict.fromkeys(refused)) if refused else chat  # type: ignore[arg-type]
            try:
                reply = await self.complete(sent)
            except CutOff as cut:
                # A reply that stopped far short of its room met the end of the context, and more room is no use.
                if not (cut.reply and cut.reply.value and 0 < (cut.reply.output_tokens or 0) < chat.room // 2):
                    learned.longest = max(learned.longest, chat.room)
                raise
            except Rejected as fault:
                said = str(fault)
                if _ABOUT_ROOM.search(said) and chat.room // 2 >= least_room:
                    chat = replace(chat, room=chat.room // 2)
                    most_room = most_room if isinstance(fault, TooLong) else chat.room
                elif isinstance(fault, TooLong):
                    size = sum(len(message["content"]) for message in chat.messages)
                    raise TooLong(f"At {size:,} characters, this row is too long for the judge ({said})") from None
                elif spare := _spare(sent, said):
                    refused.add(spare)
                else:
                    raise
            else:
                learned.refused |= refused
                learned.most_room = min(learned.most_room, most_room)
                if reply.output_tokens:
                    learned.replies, learned.longest = learned.replies + 1, max(learned.longest, reply.output_tokens)
                return reply

    def __repr__(self) -> str:
        return f"<judge {self.name}>"


def failed(fault: Unreadable, reply: Reply[str]) -> Unreadable:
    """`fault`, carrying the reply that was paid for."""
    fault.reply = reply
    return fault


def cut_off(chat: Chat, reply: Reply[str]) -> Unreadable:
    """The fault for a reply that ran out of room."""
    cause = "was cut off" if reply.value.strip() else "was all thinking and no answer"
    return failed(CutOff(f"The judge's reply {cause}, with room for {chat.room:,} tokens"), reply)


def _spare(chat: Chat, said: str) -> str | None:
    """The optional part of `chat` that a server's refusal is about."""
    return next(
        (name for name, sign in _OPTIONAL.items() if getattr(chat, name) is not None and sign.search(said)), None
    )


def _own_room(question: Question) -> int | None:
    settings = question.settings if isinstance(question, Generate) else {}
    return next((int(str(settings[name])) for name in _ROOM_SETTINGS if settings.get(name)), None)


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf
