"""The flow that users hold."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from evalkit.data.sources import Source
from evalkit.errors import InputError
from evalkit.evaluator.options import Options, takes_options
from evalkit.evaluator.run import Run, start
from evalkit.files import StrPath
from evalkit.flows.alignment import for_each_variant, side_by_side
from evalkit.flows.drawing import draw
from evalkit.flows.feed import feed
from evalkit.flows.folders import locate, reference
from evalkit.flows.metric import FlowMetric
from evalkit.flows.one_row import FlowTest, try_row
from evalkit.flows.ports import Input
from evalkit.flows.reader import Connections, Tools, read_folder
from evalkit.flows.references import braced
from evalkit.flows.sources import Sources
from evalkit.flows.steps import Python
from evalkit.flows.wiring import wire
from evalkit.render import render
from evalkit.results.result import Result


class Flow:
    """Nodes that run for each row, and aggregation nodes that then log figures for the run.

    nodes: Functions, metrics or their names, and `Node`s. A parameter reads the node of its name, or else becomes an
        input of the flow, with the parameter's type and default.
    inputs: Input name to its description, or to an `Input`.
    outputs: Output name to a reference such as `"${grade.output}"`. By default, every metric node and every node
        that no other runs on.

    >>> import evalkit as ek
    >>> @ek.tool
    ... def grade(truth: str, answer: str):
    ...     return "Correct" if truth == answer else "Incorrect"
    >>> @ek.tool(aggregation=True)
    ... def totals(grade: list[str]):
    ...     ek.log_metric("accuracy", grade.count("Correct") / len(grade))
    >>> result = ek.Flow([grade, totals]).run([{"truth": "a", "answer": "a"}, {"truth": "a", "answer": "b"}])
    >>> result.metrics["accuracy"], result.table["grade"].tolist()
    (0.5, ['Correct', 'Incorrect'])
    """

    def __init__(
        self,
        nodes: Iterable[Any],
        inputs: Mapping[str, Input | str] | None = None,
        outputs: Mapping[str, Any] | None = None,
        name: str = "flow",
        description: str = "",
    ) -> None:
        if isinstance(nodes, Path | str) or not isinstance(nodes, Iterable):
            raise InputError("Flow takes a list of nodes. To open a folder, use Flow.load(folder).")
        self.graph = wire(nodes, inputs or {}, outputs, name, description)
        self._origin: tuple[Path, Connections, Tools] | None = None

    @classmethod
    def load(cls, folder: StrPath, *, connections: Connections | None = None, tools: Tools | None = None) -> "Flow":
        """Open a folder that holds `flow.dag.yaml`, or "gallery:<name>". This runs the folder's Python files.

        connections: Connection name to its fields, for nodes that read them. LLM nodes use the run's judge.
        tools: A function to stand in for each package tool that is not installed, by the tool's name.
        """
        return _load(locate(folder), connections or {}, tools or {})

    @property
    def name(self) -> str:
        return self.graph.name

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Each input's type, default and description."""
        return self.graph.inputs

    @property
    def variants(self) -> list[str]:
        """Every variant, as "<node>.<variant>"."""
        return self.graph.variants

    @property
    def folder(self) -> Path | None:
        """Where it was loaded from, if it was."""
        return self._origin[0] if self._origin else None

    @property
    def reference(self) -> str:
        """How a saved metric finds this flow again: its folder, or the variable that holds it."""
        if self.folder:
            return reference(self.folder)
        homes = [node.step.function.__module__ for node in self.graph.nodes if isinstance(node.step, Python)]
        for home in (*homes, "__main__"):
            for variable, value in list(getattr(sys.modules.get(home), "__dict__", {}).items()):
                if value is self and not variable.startswith("_"):
                    return f"{home}:{variable}"
        return f"<{self.name}>"

    @takes_options
    def test(self, row: Mapping[str, Any] | None = None, *, variant: str | None = None, **options: Any) -> FlowTest:
        """Run one row, by default that of the inputs' defaults, and give every node's output."""
        graph = self.as_metric(variant=variant).graph
        return try_row(graph, {} if row is None else dict(row), Options(**options))

    @takes_options
    def run(
        self,
        data: Source = None,
        *,
        run: Result | Source = None,
        column_mapping: Mapping[str, Any] | None = None,
        variant: str | Sequence[str] | None = None,
        threads: int = 1,
        **options: Any,
    ) -> Result:
        """Run every row. Numeric outputs become metrics, other outputs columns, and logged figures `.metrics`.

        data: The dataset. With `run`, it is needed only for labels that the run's own dataset lacks.
        run: The tested run: a flow's result, the output of `run_inference`, or a table.
        column_mapping: Input to `${data.column}`, `${run.outputs.name}`, `${run.inputs.name}` or a constant.
            An input left out reads the column of its name, and has its default only where there is none.
        variant: "<node>.<variant>" runs one variant. A node's name, or a list, runs several as candidates.
        threads: How many rows may be in Python nodes at once. Raise it for thread-safe nodes that mostly wait.
        """
        started = self.start(data, run=run, column_mapping=column_mapping, variant=variant, threads=threads, **options)
        return started.wait()

    @takes_options
    def start(
        self,
        data: Source = None,
        *,
        run: Result | Source = None,
        column_mapping: Mapping[str, Any] | None = None,
        variant: str | Sequence[str] | None = None,
        threads: int = 1,
        **options: Any,
    ) -> Run[Result]:
        """Begin `run` in the background, as `ek.start` does."""
        sources, mapping = Sources.of(data, run, Options(**options).columns), dict(column_mapping or {})
        tested = sources.run and sources.run.making_room({self.name, *self.graph.outputs})
        dataset, errors = sources.data, tested.errors if tested else ()
        if tested:
            dataset, mapping = side_by_side(self.graph, dataset, tested, mapping)
        assert dataset is not None
        metric = self.as_metric(mapping, threads=threads).replace(run_errors=errors)
        if len(variants := self._chosen(variant)) > 1:
            read = feed(self.graph, dataset, mapping).columns.values()
            dataset, column = for_each_variant(dataset, variants, list(read))
            return start(dataset, [metric.replace(variant_column=column)], **options)
        return start(dataset, [metric.replace(variant=next(iter(variants), None))], **options)

    def as_metric(
        self,
        column_mapping: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        variant: str | None = None,
        threads: int = 1,
    ) -> FlowMetric:
        """The flow as a metric for `ek.evaluate`, which also takes the flow itself where nothing needs mapping."""
        return FlowMetric(
            name=name or self.name,
            description=self.graph.description,
            flow=self,
            column_mapping=dict(column_mapping or {}),
            variant=braced(variant) or variant,
            threads=threads,
        )

    def _chosen(self, variant: str | Sequence[str] | None) -> list[str]:
        chosen = []
        for given in [variant] if isinstance(variant, str) else variant or ():
            name = braced(given) or given
            if not (found := [each for each in self.variants if name in (each, each.partition(".")[0])]):
                self.graph.variant(name)
            chosen += found
        return list(dict.fromkeys(chosen))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Another process loads a folder for itself, since its modules are not importable there."""
        return (_load, self._origin) if self._origin else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"<Flow {self.name!r}: {', '.join(self.inputs)} -> {', '.join(self.graph.outputs)}>"

    def _repr_html_(self) -> str:
        inputs = [
            (name, each.type, "" if each.required else f"{each.default!r:.60}", each.description)
            for name, each in self.inputs.items()
        ]
        return render("flow.html", flow=self.graph, drawing=draw(self.graph), inputs=inputs)


def _load(folder: Path, connections: Connections, tools: Tools) -> Flow:
    flow = Flow.__new__(Flow)
    flow.graph, flow._origin = read_folder(folder, connections, tools), (folder, connections, tools)
    return flow
