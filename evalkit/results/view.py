"""A result as HTML: the snapshot that a notebook saves, and the report in one file."""

import json
import math
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from evalkit.errors import InputError
from evalkit.files import StrPath, replacing
from evalkit.render import asset, fragment, inline, render
from evalkit.results import bins
from evalkit.results.overview import overview
from evalkit.results.rows import RowViews, worst_first

if TYPE_CHECKING:
    from evalkit.results.result import Result

SAVED_BYTES = 220_000
"""The most that a snapshot adds to a notebook. With a workbench's own state, that stays under 300 KB."""

REPORT_ROWS = 20_000
"""The most rows in a report. At some 2 KB each, many more make a file that no browser opens."""

_ROWS = 50
_TEXT = 3000
_PAGE = 25


def snapshot(result: "Result", columns: Sequence[str] = (), stamp: str | None = None) -> str:
    """The whole summary and as many of the worst rows as fit. It reads with no kernel, script or network."""
    views, names = RowViews(result, columns, _TEXT), list(result.records)
    for view in _ever_smaller_overviews(result):
        room = SAVED_BYTES - _saved_size(render("snapshot.html", view=view, rows=[], names=names, stamp=stamp))
        if room > SAVED_BYTES // 4:
            break
    room -= 2000 + 300 * len(names)  # For the heading over the rows.
    rows = []
    for position, row in views.at(worst_first(result, views, _ROWS)):
        html = fragment("row.html", head=views.head(position, row), body=views.body(position, row))
        if (size := _saved_size(inline(html))) <= room:
            rows.append(Markup(html))
            room -= size
        elif len(rows) >= 8:
            break
    return render("snapshot.html", view=view, rows=rows, names=names, stamp=stamp)


def report(result: "Result", path: StrPath | None, rows: bool, extras: Sequence[Any], columns: Sequence[str]) -> str:
    extras = extras if isinstance(extras, list | tuple) else [extras]
    for extra in extras:
        if not hasattr(extra, "_repr_html_") or not type(extra).__module__.startswith("evalkit."):
            raise InputError(f"extras= takes comparisons, calibrations and audits, not {type(extra).__name__}.")
    listed = list(_report_rows(result, RowViews(result, columns))) if rows else []
    html = fragment(
        "report.html",
        view=overview(result),
        names=list(result.records),
        candidates=list(result.dataset.candidates),
        extras=[extra.to_html(rows=rows) if hasattr(extra, "to_html") else extra._repr_html_() for extra in extras],
        rows=listed,
        page=_PAGE,
        # Only these two can end a script element, or change how its end is found.
        data=json.dumps(listed, ensure_ascii=False).replace("</", "<\\/").replace("<!", "\\u003c!"),
        script_hash=b64encode(sha256(asset("report.js").encode()).digest()).decode(),
    )
    if path is not None:
        with replacing(path) as draft:
            draft.write_text(html, "utf-8")
    return html


def _report_rows(result: "Result", views: RowViews) -> Iterator[dict[str, Any]]:
    flags = [
        {
            "short": merit < 1,
            "unsure": bins.confidences(result, record) < bins.UNSURE,
            "failed": bins.failures(result, record),
        }
        for record, merit in zip(views.records, views.merits, strict=True)
    ]
    candidates = {name: n for n, name in enumerate(result.dataset.candidates)}
    for position, row in views.at(np.sort(worst_first(result, views, REPORT_ROWS))):
        yield {
            "html": fragment("row.html", head=views.head(position, row), body=views.body(position, row)),
            "candidate": candidates[row.candidate],
            "goodness": [None if math.isnan(merit[position]) else float(merit[position]) for merit in views.merits],
            "flags": [[name for name, mask in own.items() if mask[position]] for own in flags],
        }


def _ever_smaller_overviews(result: "Result") -> Iterator[dict[str, Any]]:
    most = len(result.summary)
    if most <= 24:
        yield overview(result)
    most = min(most, 96)
    while most:
        yield overview(result, charts=False, most=most)
        most //= 2
    yield overview(result, charts=False, most=0)


def _saved_size(html: str) -> int:
    """A notebook file holds HTML as an indented JSON string per line."""
    return len(json.dumps(html, ensure_ascii=False).encode()) + 12 * html.count("\n")
