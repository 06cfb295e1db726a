"""The workbench's views of its results. Each is made when it is first opened."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from evalkit.metrics import Metric
from evalkit.panels.base import Panel, View, column, explain, reveal
from evalkit.panels.changes import ChangesPanel
from evalkit.panels.compare import ComparePanel
from evalkit.panels.export import ExportPanel
from evalkit.panels.label import LabelPanel
from evalkit.panels.rows import RowExplorer
from evalkit.panels.rubrics import Rubrics
from evalkit.panels.runner import Setup
from evalkit.panels.summary import SummaryPanel
from evalkit.panels.trust import TrustPanel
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
        # Labels may have been added since Trust was drawn.
        ready = (name in self._fresh and name != "Trust") or self._refresh(name)
        self._stack.children = list(self._panels.values())
        for each, panel in self._panels.items():
            reveal(panel, each == name and ready)
        moved = self._panels["Changes"].moved if "Changes" in self._fresh else None
        self._bar.draw("tabs.html", names=_NAMES, current=name, moved=moved)

    def _refresh(self, name: str) -> bool:
        last = self._attempts[-1].result if self._attempts else None
        result = self._partial if self._partial is not None and name in _STREAMED else last
        if result is None:
            self._note.draw("empty.html", text=_NO_RESULT)
            return False
        try:
            if name not in self._panels:
                self._panels[name] = self._make(name, result)
            self._panels[name].update(result, **self._extras(name))
        except Exception as error:
            self._note.say(explain(error), "bad")
            return False
        self._fresh.add(name)
        return True

    def _make(self, name: str, result: Result) -> Panel:
        workspace, rubrics = self._workspace, self._rubrics
        match name:
            case "Summary":
                return SummaryPanel(result, on_pick=self._pick)
            case "Rows":
                return RowExplorer(result, on_inspect=rubrics.inspect)
            case "Changes":
                return ChangesPanel({}, result, labels=workspace.labels)
            case "Compare":
                return ComparePanel(result)
            case "Label":
                return LabelPanel(result, workspace.labels)
            case "Trust":
                return TrustPanel(result, workspace.labels, versions=self._versions, on_apply=rubrics.adopt)
        return ExportPanel(result, workspace.folder / "exports")

    def _extras(self, name: str) -> dict[str, Any]:
        """What a panel's `update` takes beside the result."""
        match name, self._attempts:
            case "Summary", _:
                return {"running": self._partial is not None}
            case "Changes", [*earlier, last]:
                titled: dict[str, Result] = {}
                for each in reversed(earlier):
                    titled.setdefault(self._title(each, last), each.result)
                return {"before": titled, "dataset": last.setup.source, **last.setup.options}
            case "Trust", [*_, last]:
                return last.setup.but(sample=None).options
            case "Export", _:
                return {"code": self._code()}
        return {}

    def _versions(self, name: str) -> dict[int, Metric]:
        return {version.number: version.metric for version in self._workspace.versions(name)}

    def _title(self, earlier: Attempt, now: Attempt) -> str:
        """Names an attempt by what sets it apart from the one on show."""
        apart = {name: number for name, number in earlier.versions.items() if now.versions.get(name, number) != number}
        parts = [f"{name} version {n}" if len(now.versions) > 1 else f"version {n}" for name, n in apart.items()]
        if (judge := earlier.result.judge) and judge != now.result.judge:
            parts.append(judge)
        title = ", ".join(parts) or f"the run at {earlier.time:%H:%M:%S}"
        rows = len(earlier.result.dataset)
        return title if rows == len(now.result.dataset) else f"{title} ({numbers.count(rows, 'row')})"

    def _pick(self, **choice: Any) -> None:
        self.open("Rows")
        self._panels["Rows"].pick(**choice)
