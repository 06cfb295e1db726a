"""Excel and OpenDocument workbooks."""

from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from evalkit.data.readers.grid import HEAD_ROWS, Cells, find_header, is_blank, roles_named, to_columns, to_table
from evalkit.errors import InputError, did_you_mean, require_extra

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


def read_excel(file: Path, sheet: str | int | None) -> pd.DataFrame:
    require_extra("excel", "python_calamine", "Reading a workbook", "Or save the sheet as CSV.")
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(file) as workbook:
            sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if sheet is None:
                names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            else:
                names = [_named(sheet, [each.name for each in sheets], file)]
            loaded = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            tables = {each.name: rows for each in loaded if (rows := _rows(each))}
    except CalamineError:
        raise InputError(
            f"{file.name!r} is not a workbook, is damaged or locked with a password, or has a stray cell at the far "
            "corner of a sheet. Copy its table to a new workbook."
        ) from None
    if not tables:
        raise InputError(f"{file.name!r} has an empty sheet. It needs a header and at least one row.")
    datasets = [name for name, rows in tables.items() if roles_named(rows[0]) and len(rows) > 1] or list(tables)
    if len(datasets) > 1:
        raise InputError(
            f"{file.name!r} has the sheets {', '.join(map(repr, datasets))}. "
            f"Choose one: ek.read({file.name!r}, sheet={datasets[0]!r})."
        )
    header, *body = tables[datasets[0]]
    return to_table(header, to_columns(body, len(header)), repr(file.name))


def _named(sheet: str | int, names: list[str], file: Path) -> str:
    if sheet in names:
        return str(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    raise InputError(
        f"{file.name!r} has no sheet {sheet!r}.{did_you_mean(str(sheet), names)} It has {', '.join(map(repr, names))}."
    )


def _rows(sheet: "CalamineSheet") -> list[Cells]:
    """The header and the rows below it."""
    grid = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged over several rows, such as one prompt beside its responses, belongs to each that has other cells.
    in_use = [not is_blank(row) for row in grid]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for below in range(top + 1, min(bottom + 1, len(grid))):
            if in_use[below] and left < len(grid[below]):
                grid[below][left] = grid[top][left]
    rows: list[Cells] = [row for row, used in zip(grid, in_use, strict=True) if used]
    return rows[find_header(rows[:HEAD_ROWS]) :] if rows else []


def _shown(value: object) -> str:
    """The cell as text, so that a workbook and a CSV saved from it give the same table."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        # Excel keeps 15 digits. What lies beyond them is rounding error from its formulas.
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
