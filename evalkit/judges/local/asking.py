"""Putting a question to a small chat model, and reading its answer from the probabilities of one token.

The row comes before what is asked about it, so a row's items and metrics all share one reading of it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalkit.data.conversations import CONVERSATIONS, without_speaker
from evalkit.judges.local.measured import Fit
from evalkit.judges.prompts import escape
from evalkit.judges.questions import Answer, Choose, Write

SYSTEM = "You are a strict, fair judge."
YES_OR_NO = ("Yes", "No")
_PLAIN_INSTRUCTION = "Decide whether the response meets each requirement."
_SIDES = {"first": "A", "second": "B"}

_NO_FACT = re.compile(
    r"""(?: (?:hi|hello|hey|dear|good\ (?:morning|afternoon|evening))(?:,?\ \w+){0,2}
          | sure(?:\ thing)? | certainly | of\ course | ok(?:ay)? | (?:great|good)\ question | you(?:'re|\ are)\ welcome
          | (?:thanks|thank\ you)(?:\ (?:so|very)\ much)?(?:\ for(?:\ [a-z]+){1,4})? | (?:best|kind)\ regards
          | (?:i\ )?hope\ (?:this|that|it)\ helps(?:\ you)? | have\ a\ \w+\ (?:day|trip|weekend) | good\ luck
          | (?:i(?:'m|\ am|'d\ be|\ would\ be)\ )?(?:happy|glad)\ to\ help(?:\ [a-z]+){0,3}
          | (?:i(?:'m|\ am)\ |we(?:'re|\ are)\ )?(?:so\ |very\ )?sorry(?:\ (?:to\ hear|for|about)(?:\ [a-z]+){1,3})?
          | (?:if\ you\ (?:have|need)[a-z\ ]+,\ )?(?:please\ )?(?:let\ (?:me|us)\ know|feel\ free\ to\ ask)(?:\ [a-z]+)*
          | (?:(?:i(?:'m|\ am)\ )?sorry,\ (?:but\ )?)?i\ (?:do\ not|don't|cannot|can't|could\ not|couldn't)
            \ (?:know|say|tell|find|answer|have\ (?:\w+\ )?information)(?:\ (?!but\b)[a-z]+)*
          | (?:here|below)\ (?:is|are)\ [^.]*: | \#+(?:\ [a-z]+){1,4}
        )[,.!]* | [^.!]*\?""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Asking:
    """Prompts whose replies start with `lead` and go on with one of the `labels`."""

    prompts: tuple[str, ...]
    labels: tuple[str, ...]
    lead: str = ""


Read = Callable[[Asking], NDArray[np.float64]]
"""Gives the labels' logits, a row for each prompt."""


def rubric_of(question: Choose) -> str:
    criteria = (f"{name}: {meaning}" for name, meaning in question.criteria.items())
    examples = (f"Example: {example}" for example in question.examples)
    return "\n".join([question.instruction, *criteria, *question.guidelines, *examples]).strip()


def asking(question: Choose) -> Asking:
    """One prompt per item, for any kind but a rating. Claims take two each, and none where they state no fact."""
    rubric = rubric_of(question)
    if question.kind == "pairwise":
        # Here the rubric comes first: both orders and every row share it.
        for side, letter in _SIDES.items():
            rubric = rubric.replace(f"{side}_response", f"response {letter}")
        shown = fenced({_sided(name): text for name, text in question.material.items()})
        return Asking(
            (f"{rubric}\n{shown}Which response is better by this rubric? Reply A or B.",), (" A", " B"), "Response"
        )
    if question.kind == "checklist":
        subject = "the response" if "response" in question.material else "the text above"
        # Where the instruction says only what the question does, it would cost tokens and add nothing.
        how = "" if question.instruction in ("", _PLAIN_INSTRUCTION) else f"{question.instruction}\n"
        stem = f"{fenced(question.material)}{how}Does {subject} meet this requirement? Answer Yes or No.\nRequirement: "
        return Asking(tuple(stem + escape(item) for item in question.items), YES_OR_NO)
    stem = f"{fenced(sources(question))}{rubric}\nClaim: "
    ends = [f"\nDoes the text above {verb} the claim? Answer Yes or No." for verb in ("support", "contradict")]
    claims = [item for item in question.items if not states_no_fact(item)]
    return Asking(tuple(stem + escape(claim) + end for claim in claims for end in ends), YES_OR_NO)


def answers(question: Choose, read: Read, fit: Fit) -> list[Answer]:
    chances = iter([fit(one - other) for one, other in read(asking(question))])
    if question.kind == "pairwise":
        first = next(chances)
        reason = f"In this order the first response is better with probability {first:.0%}."
        return [_likeliest({"first": first, "second": 1 - first, "tie": 0.0}, reason)]
    if question.kind == "checklist":
        return [
            _likeliest({"no": 1 - met, "yes": met}, f"The model puts the probability that this is met at {met:.0%}.")
            for met in chances
        ]
    return [
        claim_answer(None) if states_no_fact(item) else claim_answer(next(chances), next(chances) > 0.5)
        for item in question.items
    ]


def writing_prompt(question: Write) -> str:
    shape = (
        "" if question.shape == "text" else 'Reply with a short list only, each entry on a line that starts with "- ".'
    )
    language = f"Write in {question.language}." if question.language else ""
    return fenced(question.material) + " ".join(filter(None, [question.instruction, language, shape]))


def sources(question: Choose) -> dict[str, str]:
    """What claims are checked against: all that is shown, but for the text that they come from."""
    shown = dict(question.material)
    holders = [name for name, text in shown.items() if all(item in text for item in question.items)]
    own = next((name for name in ("response", "reference") if name in holders), None)
    kept = (name for name in shown if name != own and (name != "prompt" or "context" not in shown))
    # A small model cannot be told that what the agent said earlier proves nothing, so it is not shown that.
    return {name: without_speaker(shown[name], "assistant") if name in CONVERSATIONS else shown[name] for name in kept}


def states_no_fact(sentence: str) -> bool:
    """Whether the sentence is only a question, a courtesy, a heading or an admission of not knowing."""
    return len(sentence) < 300 and bool(_NO_FACT.fullmatch(sentence.replace("’", "'")))


def claim_answer(support: float | None, contradicted: bool = False, reason: str = "") -> Answer:
    """Only support is calibrated, so the rest of the probability goes to whichever failure is likelier."""
    if support is None:
        return Answer("no_source_needed", "Its wording states no fact.", {"no_source_needed": 1.0})
    chances = {"contradicted" if contradicted else "unsupported": 1 - support, "supported": support}
    return _likeliest(chances, f"The probability of support is {support:.0%}. {reason}".strip())


def _likeliest(chances: dict[str, float], reason: str) -> Answer:
    return Answer(max(chances, key=chances.__getitem__), reason, chances)


def _sided(name: str) -> str:
    side, _, role = name.partition("_")
    return f"{role} {_SIDES[side]}" if role and side in _SIDES else name


def fenced(material: Mapping[str, str]) -> str:
    """Each text between tags that bear its name. No text can close its tag or open another's."""
    tags = re.compile(rf"<(?=\\*\s*/?\s*(?:{'|'.join(map(re.escape, material))})\s*>)", re.IGNORECASE)
    texts = {escape(name): tags.sub(r"<\\", escape(text)) for name, text in material.items()}
    return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in texts.items())
