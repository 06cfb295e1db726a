"""Setting a tested run, and labels from another dataset, side by side in one table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import Keys, text_keys
from evalkit.data.roles import ColumnMapping
from evalkit.data.sources import Source, load_dataset
from evalkit.errors import InputError, did_you_mean
from evalkit.flows.feed import feed
from evalkit.flows.graph import Graph
from evalkit.flows.references import braced
from evalkit.flows.tools import warn
from evalkit.results.result import Result

Sources = dict[str, Mapping[str, str]]
"""For each of "data", "run.outputs" and "run.inputs", the column behind each name."""

_INFERENCE_ERROR = "inference_error"
_NAME_THE_ID = "Give both a column that identifies each case, and name it with columns={'id': '<column>'}."


@dataclass(frozen=True)
class TestedRun:
    """The rows that a flow evaluates, with the column behind each of their outputs and inputs."""

    dataset: Dataset
    outputs: Mapping[str, str]
    inputs: Mapping[str, str]
    errors: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Result | Source, columns: ColumnMapping | None = None) -> "TestedRun":
        dataset = run.dataset if isinstance(run, Result) else load_dataset(run, columns)
        if isinstance(run, Result) and columns:
            dataset = load_dataset(run.table, {**dataset.roles, **columns})
        every = {str(column): column for column in dataset.frame}
        flows = [record for record in run.records.values() if record.kind == "flow"] if isinstance(run, Result) else []
        if flows:
            outputs = {record.name: f"{record.name}/score" for record in flows if record.scored}
            outputs |= {name: column for record in flows for name, column in record.outputs.items()}
            errors = tuple(f"{record.name}/error" for record in flows)
            inputs = {name: column for name, column in every.items() if column not in (*outputs.values(), *errors)}
            return cls(dataset, outputs, inputs, errors)
        # A table exported from prompt flow has columns such as `outputs.answer`.
        outputs, inputs = (
            every | {name.removeprefix(side): column for name, column in every.items() if name.startswith(side)}
            for side in ("outputs.", "inputs.")
        )
        return cls(dataset, outputs, inputs, (_INFERENCE_ERROR,) if _INFERENCE_ERROR in every else ())

    def making_room(self, names: Collection[str]) -> "TestedRun":
        """With `run.` before each column that the scores of these names would replace."""
        taken = {column for column in self.dataset.frame if "/" in str(column) and column.split("/")[0] in names}

        def moved(column: str) -> str:
            return unused(column, self.dataset.frame.columns, "run.") if column in taken else column

        return TestedRun(
            replace(self.dataset, frame=self.dataset.frame.rename(columns=moved)),
            {name: moved(column) for name, column in self.outputs.items()},
            {name: moved(column) for name, column in self.inputs.items()},
            tuple(map(moved, self.errors)),
        )


def unused(name: str, columns: Collection[str], prefix: str) -> str:
    while name in columns:
        name = prefix + name
    return name


def sources_of(run: TestedRun | None, data: Dataset | None) -> Sources:
    sources: Sources = {} if data is None else {"data": {str(column): column for column in data.frame}}
    return sources | ({"run.outputs": run.outputs, "run.inputs": run.inputs} if run else {})


def default_source(name: str, sources: Sources, roles: Mapping[str, str]) -> tuple[str, str] | None:
    """Where an unmapped input is read. The column that has the role of its name comes before the column of its name."""
    order = [(source, key) for key in (roles.get(name), name) for source in ("data", "run.inputs", "run.outputs")]
    return next(((source, key) for source, key in order if key and key in sources.get(source, ())), None)


def side_by_side(
    graph: Graph, data: Source, run: TestedRun, mapping: Mapping[str, Any], columns: ColumnMapping | None
) -> tuple[Dataset, dict[str, Any]]:
    """One table that holds all that the flow reads, and the mapping in terms of its columns."""
    labels = None if data is None else load_dataset(data, {"id": (columns or {}).get("id")})
    sources = {"data": run.inputs, **sources_of(run, labels), "run.output": run.outputs}
    chosen: dict[str, tuple[str, str]] = {}
    problems = []
    for name in graph.inputs:
        if name not in mapping:
            if found := default_source(name, sources, run.dataset.roles):
                chosen[name] = found
        elif (reference := braced(mapping[name])) is not None:
            source = next((each for each in sources if reference.startswith(f"{each}.")), None)
            if source and (key := reference.removeprefix(f"{source}.")) in sources[source]:
                chosen[name] = source, key
            else:
                problems.append(f"{name!r} is mapped to {mapping[name]}, {_absent(reference, source, sources)}")
    read = {name: sources[source][key] for name, (source, key) in chosen.items()}
    borrowed = {name: read[name] for name, (source, _) in chosen.items() if source == "data" and labels is not None}
    if problems:  # Report what else is wrong in the same message.
        rest = {name: each for name, each in graph.inputs.items() if name not in read and not braced(mapping.get(name))}
        others = {name: value for name, value in mapping.items() if name in rest or name not in graph.inputs}
        feed(replace(graph, inputs=rest), run.dataset, others, known=problems)
    dataset = run.dataset
    if labels is not None and borrowed:
        produced = [read[name] for name, (source, _) in chosen.items() if source.startswith("run.output")]
        partners = _partners(run, labels, list(borrowed.values()), produced)
        frame = dataset.frame.copy(deep=False)
        for column in dict.fromkeys(borrowed.values()):
            cells = labels.frame[column].iloc[partners].set_axis(frame.index)
            if column not in frame or not cells.equals(frame[column]):
                frame[home := unused(column, frame.columns, "data.")] = cells
                read |= {name: home for name in borrowed if borrowed[name] == column}
        dataset = replace(dataset, frame=frame)
    return dataset, {**mapping, **{name: f"${{data.{column}}}" for name, column in read.items()}}


def _absent(reference: str, source: str | None, sources: Sources) -> str:
    if source is None:
        return "which is none of ${data.<column>}, ${run.outputs.<name>} and ${run.inputs.<name>}."
    hint = did_you_mean(reference.removeprefix(f"{source}."), sources[source])
    return f"which is not there.{hint} {source} has {', '.join(map(repr, sources[source]))}."


def _partners(run: TestedRun, labels: Dataset, read: Sequence[str], produced: Sequence[str]) -> Positions:
    """For each row of the run, its row among the labels. Rows pair by their id, or else by the columns they share."""
    outputs = {*produced, run.dataset.roles.get("response")}
    shared = [name for name in labels.frame if name in run.inputs and run.inputs[name] not in outputs]
    # The columns read from the labels may be corrections of the run's own, so first pair without them.
    attempts = [list(labels.ids)] if labels.ids_mapped else [[name for name in shared if name not in read], shared]
    refusals = []
    for names in filter(None, attempts):
        if absent := [name for name in names if name not in run.inputs]:
            raise InputError(f"The tested run has no column {absent[0]!r} to pair its rows by. {_NAME_THE_ID}")
        ours, theirs = _keys(run.dataset, [run.inputs[name] for name in names]), _keys(labels, names)
        distinct = pd.DataFrame({"key": theirs, "read": _keys(labels, read)}).drop_duplicates()
        by = ", ".join(map(repr, names))
        if (repeated := distinct["key"].duplicated() & distinct["key"].isin(ours)).any():
            row = labels.frame.index[repeated.idxmax()]
            refusals.append(f"row {row} of the dataset has the same {by} as an earlier one, but other labels")
            continue
        distinct = distinct.drop_duplicates("key")
        found = pd.Index(distinct["key"]).get_indexer(pd.Index(ours))
        if (lost := np.flatnonzero((found < 0) | (ours == 0))).size:
            row = run.dataset.frame.index[lost[0]]
            refusals.append(f"{lost.size:,} of the run's rows, such as row {row}, have no row with the same {by}")
            break
        if spare := int((~np.isin(theirs, ours)).sum()):
            warn(f"{spare:,} rows of the dataset are not in the tested run.")
        return distinct.index.to_numpy()[found]
    why = refusals[-1] if refusals else "they share no column, and rows are never paired by position alone"
    raise InputError(f"The dataset cannot be aligned with the tested run: {why}. {_NAME_THE_ID}")


def _keys(dataset: Dataset, columns: Sequence[str]) -> Keys:
    names = [f"column {number}" for number in range(len(columns))]
    return text_keys(Dataset(dataset.frame[list(columns)].set_axis(names, axis=1), {}), names)


def for_each_variant(dataset: Dataset, variants: Sequence[str], read: Sequence[str]) -> tuple[Dataset, str]:
    """The rows once per variant, as candidates that pair, and the name of the column that holds the variant."""
    frame, roles = dataset.frame.copy(deep=False), dict(dataset.roles)
    if not dataset.ids:
        frame[case := unused("case", frame.columns, "flow.")] = [f"{key:016x}" for key in _keys(dataset, read).tolist()]
        dataset = replace(dataset, ids=(case,), ids_mapped=True)
    frame = pd.concat([frame] * len(variants), ignore_index=True)
    frame[column := unused("variant", frame.columns, "flow.")] = np.repeat(variants, len(dataset)).tolist()
    if "candidate" in roles:
        both = frame[roles["candidate"]].astype(str) + " " + frame[column]
        frame[both_column := unused("candidate", frame.columns, "flow.")] = both
    roles["candidate"] = both_column if "candidate" in roles else column
    return replace(dataset, frame=frame, roles=roles), column
