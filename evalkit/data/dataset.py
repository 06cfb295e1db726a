"""One long table whose columns have roles, and its rows."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.data.cells import as_text, is_missing, plain
from evalkit.data.conversations import CONVERSATIONS, transcript
from evalkit.data.roles import ROLES, find_column
from evalkit.errors import InputError, RowError, did_you_mean

T = TypeVar("T")
Positions = NDArray[np.intp]

UNNAMED = "candidate_1"
INFERENCE_ERROR = "inference_error"
_ROWS_AT_ONCE = 2048
_ROWS_COPIED_PER_SLICE = 2000  # In the time that one slice takes.


@dataclass(frozen=True, eq=False)
class Dataset:
    """A row per input and candidate. Every `name` below is a role or, failing that, a column.

    The frame keeps the user's index, which may repeat: reach rows by position.
    """

    frame: pd.DataFrame
    roles: Mapping[str, str]
    """Role to column, for every role but `id`."""
    ids: tuple[str, ...] = ()
    ids_mapped: bool = False
    """Whether the user chose the id columns. A column that is merely called `id` is trusted less."""
    baseline: str | None = None
    """The candidate whose responses fill `baseline_response` for the others."""
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return self.column(name) is not None

    def __iter__(self) -> Iterator["Row"]:
        # Only a slice at a time becomes Python objects, so memory stays flat on a large table.
        for start in range(0, len(self), _ROWS_AT_ONCE):
            part = self.take(slice(start, start + _ROWS_AT_ONCE))
            yield from (Row(part, position) for position in range(len(part)))

    def row(self, position: int) -> "Row":
        return Row(self.take(slice(position, position + 1)), 0)

    def take(self, positions: slice | Positions) -> "Dataset":
        if isinstance(positions, slice) and positions.step:
            positions = np.arange(*positions.indices(len(self)))
        if isinstance(positions, slice) or not len(positions) or positions.min() < 0:
            return replace(self, frame=self.frame.iloc[positions])
        # Slices share their text. To pick rows any other way, Arrow first copies a whole column into one piece.
        breaks = np.flatnonzero(np.diff(positions) != 1) + 1
        if len(breaks) * _ROWS_COPIED_PER_SLICE > len(self):
            return replace(self, frame=self.frame.iloc[positions])
        runs = [self.frame.iloc[run[0] : run[-1] + 1] for run in np.split(positions, breaks)]
        return replace(self, frame=pd.concat(runs) if len(runs) > 1 else runs[0])

    def only(self, columns: Iterable[str | None]) -> "Dataset":
        """Just these columns, with their roles. Taking rows from it copies less."""
        kept = set(columns)
        roles = {role: column for role, column in self.roles.items() if column in kept}
        return Dataset(self.frame[[column for column in self.frame.columns if column in kept]], roles)

    def column(self, name: str) -> str | None:
        """The column behind a name, if there is one."""
        if name in self.roles:
            return self.roles[name]
        if name in ROLES and name != "id":
            return None
        return name if name in self.frame.columns else None

    def find(self, name: str, asked_by: str) -> str:
        """The column that a user means, by its name, its role or a like spelling. Raises if there is none."""
        if name not in self.frame and name in self.roles:
            return self.roles[name]
        return find_column(name, list(self.frame.columns), asked_by)

    def values(self, name: str) -> list[Any]:
        """The cells as they are; all None where there is no such column."""
        if name not in self._memo:
            column = self.column(name)
            self._memo[name] = [None] * len(self) if column is None else self.frame[column].tolist()
        return self._memo[name]  # type: ignore[no-any-return]

    def once(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(self, *arguments)`, remembered for as long as these rows are, so that metrics can share it."""
        if (key := (work, *arguments)) not in self._memo:
            self._memo[key] = work(self, *arguments)
        return self._memo[key]  # type: ignore[no-any-return]

    def texts(self, name: str) -> list[str | None]:
        """The cells as text, None for gaps."""
        return [_text(name, value) for value in self.values(name)]

    @cached_property
    def candidates(self) -> dict[str, Positions]:
        """Each candidate's rows, in order of first appearance."""
        if "candidate" not in self.roles:
            return {UNNAMED: np.arange(len(self))}
        codes, names = pd.factorize(self.frame[self.roles["candidate"]])
        return {str(as_text(name)): np.flatnonzero(codes == code) for code, name in enumerate(names)}

    def require(self, names: Iterable[str], needed_by: str) -> None:
        """Raise, saying how to supply it, for the first name that has no column."""
        columns = list(self.frame.columns)
        for name in names:
            if name not in self:
                fix = f" Add one, or name yours with columns={{{name!r}: '<column>'}}." if name in ROLES else ""
                unused = [column for column in columns if column not in self.roles.values()]
                raise InputError(
                    f"{needed_by} needs a {name!r} column.{did_you_mean(name, unused)}{fix} "
                    f"The dataset has {', '.join(map(repr, columns))}."
                )


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a dataset, as a metric reads it."""

    dataset: Dataset
    position: int

    def get(self, name: str) -> Any:
        """The cell in built-in types; None for a gap or an absent column."""
        return plain(self.dataset.values(name)[self.position])

    def has(self, name: str) -> bool:
        return not is_missing(self.dataset.values(name)[self.position])

    def text(self, name: str) -> str:
        """The cell as text. A gap fails the row."""
        text = _text(name, self.dataset.values(name)[self.position])
        if text is None:
            raise RowError(missing_cell(self.dataset, name))
        return text

    @property
    def candidate(self) -> str:
        return as_text(self.get("candidate")) or UNNAMED


def missing_cell(dataset: Dataset, name: str) -> str:
    """The error of a row that has a gap where a metric needs a value."""
    cause = f" Column {INFERENCE_ERROR!r} says why." if name == "response" and INFERENCE_ERROR in dataset else ""
    return f"The {name} is missing: column {dataset.column(name)!r} has no value in this row.{cause}"


def _text(name: str, value: object) -> str | None:
    return transcript(value) if name in CONVERSATIONS else as_text(value)
