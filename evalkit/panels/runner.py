"""The buttons that start and stop a run, with its forecast and its progress."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

from evalkit.data.sources import Source
from evalkit.errors import InputError
from evalkit.evaluator.forecast import Forecast, estimate
from evalkit.evaluator.run import Run, start
from evalkit.judges import resolve_judge
from evalkit.metrics import Metric
from evalkit.metrics.judged import JudgedMetric
from evalkit.panels.base import LOCK, Latest, View, explain
from evalkit.render import numbers
from evalkit.results.result import Result

TRIAL = 20
_FORECAST_CASES = 1000
_TICK = 0.1
_STREAM = 0.6


@dataclass(frozen=True, eq=False)
class Setup:
    """The arguments of one run."""

    source: Source
    metrics: list[Metric]
    options: dict[str, Any]

    def but(self, **changes: Any) -> "Setup":
        options = {key: value for key, value in (self.options | changes).items() if key != "sample" or value}
        return Setup(self.source, self.metrics, options)

    def same_as(self, other: "Setup") -> bool:
        """Whether both ask the same of each row, whatever rows they take."""
        ours, theirs = ([(each.name, each.signature) for each in setup.metrics] for setup in (self, other))
        return ours == theirs and self.but(sample=None).options == other.but(sample=None).options

    @property
    def embedded(self) -> bool:
        """Whether a run would use the embedded judge."""
        with suppress(InputError):
            judged = any(getattr(metric, "uses_judge", False) for metric in self.metrics)
            return judged and resolve_judge(self.options.get("judge")).embedded
        return False

    def forecast(self) -> Forecast:
        return estimate(self.source, self.metrics, **self.options)

    def start(self) -> Run[Result]:
        return start(self.source, self.metrics, **self.options)

    def replay(self) -> Result | None:
        """The result, if the cache holds all of it. No judge is called, and none of the user's code is run."""
        if any(not isinstance(each, JudgedMetric) and not getattr(each, "portable", False) for each in self.metrics):
            return None
        return None if self.forecast().calls else self.but(max_calls=0, progress=False).start().wait()


class RunBar:
    """`on_run` gets the number of rows to try, or None for all."""

    def __init__(self, on_run: Callable[[int | None], object], on_changes: Callable[[], object]) -> None:
        self.view = View(run=lambda rows: on_run(int(rows) or None), stop=self.stop, changes=lambda _: on_changes())
        self.busy = False
        self._run: Run[Result] | None = None
        self._stopping = False
        self._forecasts = {TRIAL: Latest(0.2), 0: Latest(0.5)}
        self._state: dict[str, Any] = {"rows": 0, "trial": None, "costs": {}, "blocked": None}
        self._state |= {"status": "", "tone": None, "changed": None}

    def offer(self, setup: Setup, rows: int, candidates: int, blocked: str | None, forecast: bool) -> None:
        """Show what each button would do, or why neither can."""
        trial = TRIAL if rows > TRIAL * candidates else None
        self._state |= {"rows": rows, "trial": trial, "costs": {}, "blocked": blocked, "each": candidates > 1}
        self._state["embedded"] = setup.embedded
        for size, latest in self._forecasts.items():
            if blocked or not forecast or (size and not trial):
                latest.drop()
            else:
                latest.request(partial(_forecast, setup, size, rows // candidates), self._showing(size))
        self._draw()

    def say(self, status: str, tone: str | None = None, changed: str | None = None) -> None:
        self._state |= {"status": status, "tone": tone, "changed": changed}
        self._draw()

    def claim(self) -> None:
        """From here until the run is over, there is a Stop button and no other."""
        self.busy, self._stopping, self._run = True, False, None
        for latest in self._forecasts.values():
            latest.drop()
        self.say("Starting…")

    def release(self) -> None:
        self.busy, self._run = False, None

    def stop(self, _: str = "") -> None:
        self._stopping = True
        if self._run:
            self._run.cancel()
        self._draw()

    def follow(self, run: Run[Result], on_partial: Callable[[Result], object] | None) -> threading.Thread:
        """Show a run's progress from a thread, which ends when the run does."""
        self._run = run
        if self._stopping:
            run.cancel()

        def watch() -> None:
            due, shown = 0.0, 0
            while not run.done:
                with LOCK:
                    self._draw()
                if on_partial and (done := run.progress.done) > shown and (began := time.monotonic()) > due:
                    so_far = run.result
                    with LOCK:
                        on_partial(so_far)
                    # Drawing a large result must not take much of the run's time.
                    due, shown = time.monotonic() + max(_STREAM, 8 * (time.monotonic() - began)), done
                time.sleep(_TICK)

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        return thread

    def _showing(self, size: int) -> Callable[[Forecast | Exception], None]:
        def show(forecast: Forecast | Exception) -> None:
            if isinstance(forecast, Exception):
                self._state["blocked"] = explain(forecast)
            else:
                self._state["costs"][size] = (_brief(forecast), str(forecast))
            self._draw()

        return show

    def _draw(self) -> None:
        progress = self._run.progress if self._run else None
        self.view.draw("run.html", busy=self.busy, stopping=self._stopping, progress=progress, **self._state)


def _forecast(setup: Setup, size: int, cases: int) -> Forecast:
    """For `size` cases, or for all where that is 0. It follows each edit, so a sample stands for a large table."""
    if size or cases <= 2 * _FORECAST_CASES:
        return setup.but(sample=size or setup.options.get("sample")).forecast()
    *counts, cost = astuple(setup.but(sample=_FORECAST_CASES).forecast())
    times = cases / _FORECAST_CASES
    return replace(Forecast(*(round(count * times) for count in counts)), cost=cost and cost * times)


def _brief(forecast: Forecast) -> str:
    if not forecast.calls:
        return "cached" if forecast.cached else "no calls"
    cost = f", ~{numbers.dollars(forecast.cost)}" if forecast.cost else ""
    return f"~{numbers.count(forecast.calls, 'call')}{cost}"
