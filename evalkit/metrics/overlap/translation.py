"""BLEU and chrF. A row's score and the corpus score come from the same counts by the same formula."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from evalkit.data.dataset import Dataset, Positions
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.overlap.ngrams import Overlap, ngram_count
from evalkit.metrics.overlap.pairs import Pairs
from evalkit.metrics.overlap.tokenizers import bleu_tokenizer
from evalkit.metrics.verdict import Scores

if TYPE_CHECKING:
    from sacrebleu.metrics.base import Metric as SacreMetric

_BLEU_ORDERS = range(1, 5)
_CHRF_ORDERS = range(1, 7)
_CHRF_BETA = 2


class _Tally(NamedTuple):
    counts: Positions
    references: set[int]
    """The numbers of references that scored rows had."""


class _CorpusMetric(BatchMetric):
    """Each row's statistics are its number of references, then counts that add up over a corpus."""

    portable = True

    @abstractmethod
    def _corpus_score(self, counts: Positions) -> float: ...

    @abstractmethod
    def _sacrebleu(self) -> "SacreMetric":
        """sacreBLEU with the settings of the corpus score, to word the signature."""

    def tally(self, rows: Dataset, scores: Scores) -> _Tally | None:
        if scores.statistics is None:
            return None
        return _Tally(scores.statistics[:, 1:].sum(axis=0, dtype=np.int64), set(scores.statistics[:, 0].tolist()) - {0})

    def aggregate(self, tallies: Sequence[_Tally | None]) -> Mapping[str, float | str]:
        scored = [tally for tally in tallies if tally and tally.references]
        if not scored:
            return {}
        references = set().union(*(tally.references for tally in scored))
        named = self._sacrebleu()
        named.num_refs = references.pop() if len(references) == 1 else -1  # Which sacreBLEU writes as "var".
        return {
            f"{self.name}/corpus": self._corpus_score(np.sum([tally.counts for tally in scored], axis=0)),
            f"{self.name}/signature": named.get_signature().format(),
        }


class Bleu(_CorpusMetric):
    """sacreBLEU's sentence BLEU over 100, so from 0 to 1. `.metrics` also gets corpus BLEU, on the same scale.

    >>> import evalkit as ek
    >>> round(ek.evaluate([{"response": "I'm good", "reference": "I am good"}], ["bleu"]).metrics["bleu/mean"], 6)
    0.189959
    """

    kind = "bleu"

    tokenize: Literal["unicode", "intl", "13a", "zh", "char", "none", "ja-mecab", "ko-mecab"] = "unicode"
    """`unicode` is sacreBLEU's `intl`, with unspaced scripts by character. The rest are sacreBLEU's own."""
    use_effective_order: bool = True
    """Leave out n-grams longer than the response, which would make a short row's score 0."""

    @field_validator("tokenize")
    @classmethod
    def _installed(cls, name: str) -> str:
        try:
            bleu_tokenizer(name)
        except RuntimeError:
            raise ValueError(f'{name!r} needs MeCab. Run: pip install "sacrebleu[{name[:2]}]"') from None
        return name

    def score_batch(self, rows: Dataset) -> Scores:
        pairs = rows.once(Pairs)
        overlap = pairs.overlap(bleu_tokenizer(self.tokenize))
        responses, references = overlap.response_lengths, overlap.reference_lengths
        # The reference that sets the expected length is the nearest in length, or the shorter of two as near.
        nearest = pairs.best(-(2 * np.abs(references - responses) + (references > responses)))
        counts = np.column_stack(
            [
                responses[nearest],
                references[nearest],
                *(_matches_in_any(pairs, overlap, n) for n in _BLEU_ORDERS),
                *(ngram_count(responses[nearest], n) for n in _BLEU_ORDERS),
            ]
        )
        return pairs.scores(_bleu(counts, self.use_effective_order), np.column_stack([pairs.references, counts]))

    def _corpus_score(self, counts: Positions) -> float:
        return float(_bleu(counts[np.newaxis], effective_order=False)[0])

    def _sacrebleu(self) -> "SacreMetric":
        from sacrebleu.metrics.bleu import BLEU

        if self.tokenize != "unicode":
            return BLEU(tokenize=self.tokenize)
        named = BLEU(tokenize="none")
        named.tokenizer_signature = "intl+unspaced"
        return named


