"""The picker beside an editor for each ticked metric."""

from collections.abc import Callable
from itertools import count

from evalkit.metrics import Metric
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.resolve import MetricSpec
from evalkit.metrics.rubric import PromptedMetric
from evalkit.panels.base import View, column, reveal, row
from evalkit.panels.data import DataPanel
from evalkit.panels.editor import RubricEditor
from evalkit.panels.picker import MetricPicker
from evalkit.results.result import Result
from evalkit.workspace import Workspace


class Rubrics:
    """`on_change` is told whether the change was a restore."""

    def __init__(
        self,
        data: DataPanel,
        metrics: MetricSpec,
        own: list[Metric],
        workspace: Workspace,
        on_change: Callable[[bool], object],
    ) -> None:
        self._data, self._workspace, self._on_change = data, workspace, on_change
        self.picker = MetricPicker(data.dataset, metrics, own=own, on_change=self._ticked)
        # An editor outlives its turn on screen, since it may hold a draft that is not valid yet.
        self._editors: dict[str, RubricEditor] = {}
        self._result: Result | None = None
        self.current: str | None = None
        self._chips, self._stack = View(edit=self.edit, new=self._new, copy=self._copy), column()
        self.widget = row(
            column(self.picker, look="side"), column(self._chips, self._stack, look="fill"), look="workspace"
        )
        self.edit(None)

    def set(self, specs: MetricSpec) -> None:
        self.picker.metrics = specs
        for metric in self.picker.metrics:
            if metric.name in self._editors:
                self._editors[metric.name].metric = metric
        self.edit(self.current)

    def adopt(self, metric: Metric) -> None:
        """Put a suggested wording in the editor."""
        self.picker.put(metric)
        self.current = metric.name
        self.set(self.picker.metrics)
        self._on_change(False)

    @property
    def blocked(self) -> str | None:
        """Why these metrics cannot be run as they stand."""
        for metric in self.picker.metrics:
            if metric.name in self._editors and (problems := self._editors[metric.name].problems):
                return f"{metric.name}: {next(iter(problems.values()))}"
        if self.picker.metrics:
            return None
        if "response" in self._data.dataset:
            return "Tick a metric to run."
        return "No column is the response. Pick one under Columns, or pass columns={'response': '<column>'}."

    def follow(self, result: Result | None) -> None:
        """Take up a new result, or new options."""
        self._result = result
        for editor in self._editors.values():
            self._aim(editor)
        self.edit(self.current)

    def inspect(self, name: str, position: int, drawer: str) -> None:
        """Open the prompt or the checklist of one of the result's rows."""
        self.edit(name)
        if self.current == name:
            self._aim(self._editors[name], position)
            self._editors[name].open_drawer(drawer, toggle=False)

    def edit(self, name: str | None) -> None:
        metrics = {metric.name: metric for metric in self.picker.metrics}
        judged = (name for name, metric in metrics.items() if isinstance(metric, JudgedMetric))
        self.current = name if name in metrics else next(judged, next(iter(metrics), None))
        if self.current in self._editors:
            self._editors[self.current].refresh()
        elif self.current:
            self._editors[self.current] = self._editor(metrics[self.current])
        for each, editor in self._editors.items():
            reveal(editor, each == self.current)
        self._stack.children = list(self._editors.values())
        self._draw()

    def _draw(self) -> None:
        metrics = self.picker.metrics
        self._chips.draw(
            "chips.html",
            chips=[(each.name, each.name in self._editors and self._editors[each.name].problems) for each in metrics],
            current=self.current,
            description=next((each.description for each in metrics if each.name == self.current), ""),
            copyable=any(each.name == self.current and isinstance(each, JudgedMetric) for each in metrics),
        )

    def _editor(self, metric: Metric) -> RubricEditor:
        editor = RubricEditor(
            metric,
            self._data.source,
            workspace=self._workspace,
            on_change=lambda restored: self._edited(editor, restored),
            taken=self.picker.knows,
        )
        self._aim(editor)
        return editor

    def _aim(self, editor: RubricEditor, position: int | None = None) -> None:
        assert editor.preview
        editor.preview.use(self._data.options, self._result, position)

    def _edited(self, editor: RubricEditor, restored: bool) -> None:
        name = next(name for name, each in self._editors.items() if each is editor)
        self._editors = {editor.metric.name if each is editor else key: each for key, each in self._editors.items()}
        self.picker.put(editor.metric, instead_of=name)
        self.current = editor.metric.name if self.current == name else self.current
        self._draw()
        self._on_change(restored)

    def _ticked(self, name: str) -> None:
        self.edit(name if any(metric.name == name for metric in self.picker.metrics) else self.current)
        self._on_change(False)

    def _new(self, _: str) -> None:
        name = self._unused("my_rubric")
        editor = self._editors[name] = self._editor(Metric(name="exact_match"))
        editor.start_blank(name, self.picker.pairwise)
        self.edit(name)

    def _copy(self, _: str) -> None:
        original = next(metric for metric in self.picker.metrics if metric.name == self.current)
        own = {"built_in": False} if isinstance(original, PromptedMetric) else {}
        copy = original.replace(name=self._unused(f"my_{original.name.removeprefix('my_')}"), **own)
        self.picker.put(copy)
        self._ticked(copy.name)

    def _unused(self, name: str) -> str:
        names = (f"{name}_{n}" if n > 1 else name for n in count(1))
        return next(each for each in names if not self.picker.knows(each))
