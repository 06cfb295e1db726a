"""Checking claims against their sources with an entailment model, which reads 512 tokens at a time."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from evalkit.data.sentences import sentence_spans
from evalkit.errors import RowError
from evalkit.judges.local.asking import claim_answer, sources, states_no_fact
from evalkit.judges.local.measured import Fit
from evalkit.judges.local.models import EntailmentModel
from evalkit.judges.local.worker import stop_if_cancelled
from evalkit.judges.questions import Answer, Choose

_WINDOW, _GLANCE, _PIECE, _LONGEST_CLAIM, _LONGEST_SOURCE = 500, 110, 100, 300, 30_000
_WINDOW_DOUBT = 1.5
"""Taken from a window's log odds. In a long passage, a claim pieced together from unrelated sentences looks true."""


class Evidence:
    """One question's sources, in pieces of a sentence or less."""

    def __init__(self, question: Choose, model: EntailmentModel, fit: Fit) -> None:
        self._model, self._fit, self._prompt = model, fit, question.material.get("prompt", "")
        self.tokens_read = 0
        text = "\n".join(sources(question).values())
        if len(text) > 10 * _LONGEST_SOURCE or self._size(text) > _LONGEST_SOURCE:
            raise RowError(
                f"These sources are longer than the {_LONGEST_SOURCE:,} tokens that the embedded judge reads."
            )
        self._pieces = [piece for start, end in sentence_spans(text) for piece in self._cut(text[start:end])]
        self._sizes = [self._size(piece) + 1 for piece in self._pieces]
        self._terms = [_terms(piece) for piece in self._pieces]
        self._spread = Counter(term for terms in self._terms for term in terms)

    def check(self, sentence: str) -> Answer:
        if states_no_fact(sentence):
            return claim_answer(None)
        if not self._pieces:
            return claim_answer(0.0, reason="The sources are empty.")
        claim = self._as_claim(sentence)
        if (size := self._size(claim)) > _LONGEST_CLAIM:
            raise RowError(f"A sentence has {size:,} tokens, and the embedded judge checks at most {_LONGEST_CLAIM}.")
        ranked = self._ranked(claim)
        passage = glance = self._filled(ranked, _GLANCE)
        odds = self._odds(glance, claim)
        if odds <= 0 and len(glance) < len(ranked):
            for window in self._windows(ranked, _WINDOW - size):
                odds, passage = max((odds, passage), (self._odds(window, claim) - _WINDOW_DOUBT, window))
                if odds > 0:
                    break
        support = self._fit(odds)
        contradicted = odds <= 0 < self._odds(glance, f"It is not true that {claim}")
        read = set(passage if support >= 0.5 else ranked)
        closest = self._filled([index for index in ranked if index in read], _GLANCE)[:3]
        quoted = " … ".join(self._pieces[index] for index in sorted(closest))
        return claim_answer(support, contradicted, f"Closest passage: “{quoted}”")

    def _as_claim(self, sentence: str) -> str:
        """A bare answer, such as "Paris." or "Yes.", states nothing without its question."""
        asked = self._prompt.strip().rpartition("\n")[2]
        if len(sentence.split()) <= 3 and asked.endswith("?") and len(asked) < 300:
            return f'The answer to "{asked}" is: {sentence}'
        return sentence

    def _size(self, text: str) -> int:
        return len(self._model.vocabulary.encode(self._model.vocabulary.escape(text)))

    def _cut(self, sentence: str) -> list[str]:
        if self._size(sentence) <= _PIECE:
            return [sentence]
        half = len(sentence) // 2
        middle = space if (space := sentence.rfind(" ", half // 2, half)) > 0 else half
        return [*self._cut(sentence[:middle]), *self._cut(sentence[middle:].strip())]

    def _ranked(self, claim: str) -> list[int]:
        """Each next piece is the one that best covers the claim's rare words that are still uncovered."""
        shared = _terms(claim) & self._spread.keys()
        weights = {term: math.log(1 + len(self._pieces) / self._spread[term]) for term in shared}
        left = {index: terms & shared for index, terms in enumerate(self._terms)}
        ranked: list[int] = []
        while left and len(ranked) < 64:
            ranked.append(max(left, key=lambda index: math.fsum(weights[term] for term in left[index])))
            weights.update({term: weights[term] / 5 for term in left.pop(ranked[-1])})
        return [*ranked, *left]

    def _filled(self, pieces: list[int], room: int) -> list[int]:
        return pieces[: int(np.searchsorted(np.cumsum([self._sizes[index] for index in pieces]), room, "right"))]

    def _windows(self, ranked: list[int], room: int) -> Iterator[list[int]]:
        """The closest pieces that fit, then all the others in order, so that nothing goes unread."""
        while ranked:
            yield (window := self._filled(ranked, room))
            ranked = sorted(ranked[len(window) :])

    def _odds(self, passage: list[int], claim: str) -> float:
        """The log odds that the passage entails the claim."""
        stop_if_cancelled()
        vocabulary, premise = self._model.vocabulary, " ".join(self._pieces[index] for index in sorted(passage))
        ids = vocabulary.tokenizer.encode(vocabulary.escape(premise), vocabulary.escape(claim)).ids
        self.tokens_read += len(ids)
        logits, at = self._model.classify(ids), self._model.entailment
        return float(logits[at] - np.logaddexp.reduce(np.delete(logits, at)))


def _terms(text: str) -> set[str]:
    """Words and word pairs. Five letters stand in for a stem."""
    words = [word[:5] for word in re.findall(r"\w+", text.lower())]
    return {*words, *map(" ".join, pairwise(words))}
