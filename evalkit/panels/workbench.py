"""The whole loop in one cell: pick, run, read, reword, and see what changed."""

import warnings
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from IPython.core.getipython import get_ipython

from evalkit.data.sources import Source
from evalkit.errors import InputError, JudgeError
from evalkit.evaluator.options import takes_options
from evalkit.files import StrPath
from evalkit.metrics import Metric
from evalkit.metrics.builtin import metric_names
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.resolve import MetricSpec
from evalkit.panels.base import LOCK, Latest, Panel, column, explain
from evalkit.panels.code import python_for
from evalkit.panels.data import DataPanel
from evalkit.panels.rubrics import Rubrics
from evalkit.panels.runner import RunBar, Setup
from evalkit.panels.tabs import Attempt, Tabs
from evalkit.render import numbers
from evalkit.results.result import Result
from evalkit.results.view import snapshot
from evalkit.workspace import Workspace

_REMEMBERED = 12
_BY_CELL: dict[str, tuple["Workbench", str]] = {}
_DEFAULTS = ("general_quality", "rouge_l", "tool_call_valid", "fluency")


class Workbench(Panel):
    """Pick metrics, reword their rubrics, run them and see what changed. It takes the options of `ek.evaluate`.

    Each wording that is run becomes a version in `workspace`, by default the folder `evalkit-workspace`. Without
    `metrics`, it goes on from the last run there on a table with these columns. Making one calls no judge.

    >>> import evalkit as ek
    >>> bench = ek.Workbench([{"response": "Lima", "reference": "Lima"}], ["exact_match"])
    >>> bench.run().metrics["exact_match/mean"]
    1.0
    >>> print(bench.to_code().splitlines()[-1])
    result = ek.evaluate(df, ["exact_match"])
    """

    @takes_options
    def __init__(
        self,
        dataset: Source,
        metrics: MetricSpec = None,
        *,
        workspace: Workspace | StrPath | None = None,
        **options: Any,
    ) -> None:
        """`dataset` and `metrics` are as in `ek.evaluate`."""
        self.workspace = workspace if isinstance(workspace, Workspace) else Workspace(*filter(None, [workspace]))
        self._given = dataset
        self._data = DataPanel(dataset, self._options_changed, **options)
        self._logged = list(islice(self.workspace.runs(self._data.fingerprint), _REMEMBERED))
        if self._logged:
            self._data.adopt(self._logged[0][1])
        if metrics is None:
            usable = (name for name in _DEFAULTS if not Metric(name=name).lacks(self._data.dataset))
            metrics = self._logged[0][0] if self._logged else list(islice(usable, 1))
        self._attempts: list[Attempt] = []
        self._live, self._replays = False, Latest(0)
        # A built-in metric comes back as it was edited for this table, and not as it was for another.
        own = [each for each in self.workspace.latest() if each.name not in metric_names()]
        own += [each for metrics, _ in reversed(self._logged) for each in metrics if each.name in metric_names()]
        self._rubrics = Rubrics(self._data, metrics, own, self.workspace, self._metrics_changed)
        self._bar = RunBar(self._clicked, lambda: self._tabs.open("Changes"))
        self._tabs = Tabs(self.workspace, self._rubrics, self.to_code)
        sections = (column(self._bar.view, look="section"), self._tabs.widget)
        super().__init__(column(self._data, look="section toolbar"), self._rubrics.widget, *sections)
        self.add_class("ek-bench")
        self._offer()

    @property
    def metrics(self) -> list[Metric]:
        """The ticked metrics, as edited. Set it to anything that `ek.evaluate` takes."""
        return self._rubrics.picker.metrics

    @metrics.setter
    def metrics(self, specs: MetricSpec) -> None:
        with LOCK:
            self._rubrics.set(specs)
            self._metrics_changed(False)

    @property
    def result(self) -> Result | None:
        """The result on show, once a run has ended. None before that."""
        return self._attempts[-1].result if self._attempts else None

    def run(self, sample: int | None = None) -> Result:
        """Do as the Run button does and wait for the result. With `sample`, on only that many rows."""
        with LOCK:
            setup = self._claim(sample)
        return self._carry_out(setup, blocking=True)

    def stop(self) -> None:
        """Do as the Stop button does: start no new call, and keep what is done."""
        with LOCK:
            self._bar.stop()

    def to_code(self) -> str:
        """Python that reproduces `.result`, or before any run, that does what Run would."""
        setup = self._attempts[-1].setup if self._attempts else self._setup()
        return python_for(self._given, setup.metrics, setup.options)

    def snapshot(self) -> str | None:
        if not self._attempts:
            return None
        last = self._attempts[-1]
        versions = "".join(f", {name} version {number}" for name, number in last.versions.items())
        return snapshot(last.result, stamp=f"Workbench run of {last.time:%Y-%m-%d %H:%M %Z}{versions}.")

    def _ipython_display_(self) -> None:
        super()._ipython_display_()
        with LOCK:
            self._live = bool(self._saved)
            self._take_over_cell()
            self._offer()
            if self._live and not self._attempts:
                self._resume()

    def _take_over_cell(self) -> None:
        """A cell that is run again loses its old workbench, whose run would go on paying with no Stop button."""
        request = getattr(get_ipython(), "parent_header", None) or {}
        if cell := request.get("metadata", {}).get("cellId"):
            if (old := _BY_CELL.get(cell)) and old[0] is not self and old[1] != request["header"]["msg_id"]:
                old[0].stop()
            _BY_CELL[cell] = (self, request["header"]["msg_id"])

    def _setup(self, sample: int | None = None) -> Setup:
        options = self._data.options
        return Setup(self._data.source, self.metrics, options).but(sample=sample or options.get("sample"))

    def _offer(self) -> None:
        if not self._bar.busy:
            rows, candidates = len(self._data.dataset), len(self._data.dataset.candidates)
            rows = min(rows, self._data.options.get("sample", rows) * candidates)
            self._bar.offer(self._setup(), rows, candidates, self._rubrics.blocked, forecast=self._live)

    def _options_changed(self) -> None:
        self._rubrics.picker.use(self._data.dataset)
        self._rubrics.follow(None)
        self._metrics_changed(False)

    def _metrics_changed(self, restored: bool) -> None:
        self._replays.drop()
        if self._bar.busy:
            return
        self._offer()
        setup = self._setup()
        same = [each for each in self._attempts if each.setup.same_as(setup)]
        if restored and same:
            self._show(same[-1], "Restored, with its result.")
        elif restored:
            self._bar.say("Restored.")
            samples = [each.setup.options.get("sample") for each in self._attempts[-1:]]
            samples += [options.get("sample") for _, options in self._logged]
            self._replay(
                [[setup.but(sample=sample) for sample in dict.fromkeys(samples)]], "Restored, with its result."
            )
        elif self._attempts:
            current = self._attempts[-1].setup.same_as(setup)
            self._bar.say("Matches the result below." if current else "Edited since the result below.")

    def _resume(self) -> None:
        """Bring back the last run and the one that it changed from, where the cache still holds them."""
        now = self._setup()
        logged = [
            Setup(now.source, metrics, now.options).but(sample=options.get("sample"))
            for metrics, options in self._logged
        ]
        if last := next((setup for setup in logged if setup.same_as(now)), None):
            before = [setup for setup in logged[logged.index(last) :] if not setup.same_as(now)]
            self._bar.say("These are the rubrics of your last run.")
            self._replay([[last], before[:1]], "Brought back from the cache, with no calls.")

    def _replay(self, wanted: list[list[Setup]], status: str) -> None:
        """Show the first of `wanted`, after the rest. Each is a list of setups, any one of which will do."""

        def recall() -> list[tuple[Setup, Result] | None]:
            tries = (((setup, setup.replay()) for setup in setups) for setups in wanted)
            return [next(((setup, result) for setup, result in each if result is not None), None) for each in tries]

        def show(found: list[tuple[Setup, Result] | None] | Exception) -> None:
            if not isinstance(found, Exception) and found[0] and not self._bar.busy:
                *earlier, last = (self._attempt(*each) for each in reversed(found) if each)
                self._attempts += earlier
                self._show(last, status)

        self._replays.request(recall, show)

    def _clicked(self, sample: int | None) -> None:
        if not (self._bar.busy or self._rubrics.blocked):
            setup, self._live = self._claim(sample), True

            def work() -> None:
                with suppress(InputError, JudgeError):  # It is shown beside the buttons.
                    self._carry_out(setup, blocking=False)

            self.background(work)

    def _claim(self, sample: int | None) -> Setup:
        if self._bar.busy:
            raise InputError("This workbench is in the middle of a run. Wait for it, or call .stop().")
        if blocked := self._rubrics.blocked:
            raise InputError(blocked)
        self._replays.drop()
        self._bar.claim()
        return self._setup(sample)

    def _carry_out(self, setup: Setup, blocking: bool) -> Result:
        try:
            notices = self._log(setup)
            if notices and not self._live:
                warnings.warn(notices[0], stacklevel=3)
            run = setup.but(progress=False).start() if self._live else setup.start()
            watcher = self._bar.follow(run, self._tabs.stream if self._live else None)
            try:
                if blocking:
                    run.wait()
            finally:
                watcher.join()
            result = run.result
        except BaseException as error:
            with LOCK:
                self._bar.release()
                self._tabs.show(self._attempts)
                self._bar.say(explain(error) if isinstance(error, Exception) else "Interrupted.", "bad")
                self._offer()
            raise
        with LOCK:
            self._bar.release()
            progress, notices = run.progress, [*notices, *run.notices]
            cached = progress.usage.cached and not progress.usage.calls
            took = ", all from the cache" if cached else f" in {progress.seconds:,.1f} s"
            status = " ".join(notices) or f"Done: {numbers.count(progress.rows, 'row')}{took}."
            status += "" if setup.same_as(self._setup()) else " Edited since."
            self._show(self._attempt(setup, result), status, "warn" if notices else None)
        return result

    def _log(self, setup: Setup) -> list[str]:
        """Keep the rubrics before the first call, so that a crash during the run cannot lose them."""
        try:
            options = {**self._data.corrections, "sample": setup.options.get("sample")}
            self.workspace.log_run(self._data.fingerprint, setup.metrics, options)
        except OSError as error:
            return [f"This version was not saved, since the workspace cannot be written. {explain(error)}"]
        return []

    def _attempt(self, setup: Setup, result: Result) -> Attempt:
        found = (self.workspace.find(metric) for metric in setup.metrics if isinstance(metric, JudgedMetric))
        versions = {version.metric.name: version.number for version in found if version}
        return Attempt(setup, result, versions, datetime.now().astimezone())

    def _show(self, attempt: Attempt, status: str, tone: str | None = None) -> None:
        self._attempts = [*(each for each in self._attempts if each is not attempt), attempt][-_REMEMBERED:]
        self.share()
        self._rubrics.follow(attempt.result)
        self._tabs.show(self._attempts)
        self._bar.say(status, tone, self._tabs.changed)
        self._offer()
