"""JSON and JSON Lines."""

import json
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic_core import from_json

from evalkit.data.frames import building_cells, from_arrow, from_columns, from_rows, stack
from evalkit.data.limits import TOO_DEEP
from evalkit.data.readers.json_blocks import BlockReader
from evalkit.data.readers.stream import MAX_LINE, TextFile, parsed
from evalkit.data.roles import role_of
from evalkit.errors import InputError

_SAMPLE_BYTES = 2**16
_CORE = ("prompt", "response", "reference", "messages")
_EXAMPLE = '{"prompt": "...", "response": "..."}'


@building_cells()
def read_json(file: TextFile, *, lines: bool) -> pd.DataFrame:
    """Programs mix up the two endings, so the first lines decide which of the two a file is."""
    with file.text() as stream:
        starts = (line.strip() for line in iter(lambda: stream.readline(MAX_LINE), ""))
        first = next(filter(None, starts), "")
        if lines:
            one_to_a_line = first != "{" and not first.startswith("[")
        else:
            one_to_a_line = first.startswith("{") and first.endswith("}") and any(starts)
    if not first:
        raise InputError(f"{file} is empty. It needs at least one row.")
    if "\0" in first[:2]:
        raise file.undecodable()
    if one_to_a_line:
        return _read_lines(file)
    with file.text() as stream:
        try:
            return _table(_parse(stream.read()), file)
        except json.JSONDecodeError as error:
            raise file.broken(error.lineno, _invalid(error)) from None
        except RecursionError:
            raise InputError(f"A value in {file} {TOO_DEEP}") from None


def _read_lines(file: TextFile) -> pd.DataFrame:
    blocks = file.blocks()
    first, second = next(blocks), next(blocks, None)
    if second is None:
        return from_rows(_rows(first, file, 0))
    tables: list[pa.Table] = []
    frames: list[pd.DataFrame] = []
    reader = BlockReader()
    reader.learn(_rows(first[: first.find(b"\n", _SAMPLE_BYTES) + 1], file, 0))
    for number, (block, table) in enumerate(parsed(chain([first, second], blocks), reader.read)):
        if frames or (table is None and (table := reader.read(block)) is None):
            rows = _rows(block, file, number)
            reader.learn(rows)
            if frames or (table := reader.read(block)) is None:
                reader.give_up()  # Once a block proves too irregular for Arrow, so will the rest.
                frames.append(from_rows(rows))
                continue
        tables.append(table)
    try:
        regular = [pa.concat_tables(tables, promote_options="permissive")] if tables else []
    except pa.ArrowInvalid:  # Long integers in one block and fractions in another.
        regular = tables
    return stack([*map(from_arrow, regular), *frames])


def _rows(block: bytes, file: TextFile, number: int) -> list[dict[str, Any]]:
    """The rows of the file's block with this number."""
    rows = []
    for position, line in enumerate(block.splitlines(), 1):
        try:
            row = from_json(line)
        except ValueError:
            row = None
        if type(row) is not dict and isinstance(row := _odd_line(line, file), str):
            raise file.broken(position + sum(len(each.splitlines()) for each in islice(file.blocks(), number)), row)
        if row is not None:
            rows.append(row)
    return rows


def _odd_line(line: bytes, file: TextFile) -> dict[str, Any] | str | None:
    """The row on a line that the fast parser refused, or what is wrong with it. None for a blank line."""
    if len(line) >= MAX_LINE:
        return f"is longer than the limit of {MAX_LINE:,} bytes. Shorten it or drop the row."
    try:
        if not (text := line.decode("utf-8-sig").strip()):
            return None
        row = _parse(text)
    except UnicodeError:
        raise file.undecodable() from None
    except json.JSONDecodeError as error:
        return f"{_invalid(error)} Each line must hold one whole row."
    except RecursionError:
        return TOO_DEEP
    return row if isinstance(row, dict) else f"is not a row. Each line must be an object, such as {_EXAMPLE}."


def _parse(text: str) -> Any:
    with suppress(ValueError, TypeError):
        return from_json(text)
    # The standard parser also takes half a surrogate pair, which a reply cut short may end with, and raw tabs.
    return json.loads(text, strict=False, parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits)


def _invalid(error: json.JSONDecodeError) -> str:
    near = " ".join(error.doc[max(error.pos - 20, 0) : error.pos + 20].split())
    return f"is not valid JSON at column {error.colno}, near {near!r}: {error.msg.removesuffix(' at').lower()}."


def _table(document: Any, file: TextFile) -> pd.DataFrame:
    """A list of rows, bare or under one key; or columns, in any of the ways that pandas writes them."""
    if isinstance(document, list):
        for number, row in enumerate(document, 1):
            if not isinstance(row, dict):
                raise InputError(f"Entry {number} of {file} is not a row. Each must be an object, such as {_EXAMPLE}.")
        return from_rows(document)
    if isinstance(document, dict) and document:
        values, named = list(document.values()), any(role_of(key) in _CORE for key in document)
        match document:
            case {"columns": list(names), "data": list(rows)} if all(_is_row_of(names, row) for row in rows):
                return from_rows([dict(zip(names, row, strict=True)) for row in rows])
        if named and any(isinstance(value, str) and role_of(key) in _CORE for key, value in document.items()):
            return from_rows([document])
        lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(lists) == 1 and not named:
            return _table(lists[0], file)
        if all(isinstance(value, list) for value in values) and (named or not lists):
            return from_columns(document)
        if all(isinstance(value, dict) for value in values):
            if named or all(key.isdigit() for key in values[0]):
                labels = dict.fromkeys(chain.from_iterable(values))
                return from_columns({name: [cells.get(label) for label in labels] for name, cells in document.items()})
            return from_rows(values)
    raise InputError(f"{file} does not hold one table. Write a list of rows, such as [{_EXAMPLE}].")


def _is_row_of(names: list[Any], row: object) -> bool:
    return isinstance(row, list) and len(row) == len(names)
