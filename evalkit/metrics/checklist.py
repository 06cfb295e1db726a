"""A checklist (an adaptive rubric): items written for each prompt, then passed or failed one by one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from evalkit.data.dataset import Dataset, Row
from evalkit.data.rubric_groups import stored_items
from evalkit.errors import RowError
from evalkit.judges.questions import Choose, Write
from evalkit.metrics.judged import DEFAULT_INPUTS, PROMPT_LANGUAGE, JudgedMetric, item, material, verdict_of_items
from evalkit.metrics.verdict import Item, Scale, Scores, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_OPTIONS = {"no": "It is not met, or only in part.", "yes": "It is fully met."}


class ChecklistMetric(JudgedMetric):
    """The share of a row's checklist that the response passes, from 0 to 1.

    Items are written without seeing the response, so all candidates face the same ones.
    Each guideline is one more item, so editing it leaves the others and their verdicts alone.
    """

    kind: ClassVar[str] = "checklist"
    details: ClassVar[tuple[str, ...]] = (*JudgedMetric.details, "items")

    writing: str | None = None
    """Tells the judge what the items should cover. None where they only ever come from a stored group."""
    written_from: tuple[str, ...] = ("system?", "history?", "prompt")
    instruction: str = "Decide whether the response meets each requirement."
    inputs: tuple[str, ...] = DEFAULT_INPUTS
    rubric_group_name: str | None = None
    """Use this group of the `rubric_groups` column, made by `ek.generate_rubrics`, instead of writing items."""

    @property
    def shown(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def needs(self) -> tuple[str, ...]:
        return (*super().needs, "rubric_groups") if self._stored else super().needs

    @property
    def scale(self) -> Scale:
        return Scale(share=True)

    def questions(self, row: Row) -> list[Choose | Write]:
        if self._stored:
            return [self._checking(row, self._with_guidelines(stored_items(row, self.rubric_group_name)))]
        return [self._writing(row), self._checking(row, ("(each item that the judge writes)", *self.guidelines))]

    async def write_items(self, row: Row, gateway: "Gateway") -> list[str]:
        """The items that the judge writes for this row's prompt, without the guidelines."""
        written = [text.strip() for text in await gateway.write(self._writing(row)) if text.strip()]
        if not written:
            raise RowError("The judge wrote no checklist items for this prompt.")
        return written

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        material(row, self.shown)  # A row that cannot be checked should not pay for a checklist.
        own = stored_items(row, self.rubric_group_name) if self._stored else await self.write_items(row, gateway)
        texts = self._with_guidelines(own)
        decisions = await gateway.choose(self._checking(row, texts))
        items = [
            Item(**item(text, decision, decision.option == "yes"), guideline=text in self.guidelines)
            for text, decision in zip(texts, decisions, strict=True)
        ]
        failed = [f"- {each['text']} {each['explanation']}" for each in items if not each["passed"]]
        passed = len(items) - len(failed)
        summary = f"Passed {passed} of {len(items)}.{' Failed:' if failed else ''}"
        return verdict_of_items(passed / len(items), "\n".join([summary, *failed]), items)

    def tally(self, rows: Dataset, scores: Scores) -> Counter[tuple[str, bool]]:
        answered = (each for items in scores.details["items"] for each in items or ())
        return Counter((each["text"], each["passed"]) for each in answered if each["guideline"])

    def aggregate(self, tallies: Sequence[Counter[tuple[str, bool]]]) -> Mapping[str, float]:
        counts: Counter[tuple[str, bool]] = sum(tallies, Counter())
        return {
            f"{self.name}/pass_rate/{guideline}": counts[guideline, True] / asked
            for guideline in self.guidelines
            if (asked := counts[guideline, True] + counts[guideline, False])
        }

    @property
    def _stored(self) -> bool:
        return self.rubric_group_name is not None or self.writing is None

    def _with_guidelines(self, items: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*items, *self.guidelines]))

    def _writing(self, row: Row) -> Write:
        language = self.language or PROMPT_LANGUAGE
        return Write(self.writing or "", material(row, self.written_from), "checklist", language)

    def _checking(self, row: Row, items: tuple[str, ...]) -> Choose:
        # Nothing but `items` depends on the guidelines, or editing one would change every item's cache key.
        language = self.language or "the language of the item"
        return Choose("checklist", self.instruction, _OPTIONS, material(row, self.shown), items, language=language)
