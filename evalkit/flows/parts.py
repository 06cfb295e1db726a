"""From each row's outputs to a result's columns: numbers become metrics, and the rest stay as they are."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.data.cells import plain
from evalkit.flows.execution import Kept
from evalkit.flows.graph import Graph
from evalkit.flows.ports import NUMBERS, Output
from evalkit.flows.references import Reference
from evalkit.flows.steps import Score
from evalkit.metrics.verdict import PASS_OR_FAIL, Part, Scale, Scores

_OPEN = Scale(None, None, None)


def split(name: str, graph: Graph, kept: Sequence[Kept | None], errors: NDArray[np.object_]) -> list[Part]:
    """A part per numeric output. A flow with none has one under its own name, which holds its failures."""
    scored: list[tuple[str, Scores, Scale | None]] = []
    columns = {}
    for position, (label, output) in enumerate(graph.line_outputs.items()):
        values = [row and row.outputs[position] for row in kept]
        kinds = set(map(type, values)) - {type(None)}
        numeric = {kind for kind in kinds if issubclass(kind, Real | np.bool_)}
        declared, scale = _declared(graph, output)
        if numeric or declared in NUMBERS or scale:
            yes_or_no = kinds <= {bool, np.bool_} if kinds else declared == "bool"
            scale = scale or (PASS_OR_FAIL if yes_or_no else _OPEN)
            scored.append((label, _scores(label, values, errors, scale), scale))
        if kinds != numeric or not (scored and scored[-1][0] == label):
            columns[label] = _cells(values if kinds <= {str} else list(map(_data, values)))
    first, *rest = scored or [(name, Scores(np.full(len(errors), np.nan), errors), None)]
    return [Part(*first, columns), *(Part(*each) for each in rest)]


def _declared(graph: Graph, output: Output) -> tuple[str, Scale | None]:
    """The type and scale that an output has by its own word, or else by that of its node."""
    at = output.reference
    if not isinstance(at, Reference) or at.is_input or at.fields:
        return output.type, output.scale
    step = graph.by_name[at.name].step
    return step.returns if output.type == "any" else output.type, output.scale or step.scale


def _scores(label: str, values: Sequence[Any], errors: NDArray[np.object_], scale: Scale) -> Scores:
    numbers, errors = np.full(len(values), np.nan), errors.copy()
    low, high = -math.inf if scale.low is None else scale.low, math.inf if scale.high is None else scale.high
    for position, value in enumerate(values):
        if value is not None:  # None says that the output does not apply, as when its node was skipped.
            try:
                number = float(value)
            except (TypeError, ValueError, OverflowError):
                number = math.nan
            if math.isfinite(number) and low <= number <= high:
                numbers[position] = number
            else:
                why = f"outside its scale of {low:g} to {high:g}" if math.isfinite(number) else "not a number"
                errors[position] = f"The output {label!r} is {value!r:.200}, which is {why}."
    details = {}
    for name in next((value.details for value in values if isinstance(value, Score)), ()):
        cells = _cells([value.details.get(name) if isinstance(value, Score) else None for value in values])
        details[name] = cells.astype(float) if name == "confidence" else cells
    return Scores(numbers, errors, details)


def _data(value: object) -> object:
    """An output as plain data, which can be shown and saved. Any other object is kept as its text."""
    value = plain(value)
    return value if value is None or type(value) in (str, int, float, bool, list, dict) else str(value)


def _cells(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))
