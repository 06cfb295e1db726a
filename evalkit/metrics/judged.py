"""What the four judged kinds share: guidelines, language, what the judge is shown, and how sure it was."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import field_validator, model_validator

from evalkit.data.dataset import Dataset, Row
from evalkit.data.languages import language_of
from evalkit.judges.questions import Choose, Decision, Write
from evalkit.metrics.metric import RowMetric
from evalkit.metrics.verdict import Item, Verdict

DEFAULT_INPUTS = ("system?", "history?", "context?", "prompt", "response")
"""Roles or columns that a judge sees. One that ends in "?" is shown where the data has it; the rest are required."""

PROMPT_LANGUAGE = "the language of the prompt, or of the response if there is no prompt"


class JudgedMetric(RowMetric):
    """A metric that puts questions to the judge."""

    uses_judge: ClassVar[bool] = True
    details: ClassVar[tuple[str, ...]] = ("explanation", "confidence", "votes")

    guidelines: tuple[str, ...] = ()
    """Your own requirements in plain words: a list, or a text with one to a line."""
    language: str | None = None
    """Of explanations and checklists. By default that of the rubric you wrote, or else of the prompt."""
    needs_one_of: tuple[str, ...] = ()
    """Optional inputs of which the dataset must have at least one."""

    @model_validator(mode="before")
    @classmethod
    def _unpack_vertex_parameters(cls, fields: Any) -> Any:
        if isinstance(fields, Mapping) and "metric_spec_parameters" in fields:
            fields = dict(fields)
            fields |= fields.pop("metric_spec_parameters") or {}
        return fields

    @field_validator("guidelines", mode="before")
    @classmethod
    def _one_to_a_line(cls, guidelines: Any) -> Any:
        lines = guidelines.splitlines() if isinstance(guidelines, str) else guidelines or ()
        if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
            raise ValueError("Give a list of texts, or one text with a guideline to a line.")
        return tuple(dict.fromkeys(line.strip() for line in lines if line.strip()))

    @property
    @abstractmethod
    def shown(self) -> tuple[str, ...]:
        """What the judge sees, written as `DEFAULT_INPUTS` is."""

    @abstractmethod
    def questions(self, row: Row) -> Sequence[Choose | Write]:
        """What the judge is asked first about this row, for previews and for a judge to vet."""

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(name for name in self.shown if not name.endswith("?"))

    def lacks(self, dataset: Dataset) -> list[str]:
        choice = () if any(name in dataset for name in self.needs_one_of) else self.needs_one_of[:1]
        return [*super().lacks(dataset), *choice]

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        names = (name.removesuffix("?") for name in self.shown)
        return tuple(name for name in names if name in dataset)

    def explanation_language(self, shown: Mapping[str, str] | None = None, own_rubric: str | None = None) -> str:
        if self.language:
            return self.language
        if own_rubric is not None:
            return language_of(own_rubric) or "the language of the criteria and the scale"
        if self.guidelines:
            return language_of(" ".join(self.guidelines)) or "the language of the guidelines"
        return prompt_language(shown or {}) or PROMPT_LANGUAGE


def prompt_language(shown: Mapping[str, str]) -> str | None:
    """The name of the row's language, where its script tells."""
    return language_of(next((shown[role] for role in ("prompt", "response", "first_response") if role in shown), ""))


def material(row: Row, inputs: Sequence[str]) -> dict[str, str]:
    """The row's text for each input. A gap fails the row, unless that input is optional."""
    texts = {}
    for marked in inputs:
        name = marked.removesuffix("?")
        if name == marked or (row.has(name) and row.text(name)):
            texts[name] = row.text(name)
    return texts


def vote_counts(decision: Decision) -> str | None:
    return None if decision.votes is None else "{} of {}".format(*decision.votes)


def item(text: str, decision: Decision, passed: bool | None) -> Item:
    return Item(
        text=text,
        verdict=decision.option,
        passed=passed,
        explanation=decision.explanation,
        confidence=decision.confidence,
        votes=vote_counts(decision),
    )


def verdict_of_items(score: float | None, explanation: str, items: list[Item], choice: str | None = None) -> Verdict:
    """A row with several items or orders is as sure as the least sure of them."""
    weakest = min(items, key=lambda each: 2 if each["confidence"] is None else each["confidence"])
    return Verdict(score, None, explanation, weakest["confidence"], weakest["votes"], choice, items)
