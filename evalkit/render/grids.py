"""Run-level figures named `name[row]` or `name[row][column]`, gathered into tables."""

import re
from collections.abc import Mapping
from typing import Any

_INDEXED = re.compile(r"([^\[\]]+)\[(.*?)\](?:\[(.*)\])?(/failed)?", re.DOTALL)
_MOST = 24

Cells = dict[str, dict[str, float]]


def grids(figures: Mapping[str, float | str]) -> tuple[dict[str, float | str], list[dict[str, Any]]]:
    """The figures that stand alone; and one table of all `name[row]`, then a matrix per `name[row][column]`."""
    alone: dict[str, float | str] = {}
    tables: dict[str, Cells] = {"": {}}
    for key, value in figures.items():
        if isinstance(value, str) or not (found := _INDEXED.fullmatch(key)):
            alone[key] = value
        elif not found[4]:
            name, row, column = found.group(1, 2, 3)
            title, column = ("", name) if column is None else (name, column)
            tables.setdefault(title, {}).setdefault(row, {})[column] = value
    return alone, [_table(title, cells) for title, cells in tables.items() if cells]


def _table(title: str, cells: Cells) -> dict[str, Any]:
    fullest = sorted(cells.values(), key=len, reverse=True)
    columns = list(dict.fromkeys(column for row in fullest for column in row))
    square = bool(title) and not cells.keys().isdisjoint(columns)
    if square:  # Like labels then meet on the diagonal.
        columns = list(dict.fromkeys([*cells, *columns]))

    def tint(row: str, column: str) -> str | None:
        if not square or (value := cells[row].get(column, 0)) <= 0:
            return None
        share = value / sum(map(abs, cells[row].values()))
        return f"rgba({'39,170,115' if row == column else '235,80,75'},{0.08 + 0.32 * share:.2f})"

    shown = columns[:_MOST]
    return {
        "title": title,
        "columns": shown,
        "rows": [(row, [(cells[row].get(each), tint(row, each)) for each in shown]) for row in list(cells)[:_MOST]],
        "cut": max(len(cells), len(columns)) > _MOST,
    }
