"""A comparison as plain data, for `comparison.html`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from evalkit.data.cells import as_text
from evalkit.render import render
from evalkit.results.rows import clip, row_label

if TYPE_CHECKING:
    from evalkit.results.comparison import Comparison

_LINES = 60
_ROWS = 12
_TEXT = 1200


def comparison_html(comparison: "Comparison", rows: bool) -> str:
    summary = comparison.summary
    # Where not every line fits, those with a finding stay.
    shown = summary.loc[summary["p_value"].sort_values(kind="stable").index[:_LINES].sort_values()]
    return render(
        "comparison.html",
        names=comparison.names,
        notes=comparison.notes,
        metrics=[_metric(str(name), lines) for name, lines in shown.groupby("metric", sort=False)],
        more_lines=len(summary) - len(shown),
        tests=int(summary["p_value"].notna().sum()),
        win_rates=comparison.win_rates.astype(object).to_dict("records"),
        changed=len(comparison.changed),
        rows=list(_changed_rows(comparison)) if rows else [],
    )


def _metric(name: str, lines: pd.DataFrame) -> dict[str, Any]:
    labels = lines.iloc[:, 1 : list(lines.columns).index("difference")].to_numpy(object)
    reach = lines[["low", "difference", "high"]].abs().max().max()
    return {
        "name": name,
        "reach": 1.1 * reach if reach > 0 else 1,
        "lines": [
            {**line, "label": " · ".join(clip(as_text(each) or "(empty)", 60) for each in label)}
            for label, line in zip(labels, lines.to_dict("records"), strict=True)
        ],
    }


def _changed_rows(comparison: "Comparison") -> Iterator[dict[str, Any]]:
    """The largest losses and gains, taking turns among metrics."""
    changed = comparison.changed
    by_metric = changed.groupby("metric", sort=False)
    extremity = pd.concat([by_metric.cumcount(), by_metric.cumcount(ascending=False)], axis=1).min(axis=1)
    reads = {each.record.name: each.record.reads for each in comparison.changes}
    for row in changed.loc[extremity.sort_values(kind="stable").index[:_ROWS].sort_values()].to_dict("records"):
        texts = {
            name: clip(as_text(row.get(name)) or "", _TEXT)
            for name in ("prompt", "response_before", "response_after", "explanation_before", "explanation_after")
        }
        number = row_label(comparison.changes[0].sides[1].result.dataset, row["row_after"])
        yield {**row, **texts, "number": number, "prompt": texts["prompt"] if "prompt" in reads[row["metric"]] else ""}  # type: ignore[dict-item]
