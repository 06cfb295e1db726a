"""A flow as a metric."""

import asyncio
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import PositiveInt, field_serializer

from evalkit.data.dataset import Dataset, Row
from evalkit.errors import InputError, RowError, without_secrets
from evalkit.flows.execution import Kept, Line, aggregate, run_line, run_lines
from evalkit.flows.feed import Feed, column_of, feed
from evalkit.flows.folders import GALLERY
from evalkit.flows.graph import Graph
from evalkit.flows.parts import split
from evalkit.flows.references import braced
from evalkit.flows.steps import GATEWAY, LLM, MetricStep
from evalkit.flows.tools import warn
from evalkit.metrics.metric import BatchMetric, Metric, RowMetric
from evalkit.metrics.verdict import Part, Scale, Scores, Verdict

if TYPE_CHECKING:
    from evalkit.flows.flow import Flow
    from evalkit.judges.gateway import Gateway


class FlowMetric(Metric):
    """A flow, with what its inputs read. It is saved as a reference, which is followed only when it is used."""

    kind: ClassVar[str] = "flow"
    implied_by: ClassVar[str | None] = "flow"
    details: ClassVar[tuple[str, ...]] = ("outputs",)

    flow: Any
    """A `Flow`, its folder, "gallery:<name>" or "<module>:<variable>"."""
    column_mapping: dict[str, Any] = {}  # noqa: RUF012
    variant: str | None = None
    variant_column: str | None = None
    """The column that names each row's variant, where several run as candidates."""
    run_errors: tuple[str, ...] = ()
    """The columns that say why a row failed in the tested run."""
    threads: PositiveInt = 1

    @field_serializer("flow")
    def _by_reference(self, flow: Any) -> str:
        return str(flow) if isinstance(flow, str | Path) else str(flow.reference)

    @field_serializer("column_mapping")
    def _as_data(self, mapping: dict[str, Any]) -> dict[str, Any]:
        data = (str, int, float, list, dict, type(None))
        return {name: value if isinstance(value, data) else type(value).__name__ for name, value in mapping.items()}

    @cached_property
    def loaded(self) -> "Flow":
        from evalkit.flows.flow import Flow  # A flow is built on this module.

        if isinstance(self.flow, Flow):
            return self.flow
        if str(self.flow).startswith(GALLERY) or Path(self.flow).expanduser().exists():
            return Flow.load(self.flow)
        try:
            if isinstance(found := pkgutil.resolve_name(str(self.flow)) if ":" in str(self.flow) else None, Flow):
                return found
        except (ImportError, AttributeError, ValueError):
            pass
        raise InputError(f"There is no flow at {self.flow!r}. Name its folder, or '<module>:<variable>'.")

    @cached_property
    def graph(self) -> Graph:
        return self.loaded.graph.variant(self.variant) if self.variant else self.loaded.graph

    @property
    def needs(self) -> tuple[str, ...]:
        mapped = (braced(value) for value in self.column_mapping.values())
        unmapped = (
            name for name, each in self.graph.inputs.items() if each.required and name not in self.column_mapping
        )
        return (*(reference.removeprefix("data.") for reference in mapped if reference), *unmapped)

    def lacks(self, dataset: Dataset) -> list[str]:
        return [name for name in self.needs if not column_of(name, dataset)]

    @property
    def scale(self) -> Scale:
        return Scale(None, None, None)

    @property
    def signature(self) -> str:
        constants = {name: value for name, value in self.column_mapping.items() if not braced(value)}
        return f"flow|v{self.revision}|graph:{self.graph.digest(constants)}"

    def to_yaml(self) -> str:
        if self.to_spec()["flow"].startswith("<"):
            raise InputError("A flow is saved as a reference, so keep it in a folder or in a variable of its module.")
        return super().to_yaml()

    def prepare(self, dataset: Dataset) -> Metric:
        fed = feed(self.graph, dataset, self.column_mapping, self.run_errors)
        for name, value in fed.constants.items():
            # In a folder written for prompt flow, a text default is most often a sample row.
            if self.loaded.folder and name not in self.column_mapping and isinstance(value, str):
                warn(
                    f"There is no column {name!r}, so that input is its default, {value!r:.60}, in every row. "
                    f"To read a column, or to confirm a constant, pass column_mapping={{{name!r}: ...}}."
                )
        variants = dataset.frame[self.variant_column].unique() if self.variant_column else ()
        graphs: dict[str | None, Graph] = {variant: self.graph.variant(variant) for variant in variants}
        graphs = graphs or {None: self.graph}
        steps = [node.step for graph in graphs.values() for stage in graph.line_stages for node in stage]
        waits = self.threads > 1 or any(step.is_async for step in steps)
        kind = _Judged if any(step.uses_judge for step in steps) else _Waiting if waits else _Computed
        return kind(**{**dict(self.__repr_args__()), "flow": self.loaded, "feed": fed, "graphs": graphs})


