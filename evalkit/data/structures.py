"""Lists and conversations that a table holds as text, read back as what they were."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from evalkit.data.frames import is_arrow_text, objects
from evalkit.data.roles import role_of, spelling

_STRUCTURED = (
    "history",
    "messages",
    "intermediate_events",
    "tools",
    "tool_calls",
    "reference_tool_calls",
    "rubric_groups",
)
_OPENS = r"^\s*[\[{]"
_LIST_OF_TEXTS = r"""\[\s*["']"""
# numpy prints an array's elements with no commas, and Python would join two such texts into one.
_ELEMENT = re.compile(r"""('(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[\]})])(\s+(?=['"\[{]|array\())?""")
_NAMES = {"nan": None, "null": None, "true": True, "false": False}


def parse_structures(frame: pd.DataFrame, roles: Mapping[str, str | None], *, from_sheet: bool = False) -> None:
    """Parse in place the columns whose role, given by column, calls for a list. Other cells stay as they are.

    A sheet has no way but text to hold several references, so `from_sheet` looks for them in a `reference` too.
    """
    for column, role in roles.items():
        if role in _STRUCTURED:
            _parse_cells(frame, column, lambda value: isinstance(value, list | dict))
        elif role == "context" or (role == "reference" and _holds_several(frame, column, roles, from_sheet)):
            _parse_cells(frame, column, _is_texts)


def _holds_several(frame: pd.DataFrame, column: str, roles: Mapping[str, str | None], from_sheet: bool) -> bool:
    """Whether the column is named in the plural, or all its cells are lists in a task whose answers are not."""
    if role_of(column) and spelling(column).endswith("s"):
        return True
    responses = [frame[name] for name, role in roles.items() if role in ("response", "baseline_response")]
    return (
        from_sheet
        and bool(responses)
        and all(_is_texts(parse_literal(cell)) for cell in frame[column] if isinstance(cell, str))
        and not any(cells.astype(str).str.contains(_LIST_OF_TEXTS).any() for cells in responses)
    )


def may_be_structures(cells: "pd.Series[Any]") -> NDArray[np.bool_]:
    """False for each cell that is quickly seen to be prose."""
    if not is_arrow_text(cells):
        return np.ones(len(cells), bool)
    import pyarrow.compute as pc

    # pandas' own `str.match` would make a Python object of every cell.
    return np.asarray(pc.match_substring_regex(pa.array(cells.array), _OPENS).fill_null(False))


def _parse_cells(frame: pd.DataFrame, column: str, fits: Callable[[object], bool]) -> None:
    cells = frame[column]
    if not (cells.dtype == object or pd.api.types.is_string_dtype(cells.dtype)) or not may_be_structures(cells).any():
        return
    values, changed = cells.to_numpy(object, na_value=None).tolist(), False  # type: ignore[call-overload]
    for position, cell in enumerate(values):
        if type(cell) is str and fits(value := parse_literal(cell)):
            values[position], changed = value, True
    if changed:
        frame[column] = objects(values).set_axis(frame.index)


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def parse_literal(text: str) -> object:
    """The list or object that the text spells in JSON, or as Python or numpy prints it. Otherwise None."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(ValueError):
        return from_json(text)
    # The parser raises MemoryError for nesting past its own limit.
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of backslashes that start no escape.
        source = _ELEMENT.sub(lambda found: found[1] + ("," if found[2] else ""), text)
        return _literal(ast.parse(source, mode="eval").body)
    return None


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(elts) | ast.Tuple(elts):
            return [_literal(each) for each in elts]
        case ast.Dict(keys, values):
            return {_literal(key): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array"), [elements]):
            return _literal(elements)
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError("Not a literal.")
