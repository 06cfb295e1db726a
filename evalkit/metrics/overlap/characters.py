"""Where tokens start and end, decided for all the characters of a batch at once."""

import sys
from collections.abc import Mapping

import numpy as np
import regex
from numpy.typing import NDArray

from evalkit.data.dataset import Positions

CodePoints = NDArray[np.uint32]
Kinds = NDArray[np.uint8]

_UNSEEN = 0
GAP = 1
"""Belongs to no token."""
EDGE = 2
"""The gap between one text and the next."""
LETTER = 3
"""Joins the letters beside it in one token."""
SYMBOL = 4
"""A token by itself."""
UNSPACED = 5
"""A token by itself, with any marks on it."""
ATTACHED = 6
"""Part of the token before it."""
# These three become one of the above, according to their neighbours.
MARK, DIGIT, PUNCTUATION = 7, 8, 9

SPACES = r"[\s\x1c-\x1f]"
"""What `str.split` splits on."""
MARKS = r"[\p{M}\u200c\u200d]"
"""Accents and vowel signs, and the two joiners that Persian and the Indic scripts write inside words."""
UNSPACED_SCRIPTS = (
    r"(?=[\p{L}\p{Nl}])[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}\p{Javanese}\p{Balinese}"
    r"\p{Line_Break=Complex_Context}](?<![\u02b0-\u02ff])"
)
"""Letters of scripts with no spaces between words. The line-break class is Thai, Lao, Khmer, Burmese and Tai."""


class Alphabet:
    """Gives each character the kind of the first pattern that it matches.

    A character is looked up when first met: classifying all of Unicode would outlast a small run.
    """

    def __init__(self, patterns: Mapping[str, int], otherwise: int) -> None:
        self._patterns, self._otherwise = patterns, otherwise
        self._kinds = np.zeros(sys.maxunicode + 1, np.uint8)

    def kinds(self, codes: CodePoints) -> Kinds:
        kinds = self._kinds.take(codes)
        if kinds.min() != _UNSEEN:
            return kinds
        for code in np.unique(codes[kinds == _UNSEEN]).tolist():
            matching = (kind for pattern, kind in self._patterns.items() if regex.match(pattern, chr(code)))
            self._kinds[code] = next(matching, self._otherwise)
        return self._kinds.take(codes)


def code_points(text: str) -> CodePoints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def token_spans(kinds: Kinds) -> tuple[Positions, Positions]:
    """Where each token starts and ends, in text that has an edge at both ends."""
    letters, inside = kinds == LETTER, kinds > EDGE
    continues = kinds == ATTACHED
    continues[1:] |= letters[1:] & letters[:-1]
    breaks = ~continues
    return np.flatnonzero(inside & breaks), np.flatnonzero(inside[:-1] & breaks[1:]) + 1


def settle_marks(kinds: Kinds, stray: int) -> None:
    """Make each mark part of the letter that it sits on. One that sits on anything else becomes `stray`."""
    if (marks := np.flatnonzero(kinds == MARK)).size:
        bases = kinds[_run_starts(marks) - 1]
        kinds[marks] = np.where(bases == UNSPACED, ATTACHED, np.where(bases == LETTER, LETTER, stray))


def settle_punctuation(kinds: Kinds) -> None:
    """Split punctuation off as sacreBLEU's `intl` does: everywhere except inside or just before a number.

    That tokeniser first splits each mark that follows a non-digit, by a pattern that consumes both characters, so in
    a run such as "...5" it reaches only every second one. Then it splits each that comes before a non-digit.
    """
    marks = np.flatnonzero(kinds == PUNCTUATION)
    starts = _run_starts(marks)
    before, after = kinds[starts - 1], kinds[marks + 1]
    run_follows_number = (before == DIGIT) | (before == EDGE)
    passed_over = ((marks - starts) % 2 == 0) == run_follows_number
    kinds[marks] = np.where(passed_over & ((after == DIGIT) | (after == EDGE)), LETTER, SYMBOL)
    np.putmask(kinds, kinds == DIGIT, LETTER)


def _run_starts(positions: Positions) -> Positions:
    """For each of some rising positions, the first of the unbroken run that it is in."""
    opens_run = np.diff(positions, prepend=-2) > 1
    return np.maximum.accumulate(np.where(opens_run, positions, 0))
