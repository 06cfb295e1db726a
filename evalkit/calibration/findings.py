"""A calibration in plain words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from evalkit.render.numbers import count, number, percent
from evalkit.stats.intervals import ALPHA, Estimate, Unknown, difference_interval

if TYPE_CHECKING:
    from evalkit.calibration.agreement import Calibration, Figure

_HABITS = ("is harsh", "is lenient")
_UNLIKELY = 3.5
"""Standard errors. A random sample strays this far about once in 2,000."""


def sentences(calibration: "Calibration") -> list[str]:
    rest = (text for finding in (_on_leniency, _on_correction, _on_confidence) for text in finding(calibration))
    return [*_on_sampling(calibration), _on_agreement(calibration), *rest]


def notes(calibration: "Calibration") -> list[str]:
    labelled, notes = calibration.labelled, []
    if labelled.stale:
        notes.append(
            f"{count(labelled.stale, 'label')} went stale when the text changed. Label some more before you rely "
            "on the corrected score: the rows that changed are now under-represented."
        )
    if unscored := int(labelled.audit.sum()) - calibration.labels:
        notes.append(f"Left out: {count(unscored, 'labelled row')} that the judge did not score.")
    if tuning := len(labelled.rows) - calibration.labels:
        notes.append(f"Kept apart: {count(tuning, 'tuning label')}, since those rows were not drawn at random.")
    if labelled.column and 0 < calibration.labels < len(calibration.scored):
        notes.append(f"The figures hold if the rows labelled in {labelled.column!r} were chosen at random.")
    if calibration.counts_passes:
        notes.append("The labels are pass or fail, so the judge passes a row only when every item passes.")
    if not labelled.same_scale:
        notes.append("The labels are on another scale than the scores. The corrected score is on the labels' scale.")
    return notes


def spelled(figure: "Figure") -> str:
    if isinstance(figure, Unknown):
        return repr(figure)
    return f"{number(figure.mean)} ({number(figure.low)} to {number(figure.high)})"


def _on_agreement(calibration: "Calibration") -> str:
    figure = calibration.kappa if calibration.labelled.classes else calibration.rank_correlation
    if isinstance(figure, Unknown):
        return f"How far to trust the judge is unknown: {figure.reason}."
    if figure.low <= 0:
        advice = "Label more rows to find out" if figure.high >= 0.6 else "Reword the rubric, or try another judge"
        return f"The judge may be doing no better than chance. {advice}."
    if figure.low >= 0.6:
        return "The judge agrees well with the labels."
    if figure.high < 0.6:
        return "The judge agrees only in part. Read the disagreements, then reword the rubric."
    return "The judge does better than chance. More labels would show whether it does well."


def _on_leniency(calibration: "Calibration") -> Iterator[str]:
    scale = calibration.labelled.record.scale
    if isinstance(verdicts := calibration.verdicts, Unknown) or scale.best not in (None, scale.high):
        return
    higher = np.sign(verdicts[1] - verdicts[0]).astype(float)
    if (lean := difference_interval(higher, calibration.groups, 1)).p_value < ALPHA:
        habits = ("favours the baseline", "favours the candidate") if calibration.labelled.record.pairwise else _HABITS
        counts = f"above the label on {count(int((higher > 0).sum()), 'row')} and below it on {(higher < 0).sum():,}"
        yield f"It {habits[lean.mean > 0]}: it scored {counts}."


def _on_correction(calibration: "Calibration") -> Iterator[str]:
    if isinstance(corrected := calibration.corrected, Estimate) and calibration.labels < len(calibration.scored):
        saved = calibration.labels_saved
        worth = f"The judge saved about {count(saved, 'label')}." if saved else "The judge saved no labels."  # type: ignore[arg-type]
        yield f"People would score all {count(len(calibration.scored), 'row')} at about {spelled(corrected)}. {worth}"


def _on_confidence(calibration: "Calibration") -> Iterator[str]:
    if isinstance(sureness := calibration.sureness, Unknown) or isinstance(link := calibration.confidence, Unknown):
        return
    confidence, right = sureness
    middle = np.median(confidence)
    sure = confidence >= middle if middle > confidence.min() else confidence > middle
    rates = f"right on {percent(right[sure].mean())} of its surer rows and {percent(right[~sure].mean())} of the rest"
    if link.low > 0:
        yield f"Confidence predicts being right: the judge was {rates}. Read its unsure rows first."
    else:
        yield f"These labels do not show that confidence predicts being right: the judge was {rates}."


def _on_sampling(calibration: "Calibration") -> Iterator[str]:
    """People tend to label the rows that look wrong, and that shows in the judge's scores."""
    labelled, everyone = (calibration.labelled.scores[rows] for rows in (calibration.rows, calibration.scored))
    if len(labelled) >= 10 and np.ptp(everyone) and len(labelled) < len(everyone):
        error = everyone.std() / np.sqrt(len(np.unique(calibration.groups)))
        if abs(labelled.mean() - everyone.mean()) > _UNLIKELY * error:
            yield (
                f"The labelled rows do not look random: the judge gave them {number(labelled.mean())} on average, "
                f"against {number(everyone.mean())} overall. Label a random sample before you rely on these figures."
            )
