"""A graph from functions in a notebook, joined by the names of their parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalkit.errors import InputError
from evalkit.flows.graph import Graph, refuse
from evalkit.flows.node import Node
from evalkit.flows.ports import Input, Output
from evalkit.flows.references import Reference, parse
from evalkit.metrics.verdict import Scale


def wire(
    things: Iterable[Any],
    inputs: Mapping[str, Input | str],
    outputs: Mapping[str, Any] | None,
    name: str,
    description: str,
) -> Graph:
    nodes = [thing if isinstance(thing, Node) else Node(thing) for thing in things]
    nodes = [_joined(node, [other.name for other in nodes if other is not node]) for node in nodes]
    found = _inputs_read(nodes)
    for key, given in inputs.items():
        if not isinstance(given, Input | str):
            raise InputError(f"Describe the input {key!r} with a text or with ek.flows.Input(type, default, ...).")
        found[key] = given if isinstance(given, Input) else replace(found.get(key, Input()), description=given)
    if outputs is None:
        read = {need for node in nodes if not node.aggregation for need in node.needs}
        last = [node for node in nodes if not node.aggregation and (node.name not in read or node.step.scale)]
        outputs = {node.name: f"${{{node.name}.output}}" for node in last}
    graph = Graph(name, found, nodes, {key: output_of(value) for key, value in outputs.items()}, description)
    refuse(f"The flow {name!r} cannot run", graph.problems())
    return graph


def output_of(given: Any) -> Output:
    """An output from its reference, or from a dict with `reference` and optionally `type` and `scale: [low, high]`."""
    fields = given if isinstance(given, Mapping) else {"reference": given}
    if "reference" not in fields:
        raise InputError("It needs a reference, such as ${grade.output}.")
    match fields.get("scale"):
        case None:
            scale = None
        case [int() | float() as low, int() | float() as high] if low < high:
            scale = Scale(low, high, high)
        case other:
            raise InputError(f"A scale is the lowest and the highest score, such as [1, 5], not {other!r}.")
    return Output(parse(fields["reference"]), str(fields.get("type", "any")), scale)


def _joined(node: Node, others: Sequence[str]) -> Node:
    def source(parameter: str) -> Reference:
        # An aggregation node gets lists, so `grades` may stand for the node `grade`.
        spellings = (parameter, parameter.removesuffix("s")) if node.aggregation else (parameter,)
        return next((Reference(name, False) for name in spellings if name in others), Reference(parameter, True))

    sources = {name: source(name) for name in node.step.parameters}
    if node.aggregation:  # Its optional parameters are settings, which must not turn into lists.
        sources = {name: at for name, at in sources.items() if not at.is_input or node.step.parameters[name].required}
    variants = {label: _joined(variant, others) for label, variant in node.variants.items()}
    return node.changed(inputs=sources | node.inputs, variants=variants)


def _inputs_read(nodes: Sequence[Node]) -> dict[str, Input]:
    """Each input that a node reads, as the first parameter that has a type for it describes it."""
    found: dict[str, Input] = {}
    for node in (each for default in nodes for each in (default, *default.variants.values())):
        for name, reference in (*node.inputs.items(), (None, node.when)):
            if isinstance(reference, Reference) and reference.is_input:
                whole = name and not node.aggregation and not reference.fields
                described = node.step.parameters.get(name, Input()) if name and whole else Input()
                if found.get(reference.name, Input()) == Input():
                    found[reference.name] = described
    return found
