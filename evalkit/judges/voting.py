"""From votes to an outcome, drawing no more of them than can matter."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evalkit.judges.questions import Answer, Decision, Kind


class Ballot(NamedTuple):
    """The rules of one vote."""

    kind: Kind
    options: tuple[str, ...]
    """Worst first."""
    size: int
    early_stop: bool

    def wanted(self, answers: Sequence[Answer]) -> int:
        """The fewest further votes that could settle the outcome: 0 once it is settled."""
        if self.size == 1 or not self.early_stop:
            return self.size - len(answers)
        return _wanted(self, tuple(sorted([answer.option for answer in answers])))

    def decide(self, answers: Sequence[Answer]) -> Decision:
        """The decision that these votes, which settle it, come to."""
        if len(answers) == 1:
            option, explanation, probabilities = answers[0].option, answers[0].explanation, answers[0].probabilities
            if probabilities:
                return Decision(option, explanation, probabilities[option], None, probabilities)
            return Decision(option, explanation, None, (1, 1))
        votes = tuple(sorted([answer.option for answer in answers]))
        outcome = _outcome(self, votes + votes[:1] * (self.size - len(votes)))
        reasons = [answer.explanation for answer in answers if answer.option == outcome]
        if reasons:
            return Decision(outcome, reasons[0], len(reasons) / len(votes), (len(reasons), len(votes)))
        sides = {answer.option: answer.explanation for answer in reversed(answers)}
        both = " ".join(f"For the {option}: {reason}" for option, reason in sorted(sides.items()))
        return Decision(outcome, f"The votes split evenly. {both}", 0.0, (0, len(votes)))


@lru_cache(maxsize=4096)
def _outcome(ballot: Ballot, votes: tuple[str, ...]) -> str:
    if ballot.kind == "rating":
        try:
            # A scale whose best value is in the middle is not in order when listed worst first.
            ordered = sorted(votes, key=float)
        except ValueError:
            ordered = sorted(votes, key=ballot.options.index)
        leaders = [ordered[(len(votes) - 1) // 2], ordered[len(votes) // 2]]
    else:
        counts = Counter(votes)
        leaders = [option for option, count in counts.items() if count == max(counts.values())]
    return "tie" if ballot.kind == "pairwise" and len(leaders) > 1 else min(leaders, key=ballot.options.index)


@lru_cache(maxsize=4096)
def _wanted(ballot: Ballot, votes: tuple[str, ...]) -> int:
    def settled(drawn: tuple[str, ...]) -> bool:
        # If anything can change the outcome, the remaining votes all going one way can.
        return len({_outcome(ballot, drawn + (option,) * (ballot.size - len(drawn))) for option in ballot.options}) == 1

    counts = range(0 if votes else 1, ballot.size - len(votes) + 1)
    return next(more for more in counts if any(settled(votes + (option,) * more) for option in ballot.options))
