"""Where in a response and its reference the shared words are, so that a page can mark them."""

from functools import lru_cache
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
    (words, places), known = _words(text), set(_words(other)[0])
    spans: list[Span] = []
    joins = False
    for word, place in zip(words, places, strict=True):
        if shared := word in known:
            spans.append((spans.pop()[0], place[1]) if joins else place)
        joins = shared
    return spans


@lru_cache(2)  # A row's two texts are each marked against the other.
def _words(text: str) -> tuple[list[str], list[Span]]:
    starts, ends = token_spans(rouge_tokenizer().kinds(code_points(f" {text} "), np.array([0, -1])))
    places = list(zip((starts - 1).tolist(), (ends - 1).tolist(), strict=True))
    # Normalising can change a text's length, so here it comes after splitting.
    return normalize("NFC", " ".join([text[start:end] for start, end in places])).lower().split(), places
