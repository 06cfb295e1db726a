"""Laying a graph out from left to right, as boxes and curves for `flow_graph.html`."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from evalkit.flows.graph import Graph
from evalkit.flows.node import Node
from evalkit.flows.references import Reference

_GAP, _LANE, _SPACE, _MARGIN = 44, 2, 12, 4
_LETTER, _NARROWEST, _WIDEST = 7.3, 76, 200
_KINDS = {"python": "Python", "prompt": "Prompt", "llm": "LLM", "metric": "Metric"}


@dataclass(eq=False)
class Box:
    """An input, a node or an output; or, with no name, the lane that a long edge takes through a column."""

    name: str = ""
    kind: str = "lane"
    note: str = ""
    column: int = 0
    sources: list[tuple["Box", bool]] = field(default_factory=list)
    """Each box that leads here, and whether it does so as a condition."""
    x: float = 0
    y: float = 0
    width: float = 0

    @property
    def height(self) -> int:
        return {"lane": _LANE, "input": 26, "output": 26}.get(self.kind, 46)

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


def draw(graph: Graph) -> dict[str, Any]:
    columns = _columns(graph)
    _arrange(columns)
    boxes = [box for column in columns for box in column]
    edges = [{"path": _curve(source, box), "condition": dashed} for box in boxes for source, dashed in box.sources]
    return {
        "boxes": [box for box in boxes if box.name],
        "edges": edges,
        "width": round(max(box.x + box.width for box in boxes) + _MARGIN),
        "height": round(max(box.y + box.height for box in boxes) + _MARGIN),
    }


def _columns(graph: Graph) -> list[list[Box]]:
    boxes = {(name, True): Box(name, "input") for name in graph.inputs}
    lanes: dict[tuple[Box, int], Box] = {}

    def reaching(source: Box, column: int) -> Box:
        """What stands for the source in the column before this one. Edges from one source share their lanes."""
        if source.column < column - 1 and (source, column) not in lanes:
            lanes[source, column] = Box(column=column - 1, sources=[(reaching(source, column - 1), False)])
        return lanes.get((source, column), source)

    def joined(box: Box, values: list[Any], condition: Any = None) -> Box:
        read = {boxes[at[:2]]: at is condition for at in (condition, *values) if isinstance(at, Reference)}
        box.column = 1 + max((source.column for source in read), default=0)
        box.sources = [(reaching(source, box.column), dashed) for source, dashed in read.items()]
        return box

    for node in (node for stage in graph.stages for node in stage):
        box = Box(node.name, "aggregation" if node.aggregation else node.step.kind, _note(node))
        boxes[node.name, False] = joined(box, list(node.inputs.values()), node.when)
    outputs = [joined(Box(name, "output"), [output.reference]) for name, output in graph.line_outputs.items()]
    columns = defaultdict(list)
    for box in (*outputs, *boxes.values(), *lanes.values()):
        columns[box.column].append(box)
    return [columns[number] for number in sorted(columns)]


def _note(node: Node) -> str:
    notes = ["Aggregation" if node.aggregation else _KINDS[node.step.kind]]
    if node.when is not None:
        notes.append(f"if {str(node.equals).lower() if isinstance(node.equals, bool) else node.equals}")
    if node.variants:
        notes.append(f"{len(node.variants)} variants")
    return " · ".join(notes)


def _arrange(columns: list[list[Box]]) -> None:
    """Sweep to and fro, drawing each box toward those that it is joined to, so that few edges cross."""
    before = {box: [source for source, _ in box.sources] for column in columns for box in column}
    after = defaultdict(list)
    for box, sources in before.items():
        for source in sources:
            after[source].append(box)
    for column in columns:
        _stack(column, dict.fromkeys(column, 0))
    for neighbours, sweep in [(before, columns), (after, columns[::-1])] * 3 + [(before, columns)]:
        for column in sweep:
            _stack(column, {box: fmean(each.middle for each in neighbours[box] or [box]) for box in column})
    top, x = min(box.y for box in before), _MARGIN
    for column in columns:
        letters = max(max(len(box.name), len(box.note) * 0.8) for box in column)
        width = round(min(max(letters * _LETTER + 26, _NARROWEST), _WIDEST))
        for box in column:
            box.x, box.y, box.width = x, round(box.y - top + _MARGIN), width
        x += width + _GAP + 3 * min(len(column), 8)


def _stack(column: list[Box], wanted: dict[Box, float]) -> None:
    """Put the boxes as near to their wanted middles as they can be without touching."""
    column.sort(key=wanted.__getitem__)
    groups: list[list[tuple[Box, float]]] = []  # Boxes that touch, each with its offset in a tight stack.
    offset = 0.0

    def shift(group: list[tuple[Box, float]]) -> float:
        return fmean(wanted[box] - box.height / 2 - at for box, at in group)

    for box in column:
        groups.append([(box, offset)])
        offset += box.height + _SPACE
        while len(groups) > 1 and shift(groups[-2]) > shift(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    for group in groups:
        moved = shift(group)
        for box, at in group:
            box.y = moved + at


def _curve(source: Box, box: Box) -> str:
    start, end, high, low = source.x + source.width, box.x, source.middle, box.middle
    half = (start + end) / 2
    ending = "m-5,-3.5 l5,3.5 l-5,3.5" if box.name else f"h{box.width}"
    return f"M{start},{high} C{half},{high} {half},{low} {end - 4},{low} h4 {ending}"
