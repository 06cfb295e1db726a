"""Running a graph: its line nodes for each row, then its aggregation nodes on lists."""

import asyncio
import inspect
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from evalkit.errors import JudgeError, RowError, Stopped, without_paths, without_secrets
from evalkit.flows.graph import Graph
from evalkit.flows.node import Node
from evalkit.flows.references import Reference
from evalkit.flows.stand_ins import Connection
from evalkit.flows.steps import MetricStep, Python
from evalkit.flows.tools import Logged, logging_to

_PLUMBING = tuple(str(Path(file).parent) for file in (__file__, asyncio.__file__, jinja2.__file__))
_FRAMES = 12


class Kept(NamedTuple):
    """What remains of a row that ran to its end."""

    outputs: list[Any]
    """In the order of `Graph.line_outputs`."""
    gathered: list[Any]
    """In the order of `Graph.gathered`."""


@dataclass(slots=True)
class Line:
    """One row on its way through the graph."""

    inputs: Mapping[str, Any]
    error: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    """The output of each node that ran. One that was skipped is absent."""

    def read(self, value: Any) -> Any:
        """A constant as it is, or what a reference points at: None, if that is a node which was skipped."""
        if type(value) is not Reference:
            return value
        name, is_input, fields = value
        whole = self.inputs[name] if is_input else self.values.get(name)
        return value.within(whole) if fields and not self.skipped(value) else whole

    def skipped(self, value: Any) -> bool:
        return type(value) is Reference and not value.is_input and value.name not in self.values

    def arguments(self, node: Node) -> dict[str, Any] | None:
        """What to call a node with, or None to skip it: its condition is unmet, or every node it reads was skipped."""
        if node.when is not None and (self.skipped(node.when) or self.read(node.when) != node.equals):
            return None
        arguments, missed, fed = {}, False, node.when is not None
        for name, value in node.inputs.items():
            if not self.skipped(value):
                arguments[name] = self.read(value)
                fed = fed or (type(value) is Reference and not value.is_input)
                continue
            missed = True
            if name not in node.step.parameters or node.step.parameters[name].required:
                arguments[name] = None
        return None if missed and not fed else arguments

    def fail(self, node: Node, error: BaseException) -> None:
        self.error = self.error or failure(node, error)

    def keep(self, graph: Graph) -> Kept | None:
        """None for a row that failed, or that lacks a field which an output or an aggregation node reads."""
        if self.error is None:
            try:
                outputs = [self.read(output.reference) for output in graph.line_outputs.values()]
                return Kept(outputs, [self.read(reference) for reference in graph.gathered])
            except RowError as error:
                self.error = str(error)
        return None


def run_lines(graph: Graph, lines: Sequence[Line]) -> None:
    """Run a graph that never waits, a node at a time over all the rows."""
    for node in (node for stage in graph.line_stages for node in stage):
        step, batch = node.step, []
        for line in lines:
            try:
                if line.error is None and (arguments := line.arguments(node)) is not None:
                    if isinstance(step, MetricStep):
                        batch.append((line, arguments))
                    else:
                        line.values[node.name] = step.call(arguments)
            except (Exception, SystemExit) as error:
                line.fail(node, error)
        if batch and isinstance(step, MetricStep):
            for (line, _), output in zip(batch, step.call_all([arguments for _, arguments in batch]), strict=True):
                if isinstance(output, RowError):
                    line.fail(node, output)
                else:
                    line.values[node.name] = output


async def run_line(graph: Graph, line: Line, turns: asyncio.Semaphore) -> None:
    """Run one row, with the nodes of a stage side by side. Plain functions take `turns`, each on a thread."""

    async def run(node: Node) -> None:
        step = node.step
        try:
            if (arguments := line.arguments(node)) is None:
                return
            if step.is_async:
                line.values[node.name] = await step.call(arguments)
            elif step.kind == "prompt":
                line.values[node.name] = step.call(arguments)
            elif step.uses_judge:  # It spends its time waiting, and the gateway paces it.
                line.values[node.name] = await asyncio.to_thread(step.call, arguments)
            else:
                async with turns:
                    line.values[node.name] = await asyncio.to_thread(step.call, arguments)
        except (JudgeError, Stopped) as error:
            halts.append(error)
        except (Exception, SystemExit) as error:
            line.fail(node, error)

    halts: list[Exception] = []
    for stage in graph.line_stages:
        if line.error is None:
            await (run(stage[0]) if len(stage) == 1 else asyncio.gather(*map(run, stage)))
        if halts:
            raise halts[0]


def aggregate(graph: Graph, rows: Sequence[Sequence[Any]]) -> tuple[Logged, dict[str, Any]]:
    """What the aggregation nodes log and return, given `Kept.gathered` of each row. A failure is `<node>/error`."""
    figures: Logged = {}
    whole, spoilt = Line({}), set[str]()

    def listed(value: Any) -> Any:
        if not isinstance(value, Reference) or value not in graph.gathered:
            return value
        position = graph.gathered.index(value)
        return [row[position] for row in rows]

    for node in graph.aggregations:
        if spoilt.intersection(node.needs):
            spoilt.add(node.name)
            continue
        try:
            if not rows:
                raise RowError("no row ran to its end, so there is nothing to aggregate.")
            inputs = {name: listed(value) for name, value in node.inputs.items()}
            if (arguments := whole.arguments(node.changed(inputs=inputs, when=listed(node.when)))) is not None:
                with logging_to(figures):
                    whole.values[node.name] = _finished(node.step.call(arguments))
        except (Exception, SystemExit) as error:
            figures[f"{node.name}/error"] = failure(node, error)
            spoilt.add(node.name)
    return figures, whole.values


def failure(node: Node, error: BaseException) -> str:
    """The node's name, what it raised, and where. Files go by their names alone, since results are shared."""
    if isinstance(error, RowError):
        return f"Node {node.name!r} failed: {error}"
    code = node.step.code if isinstance(node.step, Python) else None
    places = traceback.walk_tb(error.__traceback__)
    frames = traceback.StackSummary.extract(place for place in places if _users(place[0].f_code.co_filename))
    text = f"Node {node.name!r} raised {type(error).__name__}: {error}" + trace(frames)
    connections = [value for value in node.inputs.values() if isinstance(value, Connection)]
    text = without_secrets(text, *(field for each in connections for field in each.values() if isinstance(field, str)))
    return without_paths(text, Path(code.co_filename).parent if code else None)


def trace(frames: traceback.StackSummary) -> str:
    lines = (
        f'\n  File "{Path(at.filename).name}", line {at.lineno}, in {at.name}\n    {at.line}'
        for at in frames[-_FRAMES:]
    )
    return "".join(line.rstrip() for line in lines)


def _users(file: str) -> bool:
    folder = str(Path(file).parent)
    return folder not in _PLUMBING and not folder.endswith("futures")


def _finished(output: Any) -> Any:
    if not inspect.iscoroutine(output):
        return output
    with ThreadPoolExecutor(1) as elsewhere:  # This thread may be running a loop already.
        return elsewhere.submit(copy_context().run, asyncio.run, output).result()
