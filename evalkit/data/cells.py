"""What one cell of a user's table means."""

import json
import math
from collections.abc import Mapping
from unicodedata import normalize

import numpy as np
import pandas as pd

# Made once, since every cell of every row passes through here.
_FLOATS, _MAPPINGS, _SEQUENCES = (float, np.floating), (dict, Mapping), (list, tuple, np.ndarray)
_JSON = json.JSONEncoder(ensure_ascii=False, default=str)


def is_missing(value: object) -> bool:
    """Whether the cell is a gap. An empty string is an answer, not a gap."""
    if isinstance(value, _FLOATS):
        return math.isnan(value)
    return value is None or value is pd.NA or value is pd.NaT


def plain(value: object) -> object:
    """The value in built-in types only: lists for arrays, numbers for numpy scalars, None for gaps.

    Text comes in Unicode's composed form, so that every metric sees one spelling of the same letters.
    """
    if isinstance(value, str):
        return normalize("NFC", str.__str__(value))
    if type(value) in (int, bool):
        return value
    if is_missing(value):
        return None
    if isinstance(value, _MAPPINGS):
        return {plain(key) if type(key) is str else key: plain(each) for key, each in value.items()}
    if isinstance(value, _SEQUENCES):
        return [plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def as_text(value: object) -> str | None:
    """The cell as a reader would see it, or None for a gap. Several texts become paragraphs."""
    value = plain(value)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        # One gap in a column of whole numbers makes pandas hold them all as floats.
        return str(int(value))
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))  # Some Parquet writers store text as bytes.
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n\n".join(value)
    if isinstance(value, list | dict):
        return _JSON.encode(value)
    return str(value)


def references_in(cell: object) -> list[str]:
    """The references in a cell. A list of texts or numbers holds several; any other value is one."""
    if isinstance(value := plain(cell), str):
        return [value]
    flat = isinstance(value, list) and not any(isinstance(each, list | dict) for each in value)
    references = value if isinstance(value, list) and flat else [value]
    return [text for text in map(as_text, references) if text is not None]
