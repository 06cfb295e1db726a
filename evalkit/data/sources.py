"""From whatever a user passes as a dataset to one `Dataset`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from evalkit.data.dataset import Dataset
from evalkit.data.roles import ColumnMapping, find_roles
from evalkit.errors import InputError

Source = Any
"""A DataFrame, a list of dicts, a path, an `EvaluationDataset`, or a list or `{name: ...}` dict of those."""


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
        return parts[0]
    parts = [part if "candidate" in part else _named(part, f"candidate_{n}") for n, part in enumerate(parts, 1)]
    names = [name for part in parts for name in part.candidates]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two candidates are named {repeated[0]!r}. Name them with a dict: {{'a': first, 'b': second}}."
        )
    roles = {role: column for part in reversed(parts) for role, column in part.roles.items()}
    frames = [part.frame.rename(columns={own: roles[role] for role, own in part.roles.items()}) for part in parts]
    ids = parts[0].ids if all(part.ids == parts[0].ids for part in parts) else ()
    return Dataset(pd.concat(frames, ignore_index=True), roles, ids, parts[0].ids_mapped)


def to_frame(source: Source) -> pd.DataFrame:
    """One table as a DataFrame that can be changed without touching the user's."""
    if isinstance(source, EvaluationDataset):
        frame = to_frame(source.eval_dataset_df)
        for role, value in (("system", source.system), ("tools", source.tools)):
            if value is not None:
                frame[role] = [value] * len(frame)
        return frame
    if isinstance(source, str | os.PathLike):
        from evalkit.data.readers import read

        return read(source)
    if isinstance(source, pd.DataFrame):
        return source.copy()
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        return pd.DataFrame(list(source))
    raise InputError(
        f"A dataset is a DataFrame, a list of dicts, a path or an EvaluationDataset, not {type(source).__name__}. "
        "For several candidates, pass a list or a {name: dataset} dict of those."
    )


def _candidates(source: Source) -> list[tuple[str | None, Source]]:
    if isinstance(source, Mapping) and source:
        return [(str(name), part) for name, part in source.items()]
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Mapping):
        return [(None, part) for part in source]
    return [(None, source)]


def _load_part(source: Source, name: str | None, columns: ColumnMapping) -> Dataset:
    if name is None and isinstance(source, EvaluationDataset):
        name = source.candidate_name
    frame = to_frame(source)
    if len(frame) == 0:
        raise InputError(f"The dataset{f' of {name!r}' if name else ''} has no rows. Pass at least one.")
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename or drop one.")
    found = find_roles(list(frame.columns), columns)
    ids = found.pop("id", ())
    dataset = Dataset(frame, {role: column for role, (column,) in found.items()}, ids, bool(columns.get("id")))
    for column in (*found.get("candidate", ()), *(ids if dataset.ids_mapped else ())):
        if (gaps := frame[column].isna()).any():
            raise InputError(
                f"Row {frame.index[gaps][0]} has no value in column {column!r}, so it cannot be told from "
                "other rows. Fill the gap or drop the row."
            )
    return dataset if name is None else _named(dataset, name)


def _named(dataset: Dataset, name: str) -> Dataset:
    column = dataset.roles.get("candidate", "candidate_name" if "candidate" in dataset.frame else "candidate")
    if len(dataset.candidates) > 1:
        raise InputError(
            f"{name!r} names one candidate, but its column {column!r} holds several. Pass that table by itself."
        )
    return replace(dataset, frame=dataset.frame.assign(**{column: name}), roles={**dataset.roles, "candidate": column})
