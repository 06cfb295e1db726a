"""From the rows of a CSV or a sheet, as people lay them out, to a table."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import pandas as pd
import pyarrow as pa

from evalkit.data.frames import from_arrow
from evalkit.data.roles import role_of, spelling
from evalkit.errors import InputError

Cells = Sequence[str]

HEAD_ROWS = 50
"""How many rows with something in them are looked at to find the header."""


_CORE = {"prompt", "response", "reference"}


def is_blank(row: Cells) -> bool:
    return not any(map(str.strip, row))


def roles_named(row: Cells) -> int:
    return len({role_of(cell) for cell in row if len(cell) < 40} - {None})


def find_header(head: Sequence[Cells]) -> int:
    """Which of a table's first rows names its columns. What stands above it is a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = max(Counter(filled).items(), key=lambda each: (each[1], each[0]))[0]
    named = [roles_named(row) for row in head]
    # A title leaves most columns empty. Where it does not, the names of roles show the header below it.
    first = next(n for n, count in enumerate(filled) if 2 * count > usual or named[n] == count)
    for n in range(first, min(first + 10, len(head))):
        # "question" and "answer" could as well be the first row under a header that names no role.
        if named[n] > 1 and (n == first or filled[n] > filled[first] or _CORE & set(map(spelling, head[n]))):
            return n
    return first


def to_table(header: Cells, columns: Sequence[pa.ChunkedArray], file: str) -> pd.DataFrame:
    """Name the columns, and turn empty cells into gaps. Blank rows and repeats of the header are not data."""
    import pyarrow.compute as pc

    names = [normalize("NFC", " ".join(cell.replace("\ufeff", "").split())) for cell in header]
    names += [""] * (len(columns) - len(names))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"Two columns of {file} are named {repeated[0]!r}. Rename or drop one.")
    kept, blank, headers = {}, True, len(header) > 1
    for number, (name, cells) in enumerate(zip(names, columns, strict=False), 1):
        empty = pc.equal(cells, "")
        spaces = pc.or_(empty, pc.utf8_is_space(cells))
        # In a file of one column, "" is how a gap is told from a blank line.
        blank = pc.and_(blank, spaces if len(columns) > 1 else pc.and_not(spaces, empty))
        if name:
            # Files joined end to end repeat the header, and the byte-order mark before it.
            spelled = header[number - 1]
            headers = pc.and_(headers, pc.or_(pc.equal(cells, spelled), pc.equal(cells, f"\ufeff{spelled}")))
        if name or not pc.all(spaces, min_count=0).as_py():
            kept[name or f"column_{number}"] = pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells
    table, skipped = pa.table(kept), pc.or_(blank, headers)
    return from_arrow(table.filter(pc.invert(skipped)) if pc.any(skipped).as_py() else table)


def to_columns(rows: Sequence[Cells], width: int) -> list[pa.ChunkedArray]:
    return [pa.chunked_array([[row[n] for row in rows]], pa.large_string()) for n in range(width)]
