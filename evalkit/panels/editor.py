"""Rewording one rubric."""

from collections.abc import Callable
from typing import Any

from evalkit.data.sources import Source
from evalkit.metrics import ChecklistMetric, ClaimsMetric, LLMMetric, Metric, MetricPromptBuilder, PairwiseMetric
from evalkit.metrics.builtin import metric_names
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.resolve import MetricSpec, resolve_metrics
from evalkit.metrics.rubric import PromptedMetric
from evalkit.metrics.value import InvalidFields
from evalkit.panels.base import Panel, View, column, explain, reveal, row
from evalkit.panels.fields import Entries, Field, TextField
from evalkit.panels.preview import Preview
from evalkit.panels.versions import history
from evalkit.render import render
from evalkit.workspace import Workspace

_FIVE_STEPS = {"5": "Meets every criterion.", "4": "One small lapse.", "3": "Meets some of the criteria."} | {
    "2": "Misses most of them.",
    "1": "Meets none of them.",
}
_GUIDELINES = "Your own requirements in plain words, one to a line"


class RubricEditor(Panel):
    """A form for one metric's rubric. `.metric` is its last valid wording, and `.problems` is what is wrong now.

    With a `dataset`, and `ek.evaluate`'s options, it shows the prompt that a row will get and that row's checklist.
    With a `workspace`, it lists the rubric's versions. Without a `metric`, it starts blank.

    >>> editor = RubricEditor("fluency")
    >>> editor.metric = editor.metric.replace(guidelines="Uses no jargon.")
    >>> editor.metric.guidelines, editor.problems
    (('Uses no jargon.',), {})
    """

    def __init__(
        self,
        metric: MetricSpec = None,
        dataset: Source = None,
        *,
        workspace: Workspace | None = None,
        on_change: Callable[[bool], object] = lambda restored: None,
        taken: Callable[[str], bool] = lambda name: False,
        **options: Any,
    ) -> None:
        """`on_change` is told whether the change was a restore. `taken` says which names other metrics have."""
        self._workspace, self._on_change, self._taken = workspace, on_change, taken
        self.preview = Preview(dataset, options, self._edit_checklists) if dataset is not None else None
        self._form, self._more, self._drawer = column(), column(), column()
        self._links, self._history = View(open=self.open_drawer, restore=self._restore), View(restore=self._restore)
        self._opened = ""
        super().__init__(self._form, self._links, self._drawer)
        if metric is None:
            self.start_blank("my_rubric")
        else:
            self.metric = resolve_metrics(metric)[0]

    @property
    def metric(self) -> Metric:
        return self._metric

    @metric.setter
    def metric(self, metric: Metric) -> None:
        self._load(metric)

    def start_blank(self, name: str, pairwise: bool = False) -> None:
        """Begin a rubric that has no criteria yet."""
        rubric = MetricPromptBuilder(criteria={"Quality": "Is good."}, rating_scores={} if pairwise else _FIVE_STEPS)
        self._load((PairwiseMetric if pairwise else LLMMetric)(name=name, prompt_template=rubric), blank=True)
        self._edited("criteria")

    def open_drawer(self, drawer: str, toggle: bool = True) -> None:
        """Open or close "prompt", "checklist", "versions" or "more" under the form."""
        self._opened = "" if toggle and drawer == self._opened else drawer
        self.refresh()

    def refresh(self) -> None:
        """Redraw what depends on more than the form, such as the versions."""
        metric = self._metric
        if not isinstance(metric, JudgedMetric):
            self._links.draw("unjudged.html", needs=metric.needs)
            reveal(self._drawer, False)
            return
        versions = self._workspace.versions(metric.name) if self._workspace else []
        current = self._workspace.find(metric) if self._workspace and not self.problems else None
        links = {"prompt": "Prompt"} if self.preview else {}
        links |= {"checklist": "Checklists"} if self.preview and isinstance(metric, ChecklistMetric) else {}
        links |= {"versions": "Versions"} if versions else {}
        links |= {"more": "More settings"}
        shown = None
        if self._opened == "more":
            shown = self._more
            if not shown.children:
                shown.children = [self._field(*each).widget for each in self._more_fields(metric)]
        elif self._opened == "versions":
            shown = self._history
            shown.draw("versions.html", versions=history(versions, metric))
        elif self._opened in links and self.preview:
            shown = self.preview.widget
            self.preview.show(metric, self._opened)
        self._drawer.children = [shown] if shown else []
        reveal(self._drawer, shown)
        numbers = {"current": current and current.number, "last": versions[-1].number if versions else None}
        self._links.draw("links.html", links=links, opened=self._opened, **numbers)

    def snapshot(self) -> str:
        return render("code.html", title=self._metric.name, code=self._metric.to_yaml())

    def _load(self, metric: Metric, blank: bool = False) -> None:
        self._metric = self._base = metric
        self.problems: dict[str, str] = {}
        self._fields: dict[str, Field] = {}
        self._touched: set[str] = set()
        self._checklists: dict[str, Any] = {}
        self._more.children = []
        parts = []
        if isinstance(metric, JudgedMetric):
            parts = [self._field(*each).widget for each in self._main_fields(metric, blank)]
            if "name" in self._fields:
                parts[:2] = [row(parts[0].add_class("ek-name"), parts[1].add_class("ek-fill"), look="top")]
        self._form.children = parts
        reveal(self._form, parts)
        self.refresh()

    def _field(self, name: str, make: Callable[[Callable[[], None]], Field]) -> Field:
        self._fields[name] = make(lambda: self._edited(name))
        return self._fields[name]

    def _main_fields(self, metric: JudgedMetric, blank: bool) -> list[tuple[str, Any]]:
        fields: list[tuple[str, Any]] = []
        if metric.name not in metric_names():
            fields += [_text("name", "Name", metric.name, look="line", continuous_update=False)]
        if not isinstance(metric, PromptedMetric):
            tall = "tall" * (not fields)
            return [*fields, _text("guidelines", "Guidelines", "\n".join(metric.guidelines), _GUIDELINES, look=tall)]
        rubric = metric.prompt_template
        if isinstance(rubric, str):
            fields += [_text("prompt_template", "Template", rubric)]
            scale = getattr(metric, "rating_scores", {})
        else:
            criteria = {"": ""} if blank else rubric.criteria
            fields += [_text("instruction", "Instruction", rubric.instruction)]
            fields += [_list("criteria", "Criteria", "criterion", criteria, "name", "What a good response does")]
            scale = getattr(metric, "rating_scores", {}) or rubric.rating_scores
        fields += [_list("rating_scores", "Scale", "score", scale, "number", "What earns it")] if scale else []
        if not isinstance(rubric, str):
            hint = "A response, the verdict it deserves, and why"
            fields += [_list("few_shot_examples", "Examples", "example", rubric.few_shot_examples, None, hint)]
        return [*fields, _text("guidelines", "Guidelines", "\n".join(metric.guidelines), _GUIDELINES)]

    def _more_fields(self, metric: JudgedMetric) -> list[tuple[str, Any]]:
        hint = "That of your rubric, or else of the prompt"
        fields = [_text("language", "Language of explanations", metric.language or "", hint, _or_none, look="line")]
        owner: Any = getattr(metric, "prompt_template", metric)
        if isinstance(owner, MetricPromptBuilder):
            fields += [_text("metric_definition", "Definition", owner.metric_definition)]
            fields += [_list("evaluation_steps", "Steps", "step", owner.evaluation_steps, "name", "What to do")]
        if isinstance(owner, ChecklistMetric | ClaimsMetric):
            fields += [_text("instruction", "Instruction", owner.instruction)]
        if isinstance(owner, ChecklistMetric) and owner.writing:
            fields += [_text("writing", "What checklists should cover", owner.writing)]
        if not isinstance(owner, str):
            label = "Columns that the judge sees (with ? where optional)"
            fields += [_text("inputs", label, ", ".join(owner.inputs), read=_names, look="line")]
        return fields

    def _edit_checklists(self, checklists: dict[str, tuple[str, ...]]) -> None:
        self._checklists = {"edited_checklists": checklists}
        self._rebuild()

    def _edited(self, name: str) -> None:
        # Only touched fields are read, so the rest stay exactly as they came.
        self._touched.add(name)
        self._rebuild()

    def _rebuild(self) -> None:
        changes, self.problems = dict(self._checklists), {}
        for name in self._touched:
            try:
                changes[name] = self._fields[name].value
            except ValueError as error:
                self.problems[name] = str(error)
        if (name := changes.get("name", self._metric.name).strip()) != self._metric.name and self._taken(name):
            self.problems["name"] = f"Another metric is called {name!r}."
        try:
            metric = _edit(self._base, changes)
            self._metric = self._metric if self.problems else metric
        except InvalidFields as invalid:
            self.problems |= invalid.problems
        except ValueError as error:
            self.problems[""] = explain(error)
        for name, field in self._fields.items():
            field.complain(self.problems.get(name))
        self.problem.say(" ".join(text for name, text in self.problems.items() if name not in self._fields), "bad")
        self.refresh()
        self.share()
        self._on_change(False)

    def _restore(self, number: str) -> None:
        assert self._workspace
        with self.guard():
            versions = {each.number: each for each in self._workspace.versions(self._metric.name)}
            if not self.problems:
                self._workspace.add(self._metric)  # What was typed and never run would be lost otherwise.
            self.metric = versions[int(number)].metric
            self.share()
            self._on_change(True)


