"""Where each input of a flow comes from: a column or a constant."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from evalkit.data.cells import as_text, is_missing
from evalkit.data.dataset import Dataset, Row
from evalkit.errors import RowError, did_you_mean
from evalkit.flows.execution import Line
from evalkit.flows.graph import Graph, refuse
from evalkit.flows.ports import Input
from evalkit.flows.references import braced


@dataclass(frozen=True)
class Feed:
    """Makes a dataset's rows into a flow's lines."""

    inputs: Mapping[str, Input]
    columns: Mapping[str, str]
    constants: Mapping[str, Any]
    run_errors: tuple[str, ...] = ()
    """The error columns of the tested run. A row failed there if all of them are filled."""

    def lines(self, rows: Dataset) -> Iterator[Line]:
        columns = [rows.frame[column].tolist() for column in (*self.columns.values(), *self.run_errors)]
        return map(self._line, zip(*columns, strict=True) if columns else repeat((), len(rows)))

    def line(self, row: Row) -> Line:
        frame = row.dataset.frame
        return self._line([frame[column].iat[row.position] for column in (*self.columns.values(), *self.run_errors)])

    def _line(self, cells: Any) -> Line:
        if self.run_errors and not any(map(is_missing, errors := cells[len(self.columns) :])):
            return Line({}, f"The tested run failed on this row. {as_text(errors[0])}")
        values = {name: self.inputs[name].take(value) for name, value in self.constants.items()}
        for (name, column), cell in zip(self.columns.items(), cells, strict=False):
            try:
                values[name] = self.inputs[name].take(cell)
            except RowError as why:
                return Line({}, f"The input {name!r} cannot be read: column {column!r} {why} in this row.")
        return Line(values)


def column_of(name: str, dataset: Dataset) -> str | None:
    """The column that an unmapped input reads: that of the role of its name, or else that of its name."""
    return dataset.column(name) or (name if name in dataset.frame else None)


def feed(
    graph: Graph,
    dataset: Dataset,
    mapping: Mapping[str, Any],
    run_errors: Iterable[str] = (),
    known: Iterable[str] = (),
) -> Feed:
    """Raises one error for every input that cannot be read, along with the problems already `known`."""
    have = f"The columns are {', '.join(map(repr, dataset.frame.columns))}."
    problems = [*known]
    problems += [
        f"column_mapping names {name!r}, which is not an input.{did_you_mean(name, graph.inputs)} "
        f"The inputs are {', '.join(graph.inputs)}."
        for name in mapping
        if name not in graph.inputs
    ]
    columns, constants = {}, {}
    for name, wanted in graph.inputs.items():
        if (reference := braced(mapping.get(name))) is not None:
            source, _, column = reference.partition(".")
            if source != "data":
                problems.append(f"{name!r} is mapped to {mapping[name]}. Without run=, write ${{data.<column>}}.")
            elif column not in dataset.frame:
                hint = did_you_mean(column, dataset.frame.columns)
                problems.append(f"{name!r} is mapped to the column {column!r}, which is not there.{hint} {have}")
            columns[name] = column
        elif name not in mapping and (found := column_of(name, dataset)):
            columns[name] = found
        elif name not in mapping and wanted.required:
            problems.append(_unmapped(name, wanted, dataset))
        else:
            constants[name] = mapping.get(name, wanted.default)
            problems += _unfit(name, wanted, constants[name], dataset if name in mapping else None)
    if graph.inputs and not columns and not problems:
        problems.append(f"No input reads a column, so every row would be the same. {have}")
        problems += [_unmapped(name, graph.inputs[name], dataset) for name in constants if name not in mapping]
    refuse(f"The inputs of the flow {graph.name!r} cannot be read", problems)
    return Feed(graph.inputs, columns, constants, tuple(run_errors))


def _unmapped(name: str, wanted: Input, dataset: Dataset) -> str:
    about = f" ({wanted.description.removesuffix('.')})" if wanted.description else ""
    return (
        f"The input {name!r}{about} has no column.{did_you_mean(name, dataset.frame.columns)} "
        f"Map it with column_mapping={{{name!r}: '${{data.<column>}}'}}."
    )


def _unfit(name: str, wanted: Input, constant: object, dataset: Dataset | None) -> list[str]:
    if dataset is not None and isinstance(constant, str) and constant in dataset.frame:
        return [
            f"{name!r} is mapped to the text {constant!r}, the same in every row, though a column has that name. "
            f"To read the column, write '${{data.{constant}}}'."
        ]
    try:
        wanted.take(constant)
    except RowError as why:
        return [f"The constant for {name!r} {why}."]
    return []
