"""One node of a flow."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

from evalkit.errors import InputError
from evalkit.flows.references import Reference, parse
from evalkit.flows.steps import MetricStep, Python, Step
from evalkit.flows.tools import MARK
from evalkit.metrics.metric import Metric

_FROM_TOOL = ("name", "inputs", "when", "equals", "aggregation")


class Node:
    """A step of a flow, and where its arguments come from.

    step: A function, an `LLM`, a `Prompt`, a metric or its name; or a dict of those, which are the node's variants,
        the first being the default.
    inputs: Parameter to constant or reference: `"${inputs.x}"`, `"${node.output}"` or `"${node.output.field}"`.
        A parameter left out reads the node of its name, or else the flow input of its name.
    when, equals: The node runs only for rows where the reference `when` has the value `equals`.
    aggregation: The node runs once, after all rows, and each reference gives it a list with an entry per row.
        By default true of a function that takes only lists and calls `log_metric`.

    >>> Node("rouge_l", inputs={"response": "${inputs.answer}"}, when="${inputs.graded}").name
    'rouge_l'
    """

    def __init__(
        self,
        step: Any,
        name: str | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        when: Any = None,
        equals: Any = True,
        aggregation: bool | None = None,
    ) -> None:
        marked = getattr(step, MARK, {})
        if unknown := marked.keys() - {*_FROM_TOOL, "description"}:
            raise InputError(f"@tool takes {', '.join(_FROM_TOOL)}, and not {', '.join(unknown)}.")
        name, inputs = name or marked.get("name"), {**marked.get("inputs", {}), **(inputs or {})}
        if when is None:
            when, equals = marked.get("when"), marked.get("equals", True)
        aggregation = marked.get("aggregation") if aggregation is None else aggregation
        self.variants: dict[str, Node] = {}
        if isinstance(step, Mapping) and step:
            shared = {"inputs": inputs, "when": when, "equals": equals, "aggregation": aggregation}
            name = name or Node(next(iter(step.values())), **shared).name
            self.variants = {str(label): Node(each, name, **shared) for label, each in step.items()}
            default = next(iter(self.variants.values()))
            vars(self).update(vars(default), variants=self.variants)
            return
        self.step = _step(step)
        self.name: str = name or self.step.name or ""
        if not self.name or self.name in ("inputs", "flow", "<lambda>") or set(self.name) & set("./{}"):
            raise InputError(f"Give this {self.step.kind} node a name of its own, such as 'rating', without . or /.")
        self.inputs = {str(parameter): parse(value) for parameter, value in inputs.items()}
        self.when, self.equals = parse(when), equals
        self.aggregation = _aggregates(self.step) if aggregation is None else aggregation

    @property
    def references(self) -> Iterator[Reference]:
        return (value for value in (*self.inputs.values(), self.when) if isinstance(value, Reference))

    @property
    def needs(self) -> list[str]:
        """The nodes that must run first."""
        return list(dict.fromkeys(reference.name for reference in self.references if not reference.is_input))

    def changed(self, **fields: Any) -> "Node":
        node = copy(self)
        vars(node).update(fields)
        return node

    def __repr__(self) -> str:
        return f"<{'aggregation' if self.aggregation else self.step.kind} node {self.name!r}>"


def _step(step: object) -> Step:
    if isinstance(step, Step):
        return step
    return Python(step) if callable(step) and not isinstance(step, Metric) else MetricStep(step)


def _aggregates(step: Step) -> bool:
    if not isinstance(step, Python) or not step.code or "log_metric" not in step.code.co_names + step.code.co_freevars:
        return False
    return all(parameter.type == "list" or not parameter.required for parameter in step.parameters.values())
