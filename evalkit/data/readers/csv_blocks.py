"""The fast way through a CSV: Arrow's parser, wherever it gives what Python's would."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from evalkit.data.limits import MAX_CELL
from evalkit.data.readers.stream import Irregular, TextFile, parsed

_QUOTE, _NEWLINE = b'"\n'


def regular_columns(file: TextFile, delimiter: str, header_line: int, width: int) -> list[pa.ChunkedArray] | None:
    """The cells below the header, or None unless every row has `width` of them, all quoted by the book."""
    from pyarrow import csv

    names = [str(n) for n in range(width)]

    def read(block: bytes) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )

    try:
        tables = [table for _, table in parsed(_whole_rows(file, ord(delimiter), header_line), read)]
    except (Irregular, ValueError):
        return None
    # Not `slice`: some releases of Arrow garble a sliced column of text when its empty cells are made gaps.
    tables[0] = tables[0].take(np.arange(1, len(tables[0])))
    return list(pa.concat_tables(tables).columns)


def _whole_rows(file: TextFile, delimiter: int, header_line: int) -> Iterator[bytes]:
    """Blocks that start and end outside any quoted cell."""
    rest = b""
    for number, block in enumerate(file.blocks()):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = rest + (block if number else block.split(b"\n", header_line - 1)[-1])
        signs = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(signs == _QUOTE)
        opening, closing = quotes[::2], quotes[1::2]
        beside = np.concatenate([signs[opening[opening > 0] - 1], signs[closing[closing < len(signs) - 1] + 1]])
        if len(block) > MAX_CELL or not ((beside == delimiter) | (beside == _NEWLINE) | (beside == _QUOTE)).all():
            raise Irregular
        end = len(block)
        while (before := int(np.searchsorted(quotes, end))) % 2:  # Back to the start of the row that is still open.
            end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
        rest = block[end:]
        if end:
            yield block[:end]
    if rest:
        raise Irregular
