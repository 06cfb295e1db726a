"""A user's data file as a DataFrame."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from evalkit.data.frames import from_arrow
from evalkit.data.limits import RowNamer, check_limits
from evalkit.data.numbers import as_numbers
from evalkit.data.readers.delimited import read_delimited
from evalkit.data.readers.excel import read_excel
from evalkit.data.readers.json_rows import read_json
from evalkit.data.readers.stream import TextFile
from evalkit.data.roles import find_column, role_of
from evalkit.data.structures import parse_structures
from evalkit.errors import InputError, did_you_mean
from evalkit.files import StrPath

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")


def read(
    path: StrPath,
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: str | int | None = None,
    numbers: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, JSON or JSON Lines file, gzipped or not, or a Parquet or Excel file.

    Cells of a CSV or a sheet stay text, as typed, and an empty one is a gap. Lists and conversations held as text
    become lists again. A line that cannot be read raises `InputError` with its number.

    Args:
        encoding: Of a text file, such as "cp1252", "cp949" or "utf-16".
        delimiter: Of a CSV. By default the comma, semicolon, tab or bar that fits its first rows.
        sheet: Of a workbook, by name or counting from 0. By default the only one that holds a dataset.
        numbers: Columns to turn into numbers, decimal commas included.

    >>> _ = Path("answers.csv").write_text("response;stars\\n007;4,5\\n")
    >>> read("answers.csv", numbers="stars").to_dict("records")
    [{'response': '007', 'stars': 4.5}]
    """
    frame = read_cells(path, encoding, delimiter, sheet)
    parse_structures(frame, {column: role_of(column) for column in frame.columns}, from_sheet=is_sheet(path))
    check_limits(frame, frame.columns, rows_of_file(path))
    for name in [numbers] if isinstance(numbers, str) else numbers:
        column = find_column(name, list(frame.columns), "numbers= names")
        frame[column] = as_numbers(frame[column])
    return frame


def read_cells(
    path: StrPath, encoding: str = "utf-8", delimiter: str | None = None, sheet: str | int | None = None
) -> pd.DataFrame:
    """The file's table, before any role is known."""
    if re.match(r"\w{2,}://", str(path)):
        raise InputError("A dataset's path must be on this machine. Download the file, or pass a DataFrame.")
    file, kind = Path(path).expanduser(), _kind(path)
    try:
        if not file.exists():
            nearby = [each.name for each in file.parent.iterdir()] if file.parent.is_dir() else []
            raise InputError(
                f"There is no file {file.name[:200]!r} at the path given.{did_you_mean(file.name, nearby)}"
            )
        if kind in _DELIMITED:
            return read_delimited(TextFile(file, encoding), delimiter)
        if kind in _JSON:
            return read_json(TextFile(file, encoding), lines=kind != ".json")
        if kind in _EXCEL:
            return read_excel(file, sheet)
        if kind in _PARQUET:
            return _read_parquet(file)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{file.name!r} is cut short or damaged: it cannot be unzipped. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file.name[:200]!r}: {error.strerror or 'it is damaged'}.") from None
    raise InputError(
        f"The name {file.name!r} does not say what format it has. evalkit reads files that end in .csv, .tsv, "
        ".json or .jsonl (each also with .gz after it), .parquet, .xlsx, .xls or .ods."
    )


def is_sheet(path: StrPath) -> bool:
    """Whether the format holds only flat cells, so that any list in it was written out as text."""
    return _kind(path) in (*_DELIMITED, *_EXCEL)


def rows_of_file(path: StrPath) -> RowNamer:
    return lambda position: f"data row {position + 1} of {Path(path).name!r}"


def _kind(path: StrPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        return from_arrow(pq.read_table(file) if file.is_dir() else pq.ParquetFile(file).read())
    except pa.ArrowException:
        raise InputError(f"{file.name!r} is cut short, damaged or not Parquet. Write or copy it again.") from None
