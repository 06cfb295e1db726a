"""Marking parts of a text in place."""

from collections.abc import Iterable

Span = tuple[int, int, str]
"""Where a mark starts and ends, and what it says when pointed at."""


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
