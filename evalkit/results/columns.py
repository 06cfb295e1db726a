"""A DataFrame as Arrow files in a zip archive and back, with every value and type as it was."""

import json
from contextlib import suppress
from typing import Any
from zipfile import ZipFile

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from evalkit.data.frames import building_cells, objects
from evalkit.results.values import decode, encode

Entry = dict[str, Any]
"""Where and how one column is stored."""

_CELLS_AT_ONCE = 256
_LARGE_BYTES = 2**25  # Past this, speed matters more than the size of the file.
_TAGGED = "!"


@building_cells()
def write_frame(archive: ZipFile, frame: pd.DataFrame) -> Entry:
    return {
        "index": _write_index(archive, frame.index),
        "names": _write_index(archive, frame.columns),
        "columns": [_write(archive, cells) for _, cells in frame.items()],
    }


@building_cells()
def read_frame(archive: ZipFile, entry: Entry) -> pd.DataFrame:
    frame = pd.DataFrame({n: _read(archive, each) for n, each in enumerate(entry["columns"])}, copy=False)
    frame.index, frame.columns = _read_index(archive, entry["index"]), _read_index(archive, entry["names"])
    return frame


def _write_index(archive: ZipFile, index: "pd.Index[Any]") -> Entry:
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step], "names": list(index.names)}
    levels = (index.get_level_values(n) for n in range(index.nlevels))
    return {
        "levels": [_write(archive, pd.Series(level, dtype=level.dtype)) for level in levels],
        "names": list(index.names),
        "freq": getattr(index, "freqstr", None) if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) else None,
    }


def _read_index(archive: ZipFile, entry: Entry) -> "pd.Index[Any]":
    if "range" in entry:
        return pd.RangeIndex(*entry["range"]).set_names(entry["names"])
    levels = [_read(archive, each) for each in entry["levels"]]
    indexes = [pd.Index(level, dtype=level.dtype, tupleize_cols=False) for level in levels]
    if len(indexes) > 1:
        return pd.MultiIndex.from_arrays(indexes, names=entry["names"])
    index: Any = indexes[0].set_names(entry["names"])
    if entry["freq"]:
        with suppress(ValueError):  # The name of a calendar with holidays does not say which they are.
            index.freq = entry["freq"]
    return index  # type: ignore[no-any-return]


def _write(archive: ZipFile, cells: "pd.Series[Any]") -> Entry:
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _write_index(archive, dtype.categories)
        return {"as": "category", "codes": _write(archive, cells.cat.codes), "of": categories, "ordered": dtype.ordered}
    if isinstance(dtype, pd.ArrowDtype):
        return {"as": "arrow", "file": _put(archive, pa.array(cells.array))}
    entry: Entry = {"dtype": dtype.name}
    if isinstance(dtype, pd.StringDtype):
        entry["storage"] = dtype.storage
    elif isinstance(dtype, pd.SparseDtype):
        dense = cells.sparse.to_dense()  # type: ignore[attr-defined]
        return {"as": "sparse", "dense": _write(archive, dense), "fill": dtype.fill_value}
    with suppress(pa.ArrowException, UnicodeError, TypeError):
        if dtype != np.dtype(object):
            array = pa.array(cells.array if pd.api.types.is_extension_array_dtype(dtype) else cells.to_numpy())
            if not isinstance(array.type, pa.BaseExtensionType):
                return entry | {"as": "typed", "file": _put(archive, array)}
        elif set(map(type, cells.to_numpy())) <= {str, type(None)}:
            return {"as": "text", "file": _put(archive, pa.array(cells.to_numpy(), pa.large_string()))}
    values = cells.tolist()
    batches = (_dump(values[start : start + _CELLS_AT_ONCE]) for start in range(0, len(values), _CELLS_AT_ONCE))
    return entry | {"as": "json", "file": _put(archive, pa.array(batches, pa.large_binary()))}


def _read(archive: ZipFile, entry: Entry) -> "pd.Series[Any]":
    if entry["as"] == "category":
        kind = pd.CategoricalDtype(_read_index(archive, entry["of"]), entry["ordered"])
        return pd.Series(pd.Categorical.from_codes(_read(archive, entry["codes"]), dtype=kind))
    if entry["as"] == "sparse":
        return pd.Series(pd.arrays.SparseArray(_read(archive, entry["dense"]), fill_value=entry["fill"]))
    stored = _get(archive, entry["file"])
    if entry["as"] == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(stored))
    if entry["as"] == "text":
        return pd.Series(stored.to_numpy(), dtype=object, copy=False)
    if entry["as"] == "json":
        cells = objects([cell for batch in stored for cell in _load(batch.as_py())])
        return cells if entry["dtype"] == "object" else cells.astype(_dtype(entry))
    series: pd.Series[Any]
    if pa.types.is_timestamp(stored.type):
        series = stored.to_pandas()  # Arrow holds the time zone, which its name alone may not give back.
    elif hasattr(dtype := _dtype(entry), "__from_arrow__"):
        series = pd.Series(dtype.__from_arrow__(stored), copy=False)
    else:
        series = pd.Series(np.array(stored.to_numpy(), dtype), copy=False)
    return series


def _dtype(entry: Entry) -> Any:
    if "storage" in entry:
        return pd.StringDtype(entry["storage"], np.nan if entry["dtype"] == "str" else pd.NA)
    with suppress(TypeError):  # The type belongs to a package that is not loaded here.
        return pd.api.types.pandas_dtype(entry["dtype"])
    return object


def _dump(cells: list[Any]) -> bytes:
    """Plain JSON where that gives the same cells back, since it is many times faster."""
    with suppress(TypeError, ValueError, RecursionError):
        text = orjson.dumps(cells, option=orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS)
        if orjson.loads(text) == cells:
            return text
    return (_TAGGED + json.dumps(encode(cells), separators=(",", ":"))).encode()


def _load(text: bytes) -> Any:
    return decode(json.loads(text[1:])) if text.startswith(_TAGGED.encode()) else orjson.loads(text)


def _put(archive: ZipFile, cells: pa.Array | pa.ChunkedArray) -> str:
    name, table = f"columns/{len(archive.filelist)}.arrow", pa.table({"cells": cells})
    options = pa.ipc.IpcWriteOptions(compression="lz4" if cells.nbytes > _LARGE_BYTES else "zstd")
    with (
        archive.open(name, "w", force_zip64=True) as member,
        pa.ipc.new_stream(member, table.schema, options=options) as writer,
    ):
        writer.write_table(table, max_chunksize=2**16)
    return name


def _get(archive: ZipFile, name: str) -> pa.ChunkedArray:
    cells = pa.ipc.open_stream(archive.read(name)).read_all().column(0)
    cells.validate(full=True)
    return cells
