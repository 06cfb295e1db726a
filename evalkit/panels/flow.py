"""Pick a flow, see its graph, map its inputs, run it and read what it gave."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np

from evalkit.data.cells import as_text
from evalkit.data.sources import Source
from evalkit.errors import InputError
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import Run
from evalkit.files import StrPath
from evalkit.flows import Flow, Input, clone, find, gallery
from evalkit.flows.drawing import draw
from evalkit.flows.folders import GALLERY
from evalkit.flows.sources import Sources, TestedRun
from evalkit.panels.base import Panel, View, button, column, control, dropdown, offer, reveal, row
from evalkit.render.numbers import score
from evalkit.results.overview import overview
from evalkit.results.result import Result
from evalkit.results.view import snapshot

_PAGE = 15
_CONSTANT, _DEFAULT = "constant", "default"


class FlowPanel(Panel):
    """Runs a gallery flow, or one of your own, on `data`, on the tested `run`, or on both.

    flow: The `Flow`, folder or "gallery:<name>" to start with. Flows under `folder` are offered too, and the code
        of one is run only once it is picked.
    options: As for `flow.run`, such as `judge`.

    >>> import evalkit as ek
    >>> panel = FlowPanel(ek.example("tickets"), flow="gallery:classification_accuracy")
    >>> panel.column_mapping
    {'groundtruth': '${data.groundtruth}', 'prediction': '${data.prediction}'}
    >>> "accuracy" in panel.run().metrics
    True
    """

    def __init__(
        self,
        data: Source = None,
        *,
        run: Result | Source = None,
        flow: Flow | StrPath = f"{GALLERY}classification_accuracy",
        folder: StrPath = ".",
        **options: Any,
    ) -> None:
        self._sources = Sources.of(data, run, Options(**options).columns)
        self._given, self._folder, self._first = {"data": data, "run": run, **options}, Path(folder), flow
        self.flow: Flow | None = None
        self.result: Result | None = None
        self._running: Run[Result] | None = None
        self._fields: dict[str, _Field] = {}
        self._made: dict[str, _Field] = {}
        self._tab, self._first_row, self._only_failed = "Metrics", 0, False

        self._picker = dropdown(
            "Flow", self._choices(), look="grow", value=flow if isinstance(flow, Flow) else str(flow)
        )
        self._picker.observe(lambda _change: self._open(), "value")
        self._variant = dropdown("Variant", [])
        self._clone = button("Clone to edit", self._cloned)
        self._describe = button("Hide descriptions", self._toggle_descriptions, "quiet")
        self._go, self._stop = button("Run", self._clicked, "primary"), button("Stop", self._cancel, "danger")
        self._graph, self._status, self._inputs = View(), View(), row()
        self._tabs = View(tab=self._show_tab, page=self._show_page, failed=self._toggle_failed)
        reveal(self._stop, False)
        super().__init__(
            row(self._picker, self._variant, self._clone),
            self._graph,
            self._inputs,
            row(self._go, self._stop, self._describe, look="middle"),
            self._status,
            self._tabs,
        )
        self._open()

    @property
    def column_mapping(self) -> dict[str, Any]:
        """The mapping that the drop-downs show, as `flow.run` takes it."""
        return {name: field.value for name, field in self._fields.items() if field.source.value}

    def run(self) -> Result:
        """Do what the Run button does, and wait for the result. A folder is loaded afresh, so edits count."""
        self._load()
        assert self.flow
        if unmapped := [name for name, field in self._fields.items() if not field.source.value]:
            raise InputError(f"Choose where {' and '.join(unmapped)} should come from.")
        running = self.flow.start(column_mapping=self.column_mapping, variant=self._variant.value, **self._given)
        self._set_running(running)
        try:
            while not running.done:
                self._status.say(str(running.progress))
                time.sleep(0.1)
            self.result, self._first_row, self._only_failed = running.result, 0, False
        finally:
            running.cancel()
            self._set_running(None)
        self._status.say("\n".join(running.notices), "warn")
        self._draw_result()
        self.share()
        return self.result

    def snapshot(self) -> str | None:
        return snapshot(self.result) if self.result else self.flow._repr_html_() if self.flow else None

    def _choices(self) -> list[tuple[str, Any]]:
        choices: dict[Any, str] = {GALLERY + name: f"Gallery: {name.replace('_', ' ')}" for name in gallery()["name"]}
        choices |= {str(path): f"Yours: {path.relative_to(self._folder.expanduser())}" for path in find(self._folder)}
        first = self._first
        choices.setdefault(*(first, first.name) if isinstance(first, Flow) else (str(first), Path(first).name))
        return [(label, value) for value, label in choices.items()]

    def _open(self) -> None:
        self.flow = self.result = None
        self._fields, self._inputs.children = {}, []
        for view in (self._graph, self._status, self._tabs):
            view.say(None)
        reveal(self._clone, str(self._picker.value).startswith(GALLERY))
        with self.guard():
            self._load()
        self.share()

    def _load(self) -> None:
        chosen = self._picker.value
        self.flow = flow = chosen if isinstance(chosen, Flow) else Flow.load(chosen)
        self._graph.draw("flow.html", flow=flow.graph, drawing=draw(flow.graph), inputs=None)
        varied = dict.fromkeys(variant.partition(".")[0] for variant in flow.variants)
        compared = [(f"Compare all of {node}", node) for node in varied]
        offer(self._variant, [("Default", None), *compared, *((each, each) for each in flow.variants)])
        reveal(self._variant, flow.variants)
        self._fields = {name: self._field(name, wanted) for name, wanted in flow.inputs.items()}
        self._inputs.children = [field.box for field in self._fields.values()]
        self._show_descriptions()

    def _field(self, name: str, wanted: Input) -> "_Field":
        """The same controls for the same input, so that choices outlast a reload, a clone or a look at another flow."""
        if (key := f"{name} {wanted}") not in self._made:
            found = self._sources.default(name)
            self._made[key] = _Field(name, wanted, self._sources.columns, found and "${{{}.{}}}".format(*found))
        return self._made[key]

    def _cloned(self) -> None:
        with self.guard():
            folder = clone(self._picker.value, self._folder / self._picker.value.removeprefix(GALLERY))
            offer(self._picker, self._choices())
            self._picker.value = str(folder)
            self._status.say(f"Cloned into the folder {folder.name}. Edit its files, then press Run.", "good")

    def _toggle_descriptions(self) -> None:
        self._describe.description = (
            f"{'Show' if self._describe.description.startswith('Hide') else 'Hide'} descriptions"
        )
        self._show_descriptions()

    def _show_descriptions(self) -> None:
        reveal(self._describe, any(field.wanted.description for field in self._fields.values()))
        for field in self._fields.values():
            reveal(field.note, self._describe.description.startswith("Hide"))

    def _clicked(self) -> None:
        def work() -> None:
            try:
                self.run()
            finally:
                self._go.disabled = False

        if not self._go.disabled:
            self._go.disabled = True
            self.background(work)

    def _cancel(self) -> None:
        if running := self._running:
            running.cancel()

    def _set_running(self, running: Run[Result] | None) -> None:
        self._running = running
        self._picker.disabled = self._clone.disabled = bool(running)
        reveal(self._stop, running)
        self._status.say(None)

    def _show_tab(self, name: str) -> None:
        self._tab = name
        self._draw_result()

    def _show_page(self, first: str) -> None:
        self._first_row = max(int(first), 0)
        self._draw_result()

    def _toggle_failed(self, _value: str) -> None:
        self._only_failed, self._first_row = not self._only_failed, 0
        self._draw_result()

    def _draw_result(self) -> None:
        if result := self.result:
            shown = {"view": overview(result)} if self._tab == "Metrics" else self._outputs(result)
            self._tabs.draw("flow_tabs.html", tab=self._tab, **shown)

    def _outputs(self, result: Result) -> dict[str, Any]:
        """A page of rows: what the flow read, and then what it gave."""
        tested, table = TestedRun.of(result), result.table
        read = [
            result.dataset.column(name) or name for name in ("candidate", *next(iter(result.records.values())).reads)
        ]
        head = [(name, name, False) for name in dict.fromkeys(read) if name in table]
        head += [(name, column, True) for name, column in tested.outputs.items()]
        failed = np.flatnonzero(table[list(tested.errors)].notna().any(axis=1))
        positions = failed if self._only_failed else np.arange(len(table))
        rows = []
        for label, cells in table.iloc[positions[self._first_row :][:_PAGE]].iterrows():
            errors = dict.fromkeys(filter(None, (as_text(cells[each]) for each in tested.errors)))
            rows.append((label, [_cell(cells[column], made) for _, column, made in head], "\n".join(errors)))
        return {
            "head": [(name, made) for name, _, made in head],
            "rows": rows,
            "first": self._first_row,
            "size": _PAGE,
            "total": len(positions),
            "failed": len(failed),
            "only_failed": self._only_failed,
        }


class _Field:
    """The controls for one input."""

    def __init__(self, name: str, wanted: Input, sources: Mapping[str, Mapping[str, str]], chosen: str | None) -> None:
        self.wanted = wanted
        references = [f"${{{source}.{key}}}" for source, keys in sources.items() for key in keys]
        options = [("Choose a source", None), *((each, each) for each in references), ("A constant", _CONSTANT)]
        if not wanted.required:
            options.append((f"Its default: {wanted.default!r:.60}", _DEFAULT))
        chosen = chosen or (None if wanted.required else _DEFAULT)
        self.constant = control(widgets.Text, f"Value of {name}", None, "grow")
        self.source = dropdown(name, options, self._show_constant, look="grow", value=chosen)
        self.note = column(description := View())
        description.draw("flow_input.html", input=wanted)
        self.box = column(row(self.source, self.constant), self.note, look="tight column")
        self._show_constant()

    @property
    def value(self) -> Any:
        return {_CONSTANT: self.constant.value, _DEFAULT: self.wanted.default}.get(self.source.value, self.source.value)

    def _show_constant(self) -> None:
        reveal(self.constant, self.source.value == _CONSTANT)


def _cell(value: object, made: bool) -> str:
    text = as_text(value)
    return score(value) if made and text and isinstance(value, float) else text or ""
