"""Texts as arrays of numbers, with no Python object per token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from evalkit.data.dataset import Positions
from evalkit.metrics.overlap.characters import code_points, token_spans
from evalkit.metrics.overlap.tokenizers import Tokenizer

_SHORTEST_STEMMED = 4  # As in rouge-score.
_STEMS_KEPT = 2**17

# UTF-8 never uses the bytes FE and FF, so keys that are padded or tagged with them cannot be mistaken for text.
_KEY_BYTES = 8
_PADDING = np.array([2**64 - 256**length for length in range(_KEY_BYTES + 1)], np.uint64)
_LONG_TAG = np.uint64(0xFE << 56)


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of several texts, end to end."""

    ids: Positions
    """Equal for equal tokens, and under `distinct`."""
    distinct: int
    bounds: Positions
    """Text `n` has the tokens from `bounds[n]` up to `bounds[n + 1]`."""
    opens_line: NDArray[np.bool_]
    spell: Callable[[], list[str]]
    """Gives the text of each id. Few metrics need it, so it is worked out on request."""

    @cached_property
    def lengths(self) -> Positions:
        return np.diff(self.bounds)

    def take(self, texts: Positions) -> "Tokens":
        """The tokens of these texts, which may repeat."""
        lengths = self.lengths[texts]
        bounds = bounds_of(lengths)
        sources = np.repeat(self.bounds[texts] - bounds[:-1], lengths) + np.arange(bounds[-1])
        return replace(self, ids=self.ids.take(sources), bounds=bounds, opens_line=self.opens_line.take(sources))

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
    if (ends - starts).max(initial=1) == 1:
        ids, distinct = _number_characters(codes.take(starts))
    else:
        ids, distinct = _number_words(joined, starts, ends)

    def spell() -> list[str]:
        examples = np.empty(distinct, np.intp)
        examples[ids] = np.arange(len(ids))
        return slices(joined, starts[examples], ends[examples])

    opens_line = np.zeros(len(ids) + 1, bool)
    opens_line[np.searchsorted(starts, np.flatnonzero(codes == ord("\n")))] = True
    return Tokens(ids, distinct, np.searchsorted(starts, edges), opens_line[:-1], spell)


@cache
def porter_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(_STEMS_KEPT)(PorterStemmer().stem)


def bounds_of(lengths: Positions) -> Positions:
    """Where each of several runs starts when they are set end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])


def slices(text: str, starts: Positions, ends: Positions) -> list[str]:
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def numbered(texts: Sequence[str]) -> tuple[Positions, list[str]]:
    """A number for each text, and the text of each number."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.intp), list(numbers)


def _number_characters(codes: NDArray[np.uint32]) -> tuple[Positions, int]:
    present = np.flatnonzero(np.bincount(codes))
    ids = np.empty(codes.max(initial=0) + 1, np.intp)
    ids[present] = np.arange(len(present))
    return ids.take(codes), len(present)


def _number_words(text: str, starts: Positions, ends: Positions) -> tuple[Positions, int]:
    """Number the words at these spans. Most fit in one integer, which hashes three times as fast as a string."""
    encoded = text.encode(errors="surrogatepass") + bytes(_KEY_BYTES)
    if not text.isascii():
        opens_character = (np.frombuffer(encoded, np.uint8) & 0b1100_0000) != 0b1000_0000
        offsets = np.flatnonzero(opens_character)
        starts, ends = offsets.take(starts), offsets.take(ends)
    lengths = ends - starts
    eight_bytes_from = np.ndarray(len(encoded) - _KEY_BYTES, "<u8", encoded, strides=(1,))
    keys = eight_bytes_from[starts] | _PADDING.take(lengths, mode="clip")
    if (long := np.flatnonzero(lengths > _KEY_BYTES)).size:
        keys[long] = _number_long_words(encoded, starts[long], ends[long]) | _LONG_TAG
    ids, distinct = pd.factorize(keys, size_hint=len(keys) // 4)
    return ids, len(distinct)


def _number_long_words(encoded: bytes, starts: Positions, ends: Positions) -> NDArray[np.uint64]:
    # Arrow wants strings that touch, so it is shown the words with what lies between them, and picks every second.
    cuts = np.column_stack([starts, ends]).ravel().astype(np.int64)
    pieces = pa.Array.from_buffers(pa.large_binary(), len(cuts) - 1, [None, pa.py_buffer(cuts), pa.py_buffer(encoded)])
    words = pieces.take(np.arange(0, len(pieces), 2))
    return np.asarray(words.dictionary_encode().indices).astype(np.uint64)
