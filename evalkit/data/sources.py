"""From whatever a user passes as a dataset to one `Dataset`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset
from evalkit.data.frames import from_arrow, from_columns, from_rows, objects, stack
from evalkit.data.limits import RowNamer, check_limits
from evalkit.data.readers import is_sheet, read_cells, rows_of_file
from evalkit.data.roles import ROLES, ColumnMapping, column_names, find_roles, role_of
from evalkit.data.rubric_groups import with_shared_groups
from evalkit.data.structures import parse_structures
from evalkit.data.traces import with_trace_roles
from evalkit.errors import InputError

Source = Any
"""A table in memory, a list of dicts, a path, an `EvaluationDataset`, or a list or `{name: ...}` dict of those."""

_CELLS = (list, tuple, np.ndarray, pd.Series)
_SHARES_WRITES = pd.__version__.startswith("2.")  # Before pandas 3, a shallow copy sees the user's later edits.


@dataclass(frozen=True, eq=False)
class EvaluationDataset:
    """A table of one candidate's rows, with what is the same for all of them.

    >>> import evalkit as ek
    >>> rows = [{"response": "Paris", "reference": "Paris"}]
    >>> ek.evaluate(ek.EvaluationDataset(rows, candidate_name="v2"), ["exact_match"]).summary["candidate"].tolist()
    ['v2']
    """

    eval_dataset_df: Source
    candidate_name: str | None = None
    system: str | None = None
    tools: Sequence[Mapping[str, Any]] | None = None


def load_dataset(source: Source, columns: ColumnMapping | None = None) -> Dataset:
    """Gather the candidates into one table and give its columns their roles. The source is never changed."""
    parts = [_load_part(part, name, columns or {}) for name, part in _candidates(source)]
    if len(parts) == 1:
        return with_shared_groups(parts[0])
    parts = [part if "candidate" in part else _named(part, f"candidate_{n}") for n, part in enumerate(parts, 1)]
    names = [name for part in parts for name in part.candidates]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two candidates are named {repeated[0]!r}. Name them with a dict: {{'a': first, 'b': second}}."
        )
    if any("response" in part for part in parts):
        for part in parts:
            part.require(["response"], f"The candidate {next(iter(part.candidates))!r}")
    roles = {role: column for part in reversed(parts) for role, column in part.roles.items()}
    ids = parts[0].ids if all(len(part.ids) == len(parts[0].ids) for part in parts) else ()
    frames = []
    for part in parts:
        shared = {own: roles[role] for role, own in part.roles.items()} | dict(zip(part.ids, ids, strict=False))
        frames.append(_distinct_columns(part.frame.rename(columns=shared)))
    return with_shared_groups(Dataset(stack(frames), roles, ids, parts[0].ids_mapped))


def to_frame(source: Source) -> pd.DataFrame:
    """One table as a DataFrame whose columns can be set or dropped without touching the user's."""
    if isinstance(source, pd.DataFrame):
        return pd.DataFrame(source, copy=_SHARES_WRITES)
    if isinstance(source, EvaluationDataset):
        frame = to_frame(source.eval_dataset_df)
        for role, value in (("system", source.system), ("tools", source.tools)):
            if value is not None:
                column = next((column for column in frame.columns if role_of(column) == role), role)
                frame[column] = objects([value] * len(frame)).set_axis(frame.index)
        return frame
    if isinstance(source, str | os.PathLike):
        return read_cells(source)
    if isinstance(source, list | tuple):
        for position, row in enumerate(source):
            if not isinstance(row, Mapping):
                raise InputError(f"Row {position} is {type(row).__name__}, not a dict such as {{'response': '...'}}.")
        return from_rows(source)
    if _is_columns(source):
        return from_columns(source)
    if _is_from(source, "dask", "DataFrame"):
        raise InputError("Only ek.evaluate takes a Dask DataFrame. Here, pass dataset.head(n) or dataset.compute().")
    if _is_from(source, "datasets", "Dataset"):
        return from_arrow(source.with_format("arrow")[:])  # Its own table ignores any filter or shuffle.
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return from_arrow(source if isinstance(source, pa.Table) else pa.table(source))
    raise InputError(
        "A dataset is a pandas, Polars, Arrow or Hugging Face table, a list of dicts, a dict of columns, a path or an "
        f"EvaluationDataset, not {type(source).__name__}. For several candidates, pass a list or a "
        "{name: dataset} dict of those."
    )


