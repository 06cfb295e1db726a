"""A checklist (an adaptive rubric): items written for each prompt, then passed or failed one by one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import model_validator

from evalkit.data.dataset import Dataset, Row
from evalkit.data.rubric_groups import read_groups, stored_items
from evalkit.errors import InputError, RowError
from evalkit.judges.questions import Choose, Decision, Write
from evalkit.metrics.checks import GUIDE, Requirement
from evalkit.metrics.judged import (
    DEFAULT_INPUTS,
    PROMPT_LANGUAGE,
    JudgedMetric,
    item,
    material,
    prompt_language,
    verdict_of_items,
)
from evalkit.metrics.phrasings import with_checks
from evalkit.metrics.requests import requests_in
from evalkit.metrics.verdict import Item, Scale, Scores, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_OPTIONS = {"no": "It is not met, or only in part.", "yes": "It is fully met."}
_REQUESTS = "{requests}"


class ChecklistMetric(JudgedMetric):
    """The share of a row's checklist that the response passes, from 0 to 1.

    Items are written without seeing the response, so all candidates face the same ones.
    Each guideline is one more item, so editing it leaves the others and their verdicts alone.
    An item that ends in a check, such as `[words <= 50]`, is decided by code, whoever the judge is.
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
    prefers_stored: bool = False
    """Use a row's only stored group, whatever its name. One named after the metric is always used."""
    embedded_items: tuple[str, ...] = ()
    """Stand in for `writing` under an embedded judge, which writes slowly and badly.

    The entry "{requests}" becomes each request that the prompt makes, in the prompt's own words.
    """
    edited_checklists: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Items that take the place of one prompt's written or stored ones, by `checklist_key`."""

    @model_validator(mode="after")
    def _checks_are_known(self) -> Self:
        for items in (self.guidelines, self.embedded_items, *self.edited_checklists.values()):
            for text in items:
                Requirement.read(text)
        return self

    def replace(self, **changes: Any) -> Self:
        if changes.get("writing", self.writing) != self.writing:
            changes.setdefault("embedded_items", ())  # They stood in for the old wording.
        return super().replace(**changes)

    @property
    def shown(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def needs(self) -> tuple[str, ...]:
        return (*super().needs, "rubric_groups") if self._stored else super().needs

    @property
    def scale(self) -> Scale:
        return Scale(share=True)

    def prepare(self, dataset: Dataset) -> Self:
        name, known = self.rubric_group_name, dict[str, list[str]]()
        for row in dataset if name else ():
            with suppress(RowError):
                known |= read_groups(row.get("rubric_groups"))
            if name in known:
                return self
        if known:
            raise InputError(f"No row has a checklist named {name!r}. The dataset has {', '.join(map(repr, known))}.")
        return self

    def checklist_key(self, row: Row) -> str:
        """Names the row's prompt in `edited_checklists`: how it starts, and a digest of all of it."""
        asked = {name: row.text(name) for marked in self.written_from if row.has(name := marked.removesuffix("?"))}
        start = " ".join(asked.get("prompt", "").split())[:60]
        return f"{start} #{sha256(repr(asked).encode()).hexdigest()[:10]}"

    def questions(self, row: Row) -> list[Choose | Write]:
        given = self._given(row)
        own = ["(each item that the judge writes)"] if given is None else given
        judged = [each.wording for each in self._requirements(row, own).values() if each.judged]
        checking = self._checking(row, tuple(judged))
        return [self._writing(row), checking] if given is None else [checking]

    async def write_items(self, row: Row, gateway: "Gateway") -> list[str]:
        """The items that the judge writes for this row's prompt, with their checks and without the guidelines."""
        if gateway.judge.embedded and self.embedded_items:
            asked = material(row, self.written_from)
            requests = [each for role in ("system", "prompt") for each in requests_in(asked.get(role, ""))]
            requests = requests or ["The response does what the prompt asks."]
            written = [each for text in self.embedded_items for each in (requests if text == _REQUESTS else [text])]
        else:
            written = await gateway.write(self._writing(row, guided=not gateway.judge.embedded))  # type: ignore[assignment]
        if not (items := [_mended(text.strip()) for text in written if text.strip()]):
            raise RowError("The judge wrote no checklist items for this prompt.")
        return items

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        response = material(row, self.shown).get("response", "")  # A row that cannot be checked pays for nothing.
        given = self._given(row)
        requirements = self._requirements(row, await self.write_items(row, gateway) if given is None else given)
        decisions, open_items = {}, {}
        for text, requirement in requirements.items():
            found = [check.apply(response) for check in requirement.checks]
            broken = [evidence for holds, evidence in found if not holds]
            evidence = f"Checked by code. {' '.join(broken or [evidence for _, evidence in found])}" if found else ""
            decisions[text] = Decision("no" if broken else "yes", evidence, None)
            if requirement.judged and not broken:
                # Told what code found, the judge does not overrule it with a count of its own.
                open_items[text] = f"{requirement.wording} ({evidence})" if found else requirement.wording
        if open_items:
            answers = await gateway.choose(self._checking(row, tuple(open_items.values())))
            for text, answer in zip(open_items, answers, strict=True):
                decisions[text] = replace(
                    answer, explanation=f"{answer.explanation} {decisions[text].explanation}".strip()
                )
        items = [
            Item(**item(text, decision, decision.option == "yes"), guideline=text in self._checked_guidelines.values())
            for text, decision in decisions.items()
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
            f"{self.name}/pass_rate/{guideline}": counts[text, True] / asked
            for guideline, text in self._checked_guidelines.items()
            if (asked := counts[text, True] + counts[text, False])
        }

    @property
    def _stored(self) -> bool:
        return self.rubric_group_name is not None or self.writing is None

    @cached_property
    def _checked_guidelines(self) -> dict[str, str]:
        return {guideline: with_checks(guideline) for guideline in self.guidelines}

    def _given(self, row: Row) -> Sequence[str] | None:
        """The row's items, unless they are still to be written."""
        if self.edited_checklists and (edited := self.edited_checklists.get(self.checklist_key(row))):
            return edited
        groups = read_groups(row.get("rubric_groups")) if row.has("rubric_groups") else {}
        if self.rubric_group_name is None and groups.get(self.name):
            return stored_items(row, self.name)
        if self._stored or (self.prefers_stored and len(groups) == 1):
            return stored_items(row, self.rubric_group_name)
        return None

    def _requirements(self, row: Row, own: Sequence[str]) -> dict[str, Requirement]:
        try:
            read = {
                text: Requirement.read(text) for text in (*map(with_checks, own), *self._checked_guidelines.values())
            }
        except ValueError as error:
            raise RowError(f"In this row's checklist, {error}") from None
        if "response" in material(row, self.shown):
            return read
        return {text: Requirement(each.wording, (), judged=True) for text, each in read.items()}

    def _writing(self, row: Row, guided: bool = True) -> Write:
        instruction = f"{self.writing}\n\n{GUIDE}" if guided else self.writing or ""
        shown = material(row, self.written_from)
        return Write(instruction, shown, "checklist", self.language or prompt_language(shown) or PROMPT_LANGUAGE)

    def _checking(self, row: Row, items: tuple[str, ...]) -> Choose:
        # Nothing but `items` depends on the guidelines, or editing one would change every item's cache key.
        shown = material(row, self.shown)
        language = self.language or prompt_language(shown) or "the language of the item"
        return Choose("checklist", self.instruction, _OPTIONS, shown, items, language=language)


def _mended(written: str) -> str:
    """An item whose check the judge got wrong is left to the judge."""
    try:
        return with_checks(written)
    except ValueError:
        return f"{written}. [judge]"
