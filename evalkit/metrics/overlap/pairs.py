"""A batch's responses, each set beside each of its references."""

from functools import cached_property, partial
from itertools import chain
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from evalkit.data.cells import references_in
from evalkit.data.dataset import Dataset, Positions, missing_cell
from evalkit.metrics.overlap.ngrams import Overlap
from evalkit.metrics.overlap.tokenizers import Tokenizer
from evalkit.metrics.overlap.tokens import Tokens, bounds_of, numbered, tokenize
from evalkit.metrics.verdict import Scores

_composed = partial(normalize, "NFC")


class Pairs:
    """Holds what the overlap metrics have in common, so that a batch is read, tokenised and matched once."""

    def __init__(self, rows: Dataset) -> None:
        responses, references = rows.values("response"), rows.values("reference")
        self.errors = np.full(len(rows), None, object)
        counts = np.ones(len(rows), np.intp)
        if {*map(type, responses), *map(type, references)} == {str}:
            texts = list(map(_composed, chain.from_iterable(zip(responses, references, strict=True))))
        else:
            texts = []
            for row, (response, own) in enumerate(
                zip(rows.texts("response"), map(references_in, references), strict=True)
            ):
                if response is None or not own:
                    self.errors[row], counts[row] = (
                        missing_cell(rows, "response" if response is None else "reference"),
                        0,
                    )
                else:
                    texts += (text for reference in own for text in (response, reference))
                    counts[row] = len(own)
        self.texts = texts
        """Each pair's response, then its reference, in Unicode's composed form."""
        self.rows = np.flatnonzero(counts)
        """The rows that can be scored."""
        self.references = counts[self.rows]
        """How many references each of those has."""
        self.first = bounds_of(self.references)[:-1]
        """The first pair of each."""
        self._overlaps: dict[tuple[Tokenizer, bool], Overlap] = {}

    def __len__(self) -> int:
        return len(self.texts) // 2

    def overlap(self, tokenizer: Tokenizer, stems: bool = False) -> Overlap:
        if (tokenizer, stems) not in self._overlaps:
            tokens = self._tokens(tokenizer)
            self._overlaps[tokenizer, stems] = Overlap(tokens.stemmed() if stems else tokens)
        return self._overlaps[tokenizer, stems]

    def best(self, values: NDArray[np.float64] | Positions) -> Positions:
        """For each row, the first of its pairs that has the highest value."""
        if len(self.rows) == len(self):
            return self.first
        return np.lexsort((-values, np.repeat(self.rows, self.references)))[self.first]

    def scores(self, values: NDArray[np.float64], statistics: Positions | None = None) -> Scores:
        """The batch's scores, from those of the rows that can be scored. The others get NaN, and no counts."""
        score = np.full(len(self.errors), np.nan)
        score[self.rows] = values
        if statistics is None:
            return Scores(score, self.errors.copy())
        counts = np.zeros((len(score), statistics.shape[1]), np.int32)
        counts[self.rows] = statistics
        return Scores(score, self.errors.copy(), statistics=counts)

    def best_scores(self, values: NDArray[np.float64]) -> Scores:
        """The batch's scores from those of its pairs, where a row counts its best reference."""
        return self.scores(values[self.best(values)])

    @cached_property
    def _distinct(self) -> tuple[Positions | None, list[str]]:
        # Candidates share their references, and references their response.
        return (None, self.texts) if len(set(self.texts)) == len(self.texts) else numbered(self.texts)

    def _tokens(self, tokenizer: Tokenizer) -> Tokens:
        if (tokenizer, False) in self._overlaps:
            return self._overlaps[tokenizer, False].tokens
        numbers, texts = self._distinct
        tokens = tokenize(texts, tokenizer)
        return tokens if numbers is None else tokens.take(numbers)


def f_measure(matches: Positions, response_total: Positions, reference_total: Positions) -> NDArray[np.float64]:
    """The harmonic mean of precision and recall, which is 0 where there was nothing to match."""
    return np.asarray(2 * matches / np.maximum(response_total + reference_total, 1))
