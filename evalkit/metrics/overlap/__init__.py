"""Metrics that count what a response shares with its references.

A batch of rows is scored at once, in arrays: `pairs` sets each response beside each of its references,
`tokenizers` and `tokens` turn those texts into numbers, and `ngrams` and `subsequences` count what they share.
"""

from evalkit.metrics.overlap.answers import ExactMatch, Meteor, TokenF1
from evalkit.metrics.overlap.rouge import Rouge
from evalkit.metrics.overlap.spans import shared_spans
from evalkit.metrics.overlap.translation import Bleu, Chrf

__all__ = ["Bleu", "Chrf", "ExactMatch", "Meteor", "Rouge", "TokenF1", "shared_spans"]