class _Prepared(FlowMetric):
    feed: Any
    graphs: Any
    """By variant."""

    def prepare(self, dataset: Dataset) -> Metric:
        return self

    def to_spec(self) -> dict[str, Any]:
        """For a result, which is shared and so holds no key and no folder above the working one."""
        spec = {"kind": self.kind, **self.model_dump(mode="json", exclude_defaults=True, exclude={"feed", "graphs"})}
        for name, value in self.column_mapping.items():
            if isinstance(value, str):
                spec["column_mapping"][name] = without_secrets(value)
        return spec | {"flow": Path(spec["flow"]).name} if Path(spec["flow"]).is_absolute() else spec

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        roles = {column: role for role, column in dataset.roles.items()}
        return tuple(dict.fromkeys(roles.get(column, column) for column in self._feed.columns.values()))

    def parts(self, scores: Scores) -> Sequence[Part]:
        return split(self.name, next(iter(self.graphs.values())), scores.details["outputs"].tolist(), scores.error)

    def tally(self, rows: Dataset, scores: Scores) -> tuple[str | None, list[list[Any]], int]:
        gathered = [kept.gathered for kept in scores.details["outputs"] if kept]
        return next(iter(self._variants(rows)), None), gathered, len(rows) - len(gathered)

    def aggregate(self, tallies: Sequence[Any]) -> Mapping[str, float | str]:
        variant = next((variant for variant, _, _ in tallies if variant), None)
        logged, _ = aggregate(self.graphs[variant], [row for _, gathered, _ in tallies for row in gathered])
        failed = sum(count for _, _, count in tallies)
        figures: dict[str, float | str] = {}
        for key, value in logged.items():
            figures[key] = value
            if not isinstance(value, str):
                figures[f"{key}/failed"] = failed
            elif any(gathered for _, gathered, _ in tallies):
                warn(f"{key}: {value}")
        return figures

    @property
    def _feed(self) -> Feed:
        return self.feed  # type: ignore[no-any-return]

    def _variants(self, rows: Dataset) -> Iterable[str | None]:
        return rows.values(self.variant_column) if self.variant_column else [None] * len(rows)


class _Computed(_Prepared, BatchMetric):
    def score_batch(self, rows: Dataset) -> Scores:
        lines = list(zip(self._variants(rows), self._feed.lines(rows), strict=True))
        for variant, graph in self.graphs.items():
            run_lines(graph, [line for own, line in lines if own == variant])
        kept = np.fromiter((line.keep(self.graphs[variant]) for variant, line in lines), object, len(lines))
        errors = np.fromiter((line.error for _, line in lines), object, len(lines))
        return Scores(np.full(len(lines), np.nan), errors, {"outputs": kept})


class _Waiting(_Prepared, RowMetric):
    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        graph = self.graphs[row.dataset.values(self.variant_column)[row.position] if self.variant_column else None]
        line = self._feed.line(row)
        if (kept := await follow(graph, line, gateway, self._turns)) is None:
            raise RowError(line.error)
        return Verdict(outputs=kept)

    @cached_property
    def _turns(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.threads)


class _Judged(_Waiting):
    uses_judge: ClassVar[bool] = True

    def calls_per_row(self, votes: int) -> tuple[int, int]:
        least = most = 0
        for node in next(iter(self.graphs.values())).nodes:
            if node.step.uses_judge:
                fewest, calls = (
                    (votes // 2 + 1, votes) if isinstance(node.step, MetricStep) else (isinstance(node.step, LLM), 1)
                )
                least, most = least + (fewest if node.when is None else 0), most + calls
        return least, most


async def follow(graph: Graph, line: Line, gateway: "Gateway", turns: asyncio.Semaphore) -> Kept | None:
    """Run one row with its way to the judge at hand."""
    token = GATEWAY.set((gateway, asyncio.get_running_loop()))
    try:
        await run_line(graph, line, turns)
    finally:
        GATEWAY.reset(token)
    return line.keep(graph)