def _edit(base: Metric, changes: dict[str, Any]) -> Metric:
    rubric = getattr(base, "prompt_template", None)
    if isinstance(rubric, MetricPromptBuilder):
        own = {"rating_scores"} if getattr(base, "rating_scores", None) else set()
        inner = {name: changes.pop(name) for name in changes.keys() & MetricPromptBuilder.model_fields.keys() - own}
        changes["prompt_template"] = rubric.replace(**inner)
        # A reworded rubric is the user's own, and one worded back is evalkit's again.
        shipped = Metric(name=base.name) if base.name in metric_names() else base
        if inner and getattr(shipped, "built_in", False):
            changes["built_in"] = repr(changes["prompt_template"]) == repr(getattr(shipped, "prompt_template", None))
    return base.replace(**changes)


def _text(
    name: str, label: str, text: str, hint: str = "", read: Callable[[str], Any] = str, **traits: Any
) -> tuple[str, Any]:
    return name, lambda edited: TextField(label, text, edited, read, placeholder=hint, **traits)


def _list(name: str, label: str, noun: str, entries: Any, key: str | None, hint: str) -> tuple[str, Any]:
    return name, lambda edited: Entries(label, noun, entries, edited, key=key, hint=hint)


def _or_none(text: str) -> str | None:
    return text.strip() or None


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
