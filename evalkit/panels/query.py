"""Filtering and sorting a result's rows, quickly enough to follow each click at 100,000 of them."""

import operator
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset, Positions
from evalkit.data.numbers import as_numbers
from evalkit.errors import InputError
from evalkit.results.bins import Mask
from evalkit.results.result import Result
from evalkit.results.summary import slices

MOST_VALUES = 40
_TESTS = {"<=": operator.le, ">=": operator.ge, "!=": operator.ne, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_CONDITION = re.compile(rf"({'|'.join(_TESTS)})?\s*([-+]?(?:\d+\.?\d*|\.\d+))")


class Columns:
    """One dataset's columns, each prepared once, when it is first searched or sorted."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.values, self.ranks, self._texts = cache(self._values), cache(self._ranks), cache(self._as_arrow)

    def searching(self, columns: Sequence[str], text: str) -> Mask:
        """The rows that hold the text in any of these columns, in any letter case."""
        found = np.zeros(len(self._dataset), bool)
        for column in columns:
            found |= np.asarray(pc.match_substring(self._texts(column), text, ignore_case=True).fill_null(False))
        return found

    def matching(self, column: str, condition: str) -> Mask:
        """`condition` is a comparison such as ">= 4" for numbers, or else text to look for."""
        parsed = _CONDITION.fullmatch(condition.strip())
        if parsed and (parsed[1] or pd.api.types.is_numeric_dtype(self._dataset.frame[column])):
            numbers = as_numbers(self._dataset.frame[column])
            return np.asarray(_TESTS[parsed[1] or "="](numbers, float(parsed[2])) & ~np.isnan(numbers))
        return self.searching([column], condition.strip())

    def _values(self, column: str) -> dict[str, Positions] | None:
        """The rows of each value, where there are few enough values to list."""
        if not has_few_values(self._dataset, column):
            return None
        return {value_label(value): rows for value, rows in slices(self._dataset, column)}

    def _ranks(self, column: str) -> Any:
        """Numbers that sort as the column does; NaN for gaps."""
        try:
            as_numbers(self._dataset.frame[column].head(100))  # Text shows itself early.
            return as_numbers(self._dataset.frame[column])
        except InputError:
            texts = self._texts(column)
            ranks = pc.rank(pc.ascii_lower(texts), tiebreaker="dense")
            return np.where(np.asarray(texts.is_null()), np.nan, np.asarray(ranks))

    def _as_arrow(self, column: str) -> Any:
        cells = self._dataset.frame[column]
        if isinstance(cells.dtype, pd.StringDtype):
            return pa.array(cells)
        texts = Dataset(cells.to_frame("cells"), {}).texts("cells")
        return pa.array([text and text.encode(errors="replace") for text in texts], pa.large_string())


def own_columns(result: Result) -> list[str]:
    """The table's columns, apart from the details of verdicts."""
    details = tuple(f"{name}/" for name in result.records)
    outputs = [column for record in result.records.values() for column in record.outputs.values()]
    return [each for each in result.table.columns if each in outputs or not str(each).startswith(details)]


def slicers(result: Result) -> list[tuple[str, Any]]:
    """Dropdown options for the columns that cut the rows into a few slices."""
    dataset = result.dataset
    names = (name for name in own_columns(result) if name not in map(dataset.roles.get, ("candidate", "response")))
    return [("nothing", ""), *((str(name), name) for name in names if has_few_values(dataset, name, repeated=True))]


def has_few_values(dataset: Dataset, column: str, repeated: bool = False) -> bool:
    # The first rows rule out free text, without reading it all.
    for cells in (dataset.frame[column].head(500), dataset.frame[column]):
        count = (cells.astype(str) if cells.dtype == object else cells).nunique(dropna=False)
        if count > MOST_VALUES or max(map(len, map(str, cells.head(50)))) > 80:
            return False
    return not repeated or 1 < count <= len(dataset) / len(dataset.candidates) * 0.7


def value_label(value: object) -> str:
    text = as_text(value)
    return "(missing)" if text is None else text or "(empty)"
