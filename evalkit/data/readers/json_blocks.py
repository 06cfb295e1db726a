"""The fast way through a large JSON Lines file: Arrow's parser, wherever it gives what Python's would."""

import re
from itertools import chain
from typing import Any

import pyarrow as pa

from evalkit.data.frames import LARGEST_EXACT_FLOAT, has_holes
from evalkit.data.limits import MAX_DEPTH
from evalkit.data.readers.stream import Irregular

_NULL_LINE = re.compile(rb"^\s*null", re.MULTILINE)
_SCALARS = {
    frozenset(): pa.null(),
    frozenset([str]): pa.large_string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}


class BlockReader:
    """Left to infer types, Arrow turns text into dates and long integers into floats. So it is told them."""

    def __init__(self) -> None:
        self._schema: pa.Schema | None = pa.schema([])

    def learn(self, rows: list[dict[str, Any]]) -> None:
        """Widen the types to hold these rows as well, or give up if no types can."""
        if self._schema is None:
            return
        try:
            names = dict.fromkeys(chain.from_iterable(rows))
            seen = pa.schema([(name, _type([row.get(name) for row in rows], MAX_DEPTH)) for name in names])
            self._schema = pa.unify_schemas([self._schema, seen], promote_options="permissive")
        except (Irregular, UnicodeError, pa.ArrowException):
            self.give_up()

    def give_up(self) -> None:
        self._schema = None

    def read(self, block: bytes) -> pa.Table | None:
        """The block's rows, or None where the types learnt so far would not keep every value as it is."""
        from pyarrow import json

        # Some releases of Arrow take a line that says `null` for a row of gaps.
        if not (schema := self._schema) or _NULL_LINE.match(block):
            return None
        try:
            table = json.read_json(
                pa.BufferReader(block),
                json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                json.ParseOptions(schema, unexpected_field_behavior="error"),
            )
            table.validate(full=True)  # The parser does not look at the UTF-8.
        except pa.ArrowException:
            return None
        if all(column.null_count for column in table.columns) and _NULL_LINE.search(block):
            return None
        chunks = (chunk for column in table.columns for chunk in column.chunks)
        return None if any(has_holes(chunk) or _may_round(chunk) for chunk in chunks) else table


def _type(values: list[Any], levels: int) -> pa.DataType:
    present = [value for value in values if value is not None]
    kinds = frozenset(map(type, present))
    if kinds in _SCALARS:
        return _SCALARS[kinds]
    if levels and kinds == {list}:
        return pa.list_(_type(list(chain.from_iterable(present)), levels - 1))
    if levels and kinds == {dict} and len(set(map(tuple, present))) == 1:
        return pa.struct([(key, _type([value[key] for value in present], levels - 1)) for key in present[0]])
    raise Irregular


def _may_round(array: pa.Array) -> bool:
    """Whether it holds a number too large for a float to keep each digit."""
    if pa.types.is_struct(array.type):
        return any(map(_may_round, array.flatten()))
    if pa.types.is_list(array.type):
        return _may_round(array.flatten())
    if pa.types.is_floating(array.type):
        return bool((abs(array.to_numpy(zero_copy_only=False)) >= LARGEST_EXACT_FLOAT).any())
    return False
