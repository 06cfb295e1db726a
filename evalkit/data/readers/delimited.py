"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import pandas as pd
import pyarrow as pa

from evalkit.data.limits import MAX_CELL, TOO_LONG
from evalkit.data.readers.csv_blocks import regular_columns
from evalkit.data.readers.grid import HEAD_ROWS, Cells, find_header, is_blank, roles_named, to_columns, to_table
from evalkit.data.readers.stream import TextFile
from evalkit.errors import InputError

_ROWS_AT_ONCE = 10_000
_HEAD_CHARACTERS = 2**20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: Cells
    header_line: int
    """The line on which the header starts."""
    width: int
    spaced: bool
    """Whether a space follows each delimiter, as when typed by hand."""
    fit: tuple[int, bool, int]
    """Higher where this delimiter explains the first rows better."""


def read_delimited(file: TextFile, delimiter: str | None) -> pd.DataFrame:
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"delimiter= takes one character, such as ';' or '\\t', not {delimiter!r}.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))  # The module has only this one, shared, setting.
    with file.text() as stream:
        head = io.StringIO(stream.read(_HEAD_CHARACTERS)).readlines()
    if head and "\0" in head[0]:
        raise file.undecodable()
    if head and (hint := _EXCEL_HINT.match(head[0])):
        head[0], delimiter = "\n", delimiter or hint[1]
    choices = delimiter or ("\t,;|" if ".tsv" in file.path.name.lower() else ",;\t|")
    layouts = [layout for each in choices if (layout := _layout(head, each))]
    if not layouts:
        raise InputError(f"{file} is empty. It needs a header and at least one row.")
    layout = max(layouts, key=lambda each: each.fit)
    try:
        regular = None if layout.spaced else regular_columns(file, layout.delimiter, layout.header_line, layout.width)
        columns = regular or _columns(file, layout, quoted=True)
    except InputError:
        # Many programs write TSV with no quoting, so a cell may start with a quotation mark that is its own.
        if layout.delimiter == "\t":
            with suppress(InputError):
                return to_table(layout.header, _columns(file, layout, quoted=False), str(file))
        raise
    return to_table(layout.header, columns, str(file))


def _layout(lines: list[str], delimiter: str) -> _Layout | None:
    reader, rows, starts, line = csv.reader(lines, delimiter=delimiter), [], [], 1
    with suppress(csv.Error):  # The full reading reports it, with its line.
        for row in reader:
            if not is_blank(row):
                rows.append(row)
                starts.append(line)
            line = reader.line_num + 1
            if len(rows) == HEAD_ROWS:
                break
    if not rows:
        return None
    at = find_header(rows)
    header, body = rows[at], rows[at + 1 :]
    spaced = all(cell.startswith(" ") for cell in header[1:]) and any(
        cell[:1] == " " for row in body for cell in row[1:]
    )
    if spaced:
        header = next(csv.reader(lines[starts[at] - 1 :], delimiter=delimiter, skipinitialspace=True))
    # A delimiter may end the header but not the rows, or every row but not the header.
    named = max(n for n, cell in enumerate(header, 1) if cell.strip())
    widths = {len(row) for row in body}
    even = len(widths) == 1 and min(widths) >= named and all(is_blank(row[len(header) :]) for row in body)
    width = min(widths) if even and len(body) > 1 else len(header)
    return _Layout(delimiter, header, starts[at], width, spaced, (roles_named(header), even and named > 1, named))


def _columns(file: TextFile, layout: _Layout, *, quoted: bool) -> list[pa.ChunkedArray]:
    parts = [to_columns([], layout.width)]
    with file.text() as stream:
        rows = _rows(file, islice(stream, layout.header_line - 1, None), layout, quoted)
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            parts.append(to_columns(batch, layout.width))
    return [pa.chunked_array([part[n].chunk(0) for part in parts]) for n in range(layout.width)]


def _rows(file: TextFile, lines: Iterable[str], layout: _Layout, quoted: bool) -> Iterator[Cells]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=layout.delimiter, quoting=quoting, skipinitialspace=layout.spaced, strict=True)
    width, done = layout.width, 0
    try:
        next(reader)
        done = reader.line_num
        for row in reader:
            if len(row) == width:
                yield row
            elif not is_blank(row):
                fix = (
                    f"Put a cell that holds {layout.delimiter!r} in double quotes."
                    if len(row) > width
                    else "Complete or remove the line. A cell that holds a line break needs double quotes around it."
                )
                cells = f"{len(row)} cell{'s' * (len(row) > 1)}"
                problem = f"has {cells}, starting with {row[0][:30]!r}, and the table has {width} columns. {fix}"
                raise file.broken(layout.header_line + done, problem)
            done = reader.line_num
    except csv.Error as error:
        problem = (
            f"has a cell that {TOO_LONG}"
            if "limit" in str(error)
            else 'has a quoted cell that is not closed properly. Inside one, write each quotation mark twice ("").'
        )
        raise file.broken(layout.header_line + done, problem) from None
