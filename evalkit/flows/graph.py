"""A flow's definition, checked and put in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256

from evalkit.errors import InputError, did_you_mean
from evalkit.flows.node import Node
from evalkit.flows.ports import Input, Output
from evalkit.flows.references import Reference
from evalkit.flows.steps import Prompt, Python


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    inputs: Mapping[str, Input]
    nodes: Sequence[Node]
    outputs: Mapping[str, Output]
    description: str = ""
    sources: str = ""
    """The text of the files beside the nodes, which they may import."""

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def stages(self) -> list[list[Node]]:
        """Groups of nodes, each needing only those of earlier groups."""
        sorter = TopologicalSorter({node.name: node.needs for node in self.nodes})
        sorter.prepare()
        stages = []
        while ready := sorter.get_ready():
            stages.append([node for node in self.nodes if node.name in ready])
            sorter.done(*ready)
        return stages

    @cached_property
    def line_stages(self) -> list[list[Node]]:
        return [nodes for stage in self.stages if (nodes := [node for node in stage if not node.aggregation])]

    @cached_property
    def aggregations(self) -> list[Node]:
        return [node for stage in self.stages for node in stage if node.aggregation]

    @cached_property
    def line_outputs(self) -> dict[str, Output]:
        """The outputs that have a value per row. Prompt flow too ignores one that points at an aggregation node."""
        return {name: output for name, output in self.outputs.items() if not self._aggregated(output.reference)}

    @cached_property
    def gathered(self) -> list[Reference]:
        """What the aggregation nodes read of each row."""
        read = (reference for node in self.aggregations for reference in node.references)
        return list(dict.fromkeys(reference for reference in read if not self._aggregated(reference)))

    @property
    def variants(self) -> list[str]:
        """Every variant, as `node.variant`."""
        return [f"{node.name}.{label}" for node in self.nodes for label in node.variants]

    def variant(self, chosen: str) -> "Graph":
        """The graph with one node swapped for its variant `node.variant`."""
        if chosen not in self.variants:
            known = f"Its variants are {', '.join(self.variants)}." if self.variants else "None of its nodes has any."
            raise InputError(f"The flow has no variant {chosen!r}.{did_you_mean(chosen, self.variants)} {known}")
        name, _, label = chosen.partition(".")
        return replace(self, nodes=[node.variants[label] if node.name == name else node for node in self.nodes])

    def digest(self, constants: Mapping[str, object]) -> str:
        """Changes with anything that could change an output."""
        every = [each for node in self.nodes for each in (node, *node.variants.values())]
        nodes = [(n.name, n.step.definition, n.inputs, n.when, n.equals, n.aggregation) for n in every]
        inputs = {name: (each.type, each.default) for name, each in self.inputs.items()}
        return sha256(ascii([inputs, nodes, self.outputs, self.sources, constants]).encode()).hexdigest()[:10]

    def problems(self, broken: Iterable[str] = ()) -> list[str]:
        """All that is wrong, in any variant. `broken` names nodes that exist but could not be built."""
        known = [*self.by_name, *broken]
        graphs = [self, *map(self.variant, self.variants)]
        return list(dict.fromkeys(problem for graph in graphs for problem in graph._problems(known)))

    def _aggregated(self, reference: object) -> bool:
        is_node = isinstance(reference, Reference) and not reference.is_input
        return is_node and any(node.aggregation and node.name == reference.name for node in self.nodes)  # type: ignore[attr-defined]

    def _problems(self, known: Sequence[str]) -> Iterator[str]:
        if not known:
            yield "It has no nodes. Give it at least one."
        if not self.name.strip() or "/" in self.name:
            yield "Give it a name with no '/' in it."
        for node in self.nodes:
            if self.by_name[node.name] is not node:
                yield f"Two nodes are named {node.name!r}. Rename one."
            for problem in (*self._unknown(node.references, known), *self._misfits(node)):
                yield f"Node {node.name!r} {problem}"
        for name, output in self.outputs.items():
            if "/" in name:
                yield f"The output {name!r} needs a name with no '/' in it."
            if isinstance(output.reference, Reference):
                yield from (f"The output {name!r} {problem}" for problem in self._unknown([output.reference], known))
        try:
            _ = self.stages
        except CycleError as cycle:
            yield f"These nodes form a cycle: {' -> '.join(cycle.args[1])}. Remove one of the references."

    def _unknown(self, references: Iterable[Reference], nodes: Sequence[str]) -> Iterator[str]:
        for reference in references:
            kind, names = ("input", list(self.inputs)) if reference.is_input else ("node", nodes)
            if reference.name not in names:
                yield f"reads {reference}, but there is no such {kind}.{did_you_mean(reference.name, names)}"

    def _misfits(self, node: Node) -> Iterator[str]:
        step = node.step
        if node.aggregation and not isinstance(step, Python):
            yield f"is of type {step.kind}, and only a Python node can aggregate."
        for reference in () if node.aggregation else filter(self._aggregated, node.references):
            yield f"runs for each row, so it cannot read the aggregation node {reference.name!r}."
        if node.aggregation and isinstance(node.when, Reference) and not self._aggregated(node.when):
            yield f"runs once, so its condition cannot be {node.when}, which has a value for each row."
        for name in node.inputs:
            if name not in step.parameters and not step.takes_more:
                yield f"is given {name!r}, which its function does not take.{did_you_mean(name, step.parameters)}"
        for name, parameter in () if isinstance(step, Prompt) else step.parameters.items():
            if parameter.required and name not in node.inputs:
                yield f"needs {name!r}. Add it to the node's inputs."


def refuse(subject: str, problems: Sequence[str]) -> None:
    """Raise one error for all the problems, if there are any."""
    if problems:
        listed = problems[0] if len(problems) == 1 else "".join(f"\n- {problem}" for problem in problems)
        raise InputError(f"{subject}:{' ' if len(problems) == 1 else ''}{listed}")
