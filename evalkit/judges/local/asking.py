"""Putting a question to a small chat model, and reading its answer from the probabilities of one token.

The row comes before what is asked about it, so a row's items and metrics all share one reading of it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from evalkit.errors import RowError
from evalkit.judges.local.record import Fit
from evalkit.judges.prompts import escape
from evalkit.judges.questions import Answer, Choose, Write

SYSTEM = "You are a strict, fair judge."
MOST_OPTIONS = len(ascii_uppercase)
_YES_OR_NO = ("Yes", "No")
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

    prompts: list[str]
    labels: Sequence[str]
    lead: str = ""


def asking(question: Choose) -> Asking:
    """One prompt per item; claims take two each, and none where they state no fact."""
    rubric = "\n".join(
        [
            question.instruction,
            *(f"{name}: {meaning}" for name, meaning in question.criteria.items()),
            *question.guidelines,
            *(f"Example: {example}" for example in question.examples),
        ]
    ).strip()
    if question.kind == "pairwise":
        # Here the rubric comes first: both orders and every row share it.
        for side, letter in _SIDES.items():
            rubric = rubric.replace(f"{side}_response", f"response {letter}")
        shown = _fenced({_sided(name): text for name, text in question.material.items()})
        return Asking(
            [f"{rubric}\n{shown}Which response is better by this rubric? Reply A or B."], (" A", " B"), "Response"
        )
    if question.kind == "rating":
        labels = _labels(question)
        scale = "".join(f"{label}: {question.options[option]}\n" for option, label in labels.items())
        reply = f"Answer with the {'letter' if 'A' in labels.values() else 'number'} only."
        return Asking(
            [f"{_fenced(question.material)}{rubric}\nScale:\n{scale}{reply}"], [labels[o] for o in question.options]
        )
    if question.kind == "checklist":
        subject = "the response" if "response" in question.material else "the text above"
        stem = f"{_fenced(question.material)}Does {subject} meet this requirement? Answer Yes or No.\nRequirement: "
        return Asking([stem + escape(item) for item in question.items], _YES_OR_NO)
    stem = f"{_fenced(sources(question))}{rubric}\nClaim: "
    ends = [f"\nDoes the text above {verb} the claim? Answer Yes or No." for verb in ("support", "contradict")]
    claims = [item for item in question.items if not states_no_fact(item)]
    return Asking([stem + escape(claim) + end for claim in claims for end in ends], _YES_OR_NO)


def answers(question: Choose, logits: Sequence[Sequence[float]], fit: Fit) -> list[Answer]:
    """What the labels' logits, a row for each of `asking`'s prompts, come to."""
    if question.kind == "rating":
        return [_rating(question, np.array(logits[0]) / fit.temperature)]
    chances = iter([fit(one - other) for one, other in logits])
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
    return _fenced(question.material) + " ".join(filter(None, [question.instruction, language, shape]))


def sources(question: Choose) -> dict[str, str]:
    """What claims are checked against: all that is shown, but for the text that they come from."""
    shown = dict(question.material)
    holders = [name for name, text in shown.items() if all(item in text for item in question.items)]
    own = next((name for name in ("response", "reference") if name in holders), None)
    return {name: text for name, text in shown.items() if name != own and (name != "prompt" or "context" not in shown)}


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


def _rating(question: Choose, logits: np.ndarray) -> Answer:
    weights = np.exp(logits - logits.max())
    chances = dict(zip(question.options, (weights / weights.sum()).tolist(), strict=True))
    ordered = list(_labels(question))
    median = ordered[int(np.searchsorted(np.cumsum([chances[option] for option in ordered]), 0.5))]
    spread = ", ".join(f"{option} at {chances[option]:.0%}" for option in ordered if chances[option] >= 0.005)
    reason = f"{median}: “{question.options[median]}” This is the median of the model's probabilities: {spread}."
    return Answer(median, reason, chances)


def _labels(question: Choose) -> dict[str, str]:
    """What the model calls each option, in the scale's order. A label must be one token."""
    if len(question.options) > MOST_OPTIONS:
        raise RowError(f"The embedded judge rates on at most {MOST_OPTIONS} steps. Use a shorter scale.")
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", option) for option in question.options)
    ordered = sorted(question.options, key=float) if numeric else list(question.options)
    digits = numeric and all(len(option) == 1 for option in ordered)
    return dict(zip(ordered, ordered if digits else ascii_uppercase, strict=False))


def _sided(name: str) -> str:
    side, _, role = name.partition("_")
    return f"{role} {_SIDES[side]}" if role and side in _SIDES else name


def _fenced(material: Mapping[str, str]) -> str:
    """Each text between tags that bear its name. No text can close its tag or open another's."""
    tags = re.compile(rf"<(?=\\*\s*/?\s*(?:{'|'.join(map(re.escape, material))})\s*>)", re.IGNORECASE)
    texts = {escape(name): tags.sub(r"<\\", escape(text)) for name, text in material.items()}
    return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in texts.items())
