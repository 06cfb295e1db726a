"""How large and how deeply nested one cell may be."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from evalkit.data.frames import is_arrow_text
from evalkit.errors import InputError

MAX_CELL = 50_000_000
"""Characters. Some ten times what the largest model can read."""
MAX_DEPTH = 100

TOO_LONG = f"is longer than the limit of {MAX_CELL:,} characters. Shorten it or drop the row."
TOO_DEEP = f"is nested more deeply than the limit of {MAX_DEPTH} levels. Flatten it or drop the row."

RowNamer = Callable[[int], str]
"""From a row's position to the words by which its owner can find it, such as "line 12 of 'runs.jsonl'"."""

_CELLS_AT_ONCE = 1000
_ORJSON_DEPTH = 255
_FLAT = frozenset((str, int, float, bool, type(None)))


def check_limits(frame: pd.DataFrame, columns: Iterable[str], name_row: RowNamer) -> None:
    """Refuse the first cell of these columns that is past a limit."""
    for column in columns:
        for position, problem in _problems(frame[column]):
            raise InputError(f"Column {column!r} in {name_row(position)} {problem}")


def _too_deep(value: object, levels: int = MAX_DEPTH) -> bool:
    """Also true of a value that contains itself."""
    if isinstance(value, list | tuple):
        inside: Iterable[object] = value
    elif isinstance(value, dict | Mapping):
        inside = value.values()
    elif isinstance(value, np.ndarray) and value.dtype == object:
        inside = value.ravel()
    else:
        return False
    if levels == 0:
        return True
    return not _FLAT.issuperset(map(type, inside)) and any(_too_deep(each, levels - 1) for each in inside)


def _problems(cells: "pd.Series[Any]") -> Iterable[tuple[int, str]]:
    if is_arrow_text(cells):
        if cells.array.nbytes > MAX_CELL:
            import pyarrow.compute as pc

            sizes = pc.binary_length(pa.array(cells.array)).fill_null(0).to_numpy()
            yield from ((int(n), TOO_LONG) for n in np.flatnonzero(sizes > MAX_CELL) if len(cells.iloc[n]) > MAX_CELL)
    elif cells.dtype == object:
        values = cells.to_numpy()
        for start in range(0, len(values), _CELLS_AT_ONCE):
            batch = values[start : start + _CELLS_AT_ONCE].tolist()
            shallow = _surely_shallow([cell for cell in batch if type(cell) is not str])
            for position, cell in enumerate(batch, start):
                if type(cell) is str:
                    if len(cell) > MAX_CELL:
                        yield position, TOO_LONG
                elif not shallow and _too_deep(cell):
                    yield position, TOO_DEEP


def _surely_shallow(cells: list[Any]) -> bool:
    """orjson walks plain data ten times faster than Python, and stops at a fixed depth. Padding makes that ours."""
    for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
        cells = [cells]
    try:
        orjson.dumps(cells)
    except TypeError:
        return False
    return True
