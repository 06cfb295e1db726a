"""A rubric as one row meets it: the prompt that the judge will read, and the row's checklist."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from evalkit.data.cells import as_text
from evalkit.data.dataset import Dataset, Row
from evalkit.data.rubric_groups import stored_items
from evalkit.data.sources import Source
from evalkit.errors import RowError
from evalkit.evaluator.job import Failed
from evalkit.evaluator.options import Options
from evalkit.evaluator.plan import make_plan
from evalkit.evaluator.run import drive
from evalkit.judges import resolve_judge
from evalkit.judges.questions import Choose, Write
from evalkit.metrics import ChecklistMetric
from evalkit.metrics.judged import JudgedMetric
from evalkit.panels.base import Latest, View, column, dropdown, explain, offer, reveal
from evalkit.panels.fields import Entries
from evalkit.results.result import Result
from evalkit.results.rows import clip, row_label, snippet

_ROWS = 200
_LONGEST = 50_000


class Preview:
    """`on_edit` gets a checklist metric's new `edited_checklists`."""

    def __init__(
        self, source: Source, options: dict[str, Any], on_edit: Callable[[dict[str, tuple[str, ...]]], object]
    ) -> None:
        self._source, self._on_edit = source, on_edit
        self._chooser = dropdown("Row", [], self._redraw, look="grow")
        self._view, self._items = View(write=self._write, reset=self._reset), column()
        self.widget = column(self._chooser, self._items, self._view)
        self._slow = Latest(0.05)
        self._metric: JudgedMetric | None = None
        self._part = "prompt"
        self.use(options, None)

    def use(self, options: dict[str, Any], result: Result | None, position: int | None = None) -> None:
        """Offer the rows of this result, or without one the dataset's. With `position`, start at that row."""
        self._options, self._result, self._wanted = options, result, position
        self._rows: list[Row] = []
        self._editing: tuple[str, tuple[str, ...] | None] | None = None

    def show(self, metric: JudgedMetric, part: str) -> None:
        self._metric, self._part = metric, part
        if self._rows:
            self._redraw()
        else:
            self._slow.request(lambda: self._dataset(metric), self._offer)

    def _dataset(self, metric: JudgedMetric) -> Dataset:
        if self._result is not None and all(name in self._result.dataset for name in metric.needs):
            return self._result.dataset
        return make_plan(self._source, [metric], Options(**self._options)).dataset

    def _offer(self, dataset: Dataset | Exception) -> None:
        if isinstance(dataset, Exception):
            self._view.say(explain(dataset), "warn")
            return
        assert self._metric
        judged = (
            n for n, row in enumerate(dataset) if not (self._metric.pairwise and row.candidate == dataset.baseline)
        )
        positions = sorted({*islice(judged, _ROWS), *filter(None, [self._wanted])})
        rows = [dataset.row(position) for position in positions]
        starts = (snippet(as_text(row.get("prompt") or row.get("response")) or "") for row in rows)
        labels = [f"{row_label(dataset, n)} · {start[:90]}" for n, start in zip(positions, starts, strict=True)]
        offer(self._chooser, [(label, n) for n, label in enumerate(labels)])
        if self._wanted in positions:
            self._chooser.value = positions.index(self._wanted)
        self._rows = rows
        self._redraw()

    def _redraw(self) -> None:
        metric = self._metric
        if not (metric and self._rows):
            return
        row = self._rows[self._chooser.value]
        if self._part == "checklist" and isinstance(metric, ChecklistMetric):
            self._slow.drop()
            self._draw_checklist(metric, row)
        else:
            reveal(self._items, False)
            self._slow.request(lambda: self._prompts(metric, row), self._draw_prompts)

    def _prompts(self, metric: JudgedMetric, row: Row) -> list[tuple[str, str]]:
        judge = resolve_judge(self._options.get("judge"))
        if isinstance(metric, ChecklistMetric) and (items := self._known(metric, row)):
            metric = metric.replace(edited_checklists={metric.checklist_key(row): items})
        questions = metric.questions(row)
        titles = ["Baseline first", "Candidate first"] if metric.pairwise else list(map(_title, questions))
        prompts = (clip(judge.prompt(question), _LONGEST) for question in questions)
        return [(f"{title} · {judge.name}", prompt) for title, prompt in zip(titles, prompts, strict=True)]

    def _draw_prompts(self, prompts: list[tuple[str, str]] | Exception) -> None:
        if isinstance(prompts, Exception):
            self._view.say(explain(prompts), "warn")
        else:
            self._view.draw("prompts.html", prompts=prompts)

    def _known(self, metric: ChecklistMetric, row: Row) -> tuple[str, ...] | None:
        """The row's checklist without its guidelines, where that takes no call."""
        key = metric.checklist_key(row)
        if key in metric.edited_checklists:
            return metric.edited_checklists[key]
        if "rubric_groups" in metric.needs:
            try:
                return tuple(stored_items(row, metric.rubric_group_name))
            except RowError:
                return ()
        record = self._result and self._result.records.get(metric.name)
        if (
            record
            and record.spec.get("writing") == metric.writing
            and key not in record.spec.get("edited_checklists", ())
        ):
            return (
                tuple(item["text"] for item in row.get(f"{metric.name}/items") or () if not item["guideline"]) or None
            )
        return None

    def _draw_checklist(self, metric: ChecklistMetric, row: Row, written: tuple[str, ...] | None = None) -> None:
        key, items = metric.checklist_key(row), written or self._known(metric, row)
        edited = key in metric.edited_checklists
        # Fields that already show these items are left alone, or each keystroke would rebuild them.
        if self._editing != (key, items) and items is not None:
            entries = Entries("Checklist", "item", items, lambda: self._edit(key, entries), hint="One thing to check")
            self._items.children = [entries.widget]
        self._editing = (key, items)
        reveal(self._items, items is not None)
        self._view.draw("checklist.html", known=items is not None, edited=edited, total=len(metric.edited_checklists))

    def _edit(self, key: str, entries: Entries) -> None:
        assert isinstance(self._metric, ChecklistMetric)
        self._editing = (key, items := tuple(entries.value))
        self._on_edit({**self._metric.edited_checklists, key: items})

    def _reset(self, _: str) -> None:
        assert isinstance(self._metric, ChecklistMetric) and self._editing
        self._on_edit({key: items for key, items in self._metric.edited_checklists.items() if key != self._editing[0]})

    def _write(self, _: str) -> None:
        metric, row = self._metric, self._rows[self._chooser.value]
        assert isinstance(metric, ChecklistMetric)

        def ask() -> tuple[str, ...]:
            (items,) = (
                drive([row], metric.write_items, Options(**self._options).replace(progress=False)).wait().outcomes
            )
            if isinstance(items, Failed):
                raise RowError(items.error)
            return tuple(items)

        def show(items: tuple[str, ...] | Exception) -> None:
            if isinstance(items, Exception):
                self._view.say(explain(items), "bad")
            else:
                self._draw_checklist(metric, row, items)

        self._view.say("The judge is writing this prompt's checklist…")
        self._slow.request(ask, show)


def _title(question: Choose | Write) -> str:
    return "Writing the checklist" if isinstance(question, Write) else "Judging the response"
