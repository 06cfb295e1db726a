"""Texts as arrays of numbers, with no Python object per token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from evalkit.data.dataset import Positions
from evalkit.metrics.overlap.characters import CodePoints, code_points, token_spans
from evalkit.metrics.overlap.tokenizers import Tokenizer

_SHORTEST_STEMMED = 4  # As in rouge-score.
_STEMS_KEPT = 2**17

_KEY_LETTERS = 8
_LETTER_MASKS = np.array([256**length - 1 for length in range(_KEY_LETTERS + 1)], np.uint64)
_NOT_ASCII = 0x80
_ANY_NOT_ASCII = np.uint64(int.from_bytes([_NOT_ASCII] * _KEY_LETTERS))
_CHARACTER_TAG, _WORD_TAG = np.uint64(0x80 << 56), np.uint64(0xC0 << 56)  # No key of ASCII letters has these bits.


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of several texts, end to end."""

    ids: Positions
    """Equal for equal tokens, and under `distinct`."""
    distinct: int
    bounds: Positions
    """Text `n` has the tokens from `bounds[n]` up to `bounds[n + 1]`."""
    spell: Callable[[], list[str]]
    """Gives the text of each id. Few metrics need this or the next, so they are worked out on request."""
    opens_line: Callable[[], NDArray[np.bool_]]
    """Gives, for each token, whether it is the first on its line."""

    @cached_property
    def lengths(self) -> Positions:
        return np.diff(self.bounds)

    def take(self, texts: Positions) -> "Tokens":
        """The tokens of these texts, which may repeat."""
        lengths = self.lengths[texts]
        bounds = bounds_of(lengths)
        sources = np.repeat(self.bounds[texts] - bounds[:-1], lengths) + np.arange(bounds[-1])
        return Tokens(self.ids.take(sources), self.distinct, bounds, self.spell, lambda: self.opens_line()[sources])

    def stemmed(self) -> "Tokens":
        stem = porter_stemmer()
        stems = [stem(word) if len(word) >= _SHORTEST_STEMMED else word for word in self.spell()]
        ids, distinct = numbered(stems)
        return replace(self, ids=ids.take(self.ids), distinct=len(distinct), spell=lambda: distinct)


def tokenize(texts: Sequence[str], tokenizer: Tokenizer) -> Tokens:
    for step in tokenizer.steps:
        texts = list(map(step, texts))
    joined = "\n".join(["", *texts, ""])
    edges = bounds_of(np.fromiter(map(len, texts), np.intp, len(texts)) + 1)
    codes = code_points(joined)
    starts, ends = token_spans(tokenizer.kinds(codes, edges))
    ids, distinct = _number_tokens(codes, starts, ends)

    def spell() -> list[str]:
        examples = np.zeros(distinct, np.intp)  # An id may go unused.
        examples[ids] = np.arange(len(ids))
        spans = zip(starts[examples].tolist(), ends[examples].tolist(), strict=True)
        return [joined[start:end] for start, end in spans]

    def opens_line() -> NDArray[np.bool_]:
        opens = np.zeros(len(ids) + 1, bool)
        opens[np.searchsorted(starts, np.flatnonzero(codes == ord("\n")))] = True
        return opens[:-1]

    return Tokens(ids, distinct, np.searchsorted(starts, edges), spell, opens_line)


@cache
def porter_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(_STEMS_KEPT)(PorterStemmer().stem)


def bounds_of(lengths: Positions) -> Positions:
    """Where each of several runs starts when they are set end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])


def numbered(texts: Sequence[str]) -> tuple[Positions, list[str]]:
    """A number for each text, and the text of each number."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.intp), list(numbers)


def _number_tokens(codes: CodePoints, starts: Positions, ends: Positions) -> tuple[Positions, int]:
    """Single characters need no hashing. Picking them out pays where they are most tokens, as in Chinese."""
    longer = ends - starts > 1
    if 2 * np.count_nonzero(longer) > len(starts):
        return _number_words(codes, starts, ends)
    ids, characters = _number_characters(codes.take(starts))
    if not (words := np.flatnonzero(longer)).size:
        return ids, characters
    word_ids, distinct = _number_words(codes, starts.take(words), ends.take(words))
    ids[words] = word_ids + characters
    return ids, characters + distinct


def _number_characters(codes: CodePoints) -> tuple[Positions, int]:
    present = np.flatnonzero(np.bincount(codes))
    ids = np.empty(codes.max(initial=0) + 1, np.intp)
    ids[present] = np.arange(len(present))
    return ids.take(codes), len(present)


def _number_words(codes: CodePoints, starts: Positions, ends: Positions) -> tuple[Positions, int]:
    """Number the tokens at these spans by way of an integer key each, which hashes three times as fast as text.

    A short ASCII word's key is its letters, a single character's is its code, and only the rest are hashed as text.
    """
    lengths = ends - starts
    letters = np.zeros(len(codes) + _KEY_LETTERS, np.uint8)
    np.minimum(codes, _NOT_ASCII, out=letters[: len(codes)], casting="unsafe")
    np.putmask(letters, letters == 0, _NOT_ASCII)  # A NUL would read as the end of a word.
    eight_letters_from = np.ndarray(len(codes), "<u8", letters, strides=(1,))
    keys = eight_letters_from[starts] & _LETTER_MASKS.take(lengths, mode="clip")
    unfit = np.flatnonzero((lengths > _KEY_LETTERS) | ((keys & _ANY_NOT_ASCII) > 0))
    keys[unfit] = codes.take(starts.take(unfit)) | _CHARACTER_TAG
    if (words := unfit[lengths.take(unfit) > 1]).size:
        keys[words] = _number_as_text(codes, starts[words], ends[words]) | _WORD_TAG
    ids, distinct = pd.factorize(keys, size_hint=len(keys) // 4)
    return ids, len(distinct)


def _number_as_text(codes: CodePoints, starts: Positions, ends: Positions) -> NDArray[np.uint64]:
    # Arrow wants strings that touch, so it is shown the words with what lies between them, and picks every second.
    cuts = np.column_stack([starts, ends]).ravel().astype(np.int64) * codes.itemsize
    pieces = pa.Array.from_buffers(pa.large_binary(), len(cuts) - 1, [None, pa.py_buffer(cuts), pa.py_buffer(codes)])
    words = pieces.take(np.arange(0, len(pieces), 2))
    return np.asarray(words.dictionary_encode().indices).astype(np.uint64)
