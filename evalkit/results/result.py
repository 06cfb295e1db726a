"""The outcome of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import clusters
from evalkit.errors import InputError, did_you_mean
from evalkit.files import StrPath
from evalkit.judges.usage import Usage
from evalkit.results.record import MetricRecord
from evalkit.results.summary import named_figures, slicing_column, summarize

if TYPE_CHECKING:
    from evalkit.results.comparison import Comparison
    from evalkit.results.plots import Plots
    from evalkit.results.standings import Ranking
    from evalkit.results.vertex import AggregatedMetricResult, EvalCaseResult


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Scores and explanations for every row, and what they add up to. It displays inline in a notebook.

    >>> import evalkit as ek
    >>> rows = [{"response": "Paris", "reference": "Paris"}, {"response": None, "reference": "Rome"}]
    >>> ek.evaluate(rows, ["exact_match"]).summary[["mean", "scored", "failed"]]
       mean  scored  failed
    0   1.0       1       1
    """

    dataset: Dataset
    """The table, with the roles of its columns."""
    records: Mapping[str, MetricRecord]
    """Each metric's definition, scale and signature, by name."""
    figures: Mapping[str, Mapping[str, float | str]] = field(default_factory=dict)
    """By candidate, what the metrics' aggregate steps gave."""
    judge: str | None = None
    versions: tuple[str, ...] = ()
    """The model versions that answered."""
    usage: Usage = field(default_factory=Usage)
    stopped: str | None = None
    """Why the run ended early, if it did."""

    @property
    def table(self) -> pd.DataFrame:
        """A row per input row and candidate, in input order: the dataset's columns, then `<metric>/score` and so on."""
        return self.dataset.frame

    @property
    def partial(self) -> bool:
        """Whether the run ended early. Rows that it did not reach count as failed."""
        return self.stopped is not None

    @cached_property
    def self_judged(self) -> list[str]:
        """The candidates whose responses the judge itself wrote. Models tend to favour their own."""
        if self.judge is None:
            return []
        own = self.table["generated_by"].isin([self.judge]).to_numpy() if "generated_by" in self.table else None
        names, candidates = (self.judge, self.judge.partition("/")[2]), self.dataset.candidates.items()
        return [name for name, rows in candidates if name in names or (own is not None and own[rows].any())]

    @cached_property
    def clusters(self) -> Positions:
        """A number per row, shared by rows that intervals do not treat as independent."""
        return clusters(self.dataset)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per metric and candidate: the mean with its 95% interval, and how many rows stand behind it."""
        return summarize(self.dataset, self.records.values(), self.clusters)

    def summary_by(self, column: str) -> pd.DataFrame:
        """The summary for each value of a column. Rows with a gap there form a slice of their own."""
        return summarize(self.dataset, self.records.values(), self.clusters, slicing_column(self.dataset, column))

    @cached_property
    def metrics(self) -> dict[str, float | str]:
        """Run-level figures, such as "bleu/mean". With several candidates: "<candidate>/bleu/mean"."""
        return named_figures(self.summary, self.dataset.candidates, self.figures)

    def logged(self, candidate: str) -> dict[str, float | str]:
        """A candidate's figures that belong to no one metric, such as those that a flow logged."""
        figures = self.figures.get(candidate, {}).items()
        return {key: value for key, value in figures if "/" not in key or key.split("/")[0] not in self.records}

    def record(self, metric: str | None = None) -> MetricRecord:
        """The record of a metric by its name, which may be left out when the result has only one."""
        if metric is None and len(self.records) == 1:
            (metric,) = self.records
        if metric is None or metric not in self.records:
            hint = did_you_mean(metric or "", self.records)
            raise InputError(f"Name one of this result's metrics: {', '.join(self.records)}.{hint}")
        return self.records[metric]

    # Each job below has a module of its own, loaded when first used.

    def compare(self, a: str, b: str, by: str | None = None) -> "Comparison":
        """How candidate `b` differs from candidate `a` on the rows that they share, in all or per value of `by`."""
        from evalkit.results.comparison import compare_candidates

        return compare_candidates(self, a, b, by)

    def rank(self, metric: str | None = None) -> "Ranking":
        """A Bradley-Terry ranking of the candidates, with intervals."""
        from evalkit.results.standings import rank

        return rank(self, metric)

    @cached_property
    def wins(self) -> pd.DataFrame:
        """The win rate of each pairwise metric and candidate, raw and with the effect of length taken out."""
        from evalkit.results.standings import win_rates

        return win_rates(self.dataset, self.records.values())

    @property
    def summary_metrics(self) -> "list[AggregatedMetricResult]":
        """The summary, as the Vertex SDK spells it."""
        from evalkit.results.vertex import summary_metrics

        return summary_metrics(self)

    @cached_property
    def eval_case_results(self) -> "list[EvalCaseResult]":
        """The table, as the Vertex SDK spells it."""
        from evalkit.results.vertex import eval_case_results

        return eval_case_results(self)

    @property
    def win_rates(self) -> dict[str, dict[str, Any]] | None:
        """How often each candidate has the best score, as the Vertex SDK spells it."""
        from evalkit.results.vertex import win_rates

        return win_rates(self)

    def check(
        self, min: Mapping[str, float] | None = None, baseline: "Result | StrPath | None" = None, max_failed: int = 0
    ) -> None:
        """Raise `AssertionError` if a figure is under its minimum, is worse than the baseline's, or hides failures."""
        from evalkit.results.gate import check

        check(self, min or {}, baseline, max_failed)

    def save(self, path: StrPath) -> None:
        """Write the whole result to one file, for `Result.load`."""
        from evalkit.results.saving import save

        save(self, path)

    @staticmethod
    def load(path: StrPath) -> "Result":
        """Open a saved result. No code in or named by the file is run."""
        from evalkit.results.saving import load

        return load(path)

    @property
    def plot(self) -> "Plots":
        """The charts as plotly figures."""
        from evalkit.results.plots import Plots

        return Plots(self)

    def show(self, columns: Sequence[str] = ()) -> None:
        """Display the result in a notebook, with any `columns` beyond those that the metrics used."""
        from evalkit.render import show
        from evalkit.results.view import snapshot

        show(lambda: snapshot(self, columns), self.__repr__)

    def to_html(
        self, path: StrPath | None = None, rows: bool = True, extras: Sequence[Any] = (), columns: Sequence[str] = ()
    ) -> str:
        """A self-contained report, also written to `path`. `extras` are comparisons, calibrations and audits."""
        from evalkit.results.view import report

        return report(self, path, rows, extras, columns)

    def _repr_html_(self) -> str:
        from evalkit.results.view import snapshot

        return snapshot(self)

    def __repr__(self) -> str:
        from evalkit.results.text import describe

        return describe(self)
