"""Where a text's sentences start and end, in any script."""

import re

_BREAK = re.compile(
    r"""
      [.!?…؟।]+ [)\]"'’”*_]* (?=\s)    # a stop, with whatever closes around it, before a space
    | [。！？]+ [」』）”]*               # scripts that put no space after a stop
    | \n
    """,
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?:^\s*\d+|\b(?:[A-Z]|(?i:mrs?|ms|dr|prof|st|mt|vs|jr|sr|fig|approx|(?:[a-z]\.)+[a-z])))\.$"
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence. A line break always ends one, so list entries stand alone."""
    ends, start = [], 0
    for stop in _BREAK.finditer(text):
        if not _ABBREVIATION.search(text[max(start, stop.end() - 16) : stop.end()]):
            ends.append(start := stop.end())
    spans = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        piece = text[start:end]
        if any(map(str.isalnum, piece)):
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return spans
