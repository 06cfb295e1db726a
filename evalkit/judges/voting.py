"""From votes to an outcome, drawing no more of them than can matter."""

from bisect import bisect_left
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
        ordered = _along_the_scale(ballot, votes)
        leaders = [ordered[(len(votes) - 1) // 2], ordered[len(votes) // 2]]
    else:
        counts = Counter(votes)
        leaders = [option for option, count in counts.items() if count == max(counts.values())]
    return "tie" if ballot.kind == "pairwise" and len(leaders) > 1 else min(leaders, key=ballot.options.index)


@lru_cache(maxsize=4096)
def _wanted(ballot: Ballot, votes: tuple[str, ...]) -> int:
    # If anything can change the outcome, the remaining votes all going one way can: for a median, to one end.
    rivals = leaders = ballot.options
    if ballot.kind == "rating":
        scale = _along_the_scale(ballot, ballot.options)
        rivals, leaders = (scale[0], scale[-1]), (ballot.options[0], *set(votes))

    def settled(drawn: tuple[str, ...]) -> bool:
        return len({_outcome(ballot, drawn + (rival,) * (ballot.size - len(drawn))) for rival in rivals}) == 1

    def could_settle(more: int) -> bool:
        return bool(votes or more) and any(settled(votes + (leader,) * more) for leader in leaders)

    return bisect_left(range(ballot.size - len(votes) + 1), True, key=could_settle)


def _along_the_scale(ballot: Ballot, votes: tuple[str, ...]) -> list[str]:
    try:
        return sorted(votes, key=float)  # Worst first is not in order when the best score is in the middle.
    except ValueError:
        return sorted(votes, key=ballot.options.index)
