"""Building DataFrames without changing a value: pandas alone rounds long integers that share a column with a gap."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.errors import InputError

TEXT = pd.StringDtype("pyarrow", np.nan)
LARGEST_EXACT_FLOAT = 2**53

_LARGE_COLUMN_BYTES = 2**24
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


def from_rows(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A column for every key that any row has."""
    names = dict.fromkeys(chain.from_iterable(rows))
    return _frame({name: _column([row.get(name) for row in rows]) for name in names}, len(rows))


def from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    lengths = {name: len(cells) for name, cells in columns.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {counts}. Give each a value, or None, for every row.")
    return _frame({name: _column(list(cells)) for name, cells in columns.items()}, max(lengths.values(), default=0))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Text is shared with the table, not copied."""
    # pandas stores a row index that has no name under such a column name.
    kept = [n for n, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    frame = _frame({n: _arrow_column(table.column(n)) for n in kept}, table.num_rows)
    frame.columns = pd.Index([table.column_names[n] for n in kept])
    return frame


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of each frame in turn, numbered afresh. A column that a frame lacks has gaps there."""
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(frame.columns for frame in frames)):
        parts = [frame[name] if name in frame else pd.Series([None] * len(frame), dtype=object) for frame in frames]
        if len({part.dtype for part in parts}) > 1 and all(part.dtype == TEXT or part.isna().all() for part in parts):
            parts = [part.astype(TEXT) for part in parts]
        if len({part.dtype for part in parts}) == 1:
            columns[name] = pd.concat(parts, ignore_index=True)
        else:
            cells = chain.from_iterable(part.astype(object).where(part.notna(), None) for part in map(_listed, parts))
            columns[name] = _column(list(cells))
    return _frame(columns, sum(map(len, frames)))


def objects(cells: Sequence[Any]) -> "pd.Series[Any]":
    """The cells as they are, with no type inferred."""
    return pd.Series(np.fromiter(cells, object, len(cells)), dtype=object, copy=False)


@contextmanager
def building_cells() -> Iterator[None]:
    """Pause the cycle collector, which would double the time of making millions of lists and dicts that all live on."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def is_arrow_text(cells: "pd.Series[Any]") -> bool:
    return isinstance(cells.array, pd.arrays.ArrowExtensionArray) and pd.api.types.is_string_dtype(cells.dtype)


def has_holes(array: pa.Array) -> bool:
    """Whether any object in the array has a null field, which Arrow cannot tell from a key that was never there."""
    if pa.types.is_struct(array.type):
        return any(field.null_count > array.null_count or has_holes(field) for field in array.flatten())
    return pa.types.is_map(array.type) or (pa.types.is_nested(array.type) and has_holes(array.flatten()))


def _frame(columns: dict[Any, Any], length: int) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pd.RangeIndex(length), copy=False)


def _listed(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    return objects(cells.tolist())


def _column(cells: list[Any]) -> "pd.Series[Any]":
    kinds = set(map(type, cells))
    present = kinds - {type(None)}
    # Half of a surrogate pair, or an integer beyond 64 bits, can only be held as an object.
    with suppress(UnicodeEncodeError, OverflowError):
        if present == {str}:
            return _arrow_column(pa.chunked_array([cells], pa.large_string()))
        if present in ({int}, {bool}):
            return _arrow_column(pa.chunked_array([cells], pa.int64() if int in present else pa.bool_()))
    if present == {float} or (
        present == {int, float} and all(abs(cell) <= LARGEST_EXACT_FLOAT for cell in cells if type(cell) is int)
    ):
        return pd.Series(np.array(cells, float))
    if present and all(issubclass(kind, np.number | np.bool_) for kind in present):
        return _column([None if cell is None else cell.item() for cell in cells])
    return objects(cells)


def _arrow_column(cells: pa.ChunkedArray) -> "pd.Series[Any]":
    kind = cells.type
    if pa.types.is_dictionary(kind) and kind.value_type in _TEXTS:
        cells = cells.cast(pa.dictionary(kind.index_type, pa.large_string())).cast(kind := pa.large_string())
    if kind in _TEXTS:
        return pd.Series(pd.array(cells.cast(pa.large_string()), TEXT), copy=False)
    if pa.types.is_nested(kind):
        holes = any(map(has_holes, cells.chunks))
        if cells.get_total_buffer_size() > _LARGE_COLUMN_BYTES and not holes:
            return pd.Series(pd.arrays.ArrowExtensionArray(cells))  # Cells become lists as they are read.
        values = cells.to_pylist(maps_as_pydicts="lossy")
        return objects([_without_holes(value) for value in values] if holes else values)
    if cells.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        name = "boolean" if kind == pa.bool_() else str(kind).title().replace("Uint", "UInt")
        return pd.Series(cells.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(name)).array)
    series: pd.Series[Any] = cells.to_pandas()
    return series


def _without_holes(value: Any) -> Any:
    # Arrow gives every object in a column the keys of all the others, which would add arguments to tool calls.
    if isinstance(value, dict):
        return {key: _without_holes(each) for key, each in value.items() if each is not None}
    return [_without_holes(each) for each in value] if isinstance(value, list) else value
