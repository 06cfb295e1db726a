"""Label and score columns as numbers, however they were typed."""

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.data.cells import as_text
from evalkit.errors import InputError

_WORDS = {
    **dict.fromkeys(("true", "yes", "pass"), 1.0),
    **dict.fromkeys(("false", "no", "fail"), 0.0),
    **dict.fromkeys(("", "-", "na", "n/a", "#n/a", "nan", "none", "null"), math.nan),
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def as_numbers(cells: "pd.Series[Any]") -> NDArray[np.float64]:
    """The column as floats, NaN for gaps. Raises `InputError`, naming the row, for a cell that is no number.

    Reads decimal commas, percentages, true/false, yes/no and pass/fail. "NA" and its like are gaps.

    >>> as_numbers(pd.Series(["4", "3,5", "85%", "TRUE", "n/a"])).tolist()
    [4.0, 3.5, 0.85, 1.0, nan]
    """
    if pd.api.types.is_numeric_dtype(cells.dtype):
        return cells.to_numpy(float, na_value=np.nan)
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(_typed)
    codes, distinct = pd.factorize(cells)
    texts = [normalize("NFKC", text).replace("−", "-").strip().lower() for text in distinct]
    commas_are_decimal = any("," in text and _NUMBER.fullmatch(text) and not _GROUPED.fullmatch(text) for text in texts)
    numbers = []
    for code, text in enumerate(texts):
        number, unclear = _number(text), not commas_are_decimal and _EITHER_WAY.fullmatch(text)
        if number is None or unclear:
            problem = (
                f"which could be {text.replace(',', '.')} or {text.replace(',', '')}. Write it as one of those."
                if unclear
                else "which is not a number. Correct it, or leave the cell empty."
            )
            row = cells.index[int(np.argmax(codes == code))]
            raise InputError(f"Row {row} of column {cells.name!r} holds {distinct[code][:60]!r}, {problem}")
        numbers.append(number)
    return np.array([*numbers, math.nan])[codes]  # A gap has code -1.


def _typed(value: object) -> str | None:
    return f"{float(value):.17e}" if isinstance(value, Real | Decimal) else as_text(value)


def _number(text: str) -> float | None:
    if text in _WORDS:
        return _WORDS[text]
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(digits):
        if not (grouped := _GROUPED.fullmatch(digits)):
            return None
        digits = digits.replace(grouped["mark"], "")
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)
