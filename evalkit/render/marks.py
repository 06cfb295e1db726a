"""Marking parts of a text in place."""

from collections.abc import Iterable

import regex

Span = tuple[int, int, str]
"""Where a mark starts and ends, and what it says when pointed at."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|[\w--{_UNSPACED}]+", regex.V1)


def pieces(text: str, spans: Iterable[Span], mark: str) -> list[tuple[str, str | None, str]]:
    """The whole text in order, as (text, mark, title). Spans may overlap, or lie past the end.

    >>> pieces("One. Two.", [(5, 9, "wrong")], "unsupported")
    [('One. ', None, ''), ('Two.', 'unsupported', 'wrong')]
    """
    parts: list[tuple[str, str | None, str]] = []
    done = 0
    for start, end, title in sorted(spans):
        parts += [(text[done:start], None, ""), (text[max(start, done) : end], mark, title)]
        done = max(done, end)
    return [part for part in [*parts, (text[done:], None, "")] if part[0]]


def shared_words(text: str, other: str) -> list[Span]:
    """The runs of words in `text` that `other` has too.

    >>> shared_words("The cat sat down", "the dog sat down")
    [(0, 3, ''), (8, 16, '')]
    """
    known = set(_WORD.findall(other.casefold()))
    spans: list[Span] = []
    for word in _WORD.finditer(text):
        if word[0].casefold() in known:
            start = spans.pop()[0] if spans and not text[spans[-1][1] : word.start()].strip(" ") else word.start()
            spans.append((start, word.end(), ""))
    return spans
