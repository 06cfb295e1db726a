"""A rating: the judge picks one score from a rubric's scale."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import field_validator, model_validator

from evalkit.data.dataset import Row
from evalkit.judges.questions import Choose
from evalkit.metrics.judged import material, vote_counts
from evalkit.metrics.rubric import MetricPromptBuilder, PromptedMetric, checked_rating_scores
from evalkit.metrics.verdict import Scale, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_SCALE_LINE = re.compile(r"^[ \t*-]*?(-?\d+(?:\.\d+)?) *[:=] *(\S.*)$", re.MULTILINE)


class LLMMetric(PromptedMetric):
    """A rating on your own scale. The score is the median of the judge's votes.

    >>> rubric = MetricPromptBuilder(
    ...     criteria={"Tone": "Warm, without gushing."}, rating_scores={"0": "Cold or gushing.", "1": "Warm."}
    ... )
    >>> LLMMetric(name="warmth", prompt_template=rubric).scale.steps
    (0.0, 1.0)
    """

    kind: ClassVar[str] = "rating"
    implied_by: ClassVar[str | None] = "prompt_template"

    rating_scores: dict[str, str] = {}  # noqa: RUF012
    """The scale of a template written as text, unless the text lists it in lines such as "5: flawless"."""
    best: float | None = None
    """The best score, where it is not the highest."""

    _numeric_scale = field_validator("rating_scores", mode="before")(checked_rating_scores)

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if len(self._meanings) < 2:
            raise ValueError("A rating needs a scale. Pass rating_scores={'1': 'what earns it', '2': ...}.")
        if self.best is not None and self.best not in self.scale.steps:
            raise ValueError(f"best={self.best:g} is not on the scale ({', '.join(self._meanings)}).")
        return self

    @cached_property
    def scale(self) -> Scale:
        steps = tuple(sorted(map(float, self._meanings)))
        return Scale(steps[0], steps[-1], steps[-1] if self.best is None else self.best, steps)

    def questions(self, row: Row) -> list[Choose]:
        return [self.question("rating", self._options, material(row, self.shown))]

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        (decision,) = await gateway.choose(self.questions(row)[0])
        return Verdict(float(decision.option), None, decision.explanation, decision.confidence, vote_counts(decision))

    @cached_property
    def _meanings(self) -> dict[str, str]:
        rubric = self.prompt_template
        if isinstance(rubric, MetricPromptBuilder):
            return self.rating_scores or rubric.rating_scores
        return self.rating_scores or dict(_SCALE_LINE.findall(rubric))

    @cached_property
    def _options(self) -> dict[str, str]:
        best = self.scale.best or 0
        return dict(sorted(self._meanings.items(), key=lambda option: -abs(float(option[0]) - best)))
