"""A pairwise choice: the judge compares a response with a baseline's, in both orders."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import model_validator

from evalkit.data.dataset import Dataset, Row
from evalkit.data.identity import SIDE_ROLES
from evalkit.errors import RowError
from evalkit.judges.questions import Choose, Decision
from evalkit.metrics.judged import item, material, verdict_of_items
from evalkit.metrics.rubric import MetricPromptBuilder, PromptedMetric
from evalkit.metrics.verdict import Item, Scale, Scores, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_OPTIONS = {
    "first": "The first response is better.",
    "second": "The second response is better.",
    "tie": "Neither is better than the other.",
}
_ORDERS = {
    "Baseline first": {"first": "BASELINE", "second": "CANDIDATE", "tie": "TIE"},
    "Candidate first": {"first": "CANDIDATE", "second": "BASELINE", "tie": "TIE"},
}
_SCORES = {"TIE": 0.5, "BASELINE": 0.0, "CANDIDATE": 1.0}


class PairwiseMetric(PromptedMetric):
    """Which of two responses is better. A win scores 1, a tie 0.5 and a loss 0, so the mean is the win rate.

    A win needs both orders, so a judge that merely prefers a position yields ties.

    >>> rubric = MetricPromptBuilder(criteria={"Clarity": "Reads easily."})
    >>> PairwiseMetric(name="clearer", prompt_template=rubric).needs
    ('prompt', 'response', 'baseline_response')
    """

    kind: ClassVar[str] = "pairwise"
    pairwise: ClassVar[bool] = True
    details: ClassVar[tuple[str, ...]] = ("explanation", "confidence", "votes", "pairwise_choice", "items")

    @model_validator(mode="after")
    def _has_no_scale(self) -> Self:
        if isinstance(self.prompt_template, MetricPromptBuilder) and self.prompt_template.rating_scores:
            raise ValueError("A pairwise rubric picks a winner, so it takes no rating_scores. Leave them out.")
        return self

    @cached_property
    def shown(self) -> tuple[str, ...]:
        sides = ("response", "baseline_response")
        return (*(name for name in super().shown if name.removesuffix("?") not in sides), *sides)

    @property
    def scale(self) -> Scale:
        return Scale(steps=(0, 0.5, 1))

    def lacks(self, dataset: Dataset) -> list[str]:
        several = len(dataset.candidates) > 1  # Then one of them is the baseline.
        return [name for name in super().lacks(dataset) if not (several and name == "baseline_response")]

    def slot_text(self, name: str) -> str:
        # Which side is the baseline stays hidden, so each slot holds a position and the responses swap.
        return super().slot_text({"baseline_response": "first_response", "response": "second_response"}.get(name, name))

    def questions(self, row: Row) -> list[Choose]:
        if row.dataset.baseline and not row.has("baseline_response"):
            raise RowError(f"The baseline {row.dataset.baseline!r} has no response that pairs with this row.")
        shared = material(row, self.shown)
        candidate, baseline = {}, {}
        for role in (role for role in SIDE_ROLES if role in shared and row.has(f"baseline_{role}")):
            if (theirs := row.text(f"baseline_{role}")) != shared[role]:
                candidate[role], baseline[role] = shared.pop(role), theirs
        candidate["response"], baseline["response"] = shared.pop("response"), shared.pop("baseline_response")
        return [
            self.question("pairwise", _OPTIONS, shared | _placed("first", first) | _placed("second", second))
            for first, second in ((baseline, candidate), (candidate, baseline))
        ]

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        if row.candidate == row.dataset.baseline:
            return Verdict(explanation="This is the baseline that the other candidates are compared with.")
        votes = (gateway.votes + 1) // 2
        answers = await asyncio.gather(*(gateway.choose(question, votes) for question in self.questions(row)))
        decisions = [decision for (decision,) in answers]
        orders = [
            Item(**item(order, decision, None) | {"verdict": sides[decision.option]})
            for (order, sides), decision in zip(_ORDERS.items(), decisions, strict=True)
        ]
        if all(decision.probabilities for decision in decisions):
            return _by_probability(decisions, orders)
        return _by_agreement(orders)

    def tally(self, rows: Dataset, scores: Scores) -> np.ndarray:
        flips = sum(orders[0]["verdict"] != orders[1]["verdict"] for orders in scores.details["items"] if orders)
        return np.array([*((scores.score == score).sum() for score in (1, 0.5, 0)), flips])

    def aggregate(self, tallies: Sequence[np.ndarray]) -> Mapping[str, float]:
        counts = np.sum(tallies, axis=0)
        scored = counts[:3].sum()
        names = ("win_share", "tie_share", "loss_share", "flip_share") if scored else ()
        return {f"{self.name}/{name}": float(count / scored) for name, count in zip(names, counts, strict=False)}


def _placed(position: str, side: Mapping[str, str]) -> dict[str, str]:
    return {f"{position}_{role}": text for role, text in side.items()}


def _by_agreement(orders: list[Item]) -> Verdict:
    one, other = orders
    if one["verdict"] == other["verdict"]:
        choice, explanation = one["verdict"], f"With the baseline first and the candidate second: {one['explanation']}"
    else:
        reasons = (f"{order['text']}, {order['verdict']}: {order['explanation']}" for order in orders)
        choice, explanation = "TIE", "\n\n".join(["The choice changed with the order, so this is a tie.", *reasons])
    return verdict_of_items(_SCORES[choice], explanation, orders, choice)


def _by_probability(decisions: Sequence[Decision], orders: list[Item]) -> Verdict:
    """A small model leans hard toward one position, and averaging the two orders cancels that."""
    chances = dict.fromkeys(_SCORES, 0.0)
    for sides, decision in zip(_ORDERS.values(), decisions, strict=True):
        for option, probability in (decision.probabilities or {}).items():
            chances[sides[option]] += probability / 2
    level = np.isclose(chances["CANDIDATE"], chances["BASELINE"])
    choice = "TIE" if level else max(chances, key=chances.__getitem__)
    explanation = (
        f"Averaged over both orders, the probability that the candidate is better is {chances['CANDIDATE']:.0%}, "
        f"against {chances['BASELINE']:.0%} for the baseline."
    )
    confidence = None if level else chances[choice]
    return Verdict(_SCORES[choice], None, explanation, confidence, None, choice, orders)
