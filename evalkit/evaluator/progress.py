"""How far a run is, and showing that in a notebook or a terminal."""

import shutil
import sys
from dataclasses import dataclass
from typing import Any

from evalkit.judges.usage import Usage
from evalkit.render.numbers import count, dollars

_BAR = 20


class RunWarning(UserWarning):
    """A run gave a result, but ended early, met trouble with the cache, or was answered by several model versions."""


@dataclass(frozen=True, slots=True)
class Progress:
    """A run at one moment.

    >>> print(Progress(rows=200, done=50, failed=1, usage=Usage(calls=120, cached=30, cost=0.012), seconds_left=75))
    50/200 rows, 1 failed, 120 calls, 30 cached, $0.012, 01:15 left
    """

    rows: int
    done: int
    failed: int
    """Among the rows that are done."""
    usage: Usage
    seconds: float = 0.0
    seconds_left: float | None = None
    """None until there is a pace to go by."""
    waiting_for: str | None = None
    """Why the judge is taking no calls just now, such as a rate limit."""

    def __str__(self) -> str:
        from tqdm import tqdm

        usage = self.usage
        parts = [
            f"{self.done:,}/{self.rows:,} rows",
            f"{self.failed:,} failed" if self.failed else "",
            count(usage.calls, "call") if usage.calls else "",
            f"{usage.cached:,} cached" if usage.cached else "",
            dollars(usage.cost) if usage.cost != 0 else "",
            f"{tqdm.format_interval(self.seconds_left)} left" if self.seconds_left else "",
            f"waiting: {self.waiting_for}" if self.waiting_for else "",
        ]
        return ", ".join(filter(None, parts))


class Display:
    """One line that is redrawn in place. It is plain text, so a saved notebook holds no dead widget."""

    def __init__(self) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._in_notebook = hasattr(shell, "kernel")
        self._line: Any = None

    def show(self, progress: Progress) -> None:
        if self._in_notebook:
            from IPython.display import DisplayHandle

            filled = _BAR * progress.done // max(progress.rows, 1)
            bundle = {"text/plain": f"{'█' * filled}{'░' * (_BAR - filled)} {progress}"}
            if self._line:
                self._line.update(bundle, raw=True)
            else:
                self._line = DisplayHandle()  # type: ignore[no-untyped-call]
                self._line.display(bundle, raw=True)
            return
        if self._line is None:
            from tqdm import tqdm

            self._line = tqdm(
                desc=str(progress),
                total=progress.rows,
                initial=progress.done,
                bar_format=f"{{bar:{_BAR}}} {{desc}}",
                miniters=0,
                mininterval=0 if sys.stderr.isatty() else 10,  # A log keeps every line.
                ncols=shutil.get_terminal_size().columns - 1 if sys.stderr.isatty() else None,
                nrows=20,  # tqdm draws nothing in a terminal that reports no size.
            )
        self._line.set_description_str(str(progress), refresh=False)
        self._line.update(progress.done - self._line.n)

    def close(self, progress: Progress) -> None:
        """A terminal keeps the last line. In a notebook the result takes its place."""
        if self._line is None:
            return
        if self._in_notebook:
            self._line.update({"text/plain": ""}, raw=True)
        else:
            self.show(progress)
            self._line.close()
