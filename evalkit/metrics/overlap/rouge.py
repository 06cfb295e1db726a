"""ROUGE: how much of a reference's wording a response repeats."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from evalkit.data.dataset import Dataset
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.overlap.ngrams import ngram_count
from evalkit.metrics.overlap.pairs import Pairs, f_measure
from evalkit.metrics.overlap.subsequences import lcs_lengths, union_lcs_lengths
from evalkit.metrics.overlap.tokenizers import rouge_tokenizer
from evalkit.metrics.verdict import Scores

RougeType = Literal[
    "rouge1", "rouge2", "rouge3", "rouge4", "rouge5", "rouge6", "rouge7", "rouge8", "rouge9", "rougeL", "rougeLsum"
]

MAX_COMPARISONS = 250_000**2
"""The work of finding a longest common subsequence grows with the product of the two lengths."""


class Rouge(BatchMetric):
    """ROUGE F1, from 0 to 1, against the best of a row's references. On ASCII text it equals rouge-score.

    >>> import evalkit as ek
    >>> stemmed = ek.types.Metric(name="rouge_1", use_stemmer=True)
    >>> ek.evaluate([{"response": "cats sleeping", "reference": "A cat sleeps."}], [stemmed]).metrics["rouge_1/mean"]
    0.8
    """

    kind = "rouge"
    portable = True

    rouge_type: RougeType = "rougeLsum"
    """Runs of 1 to 9 tokens, the longest common subsequence of the texts (`rougeL`), or that of their lines."""
    use_stemmer: bool = False
    """Match English words by their Porter stems."""
    split_summaries: bool = False
    """Let `rougeLsum` compare sentences rather than lines."""
    tokenize: Literal["unicode", "char", "ascii", "none"] = "unicode"
    """Words, with unspaced scripts by character; every letter and digit; rouge-score's own rule, which drops all
    but a-z and 0-9; or whatever lies between spaces. All ignore case."""

    @model_validator(mode="after")
    def _splits_only_for_lsum(self) -> Self:
        if self.split_summaries and self.rouge_type != "rougeLsum":
            raise ValueError(f"split_summaries changes only rougeLsum, so it would do nothing to {self.rouge_type}.")
        return self

    def score_batch(self, rows: Dataset) -> Scores:
        pairs = rows.once(Pairs)
        overlap = pairs.overlap(rouge_tokenizer(self.tokenize, self.split_summaries), self.use_stemmer)
        responses, references = overlap.response_lengths, overlap.reference_lengths
        if self.rouge_type[-1].isdigit():
            n = int(self.rouge_type[-1])
            return pairs.best_scores(
                f_measure(overlap.matches(n), ngram_count(responses, n), ngram_count(references, n))
            )

        too_long = responses * references > MAX_COMPARISONS
        wanted, hits = np.flatnonzero(~too_long), np.zeros(len(pairs), np.intp)
        hits[wanted] = (lcs_lengths if self.rouge_type == "rougeL" else union_lcs_lengths)(overlap, wanted)
        scores = pairs.best_scores(f_measure(hits, responses, references))
        for pair in np.flatnonzero(too_long):
            row = np.repeat(pairs.rows, pairs.references)[pair]
            scores.score[row] = np.nan
            scores.error[row] = (
                f"Too long for {self.rouge_type}: {responses[pair]:,} tokens against {references[pair]:,}, and their "
                f"product may be at most {MAX_COMPARISONS:,}. Split the row, or use rouge_1 or rouge_2."
            )
        return scores