class Chrf(_CorpusMetric):
    """sacreBLEU's chrF over 100, so from 0 to 1: an F2 score of character n-grams, which needs no tokeniser.

    `.metrics` also gets corpus chrF, on the same scale.

    >>> import evalkit as ek
    >>> round(ek.evaluate([{"response": "colour", "reference": "color"}], ["chrf"]).metrics["chrf/corpus"], 3)
    0.552
    """

    kind = "chrf"

    def score_batch(self, rows: Dataset) -> Scores:
        pairs = rows.once(Pairs)
        overlap = pairs.overlap(bleu_tokenizer("char"))
        responses, references = overlap.response_lengths, overlap.reference_lengths
        counts = np.column_stack(
            [
                *(overlap.matches(n) for n in _CHRF_ORDERS),
                # sacreBLEU does not hold n-grams against a response when its reference is too short to have any.
                *(ngram_count(responses, n) * (references >= n) for n in _CHRF_ORDERS),
                *(ngram_count(references, n) for n in _CHRF_ORDERS),
            ]
        )
        values = _chrf(counts)
        best = pairs.best(values)
        return pairs.scores(values[best], np.column_stack([pairs.references, counts[best]]))

    def _corpus_score(self, counts: Positions) -> float:
        return float(_chrf(counts[np.newaxis])[0])

    def _sacrebleu(self) -> "SacreMetric":
        from sacrebleu.metrics.chrf import CHRF

        return CHRF()


def _matches_in_any(pairs: Pairs, overlap: Overlap, n: int) -> Positions:
    """Per row, the response's n-grams that match, each up to the most times that any one reference has it."""
    if len(pairs.rows) == len(pairs):
        return overlap.matches(n)
    shared, bounds = overlap.shared(n), overlap.tokens.bounds
    first_start = np.full(len(shared.pair), bounds[-1])
    np.minimum.at(first_start, shared.gram, shared.start)
    # A row's pairs each hold a copy of its response, so an n-gram is known by where it starts in the first copy.
    row = np.repeat(np.arange(len(pairs.rows)), pairs.references)[shared.pair]
    place = first_start - bounds[2 * shared.pair] + bounds[2 * pairs.first[row]]
    most = np.zeros(bounds[-1] + 1, np.intp)
    np.maximum.at(most, place + 1, shared.count)
    return np.diff(np.cumsum(most)[[*bounds[2 * pairs.first], -1]])


def _bleu(counts: Positions, effective_order: bool) -> NDArray[np.float64]:
    length, expected_length = counts[:, 0], counts[:, 1]
    matches, totals = np.split(counts[:, 2:], 2, axis=1)
    counted = totals > 0
    # Exponential smoothing: each order with no match counts half as much of one as the last such order did.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=1))
    log_precisions = np.log(smoothed / np.maximum(totals, 1)) * counted
    precision = np.exp(log_precisions.sum(axis=1) / np.maximum(counted.sum(axis=1), 1))
    brevity_penalty = np.exp(np.minimum(1 - expected_length / np.maximum(length, 1), 0))
    defined = matches.any(axis=1) & (effective_order | counted.all(axis=1))
    return np.where(defined, brevity_penalty * precision, 0.0)


def _chrf(counts: Positions) -> NDArray[np.float64]:
    matches, response_totals, reference_totals = np.split(counts, 3, axis=1)
    orders = np.maximum(((response_totals > 0) & (reference_totals > 0)).sum(axis=1), 1)
    precision = (matches / np.maximum(response_totals, 1)).sum(axis=1) / orders
    recall = (matches / np.maximum(reference_totals, 1)).sum(axis=1) / orders
    weighted = _CHRF_BETA**2 * precision + recall
    return np.asarray((1 + _CHRF_BETA**2) * precision * recall / np.where(weighted > 0, weighted, 1))
