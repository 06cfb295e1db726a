"""A result's charts as plotly figures. Rows are counted here, so a figure is small at any size."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from evalkit.data.cells import as_text
from evalkit.errors import InputError
from evalkit.render import colours
from evalkit.results import bins
from evalkit.results.record import MetricRecord

if TYPE_CHECKING:
    from evalkit.results.result import Result


@dataclass(frozen=True)
class Plots:
    """`result.plot`. Each method gives a plain `plotly.graph_objects.Figure`; `metric` may be left out of one.

    >>> import evalkit as ek
    >>> rows = [{"response": "Paris", "reference": "Paris"}, {"response": "Rome", "reference": "Oslo"}]
    >>> ek.evaluate(rows, ["exact_match"]).plot.scores().data[0].y
    (1, 1)
    """

    result: "Result"

    def summary(self, by: str | None = None) -> go.Figure:
        """Each metric's mean and 95% interval on its own scale, per candidate, and per value of the column `by`."""
        summary = self.result.summary if by is None else self.result.summary_by(by)
        names = [name for name, record in self.result.records.items() if record.scored]
        figure = make_subplots(max(len(names), 1), 1, subplot_titles=list(map(_plain, names)))
        for place, name in enumerate(names, 1):
            for candidate, colour in self._colours.items():
                lines = summary[(summary["metric"] == name) & (summary["candidate"] == candidate)]
                slices = lines["candidate"] if by is None else lines[lines.columns[1]]
                reach = {"array": lines["high"] - lines["mean"], "arrayminus": lines["mean"] - lines["low"]}
                points = {"x": lines["mean"].tolist(), "y": list(map(_plain, slices)), "error_x": reach}
                legend = {"name": _plain(candidate), "legendgroup": candidate, "showlegend": place == 1}
                marker = {"color": colour, "size": 10}
                figure.add_scatter(**points, **legend, mode="markers", marker=marker, orientation="h", row=place, col=1)
            scale = self.result.records[name].scale
            if scale.low is not None and scale.high is not None:
                edge = (scale.high - scale.low) / 50
                figure.update_xaxes(range=[scale.low - edge, scale.high + edge], row=place, col=1)
        figure.update_yaxes(type="category", autorange="reversed")
        return self._styled(figure, height=110 + 70 * len(names) + 26 * len(summary), scattermode="group")

    def scores(self, metric: str | None = None) -> go.Figure:
        """How many rows got each score."""
        record = self.result.record(metric)
        return self._histogram(record, bins.score_bins(self.result, record), "Score")

    def confidence(self, metric: str | None = None) -> go.Figure:
        """How many rows had each count of agreeing votes or, from the embedded judge, each probability."""
        record = self.result.record(metric)
        if (binned := bins.confidence_bins(self.result, record)) is None:
            raise InputError(f"{record.name} has no confidence. That takes a judge, and more than one vote.")
        return self._histogram(record, binned, "Votes that agree" if binned.counted else "Probability")

    def pairwise(self, metric: str | None = None) -> go.Figure:
        """Each candidate's wins, ties and losses against the baseline."""
        pairwise = [name for name, record in self.result.records.items() if record.pairwise]
        record = self.result.record(pairwise[0] if metric is None and len(pairwise) == 1 else metric)
        if not record.pairwise:
            raise InputError(f"{record.name} is not a pairwise metric. Try result.plot.scores({record.name!r}).")
        counts = self._counts(record, bins.score_bins(self.result, record))
        paints = (bins.baseline_colour(self.result), colours.NEUTRAL, [self._colours[name] for name in counts])
        figure = go.Figure()
        for n in (2, 1, 0):
            rows, outcome = [own[n] for own in counts.values()], bins.OUTCOMES[n]
            bars = {"x": rows, "y": list(map(_plain, counts)), "text": [f"{outcome} {count:,}" for count in rows]}
            figure.add_bar(**bars, name=outcome, orientation="h", marker_color=paints[n], showlegend=False)
        figure.update_yaxes(type="category", autorange="reversed")
        layout = {"title": _plain(record.name), "xaxis_title": "Rows", "height": 150 + 50 * len(counts)}
        return self._styled(figure, barmode="stack", **layout)

    @property
    def _colours(self) -> dict[str, str]:
        return colours.candidate_colours(self.result.dataset.candidates)

    def _counts(self, record: MetricRecord, binned: bins.Bins) -> dict[str, list[int]]:
        candidates = self.result.dataset.candidates.items()
        baseline = self.result.dataset.baseline if record.pairwise else None
        return {name: binned.counts(rows) for name, rows in candidates if name != baseline}

    def _histogram(self, record: MetricRecord, binned: bins.Bins, axis: str) -> go.Figure:
        figure = go.Figure()
        for name, counts in self._counts(record, binned).items():
            figure.add_bar(x=binned.labels, y=counts, name=_plain(name), marker_color=self._colours[name])
        figure.update_xaxes(type="category", title=axis)
        return self._styled(figure, title=_plain(record.name), yaxis_title="Rows", height=340)

    def _styled(self, figure: go.Figure, **layout: Any) -> go.Figure:
        margin = {"l": 60, "r": 20, "t": 56, "b": 48}
        return figure.update_layout(template="plotly_white", showlegend=len(self._colours) > 1, margin=margin, **layout)


def _plain(name: object) -> str:
    """plotly reads tags in a label, and typesets what stands between two dollar signs."""
    return escape(as_text(name) or "(missing)", quote=False).replace("$", "&#36;")
