"""Claims: each sentence of a response is checked against its sources."""

from typing import TYPE_CHECKING, ClassVar

from evalkit.data.dataset import Row
from evalkit.data.sentences import sentence_spans
from evalkit.judges.questions import Choose
from evalkit.metrics.judged import JudgedMetric, item, material, verdict_of_items
from evalkit.metrics.verdict import PASS_OR_FAIL, Item, Scale, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_OPTIONS = {
    "contradicted": "The sources say otherwise.",
    "unsupported": "It states something that the sources do not.",
    "no_source_needed": "It states no fact: a greeting, a question, an offer to help.",
    "supported": "The sources state or plainly imply all of it.",
}
_PASSED = {"supported": True, "no_source_needed": None}
_NO_CLAIMS = "There is no claim here that needs a source."


class ClaimsMetric(JudgedMetric):
    """The share of the sentences needing a source that have one, from 0 to 1. Not applicable without any."""

    kind: ClassVar[str] = "claims"
    details: ClassVar[tuple[str, ...]] = (*JudgedMetric.details, "items")

    instruction: str
    inputs: tuple[str, ...] = ("context", "prompt?", "response")
    claims_in: str = "response"
    """The role whose sentences are checked."""
    strict: bool = False
    """All or nothing: one unsupported sentence makes the score 0."""

    @property
    def shown(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL if self.strict else Scale(share=True)

    def questions(self, row: Row) -> list[Choose]:
        text = row.text(self.claims_in)
        sentences = tuple(text[start:end] for start, end in sentence_spans(text))
        shown = material(row, self.shown)
        language = self.explanation_language(shown)
        return [Choose("claims", self.instruction, _OPTIONS, shown, sentences, {}, self.guidelines, (), language)]

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        (question,) = self.questions(row)
        if not question.items:
            return Verdict(explanation=_NO_CLAIMS)
        spans = sentence_spans(row.text(self.claims_in))
        items = [
            Item(**item(sentence, decision, _PASSED.get(decision.option, False)), span=list(span))
            for sentence, decision, span in zip(question.items, await gateway.choose(question), spans, strict=True)
        ]
        claims = [each for each in items if each["passed"] is not None]
        if not claims:
            return verdict_of_items(None, _NO_CLAIMS, items)
        failed = [
            f"- “{each['text']}” is {each['verdict']}. {each['explanation']}" for each in claims if not each["passed"]
        ]
        supported = len(claims) - len(failed)
        score = float(not failed) if self.strict else supported / len(claims)
        return verdict_of_items(score, "\n".join([f"Supported: {supported} of {len(claims)}.", *failed]), items)
