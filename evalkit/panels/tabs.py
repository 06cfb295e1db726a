"""The workbench's views of its results. Each is made when it is first opened."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from evalkit.panels.base import View, column, explain, reveal
from evalkit.panels.changes import ChangesPanel
from evalkit.panels.compare import ComparePanel
from evalkit.panels.export import ExportPanel
from evalkit.panels.rows import RowExplorer
from evalkit.panels.rubrics import Rubrics
from evalkit.panels.runner import Setup
from evalkit.panels.summary import SummaryPanel
from evalkit.render import numbers
from evalkit.results.result import Result
from evalkit.workspace import Workspace

_NAMES = ("Summary", "Rows", "Changes", "Compare", "Label", "Trust", "Export")
_STREAMED = ("Summary", "Rows")
_NO_RESULT = "Results appear here as they come in. Start with a few rows: a later run pays only for what is new."


@dataclass(frozen=True, eq=False)
class Attempt:
    """A run that gave a result."""

    setup: Setup
    result: Result
    versions: dict[str, int]
    time: datetime


class Tabs:
    def __init__(self, workspace: Workspace, rubrics: Rubrics, code: Callable[[], str]) -> None:
        self._workspace, self._rubrics, self._code = workspace, rubrics, code
        self._attempts: list[Attempt] = []
        self._partial: Result | None = None
        self._panels: dict[str, Any] = {}
        self._fresh: set[str] = set()
        self._open = _NAMES[0]
        self._bar, self._note, self._stack = View(open=self.open), View(), column()
        self.widget = column(self._bar, self._note, self._stack, look="section results")
        self.open(self._open)

    @property
    def changed(self) -> str | None:
        """How many rows the last edit moved, in words."""
        return self._panels["Changes"].headline if "Changes" in self._fresh else None

    def stream(self, partial: Result) -> None:
        self._partial = partial
        self._fresh -= set(_STREAMED)
        if self._open in _STREAMED:
            self.open(self._open)

    def show(self, attempts: list[Attempt]) -> None:
        """The last attempt is the one to show, and those before it are there to compare with."""
        self._attempts, self._partial, self._fresh = attempts, None, set()
        if len(attempts) > 1:
            self._refresh("Changes")
        self.open(self._open)

    def open(self, name: str) -> None:
        self._open = name
        self._note.say(None)
        ready = name in self._fresh or self._refresh(name)
        self._stack.children = list(self._panels.values())
        for each, panel in self._panels.items():
            reveal(panel, each == name and ready)
        moved = self._panels["Changes"].moved if "Changes" in self._fresh else None
        self._bar.draw("tabs.html", names=_NAMES, current=name, moved=moved)

    def _refresh(self, name: str) -> bool:
        streaming = self._partial is not None and name in _STREAMED
        if not (streaming or self._attempts):
            self._note.draw("empty.html", text=_NO_RESULT)
            return False
        try:
            if streaming:
                self._summary_or_rows(name, self._partial, running=True)
            else:
                self._update(name, self._attempts[-1])
        except Exception as error:
            self._note.say(explain(error), "bad")
            return False
        self._fresh.add(name)
        return True

    def _summary_or_rows(self, name: str, result: Any, running: bool = False) -> None:
        if name not in self._panels and name == "Rows":
            self._panels[name] = RowExplorer(result, on_inspect=self._rubrics.inspect)
        elif name not in self._panels:
            self._panels[name] = SummaryPanel(result, on_pick=self._pick)
        self._panels[name].update(result, *([running] if name == "Summary" else []))

    def _update(self, name: str, attempt: Attempt) -> None:
        result, panels = attempt.result, self._panels
        if name in _STREAMED:
            self._summary_or_rows(name, result)
        elif name == "Changes":
            earlier = {self._title(each, attempt): each.result for each in self._attempts[:-1]}
            again = attempt.setup.but(replicate=attempt.setup.options.get("replicate", 0) + 1, progress=False)
            panels[name] = panels.get(name) or ChangesPanel()
            panels[name].update(dict(reversed(earlier.items())), result, lambda: again.start().wait())
        elif name == "Export":
            panels[name] = ExportPanel(result, self._workspace.folder / "exports", attempt.setup.metrics, self._code())
        elif name in panels and name != "Trust":
            panels[name].update(result)
        elif name == "Compare":
            panels[name] = ComparePanel(result)
        elif name == "Label":
            from evalkit.panels.label import LabelPanel

            panels[name] = LabelPanel(result, self._workspace.labels)
        else:
            from evalkit.panels.trust import TrustPanel

            options = attempt.setup.but(sample=None).options
            panels[name] = TrustPanel(result, self._workspace.labels, on_apply=self._rubrics.adopt, **options)

    def _title(self, earlier: Attempt, now: Attempt) -> str:
        """Names an attempt by what sets it apart from the one on show."""
        apart = {name: number for name, number in earlier.versions.items() if now.versions.get(name, number) != number}
        parts = [f"{name} version {n}" if len(now.versions) > 1 else f"version {n}" for name, n in apart.items()]
        parts += [earlier.result.judge] if earlier.result.judge not in (None, now.result.judge) else []  # type: ignore[list-item]
        title = ", ".join(parts) or f"the run at {earlier.time:%H:%M:%S}"
        rows = len(earlier.result.dataset)
        return title if rows == len(now.result.dataset) else f"{title} ({numbers.count(rows, 'row')})"

    def _pick(self, **choice: Any) -> None:
        self.open("Rows")
        self._panels["Rows"].pick(**choice)
