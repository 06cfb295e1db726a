"""The two things a judge is ever asked, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["rating", "pairwise", "checklist", "claims"]
Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Choose:
    """For each item, pick one of the options.

    Everything but `material` and `items` is the rubric, which is the same for every row.
    `material` and `items` are row text: they are fenced in prompts and never read as instructions.
    """

    kind: Kind
    instruction: str
    options: Mapping[str, str]
    """Label to meaning, worst first, so that an even split can go to the worse option."""
    material: Mapping[str, str]
    """Role or column name to text. A pairwise question has `first_response` and `second_response`."""
    items: tuple[str, ...] = ("",)
    """Checklist items or sentences. A rating or a pairwise question has one empty item: the rubric itself."""
    criteria: Mapping[str, str] = field(default_factory=dict)
    guidelines: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    language: str | None = None
    """Of the explanations: a name such as "Korean", or a phrase such as "the language of the prompt"."""


@dataclass(frozen=True, slots=True)
class Write:
    """Write a list of strings or a text."""

    instruction: str
    material: Mapping[str, str] = field(default_factory=dict)
    shape: Literal["checklist", "list", "text"] = "text"
    """A checklist is a list whose entries are requirements that a response to the material's prompt must meet."""
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Generate:
    """A user's own chat messages, sent as they are: inference and a flow's LLM nodes, where the model is no judge."""

    messages: tuple[Mapping[str, str], ...]
    """Each has a `role` (system, user or assistant) and its `content`."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Sampling settings under their OpenAI names: `temperature`, `max_tokens`, `top_p`, `stop`, ..."""


Question = Choose | Write | Generate


@dataclass(frozen=True, slots=True)
class Answer:
    """One vote on one item."""

    option: str
    explanation: str
    probabilities: Mapping[str, float] | None = None
    """Per option, from a judge that reads them instead of voting."""


@dataclass(frozen=True, slots=True)
class Decision:
    """The outcome for one item, after voting."""

    option: str
    explanation: str
    confidence: float | None
    """The outcome's share of the votes, or its probability. None after a single vote."""
    votes: tuple[int, int] | None = None
    """Votes for the outcome, and votes drawn. None where confidence is a probability."""
    probabilities: Mapping[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Generation:
    """A model's reply to `Generate`, with what it took when it was first made."""

    text: str
    seconds: float
    input_tokens: int | None
    output_tokens: int | None
