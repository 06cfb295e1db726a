"""Taking a run away: as Python, as rubric files, as a table and as a report."""

import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.data.cells import as_text
from evalkit.files import StrPath, replacing
from evalkit.metrics import Metric
from evalkit.panels.base import LOCK, Panel, View
from evalkit.render import render
from evalkit.results.result import Result
from evalkit.workspace import file_name

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


class ExportPanel(Panel):
    """Saves a result's table as CSV, its report as HTML and its rubrics as YAML. No file in `folder` is overwritten.

    >>> import evalkit as ek
    >>> panel = ExportPanel(ek.evaluate([{"response": "=1+1", "reference": "2"}], ["exact_match"]), "exports")
    >>> panel.save_table().read_text("utf-8-sig").splitlines()[1]
    "'=1+1,2,0.0,"
    """

    def __init__(self, result: Result, folder: StrPath = ".", code: str | None = None) -> None:
        """`code` is shown, to be copied."""
        self._folder, self._view = Path(folder), View(save=self._clicked)
        super().__init__(self._view)
        self.update(result, code)

    def update(self, result: Result, code: str | None = None) -> None:
        self._result, self._code, self._saved_files = result, code, dict[str, str]()
        self._rubrics = [Metric.from_spec(record.spec) for record in result.records.values() if record.judged]
        self._draw()

    def save_table(self) -> Path:
        """Every column. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
        table = self._result.table
        texts = {name: _as_cells(cells) for name, cells in table.items()}
        safe = pd.DataFrame(texts).set_axis([_defused(str(name)) for name in table.columns], axis=1)
        # Without the byte order mark, Excel reads the file in the system's old encoding.
        return self._write(
            "table.csv", lambda path: safe.to_csv(path, index=False, encoding="utf-8-sig", errors="replace")
        )

    def save_report(self) -> Path:
        """`Result.to_html`, with its rows."""
        return self._write("report.html", self._result.to_html)

    def save_rubrics(self) -> list[Path]:
        """A metric file for each rubric, for `ek.evaluate` and the command line."""
        return [self._write(f"{file_name(metric.name)}.yaml", metric.save) for metric in self._rubrics]

    def snapshot(self) -> str | None:
        return self._code and render("code.html", title="Python", code=self._code)

    def _write(self, name: str, write: Callable[[Path], object]) -> Path:
        first = self._folder / name
        paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
        path = next(path for path in paths if not path.exists())
        with replacing(path) as draft:
            write(draft)
        return path

    def _clicked(self, kind: str) -> None:
        saved = self._saved_files
        savers: dict[str, Callable[[], list[Path]]] = {
            "rubrics": self.save_rubrics,
            "table": lambda: [self.save_table()],
            "report": lambda: [self.save_report()],
        }

        def save() -> None:
            try:
                saved[kind] = f"Saved {', '.join(map(_shown, savers[kind]()))}"
            except Exception:
                del saved[kind]
                raise
            finally:
                with LOCK:
                    self._draw()

        self._saved_files[kind] = "Saving…"
        self._draw()
        self.background(save)

    def _draw(self) -> None:
        self._view.draw("export.html", code=self._code, rubrics=len(self._rubrics), saved=self._saved_files)


def _as_cells(cells: "pd.Series[Any]") -> object:
    if pd.api.types.is_numeric_dtype(cells):
        return cells.array
    return [None if (text := as_text(cell)) is None else _defused(text) for cell in cells]


def _defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def _shown(path: Path) -> str:
    path, here = path.resolve(), Path.cwd().resolve()
    return path.relative_to(
        here if path.is_relative_to(here) else path.parents[min(2, len(path.parents) - 1)]
    ).as_posix()
