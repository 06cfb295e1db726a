"""A gateway that calls nothing: it answers from the cache, and counts what a real run would have to ask."""

from collections.abc import Sequence
from dataclasses import replace

from evalkit.judges.cache import Record
from evalkit.judges.gateway import ITEMS_PER_CALL, Gateway, Wanted, in_calls
from evalkit.judges.questions import Choose, Decision, Generate, Question
from evalkit.judges.tokens import expected_tokens
from evalkit.judges.usage import Usage

_TYPICAL_LIST = [f"Requirement {number}, which stands in for one that the judge would write." for number in range(5)]


class Rehearsal(Gateway):
    """Plays a steady judge, whose every vote on an item agrees. It writes nothing to the cache."""

    expected = Usage()
    spare_votes = 0
    """The further calls that a judge which disagrees with itself could need."""

    _leaning: dict[str, str]

    async def choose(self, question: Choose, votes: int | None = None) -> list[Decision]:
        # Nothing here ever waits, so one question is over before the next begins.
        self._leaning, before = {}, self.expected
        decisions = await super().choose(question, votes)
        if self.expected is not before and not self.judge.embedded:
            drawn = min(decision.votes[1] for decision in decisions if decision.votes)
            self.spare_votes += ((votes or self.votes) - drawn) * -(-len(question.items) // ITEMS_PER_CALL)
        return decisions

    def _look_up(self, question: Question, wanted: Wanted, found: dict[bytes, Record]) -> Wanted:
        missing = super()._look_up(question, wanted, found)
        if isinstance(question, Choose):
            self._leaning |= {item: found[key][0][0] for key, item in wanted.items() if key in found}
        return missing

    async def _fetch(self, question: Question, calls: Sequence[Wanted]) -> dict[bytes, Record]:
        found: dict[bytes, Record] = {}
        for call in (part for whole in calls for part in in_calls(whole)):
            asked = replace(question, items=tuple(call.values())) if isinstance(question, Choose) else question
            read, written = expected_tokens(asked)
            price = self.judge.price(read)
            self.expected += Usage(1, 0, read, written, price.of(read, written) if price else None)
            found |= {key: (self._stand_in(question, item), None) for key, item in call.items()}
        self._remembered |= found
        return found

    def _stand_in(self, question: Question, item: str) -> object:
        if isinstance(question, Choose):
            return self._leaning.get(item) or next(reversed(list(question.options))), "", None
        if isinstance(question, Generate):
            return "", 0.0, None, None
        return _TYPICAL_LIST[0] if question.shape == "text" else _TYPICAL_LIST
