"""Longest common subsequences, of whole texts and of their lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from evalkit.data.dataset import Positions
from evalkit.metrics.overlap.ngrams import Overlap

Line = list[int]

_PACKED_TOKENS = 8192
_COLUMNS_KEPT = 2048


def lcs_lengths(overlap: Overlap, wanted: Positions) -> Positions:
    """For each wanted pair, the length of the longest common subsequence."""
    # A token that one side lacks is in no common subsequence. The rest become characters, for rapidfuzz.
    kept = overlap.shared(1).start
    parted = np.insert(overlap.symbols.take(kept), np.searchsorted(kept, overlap.tokens.bounds[1:]), 0)
    texts = np.array(parted.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass").split("\0"), object)
    responses, references = texts[2 * wanted].tolist(), texts[2 * wanted + 1].tolist()
    return np.asarray(cpdist(responses, references, scorer=LCSseq.similarity, dtype=np.int64), np.intp)


def union_lcs_lengths(overlap: Overlap, wanted: Positions) -> Positions:
    """For each wanted pair, the hits of ROUGE-Lsum (Lin, 2004, section 3.2).

    A reference token is a hit if it is in its line's longest common subsequence with any line of the response.
    """
    line_starts = np.flatnonzero(overlap.tokens.opens_line())
    first_line = np.searchsorted(line_starts, overlap.tokens.bounds)
    several_lines = (np.diff(first_line).reshape(-1, 2)[wanted] > 1).any(axis=1)
    hits = np.empty(len(wanted), np.intp)
    hits[~several_lines] = lcs_lengths(overlap, wanted[~several_lines])
    if several_lines.any():
        lines, first = _lines(overlap, line_starts), first_line.tolist()
        hits[several_lines] = [
            _hits(lines[first[text] : first[text + 1]], lines[first[text + 1] : first[text + 2]])
            for text in (2 * wanted[several_lines]).tolist()
        ]
    return hits


def _lines(overlap: Overlap, line_starts: Positions) -> list[Line]:
    """Every line's shared tokens. In a response, a 0 stands for each stretch of others, which can break a tie."""
    tokens, shared = overlap.tokens, overlap.symbols > 0
    in_response = np.repeat(np.arange(len(tokens.lengths)) % 2 == 0, tokens.lengths)
    follows_shared = np.roll(shared, 1)
    follows_shared[line_starts] = False
    kept = np.flatnonzero(shared | (in_response & follows_shared))
    symbols = overlap.symbols.take(kept).tolist()
    return [symbols[start:end] for start, end in pairwise([*np.searchsorted(kept, line_starts).tolist(), len(kept)])]


def _hits(response: Sequence[Line], reference: Sequence[Line]) -> int:
    unused = Counter(chain.from_iterable(response))  # Each token of the response can make only one hit.
    hits = 0
    for lines in _packs(reference):
        pack, union = _Pack(lines), 0
        for line in response:
            union |= pack.subsequence(line)
        for symbol, places in pack.places.items():
            if found := places & union:
                used = min(found.bit_count(), unused[symbol])
                unused[symbol] -= used
                hits += used
    return hits


def _packs(lines: Sequence[Line]) -> Iterator[list[Line]]:
    pack: list[Line] = []
    size = 0
    for line in filter(None, lines):
        if pack and size + len(line) > _PACKED_TOKENS:
            yield pack
            pack, size = [], 0
        pack.append(line)
        size += len(line)
    if pack:
        yield pack


class _Pack:
    """Reference lines as the bits of one integer, so that one step of arithmetic serves all their tokens.

    This is the bit-parallel method of Crochemore and others (2001). A column of the usual table is an integer with a 0
    at each token where the length rises. A spare bit after each line stops carries from reaching the next.
    """

    def __init__(self, lines: Sequence[Line]) -> None:
        places: dict[int, int] = {}
        self.places, self._tokens, bit = places, 0, 1
        for line in lines:
            first = bit
            for symbol in line:
                places[symbol] = places.get(symbol, 0) | bit
                bit <<= 1
            self._tokens |= bit - first
            bit <<= 1
        # For distances of 1, 2, 4 and so on: the tokens whose own line goes on for at least that far.
        self._reaches: list[tuple[int, int]] = []
        distance, reaching = 1, self._tokens & (self._tokens >> 1)
        while reaching:
            self._reaches.append((distance, reaching))
            reaching &= reaching >> distance
            distance *= 2
        self._one_line = len(lines) == 1

    def subsequence(self, line: Line) -> int:
        """The tokens of each packed line that are in its longest common subsequence with `line`."""
        places = self.places
        return self._trace([places.get(symbol, 0) for symbol in line], self._tokens, self._tokens)[0]

    def _columns(self, matches: Sequence[int], column: int) -> list[int]:
        columns, tokens = [], self._tokens
        for match in matches:
            if extended := column & match:
                column = ((column + extended) | (column - extended)) & tokens
            columns.append(column)
        return columns

    def _last_column(self, matches: Sequence[int], column: int) -> int:
        for start in range(0, len(matches), _COLUMNS_KEPT):
            column = self._columns(matches[start : start + _COLUMNS_KEPT], column)[-1]
        return column

    def _trace(self, matches: Sequence[int], column: int, ahead: int) -> tuple[int, int]:
        """Walk back through the table over the tokens still `ahead`. Gives those taken and those left.

        Where several subsequences are longest the choice changes the score, so this one is rouge-score's: go back
        along the reference to the nearest token that matches, and take it, unless the length would fall first.
        """
        if len(matches) > _COLUMNS_KEPT:  # Working half of a huge table out twice keeps it out of memory.
            earlier, later = matches[: len(matches) // 2], matches[len(matches) // 2 :]
            taken, ahead = self._trace(later, self._last_column(earlier, column), ahead)
            also_taken, ahead = self._trace(earlier, column, ahead)
            return taken | also_taken, ahead
        taken, tokens, reaches, columns = 0, self._tokens, self._reaches, self._columns(matches, column)
        for match in reversed(matches):
            stops = ahead & (match | (columns.pop() ^ tokens))
            if not stops:
                return taken, 0
            # In each line, what is before the last stop stays ahead, and so does that stop unless it is taken.
            if self._one_line:
                before = (1 << (stops.bit_length() - 1)) - 1
            else:
                before = (stops >> 1) & tokens
                for distance, reaching in reaches:
                    before |= (before >> distance) & reaching
            ahead = before | stops
            if last_matches := (ahead ^ before) & match:
                taken |= last_matches
                ahead ^= last_matches
        return taken, ahead
