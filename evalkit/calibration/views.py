"""Calibrations and suggestions as plain data, for their templates."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalkit.calibration.verdicts import choices
from evalkit.render import render
from evalkit.render.numbers import score
from evalkit.results.result import Result
from evalkit.results.rows import RowViews, clip, row_label

if TYPE_CHECKING:
    from evalkit.calibration.agreement import Calibration
    from evalkit.calibration.suggestions import Suggestions

_DISAGREEMENTS = 10
_EXAMPLES = 3
_TEXT = 1500


def calibration_html(calibration: "Calibration", rows: bool) -> str:
    confusion = calibration.confusion
    return render(
        "calibration.html",
        calibration=calibration,
        confusion=confusion.to_dict("split") if isinstance(confusion, pd.DataFrame) else None,
        means=_means(calibration),
        rows=_disagreements(calibration) if rows else [],
    )


def suggestions_html(suggestions: "Suggestions", rows: bool, *, live: bool = False) -> str:
    """With `live`, each edit has a button that calls "apply"."""
    result = suggestions.result
    views = row_views(result, suggestions.metric)
    causes = [
        {
            "text": cause.text,
            "count": len(cause.rows),
            "labels": [row_label(result.dataset, position) for position in cause.rows],
            "rows": [
                (views.head(position, row), views.body(position, row))
                for position, row in views.at(np.array(cause.rows[: _EXAMPLES if rows else 0], np.intp))
            ],
        }
        for cause in suggestions.grouping.common
    ]
    return render("suggestions.html", suggestions=suggestions, causes=causes, live=live)


def _means(calibration: "Calibration") -> dict[str, Any] | None:
    """The judge's mean, the labels' mean and the corrected one, on a shared track."""
    if calibration.corrected.mean is None:
        return None
    lines = {"Labels alone": calibration.labels_alone, "Corrected": calibration.corrected}
    if calibration.labelled.same_scale:
        lines = {"Judge alone": calibration.judged, **lines}
    if len(each := calibration.corrected_by_candidate) > 1:
        lines |= {f"Corrected: {name}": figure for name, figure in each.items()}
    ends = np.array([(figure.low, figure.high) for figure in lines.values()], float)
    start, end = np.nanmin(ends), np.nanmax(ends)
    return {"lines": lines, "start": start - (end - start) / 6, "end": end + (end - start) / 6}


def _disagreements(calibration: "Calibration") -> list[dict[str, Any]]:
    labelled = calibration.labelled
    views, names = row_views(labelled.result, calibration.metric), choices(labelled.record)
    return [
        {
            "head": views.head(position, row),
            "body": views.body(position, row),
            "label": names.get(labelled.labels[position], score(labelled.labels[position])),
            "note": clip(labelled.notes[position] or "", _TEXT),
        }
        for position, row in views.at(calibration.disagreements["row"].to_numpy()[:_DISAGREEMENTS])
    ]


def row_views(result: Result, metric: str) -> RowViews:
    """Draws rows with only what one metric read and said."""
    return RowViews(replace(result, records={metric: result.records[metric]}), limit=_TEXT)
