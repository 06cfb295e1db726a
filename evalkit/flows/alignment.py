"""Setting a tested run, and labels from another dataset, side by side in one table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import Keys, text_keys
from evalkit.errors import InputError, did_you_mean
from evalkit.flows.feed import feed
from evalkit.flows.graph import Graph
from evalkit.flows.references import braced
from evalkit.flows.sources import Sources, TestedRun, unused
from evalkit.flows.tools import warn
from evalkit.render.numbers import count

_NAME_THE_ID = "Give both a column that identifies each case, and name it with columns={'id': '<column>'}."


def side_by_side(
    graph: Graph, labels: Dataset | None, run: TestedRun, mapping: Mapping[str, Any]
) -> tuple[Dataset, dict[str, Any]]:
    """One table that holds all that the flow reads, and the mapping in terms of its columns."""
    offered = Sources(labels, run)
    sources = {"data": run.inputs, **offered.columns, "run.output": run.outputs}
    chosen: dict[str, tuple[str, str]] = {}
    problems = []
    for name in graph.inputs:
        if name not in mapping:
            if found := offered.default(name):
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


def _absent(reference: str, source: str | None, sources: Mapping[str, Mapping[str, str]]) -> str:
    if source is None:
        return "which is none of ${data.<column>}, ${run.outputs.<name>} and ${run.inputs.<name>}."
    hint = did_you_mean(reference.removeprefix(f"{source}."), sources[source])
    return f"which is not there.{hint} {source} has {', '.join(map(repr, sources[source]))}."


def _partners(run: TestedRun, labels: Dataset, read: Sequence[str], produced: Sequence[str]) -> Positions:
    """For each row of the run, its row among the labels. Rows pair by their id, or else by the columns they share."""
    outputs = {*produced, run.dataset.roles.get("response")}
    shared = [name for name in map(str, labels.frame) if name in run.inputs and run.inputs[name] not in outputs]
    # The columns read from the labels may be corrections of the run's own, so first pair without them.
    attempts = [list(labels.ids)] if labels.ids_mapped else [[name for name in shared if name not in read], shared]
    refusals = []
    for names in (each for each in attempts if each):
        if absent := [name for name in names if name not in run.inputs]:
            raise InputError(f"The tested run has no column {absent[0]!r} to pair its rows by. {_NAME_THE_ID}")
        ours, theirs = _keys(run.dataset, [run.inputs[name] for name in names]), _keys(labels, names)
        distinct = pd.DataFrame({"key": theirs, "read": _keys(labels, read)}).drop_duplicates()
        by = ", ".join(map(repr, names))
        if (repeated := distinct["key"].duplicated() & distinct["key"].isin(ours)).any():
            row = labels.frame.index[int(distinct.index[repeated][0])]
            refusals.append(f"row {row} of the dataset has the same {by} as an earlier one, but other labels")
            continue
        distinct = distinct.drop_duplicates("key")
        found = pd.Index(distinct["key"]).get_indexer(pd.Index(ours))
        if (lost := np.flatnonzero((found < 0) | (ours == 0))).size:
            row = run.dataset.frame.index[lost[0]]
            refusals.append(f"{lost.size:,} of the run's rows, such as row {row}, have no row with the same {by}")
            break
        if spare := int((~np.isin(theirs, ours)).sum()):
            warn(f"The tested run leaves out {count(spare, 'row')} of the dataset.")
        return np.asarray(distinct.index[found], np.intp)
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
