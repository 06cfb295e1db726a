"""Where in a response and its reference the shared words are, so that a page can mark them."""

from unicodedata import normalize

import numpy as np

from evalkit.metrics.overlap.characters import code_points, token_spans
from evalkit.metrics.overlap.tokenizers import rouge_tokenizer

Span = tuple[int, int]


def shared_spans(text: str, other: str) -> list[Span]:
    """The stretches of `text` whose words also occur in `other`, as ROUGE reads words. Neighbours are joined.

    >>> shared_spans("The cat sat down", "the cat lay down")
    [(0, 7), (12, 16)]
    """
    known = {word for word, _ in _words(other)}
    spans: list[Span] = []
    joins = False
    for word, (start, end) in _words(text):
        if word in known:
            spans.append((spans.pop()[0] if joins else start, end))
        joins = word in known
    return spans


def _words(text: str) -> list[tuple[str, Span]]:
    # Normalising can change a text's length, so here it comes after splitting.
    starts, ends = token_spans(rouge_tokenizer().kinds(code_points(f" {text} "), np.array([0, -1])))
    spans = zip((starts - 1).tolist(), (ends - 1).tolist(), strict=True)
    return [(normalize("NFC", text[start:end]).lower(), (start, end)) for start, end in spans]
