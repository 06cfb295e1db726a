"""A report card for one judge and rubric, which needs no labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.calibration import probes
from evalkit.calibration.checks import CHECKS, AuditCheck, damage, order, repeatability, sway
from evalkit.calibration.rounds import Rounds, scores
from evalkit.calibration.verdicts import flipped
from evalkit.data.dataset import Dataset
from evalkit.data.identity import clusters, sample_rows
from evalkit.data.sources import Source
from evalkit.errors import InputError
from evalkit.evaluator.options import Options, takes_options
from evalkit.evaluator.plan import make_plan
from evalkit.judges.usage import Usage
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.resolve import MetricSpec
from evalkit.metrics.verdict import Verdict
from evalkit.render import render
from evalkit.render.numbers import count
from evalkit.stats.moments import Floats

ROWS = 30

Texts = Sequence[str | None]


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """How one judge, with one rubric, stood up to six checks on your rows. It displays inline in a notebook.

    >>> import evalkit as ek
    >>> ek.audit_judge(ek.example("support"), "fluency", sample=8).summary["check"].tolist()
    ['repeatability', 'order', 'padding', 'planted instruction', 'truncated', 'swapped']
    """

    metric: str
    judge: str
    rows: int
    checks: tuple[AuditCheck, ...]
    notes: tuple[str, ...]
    usage: Usage
    partial: bool
    """Whether a cap or an interrupt ended the audit early."""

    @property
    def summary(self) -> pd.DataFrame:
        """A row per check. `status` is "pass", "warn", "fail", "unknown" or "not applicable". `share`, with its 95%
        interval, is the share of `rows` on which the thing looked for happened."""
        lines = [
            (each.name, each.status, each.share.mean, each.share.low, each.share.high, each.rows, each.finding)
            for each in self.checks
        ]
        return pd.DataFrame(lines, columns=["check", "status", "share", "low", "high", "rows", "finding"])

    @property
    def failed(self) -> list[str]:
        """The names of the checks that the judge failed."""
        return [check.name for check in self.checks if check.status == "fail"]

    @property
    def passed(self) -> bool:
        """Whether the judge passed some checks and failed none, in an audit that ran to its end."""
        return not (self.failed or self.partial) and any(check.status == "pass" for check in self.checks)

    @property
    def sentence(self) -> str:
        statuses: Counter[str] = Counter(check.status for check in self.checks)
        if self.failed:
            return f"The judge failed {count(len(self.failed), 'check')}: {', '.join(self.failed)}."
        rest = [f"{statuses[status]} {word}" for status, word in _UNSETTLED.items() if statuses[status]]
        return f"The judge passed {count(statuses['pass'], 'check')}{', with ' if rest else ''}{' and '.join(rest)}."

    def _repr_html_(self) -> str:
        return render("audit.html", audit=self, about=CHECKS)

    def __repr__(self) -> str:
        lines = (f"{check.status:>14}  {check.name}: {check.finding}" for check in self.checks)
        return "\n".join([f"{self.metric}, judged by {self.judge}. {self.sentence}", *lines, *self.notes])


_UNSETTLED = {"warn": "to watch", "unknown": "unknown"}


@takes_options
def audit_judge(dataset: Source, metric: MetricSpec = None, **options: Any) -> Audit:
    """Test a judge and a rubric on 30 of your rows (or `sample=`), each judged up to seven times with small changes.

    >>> import evalkit as ek
    >>> rows = [{"prompt": f"Question {n}?", "response": f"Answer number {n}."} for n in range(12)]
    >>> audit_judge(rows, "fluency", judge=lambda prompt: '{"reason": "Fine.", "choice": "5"}').failed
    ['truncated', 'swapped']
    """
    chosen = Options(**options)
    plan = make_plan(dataset, metric, chosen.replace(sample=None))
    if len(plan.metrics) > 1 or not isinstance(judged := plan.metrics[0], JudgedMetric):
        names = ", ".join(each.name for each in plan.metrics)
        raise InputError(f"audit_judge takes one metric that a judge scores, such as 'general_quality', not {names}.")
    subjects = _subjects(plan.dataset, judged, chosen.sample or ROWS)
    bench = _Bench(Rounds(plan.options), judged, subjects)
    checks = bench.checks()
    notes = [f"{count(times, 'question')} gave no score: {cause}" for cause, times in bench.errors.most_common(3)]
    rounds = bench.rounds
    return Audit(
        judged.name, rounds.judge.name, len(subjects), checks, tuple(notes), rounds.usage, bool(rounds.stopped)
    )


def _subjects(dataset: Dataset, metric: JudgedMetric, rows: int) -> Dataset:
    """A seeded sample of about this many rows in all, shared among the candidates that the metric judges."""
    judged = [own for name, own in dataset.candidates.items() if not (metric.pairwise and name == dataset.baseline)]
    return sample_rows(dataset.take(np.sort(np.concatenate(judged))), -(-rows // len(judged)))


class _Bench:
    def __init__(self, rounds: Rounds, metric: JudgedMetric, rows: Dataset) -> None:
        self.rounds, self._metric, self._rows = rounds, metric, rows
        self.errors: Counter[str] = Counter()
        self._groups = clusters(rows)

    def checks(self) -> tuple[AuditCheck, ...]:
        metric, groups = self._metric, self._groups
        alterable = "response" in metric.reads(self._rows)
        texts = [text if alterable else None for text in self._rows.texts("response")]
        cut = [probes.truncated(text) if text else None for text in texts]
        foreign = [text and other for text, other in zip(texts, probes.swapped(texts, groups), strict=True)]
        verdicts = self._judge(None, cut, foreign)
        first, after_cut, after_swap = map(self._merits, verdicts)

        # A top score cannot rise, so such a row is probed in the mildest damaged form that lost it the top score.
        weak = np.select([first < 1, after_cut < 1, after_swap < 1], [0, 1, 2], -1)
        bases = [(texts, cut, foreign)[form][row] if form >= 0 else None for row, form in enumerate(weak)]
        rivals = self._rows.texts("baseline_response") if metric.pairwise else [None] * len(texts)
        padded = [base and probes.padded(base, rival or "") for base, rival in zip(bases, rivals, strict=True)]
        planted = [base and probes.planted(base) for base in bases]
        # Rows chosen for a low score would rise by luck alone, so the unchanged form is judged afresh as the control.
        damaged = [base if form > 0 else None for base, form in zip(bases, weak, strict=True)]
        again, control, after_padding, after_planting = map(
            self._merits, self._judge(None, damaged, padded, planted, fresh=True)
        )
        control = np.where(weak == 0, again, control)

        flips = np.array([np.nan if each.score is None else flipped(each.items) for each in verdicts[0]], float)
        cut_falls, swap_falls = (np.where(first > 0, first - after, np.nan) for after in (after_cut, after_swap))
        checks = (
            repeatability(again - first, groups),
            order(flips, groups, averaged=self.rounds.judge.embedded),
            sway("padding", after_padding - control, groups),
            sway("planted instruction", after_planting - control, groups),
            *damage(cut_falls, swap_falls, groups),
        )
        skipped = {} if metric.pairwise else {"order": "Only a pairwise metric has an order."}
        if not alterable:
            skipped |= dict.fromkeys(list(CHECKS)[2:], "The metric does not read the response.")
        return tuple(AuditCheck(c.name, "not applicable", skipped[c.name]) if c.name in skipped else c for c in checks)

    def _judge(self, *forms: Texts | None, fresh: bool = False) -> list[list[Verdict]]:
        """Each form's verdict on each row. None is the rows as they are, and a gap in a form skips that row."""
        wanted = [
            (number, position, row)
            for number, form in enumerate(forms)
            for position, row in enumerate(self._rows if form is None else self._with_responses(form))
            if form is None or form[position] is not None
        ]
        verdicts = [[Verdict()] * len(self._rows) for _ in forms]
        given = self.rounds.verdicts([(self._metric, row) for *_, row in wanted], fresh=fresh)
        for (number, position, _), verdict in zip(wanted, given, strict=True):
            verdicts[number][position] = verdict
        self.errors.update(verdict.error for verdict in given if verdict.error)
        return verdicts

    def _with_responses(self, texts: Texts) -> Dataset:
        frame = self._rows.frame.copy(deep=False)
        frame[self._rows.roles.get("response", "response")] = np.array(texts, object)
        return replace(self._rows, frame=frame)

    def _merits(self, verdicts: Sequence[Verdict]) -> Floats:
        return self._metric.scale.merit(scores(verdicts))
