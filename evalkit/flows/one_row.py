"""One row run through a flow, node by node."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset
from evalkit.data.frames import from_rows
from evalkit.errors import InputError, did_you_mean
from evalkit.evaluator.job import Failed
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import drive
from evalkit.flows.execution import Line, aggregate
from evalkit.flows.feed import feed
from evalkit.flows.graph import Graph
from evalkit.flows.metric import follow
from evalkit.render import render

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway


@dataclass(frozen=True)
class FlowTest:
    """What `flow.test` gives. It displays as a table of the nodes."""

    inputs: Mapping[str, Any]
    nodes: dict[str, Any]
    """The output of each node that ran, in order."""
    skipped: list[str]
    """The nodes that did not run: their condition was unmet, or an earlier one failed."""
    outputs: dict[str, Any]
    metrics: dict[str, float | str]
    """What the aggregation nodes logged for this row alone."""
    error: str | None

    def _repr_html_(self) -> str:
        nodes = {name: repr(value) if value is None else value for name, value in self.nodes.items()}
        parts = {"Inputs": self.inputs, "Nodes": nodes | dict.fromkeys(self.skipped), "Logged": self.metrics}
        lines = [(name, part, as_text(value)) for part, values in parts.items() for name, value in values.items()]
        return render("flow_test.html", lines=lines, error=self.error)


def try_row(graph: Graph, row: Mapping[str, Any], options: Options) -> FlowTest:
    defaults = {name: each.default for name, each in graph.inputs.items() if not each.required}
    for name in graph.inputs.keys() - row.keys():
        if hint := did_you_mean(name, row.keys() - graph.inputs.keys()):
            raise InputError(f"The row has no {name!r}.{hint} Rename it.")
    dataset = Dataset(from_rows([defaults | dict(row) or {"": None}]), {})
    line = feed(graph, dataset, {}).line(dataset.row(0))

    async def step(line: Line, gateway: "Gateway") -> Any:
        return await follow(graph, line, gateway, asyncio.Semaphore())

    if not any(node.step.uses_judge for node in graph.nodes):
        options = options.replace(
            judge=lambda prompt: prompt, cache=False
        )  # Never called, and spares finding the default one.
    (kept,) = drive([line], step, options, rehearse=False).wait().outcomes
    if isinstance(kept, Failed):
        line.error, kept = kept.error, None
    metrics, aggregated = aggregate(graph, [kept.gathered]) if kept else ({}, {})
    ran, names = line.values | aggregated, [node.name for stage in graph.stages for node in stage]
    return FlowTest(
        line.inputs,
        {name: ran[name] for name in names if name in ran},
        [name for name in names if name not in ran],
        dict(zip(graph.line_outputs, kept.outputs, strict=True)) if kept else {},
        metrics,
        line.error,
    )
