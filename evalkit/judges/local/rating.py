"""Ratings from a small chat model.

Asked for a grade outright, such a model grades the whole row: the same reply scores high under one prompt and low
under another. So each criterion is asked as yes or no, and asked again with the response blanked out, which shows
how much of the answer is owed to the rest of the row. That part is taken away.
"""

import re
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from evalkit.errors import RowError
from evalkit.judges.local.asking import YES_OR_NO, Asking, Read, fenced, rubric_of
from evalkit.judges.local.measured import RATING_ERROR, Fit
from evalkit.judges.prompts import escape
from evalkit.judges.questions import Answer, Choose

_BLANK = {"response": "N/A"}


def rate(question: Choose, read: Read, fit: Fit) -> Answer:
    if is_graded(question) and _are_merits(question, read):
        return _by_criteria(question, read, fit)
    return _outright(question, read, fit)


def rating_prompts(question: Choose) -> tuple[str, ...]:
    """What is asked about the row itself."""
    if is_graded(question):
        return _on_criteria(question, dict(question.material)).prompts
    return _on_scale(question, [fenced(question.material) + rubric_of(question)]).prompts


def is_graded(question: Choose) -> bool:
    """Whether the scale is degrees of one thing, rising to the best, and the criteria say what that thing is."""
    rising = list(question.options) == list(_labels(question)) and len(question.options) > 2
    return rising and bool(question.criteria) and not question.examples and "response" in question.material


def _criteria(question: Choose) -> dict[str, str]:
    named = {name: f"{name}: {meaning}" for name, meaning in question.criteria.items()}
    return named | {guideline: guideline for guideline in question.guidelines}


def _are_merits(question: Choose, read: Read) -> bool:
    """A criterion may name a fault instead ("Insults the reader"), and then meeting it must not raise the score."""
    cases = [f"{text}\nA response fits this description completely. Rate it." for text in _criteria(question).values()]
    return bool((read(_on_scale(question, cases)).argmax(axis=1) > (len(question.options) - 1) / 2).all())


def _by_criteria(question: Choose, read: Read, fit: Fit) -> Answer:
    def odds(material: dict[str, str]) -> NDArray[np.float64]:
        yes, no = read(_on_criteria(question, material)).T
        return np.asarray(yes - no)

    row = dict(question.material)
    corrected = odds(_BLANK) - odds(row | _BLANK) + odds(row)
    steps, position = np.linspace(0, 1, len(question.options)), fit(corrected.mean())
    chances = _chances(question, -(((steps - position) / RATING_ERROR) ** 2) / 2)
    option = max(chances, key=chances.__getitem__)
    met = "; ".join(f"{name} {fit(each):.0%}" for name, each in zip(_criteria(question), corrected, strict=True))
    reason = f"How far each criterion is met: {met}. That is nearest to {option}: “{question.options[option]}”"
    return Answer(option, reason, chances)


def _outright(question: Choose, read: Read, fit: Fit) -> Answer:
    (logits,) = read(_on_scale(question, [fenced(question.material) + rubric_of(question)]))
    chances, ordered = _chances(question, logits / fit.temperature), list(_labels(question))
    median = ordered[int(np.searchsorted(np.cumsum([chances[option] for option in ordered]), 0.5))]
    spread = ", ".join(f"{option} at {chances[option]:.0%}" for option in ordered if chances[option] >= 0.005)
    reason = f"The model's probabilities are {spread}. Their median is {median}: “{question.options[median]}”"
    return Answer(median, reason, chances)


def _chances(question: Choose, logits: NDArray[np.float64]) -> dict[str, float]:
    weights = np.exp(logits - logits.max())
    return dict(zip(question.options, (weights / weights.sum()).tolist(), strict=True))


def _on_criteria(question: Choose, material: dict[str, str]) -> Asking:
    stem = f"{fenced(material)}{question.instruction}\nDoes the response meet this criterion? "
    return Asking(tuple(f"{stem}{escape(text)}\nAnswer Yes or No." for text in _criteria(question).values()), YES_OR_NO)


def _on_scale(question: Choose, cases: list[str]) -> Asking:
    labels = _labels(question)
    scale = "".join(f"{label}: {question.options[option]}\n" for option, label in labels.items())
    reply = f"Answer with the {'letter' if 'A' in labels.values() else 'number'} only."
    return Asking(
        tuple(f"{case}\nScale:\n{scale}{reply}" for case in cases), tuple(map(labels.__getitem__, question.options))
    )


def _labels(question: Choose) -> dict[str, str]:
    """What the model calls each option, in the scale's order. A label must be one token."""
    if len(question.options) > len(ascii_uppercase):
        raise RowError(f"The embedded judge rates on at most {len(ascii_uppercase)} steps. Use a shorter scale.")
    numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", option) for option in question.options)
    ordered = sorted(question.options, key=float) if numeric else list(question.options)
    digits = numeric and all(len(option) == 1 for option in ordered)
    return dict(zip(ordered, ordered if digits else ascii_uppercase, strict=False))
