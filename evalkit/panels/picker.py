"""Choosing metrics by task."""

from collections.abc import Callable, Sequence
from typing import Any

from evalkit.data.dataset import Dataset
from evalkit.data.roles import ColumnMapping
from evalkit.data.sources import Source, load_dataset
from evalkit.metrics import Metric, catalog
from evalkit.metrics.resolve import MetricSpec, resolve_metrics
from evalkit.panels.base import Panel, View, dropdown, row

_ANY = "any"
_TASK_NAMES = {_ANY: "Any task", "text_generation": "Generation", "question_answering": "Answering", "rag": "RAG"}
_MODES = (("Pointwise", "pointwise"), ("Pairwise", "pairwise"))
_GROUPS = ("Yours", "Judged", "Computed", "Bundles", "Need more columns")
_FIRST = ("general_quality", "pairwise_quality")


class MetricPicker(Panel):
    """The metrics and bundles that suit a task, and the column that each of the rest lacks. `.metrics` is the choice.

    >>> picker = MetricPicker([{"response": "Lima", "reference": "Lima"}], ["exact_match"])
    >>> [metric.name for metric in picker.metrics]
    ['exact_match']
    """

    def __init__(
        self,
        dataset: Source,
        metrics: MetricSpec = (),
        *,
        columns: ColumnMapping | None = None,
        own: Sequence[Metric] = (),
        on_change: Callable[[str], object] = lambda name: None,
    ) -> None:
        """`own` are further metrics to offer. `on_change` gets the name of the one that was ticked or unticked."""
        self._on_change = on_change
        self._own = {metric.name: metric for metric in own}
        self._dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset, columns)
        self._lines = self._catalogue()
        self._chosen: list[str] = []
        tasks = [_ANY, *sorted({task for line in self._lines.values() for task in line["tasks"]})]
        named = [(_TASK_NAMES.get(task, task.replace("_", " ").capitalize()), task) for task in tasks]
        self._task = dropdown("Task", named, self._draw, look="grow", value=_likely_task(self._dataset))
        hint = "Pointwise scores each response. Pairwise sets it against a baseline's, to choose between two."
        self._mode = dropdown("Method", _MODES, self._draw, tooltip=hint)
        self._list = View(tick=self._tick).add_class("ek-catalogue")
        super().__init__(row(self._task, self._mode, look="pair"), self._list)
        self.metrics = metrics
        if self.metrics and all(metric.pairwise for metric in self.metrics):
            self._mode.value = "pairwise"

    @property
    def metrics(self) -> list[Metric]:
        """The ticked metrics, in the order they were ticked. Set it to anything that `ek.evaluate` takes."""
        return [self._own[name] for name in self._chosen]

    @metrics.setter
    def metrics(self, specs: MetricSpec) -> None:
        metrics = [] if isinstance(specs, list | tuple) and not specs else resolve_metrics(specs)
        self._own |= {metric.name: metric for metric in metrics}
        self._chosen = [metric.name for metric in metrics]
        self._leading = (*self._chosen, *_FIRST)  # A later tick leaves the order alone, under the user's pointer.
        self._draw()

    @property
    def pairwise(self) -> bool:
        return bool(self._mode.value == "pairwise")

    def knows(self, name: str) -> bool:
        """Whether a metric or a bundle already has this name."""
        return name in self._own or name in self._lines

    def put(self, metric: Metric, instead_of: str | None = None) -> None:
        """Tick a new metric, or take an edit of a ticked one, which may have been renamed."""
        if instead_of in self._chosen:
            self._chosen[self._chosen.index(instead_of)] = metric.name
            del self._own[instead_of]
        elif metric.name not in self._chosen:
            self._chosen.append(metric.name)
        self._own[metric.name] = metric
        self._draw()

    def use(self, dataset: Dataset) -> None:
        """Follow a change in the roles of the columns."""
        self._dataset = dataset
        self._lines = self._catalogue()
        self._draw()

    def _catalogue(self) -> dict[str, Any]:
        return {line["name"]: line for line in catalog(self._dataset).to_dict("records")}

    def _tick(self, name: str, ticked: bool) -> None:
        members = self._lines.get(name, {}).get("members") or [name]
        for member in members:
            if member not in self._own:  # One that was edited comes back as it was left.
                self._own[member] = Metric(name=member)
        kept = [each for each in self._chosen if ticked or each not in members]
        self._chosen = list(dict.fromkeys([*kept, *members] if ticked else kept))
        self._draw()
        self._on_change(members[0])

    def _draw(self) -> None:
        suited = {
            name: line
            for name, line in sorted(self._lines.items(), key=lambda each: each[0] not in self._leading)
            if line["mode"] == self._mode.value and self._task.value in (_ANY, *line["tasks"])
        }
        groups: dict[str, list[dict[str, Any]]] = {title: [] for title in _GROUPS}
        for name, metric in self._own.items():
            lacks = metric.lacks(self._dataset)
            fits = name not in self._lines and metric.pairwise == self.pairwise and not lacks
            if name not in suited and (name in self._chosen or fits):
                title = "Yours" if name not in self._lines else "Also ticked"
                choice = {"name": name, "description": metric.description, "lacks": lacks, "members": []}
                groups = {title: [], **groups}
                groups[title].append(choice | {"ticked": name in self._chosen})
        for name, line in suited.items():
            title = _GROUPS[4 if line["lacks"] else 3 if line["members"] else 1 if line["judged"] else 2]
            groups[title].append(line | {"ticked": all(each in self._chosen for each in line["members"] or [name])})
        self._list.draw("picker.html", groups=[(title, lines) for title, lines in groups.items() if lines])


def _likely_task(dataset: Dataset) -> str:
    telling = {"tool_calls": "agent", "context": "rag"}
    return next((task for role, task in telling.items() if role in dataset), "text_generation")
