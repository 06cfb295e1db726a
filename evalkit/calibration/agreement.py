"""How well a judge agrees with people, and the score that people would have given."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalkit.calibration import findings
from evalkit.calibration.sample import Labelled, LabelSource
from evalkit.data.dataset import Positions
from evalkit.render.numbers import count
from evalkit.results.result import Result
from evalkit.stats.agreement import kappa, rank_correlation
from evalkit.stats.correction import corrected_mean
from evalkit.stats.intervals import Estimate, Unknown, mean_interval
from evalkit.stats.moments import Codes, Floats

FEWEST_LABELS = 10

Figure = Estimate | Unknown


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """One metric's scores measured against people's labels. It displays inline in a notebook.

    Each figure has `mean`, `low` and `high` (95%), or is an `ek.Unknown` with a `reason`.

    >>> import evalkit as ek
    >>> rows = [{"response": "a", "reference": "ab"[n % 2], "right": n % 2 == 0} for n in range(40)]
    >>> calibration = ek.calibrate(ek.evaluate(rows, "exact_match"), "right")
    >>> calibration.accuracy.mean, calibration.corrected.mean
    (1.0, 0.5)
    """

    labelled: Labelled

    @property
    def metric(self) -> str:
        return self.labelled.record.name

    @property
    def labels(self) -> int:
        """How many labels the figures rest on: those of the audit sample, on rows that the judge scored."""
        return len(self.rows)

    @cached_property
    def accuracy(self) -> Figure:
        """The share of rows on which the judge gave the label's verdict."""
        if isinstance(verdicts := self.verdicts, Unknown):
            return verdicts
        return mean_interval(np.equal(*verdicts) * 1.0, self.groups, 0, 1)

    @cached_property
    def kappa(self) -> Figure:
        """Cohen's kappa: agreement beyond chance, from -1 to 1. At 0 the judge might as well be guessing."""
        if isinstance(verdicts := self.verdicts, Unknown):
            return verdicts
        return _constant(*verdicts) or kappa(*verdicts, self.groups)

    @cached_property
    def rank_correlation(self) -> Figure:
        """Spearman's correlation, from -1 to 1: whether the judge puts rows in the order that people do."""
        labels, scores = self.labelled.labels[self.rows], self.labelled.scores[self.rows]
        return self._too_few(self.rows) or _constant(labels, scores) or rank_correlation(labels, scores, self.groups)

    @cached_property
    def confusion(self) -> pd.DataFrame | Unknown:
        """Counts of rows, by label down the side and by the judge's verdict across the top."""
        if not self.labels or not (classes := self.labelled.classes):
            return self._too_few(self.rows) or _NO_CLASSES
        names, counts = list(classes.names.values()), np.zeros((len(classes.names),) * 2, int)
        np.add.at(counts, tuple(classes.codes(each[self.rows]) for each in self._both), 1)
        return pd.DataFrame(counts, pd.Index(names, name="label"), pd.Index(names, name="judge"))

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The labelled rows on which the judge differs, the widest gap first. `row` is a position in the result."""
        return self.labelled.disagreements(self.labelled.rows)

    @cached_property
    def confidence(self) -> Figure:
        """The rank correlation of the judge's confidence with its being right. Above 0, confidence is worth heeding."""
        if isinstance(sureness := self.sureness, Unknown):
            return sureness
        return rank_correlation(*sureness, self.groups)

    @cached_property
    def judged(self) -> Figure:
        """The judge's own mean over all the rows that it scored, on the terms of the labels."""
        scale, rows = self.labelled.record.scale, self.scored
        scores = self.labelled.scores[rows]
        if not len(rows):
            return Unknown("no row was scored")
        estimate = mean_interval(scores == 1 if self.counts_passes else scores, self._all[rows], scale.low, scale.high)
        return Unknown("the scores show no spread") if math.isnan(estimate.low) else estimate

    @cached_property
    def labels_alone(self) -> Figure:
        """The mean of the labels, with no help from the judge."""
        return self._estimate(self.rows)

    @cached_property
    def corrected(self) -> Figure:
        """The mean that people would give all the scored rows, by prediction-powered inference."""
        for name, own in self.labelled.result.dataset.candidates.items():
            expected = self.labels * np.isin(own, self.scored).sum() / max(len(self.scored), 1)
            if expected >= 5 and not self.labelled.audit[own].any():
                return Unknown(f"no row of {name} is labelled, so read corrected_by_candidate")
        return self._estimate(self.scored)

    @cached_property
    def corrected_by_candidate(self) -> dict[str, Figure]:
        """`corrected`, for each candidate from its own labels."""
        candidates = self.labelled.result.dataset.candidates.items()
        scored = {name: rows[~np.isnan(self.labelled.scores[rows])] for name, rows in candidates}
        return {name: self._estimate(rows) for name, rows in scored.items() if len(rows)}

    @property
    def labels_saved(self) -> int | Unknown:
        """How many more labels it would take, without the judge, to get an interval as narrow as `corrected`."""
        alone, corrected = self.labels_alone, self.corrected
        if isinstance(alone, Unknown) or isinstance(corrected, Unknown):
            return alone if isinstance(alone, Unknown) else corrected  # type: ignore[return-value]
        return max(round(self.labels * (((alone.high - alone.low) / (corrected.high - corrected.low)) ** 2 - 1)), 0)

    @property
    def sentences(self) -> list[str]:
        """What the figures mean for the next step, in plain words."""
        return findings.sentences(self)

    @property
    def notes(self) -> list[str]:
        """Which labels were left out, and what the figures assume."""
        return findings.notes(self)

    def to_html(self, rows: bool = True) -> str:
        """The view as an HTML fragment. Without `rows`, it holds no text from the dataset's rows."""
        from evalkit.calibration.views import calibration_html

        return calibration_html(self, rows)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        names = ("accuracy", "kappa", "rank_correlation", "corrected")
        figures = (f"{name.replace('_', ' ')}: {findings.spelled(getattr(self, name))}" for name in names)
        return "\n".join(
            [f"{self.metric}, against {count(self.labels, 'label')}", *figures, *self.sentences, *self.notes]
        )

    @cached_property
    def rows(self) -> Positions:
        """The positions of the rows behind `labels`."""
        return self.labelled.rows[self.labelled.audit[self.labelled.rows]]

    @cached_property
    def scored(self) -> Positions:
        return np.flatnonzero(~np.isnan(self.labelled.scores))

    @property
    def _all(self) -> Positions:
        return self.labelled.result.clusters

    @property
    def groups(self) -> Positions:
        return self._all[self.rows]

    @property
    def _both(self) -> tuple[Floats, Floats]:
        return self.labelled.labels, self.labelled.scores

    @property
    def counts_passes(self) -> bool:
        labels = self.labelled.labels[self.rows]
        return self.labelled.record.scale.share and bool(len(labels) and np.isin(labels, (0, 1)).all())

    @cached_property
    def verdicts(self) -> tuple[Codes, Codes] | Unknown:
        """The class of the label, and that of the score, on each of `rows`."""
        if (few := self._too_few(self.rows)) or not (classes := self.labelled.classes):
            return few or _NO_CLASSES
        labels, scores = (classes.codes(each[self.rows]) for each in self._both)
        return labels, scores

    @cached_property
    def sureness(self) -> tuple[Floats, Floats] | Unknown:
        """The judge's confidence on each labelled row, and whether it was right."""
        if isinstance(verdicts := self.verdicts, Unknown):
            return verdicts
        column = self.labelled.result.table.get(f"{self.metric}/confidence")
        if column is None or column.iloc[self.rows].isna().all():
            return Unknown("this run has no confidence, which takes several votes")
        # The only verdict without one among those that have it is a dead heat.
        confidence, right = column.iloc[self.rows].to_numpy(float, na_value=0), np.equal(*verdicts) * 1.0
        if not np.ptp(confidence):
            return Unknown("the judge was equally sure of every labelled row")
        if not np.ptp(right):
            return Unknown(f"the judge was {'right' if right[0] else 'wrong'} on every labelled row")
        return confidence, right

    def _too_few(self, rows: Positions) -> Unknown | None:
        if len(rows) < FEWEST_LABELS:
            return Unknown(f"it takes {FEWEST_LABELS} labels on random rows, and there are {len(rows)}")
        return None if np.ptp(self._all[rows]) else Unknown("the labelled rows all belong to one group")

    def _estimate(self, rows: Positions) -> Figure:
        labelled, scale = self.labelled, self.labelled.record.scale
        audit = labelled.audit[rows]
        if few := self._too_few(rows[audit]):
            return few
        low, high = (scale.low, scale.high) if labelled.same_scale else (None, None)
        labels, scores = np.where(audit, labelled.labels[rows], np.nan), labelled.scores[rows]
        if np.isin(labels[audit], (0, 1)).all() and np.ptp(labels[audit]) and not scale.steps:
            low, high = 0, 1
        comparable = labelled.same_scale and bool(scale.steps or (labelled.classes and not scale.share))
        estimate = corrected_mean(labels, scores, self._all[rows], low, high, 1 if comparable else math.inf)
        return Unknown("the labels show no spread, on a scale with no ends") if math.isnan(estimate.low) else estimate


_NO_CLASSES = Unknown("the scores and labels share no small set of verdicts, so read the rank correlation")


def _constant(labels: Floats | Codes, scores: Floats | Codes) -> Unknown | None:
    if not np.ptp(labels):
        return Unknown("every label is the same, so there is nothing for the judge to tell apart")
    return None if np.ptp(scores) else Unknown("the judge gave every labelled row the same score")


def calibrate(result: Result, labels: LabelSource, metric: str | None = None) -> Calibration:
    """Measure a metric against people's labels, and correct its mean by them. No judge is called.

    `labels` is an `ek.Labels` file, or the name of a column that is empty off a random sample of the rows.

    >>> import evalkit as ek
    >>> rows = [{"response": "a", "reference": "a", "right": True}] * 3
    >>> ek.calibrate(ek.evaluate(rows, "exact_match"), "right").kappa
    unknown: it takes 10 labels on random rows, and there are 3
    """
    return Calibration(Labelled.of(result, labels, metric))
