"""What the gateway needs from any judge."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

from evalkit.judges.pacing import Rate
from evalkit.judges.prices import Price
from evalkit.judges.questions import Answer, Choose, Generate, Question, Write

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reply(Generic[T]):
    """What one call returned, and what it used."""

    value: T
    input_tokens: int | None = None
    output_tokens: int | None = None
    version: str | None = None
    """The model version that answered, as the server reported it."""


class Judge(ABC):
    """A model that answers questions. Each method is one call: the gateway caches, paces, retries and votes.

    Methods run on the gateway's event loop and must not block it. They raise `RowError` when this
    question cannot be answered, and `JudgeError` when none can.
    """

    embedded: ClassVar[bool] = False
    """An embedded judge gives probabilities instead of votes, costs nothing, and is neither paced nor capped."""
    concurrency: ClassVar[int] = 128
    """The most calls in flight, unless the run sets its own."""
    timeout: float | None = None
    """Seconds that the judge may go without answering any call."""
    temperature: float | None = None
    rate: Rate | None = None

    @property
    def preparing(self) -> str | None:
        """What it must finish before it can answer, such as a download, for a progress display."""
        return None

    @property
    @abstractmethod
    def name(self) -> str:
        """How results name this judge, such as "openai/gpt-4o-mini". Holds no key and no local path."""

    @property
    @abstractmethod
    def identity(self) -> str | None:
        """Everything about this judge that could change an answer, for the cache key. None turns caching off."""

    @abstractmethod
    def prompt(self, question: Choose | Write) -> str:
        """The exact text that the model reads for this question."""

    @abstractmethod
    async def choose(self, question: Choose, seed: int) -> Reply[Sequence[Answer]]:
        """One answer per item. `seed` differs between votes and replicates."""

    @abstractmethod
    async def write(self, question: Write, seed: int) -> Reply[str | list[str]]:
        """A text or a list, as `question.shape` asks."""

    @abstractmethod
    async def generate(self, request: Generate, seed: int) -> Reply[str]:
        """The model's reply to the user's own messages."""

    def session(self) -> AbstractAsyncContextManager[Self]:
        """The judge to call during one run. A hosted one gives a copy that holds that run's connections."""
        return nullcontext(self)

    def price(self, input_tokens: int = 0) -> Price | None:
        """What tokens cost in a call whose prompt has this size. None when unknown."""
        return Price(0, 0) if self.embedded else None

    def room(self, question: Question) -> int:
        """The most output tokens that the next call could be billed for."""
        return 0

    def vet(self, metric: str, questions: Sequence[Choose | Write]) -> None:  # noqa: B027
        """Raise `InputError`, before any call, if this judge should not score a metric that asks the like of these."""

    def track_record(self, question: Choose | Write) -> str | None:
        """One line on how well this judge agreed with people on this kind of question, where that is known."""
        return None
