"""What a user's code is given for a row, and what it may give back."""

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
from pydantic import FiniteFloat, model_validator

from evalkit.data.cells import as_text, plain
from evalkit.data.dataset import Dataset, Row, missing_cell
from evalkit.errors import RowError, without_paths, without_secrets
from evalkit.metrics.metric import Metric
from evalkit.metrics.verdict import Scale, Verdict

Instance = dict[str, Any]

TEXT_ROLES = ("system", "context", "prompt", "response", "baseline_response", "reference")
_RETURNS = "Return a number, a bool or {'score': ..., 'explanation': ...}."


class CustomMetric(Metric):
    """A metric that runs the user's code."""

    details: ClassVar[tuple[str, ...]] = ("explanation",)

    inputs: tuple[str, ...] = ()
    """The roles or columns that the code is given, all required. By default it gets every one."""
    score_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The lowest and highest score. It makes intervals exact, and a score outside it fails the row."""
    best: FiniteFloat | None = None
    """The best score, where it is not the highest."""

    @model_validator(mode="after")
    def _range_holds_best(self) -> Self:
        low, high = self.score_range or (-math.inf, math.inf)
        if low >= high or not (self.best is None or low <= self.best <= high):
            raise ValueError("Give score_range as (lowest, highest), with best inside it.")
        return self

    @property
    def needs(self) -> tuple[str, ...]:
        return self.inputs

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        # Which other columns the code looks at is unknown, and a shared page must not show them on a guess.
        return self.inputs or tuple(role for role in ("prompt", "response", "reference") if role in dataset)

    @property
    def scale(self) -> Scale:
        low, high = self.score_range or (None, None)
        return Scale(low, high, high if self.best is None else self.best)

    def instances(self, rows: Dataset) -> Iterator[Instance]:
        """Each row as a dict of roles and columns. A text role with a gap is left out, so code that needs it fails."""
        names = self._given(rows)
        columns = [_cells(rows, name) for name in names]
        instances = (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
        gaps = any(name in TEXT_ROLES and None in cells for name, cells in zip(names, columns, strict=True))
        return map(_without_gaps, instances) if gaps else instances

    def instance(self, row: Row) -> Instance:
        """One row's dict. Raises `RowError` where it cannot be scored."""
        instance = _without_gaps({name: _cell(name, row.get(name)) for name in self._given(row.dataset)})
        self.refuse_unanswered(instance, row.dataset)
        return instance

    def refuse_unanswered(self, instance: Instance, rows: Dataset) -> None:
        """A missing response is a failure, whatever default the code would put in its place."""
        if "response" not in instance and "response" in self._given(rows) and not instance.get("tool_calls"):
            raise RowError(missing_cell(rows, "response"))

    def verdict(self, returned: object) -> Verdict:
        score, explanation = self.read(returned)
        return Verdict(score, None, explanation)

    def read(self, returned: object) -> tuple[float, str | None]:
        """The score and explanation in what the code returned. Raises `RowError` for anything that is not a score."""
        score, explanation = returned, None
        if type(returned) not in (float, bool, int):
            if isinstance(returned, Mapping):
                if "score" not in returned:
                    raise RowError(f"The function returned a dict without 'score'. {_RETURNS}")
                score, explanation = returned["score"], as_text(returned.get("explanation"))
            if not isinstance(score, Real | Decimal | np.bool_):
                what = "None" if score is None else f"a {type(score).__name__}"
                raise RowError(f"The function gave {what} as the score. {explanation or _RETURNS}")
        try:
            number = float(score)  # type: ignore[arg-type]
        except (OverflowError, ValueError):
            number = math.nan
        low, high = self._bounds
        if not (math.isfinite(number) and low <= number <= high):
            why = f"outside the range {low:g} to {high:g}" if math.isfinite(number) else "not a finite number"
            raise RowError(f"The function gave the score {number:g}, which is {why}.")
        return number, explanation

    def _given(self, rows: Dataset) -> list[str]:
        return list(self.inputs or dict.fromkeys([*rows.roles, *(name for name in rows.frame.columns if name in rows)]))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        scale = self.scale
        return (-math.inf, math.inf) if scale.low is None or scale.high is None else (scale.low, scale.high)


def raised(error: BaseException, instance: Instance) -> RowError:
    """The row error for an exception in the user's code."""
    said = without_paths(without_secrets(f"{type(error).__name__}: {error}".removesuffix(": ")))[:500]
    absent = isinstance(error, KeyError) and error.args and isinstance(error.args[0], str)
    hint = f" This row has {', '.join(map(repr, instance))}." if absent and error.args[0] not in instance else ""
    return RowError(f"The function raised {said.removesuffix('.')}.{hint}")


def _cells(rows: Dataset, name: str) -> list[Any]:
    series = rows.frame[rows.roles.get(name, name)]
    if isinstance(series.dtype, pd.StringDtype):
        return [normalize("NFC", cell) if isinstance(cell, str) else None for cell in series.to_numpy(object)]
    if name not in TEXT_ROLES and series.dtype.kind in "biuf" and not series.hasnans:
        return series.tolist()
    return [_cell(name, plain(value)) for value in series.tolist()]


def _cell(name: str, value: Any) -> Any:
    """Text roles are plain strings, but several references or passages stay a list of them."""
    if name in ("reference", "context") and isinstance(value, list):
        return list(map(as_text, value))
    return as_text(value) if name in TEXT_ROLES else value


def _without_gaps(instance: Instance) -> Instance:
    return {name: cell for name, cell in instance.items() if cell is not None or name not in TEXT_ROLES}
