"""The n-grams that the two texts of each pair share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalkit.data.dataset import Positions
from evalkit.metrics.overlap.tokens import Tokens, bounds_of

_LARGEST_TABLE = 6_000_000


@dataclass(frozen=True, eq=False)
class Shared:
    """For one length, the n-grams that are on both sides of their pair, and each place where they occur."""

    pair: Positions
    """Per n-gram, rising."""
    count: Positions
    """Per n-gram: how often it occurs on the side that has fewer."""
    gram: Positions
    """Per occurrence, in reading order: which n-gram it is."""
    start: Positions
    """Per occurrence: its first token."""
    text: Positions
    """Per occurrence: the text that it is in."""


class Overlap:
    """The tokens of pairs of texts: even texts are responses, and each is followed by a reference."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.response_lengths, self.reference_lengths = tokens.lengths[0::2], tokens.lengths[1::2]
        self.pairs = len(self.response_lengths)
        text = np.repeat(np.arange(len(tokens.lengths)), tokens.lengths)
        keys = (text // 2) * tokens.distinct + tokens.ids
        self._shared = [_shared(keys, self.pairs * tokens.distinct, np.arange(len(keys)), text)]

    def shared(self, n: int) -> Shared:
        while len(self._shared) < n:
            self._shared.append(self._one_longer(self._shared[-1], len(self._shared)))
        return self._shared[n - 1]

    def matches(self, n: int) -> Positions:
        """Per pair, how many of the response's n-grams the reference has, counting each of its own once."""
        shared = self.shared(n)
        return np.bincount(shared.pair, shared.count, self.pairs).astype(np.intp)

    @cached_property
    def symbols(self) -> Positions:
        """Per token: 0 unless both sides have it, and otherwise a small number that stands for it within its pair."""
        words = self.shared(1)
        first_of_pair = bounds_of(np.bincount(words.pair, minlength=self.pairs))
        within_pair = np.arange(1, len(words.pair) + 1) - first_of_pair.take(words.pair)
        symbols = np.zeros(len(self.tokens.ids), np.intp)
        symbols[words.start] = within_pair.take(words.gram)
        return symbols

    def _one_longer(self, shorter: Shared, n: int) -> Shared:
        # An n-gram can be shared only if the two shorter ones inside it are, so few are left after the first rounds.
        extends = np.flatnonzero((np.diff(shorter.start) == 1) & (np.diff(shorter.text) == 0))
        start = shorter.start.take(extends)
        last = self.symbols.take(start + n)
        symbols = int(last.max(initial=0)) + 1
        keys = shorter.gram.take(extends) * symbols + last
        return _shared(keys, len(shorter.pair) * symbols, start, shorter.text.take(extends))


def ngram_count(lengths: Positions, n: int) -> Positions:
    return np.maximum(lengths - (n - 1), 0)


def _shared(keys: Positions, limit: int, start: Positions, text: Positions) -> Shared:
    """Keep the occurrences whose key is on both sides. Keys are under `limit`, and no two pairs have one in common."""
    example = _examples(keys, limit)
    counts = np.bincount(example * 2 + (text & 1), minlength=2 * len(keys))
    fewer = np.minimum(counts[0::2], counts[1::2])
    on_both = fewer > 0
    grams, kept = np.flatnonzero(on_both), np.flatnonzero(on_both.take(example))
    numbers = np.empty(len(keys), np.intp)
    numbers[grams] = np.arange(len(grams))
    return Shared(
        text.take(grams) // 2, fewer.take(grams), numbers.take(example.take(kept)), start.take(kept), text.take(kept)
    )


def _examples(keys: Positions, limit: int) -> Positions:
    """For each key, one place where it occurs: the same place for equal keys."""
    if limit > _LARGEST_TABLE:
        keys, limit = pd.factorize(keys)[0], len(keys)
    # Only what was written is read, so the table need not be cleared. That beats both sorting and hashing.
    table = np.empty(limit, np.int32)
    table[keys] = np.arange(len(keys), dtype=np.int32)
    return table.take(keys).astype(np.intp)