def _is_from(source: Source, package: str, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith(package) for kind in type(source).__mro__)


def _is_columns(source: Source) -> bool:
    """Whether it is a dict of columns. In a dict of candidates, a list holds rows."""
    if not isinstance(source, Mapping) or not all(isinstance(cells, _CELLS) for cells in source.values()):
        return False
    holds_rows = bool(source) and all(isinstance(next(iter(cells), {}), Mapping) for cells in source.values())
    return not holds_rows or "response" in map(role_of, source)


def _candidates(source: Source) -> list[tuple[str | None, Source]]:
    if _is_from(source, "datasets", "DatasetDict"):
        raise InputError(f"This dataset has splits. Pass one of them, such as dataset[{next(iter(source), '')!r}].")
    if isinstance(source, Mapping) and not _is_columns(source):
        if any(role_of(key) in ("prompt", "response") for key in source):
            raise InputError(
                "A dict is read as columns, each a list, or as {name: dataset}. For one row, pass a list: [{...}]."
            )
        return [(as_text(name), part) for name, part in source.items()]
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Mapping):
        if any(isinstance(part, str) and not re.search(r"\.\w+$", part) for part in source):
            raise InputError("A list of texts is read as paths. Pass them as a column, such as {'response': texts}.")
        return [(None, part) for part in source]
    return [(None, source)]


def _load_part(source: Source, name: str | None, columns: ColumnMapping) -> Dataset:
    frame = _distinct_columns(to_frame(source))
    if isinstance(source, EvaluationDataset):
        name, source = name or source.candidate_name, source.eval_dataset_df
    if len(frame) == 0:
        raise InputError(f"The dataset{f' of {name!r}' if name else ''} has no rows. Pass at least one.")
    is_file = isinstance(source, str | os.PathLike)
    name_row = rows_of_file(source) if is_file else _rows_of_frame(frame, name)
    columns = {**_remembered(source, frame, columns), **columns}
    found = find_roles(frame, columns)
    ids = found.pop("id", ())
    roles = {role: column for role, (column,) in found.items()}
    parse_structures(frame, {column: role for role, column in roles.items()}, from_sheet=is_file and is_sheet(source))
    check_limits(frame, roles.values(), name_row)
    dataset = Dataset(frame, roles, ids, bool(columns.get("id")))
    for column in (*found.get("candidate", ()), *(ids if dataset.ids_mapped else ())):
        if (gaps := np.flatnonzero(frame[column].isna())).size:
            raise InputError(
                f"Column {column!r} has no value in {name_row(int(gaps[0]))}, so that row cannot be told from "
                "others. Fill the gap or drop the row."
            )
    dataset = with_trace_roles(dataset, [role for role, chosen in columns.items() if chosen is None])
    return dataset if name is None else _named(dataset, name)


def _remembered(source: Source, frame: pd.DataFrame, given: ColumnMapping) -> ColumnMapping:
    """The mapping that `run_inference` or `generate_rubrics` left on its table, where it still fits."""
    mapping = source.attrs.get("columns") if isinstance(source, pd.DataFrame) else None
    free = set(frame.columns).difference(*map(column_names, given.values()))
    return {
        role: chosen
        for role, chosen in (mapping.items() if isinstance(mapping, Mapping) else ())
        if role in ROLES and free.issuperset(column_names(chosen))
    }


def _rows_of_frame(frame: pd.DataFrame, candidate: str | None) -> RowNamer:
    return lambda position: f"row {frame.index[position]}" + (f" of {candidate!r}" if candidate else "")


def _distinct_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.nlevels > 1:
        raise InputError("The columns have several levels of names. Give each one name, such as 'response'.")
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename or drop one.")
    return frame


def _named(dataset: Dataset, name: str) -> Dataset:
    column = dataset.roles.get("candidate", "candidate_name" if "candidate" in dataset.frame else "candidate")
    if len(dataset.candidates) > 1:
        raise InputError(
            f"{name!r} names one candidate, but its column {column!r} holds several. Pass that table by itself."
        )
    frame = dataset.frame.copy(deep=False)
    frame[column] = name
    return replace(dataset, frame=frame, roles={**dataset.roles, "candidate": column})
