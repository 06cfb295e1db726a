"""A rubric in the user's words: built from parts, or written as one template."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import field_validator

from evalkit.judges.questions import Choose, Kind
from evalkit.metrics.judged import DEFAULT_INPUTS, JudgedMetric
from evalkit.metrics.value import Value

_SLOT = re.compile(r"(?<!\{)\{([^\W\d]\w*)\}(?!\})")
_SLOT_ROLES = {"prediction": "response", "baseline_model_response": "baseline_response"}


def checked_rating_scores(scores: Any) -> Any:
    """The scale with its scores as text, or a `ValueError` that says what is wrong with it."""
    if not isinstance(scores, Mapping) or not scores:
        return scores
    labels = [str(score).strip() for score in scores]
    for label in labels:
        if not re.fullmatch(r"[-+]?\d+(\.\d+)?", label):
            raise ValueError(f"Each score must be a number, such as 5 or -1, and {label!r} is not.")
    if len(set(map(float, labels))) != len(labels):
        raise ValueError("Each score may appear only once.")
    if len(labels) < 2:
        raise ValueError("Give at least two scores to choose between.")
    return dict(zip(labels, scores.values(), strict=True))


class MetricPromptBuilder(Value):
    """A rubric in parts. Its text is never read as a template, so braces in it stay braces.

    >>> rubric = MetricPromptBuilder(
    ...     instruction="Rate how well a child could follow the story.",
    ...     criteria={"Words": "Everyday words only."},
    ...     rating_scores={"1": "Too hard.", "2": "Hard in places.", "3": "Easy throughout."},
    ... )
    >>> rubric.replace(criteria={"Words": "No word has over three syllables."}) == rubric
    False
    """

    instruction: str = "Judge the response by the criteria."
    metric_definition: str = ""
    criteria: dict[str, str]
    rating_scores: dict[str, str] = {}  # noqa: RUF012
    """Each score, a number, and what earns it. A pairwise rubric has none."""
    evaluation_steps: dict[str, str] = {}  # noqa: RUF012
    few_shot_examples: tuple[str, ...] = ()
    inputs: tuple[str, ...] = DEFAULT_INPUTS
    """The roles or columns that the judge sees. One that ends in "?" is shown only where the data has it."""

    _numeric_scale = field_validator("rating_scores", mode="before")(checked_rating_scores)

    @field_validator("criteria")
    @classmethod
    def _named_and_described(cls, criteria: dict[str, str]) -> dict[str, str]:
        if not criteria:
            raise ValueError("Give at least one criterion.")
        for name, text in criteria.items():
            if not name.strip():
                raise ValueError("Give every criterion a name.")
            if not text.strip():
                raise ValueError(f"Say what {name!r} asks of a response.")
        return criteria

    @field_validator("inputs")
    @classmethod
    def _something_to_judge(cls, inputs: tuple[str, ...]) -> tuple[str, ...]:
        if not inputs:
            raise ValueError("Name at least one role or column for the judge to see.")
        return inputs


class PromptedMetric(JudgedMetric):
    """A judged metric with one rubric for every row: a rating or a pairwise choice."""

    prompt_template: MetricPromptBuilder | str
    """A rubric in parts, or a text in which each `{role}` or `{column}` names something for the judge to see."""
    built_in: bool = False
    """Whether evalkit wrote the rubric. If so, explanations follow the prompt's language, not the rubric's."""

    @cached_property
    def shown(self) -> tuple[str, ...]:
        if isinstance(self.prompt_template, MetricPromptBuilder):
            return self.prompt_template.inputs
        slots = [_SLOT_ROLES.get(slot, slot) for slot in _SLOT.findall(self.prompt_template)]
        return tuple(dict.fromkeys(slots)) or DEFAULT_INPUTS

    def slot_text(self, name: str) -> str:
        """What stands in a template's slot. Row text goes only into the fenced material, where it cannot instruct."""
        return f"[the material named {name}]"

    def question(self, kind: Kind, options: Mapping[str, str], shown: Mapping[str, str]) -> Choose:
        rubric = self.prompt_template
        parts = isinstance(rubric, MetricPromptBuilder)
        wording = rubric if isinstance(rubric, str) else " ".join(rubric.criteria.values())
        return Choose(
            kind,
            self._instruction,
            options,
            shown,
            criteria=rubric.criteria if parts else {},  # type: ignore[union-attr]
            guidelines=self.guidelines,
            examples=rubric.few_shot_examples if parts else (),  # type: ignore[union-attr]
            language=self.explanation_language(shown, None if self.built_in else wording),
        )

    @cached_property
    def _instruction(self) -> str:
        rubric = self.prompt_template
        if isinstance(rubric, str):
            return _SLOT.sub(lambda slot: self.slot_text(_SLOT_ROLES.get(slot[1], slot[1])), rubric)
        steps = (f"{name}: {step}" for name, step in rubric.evaluation_steps.items())
        return "\n".join(filter(None, [rubric.instruction, rubric.metric_definition, *steps]))
