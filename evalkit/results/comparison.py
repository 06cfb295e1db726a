"""Two runs, or two candidates, set against each other on the rows that they share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.cells import as_text
from evalkit.data.dataset import Positions
from evalkit.errors import InputError, did_you_mean
from evalkit.results.changes import Changes, Side
from evalkit.results.findings import caveats, sentence
from evalkit.results.pairing import Pairing
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.results.standings import win_rates
from evalkit.results.summary import slices, slicing_column
from evalkit.stats.intervals import ALPHA
from evalkit.stats.significance import holm, rows_needed

_FIGURES = ("difference", "low", "high", "p_value", "verdict", "before", "after")
_COUNTS = ("pairs", "wins", "ties", "losses", "unscored", "unpaired", "more_rows", "p_uncorrected", "sentence")
_COLUMNS = ("metric", *_FIGURES, *_COUNTS)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How the second side differs from the first, row by row. It displays inline in a notebook.

    >>> import evalkit as ek
    >>> rows = [{"prompt": f"{n} + 1?", "response": "0", "reference": str(n + 1)} for n in range(30)]
    >>> fixed = [{**row, "response": row["reference"]} for row in rows[:15]] + rows[15:]
    >>> comparison = ek.compare(ek.evaluate(rows, "exact_match"), ek.evaluate(fixed, "exact_match"))
    >>> comparison.summary[["metric", "difference", "verdict"]]
            metric  difference verdict
    0  exact_match         0.5  better
    >>> len(comparison.changed)
    15
    """

    names: tuple[str, str]
    summary: pd.DataFrame
    """A row per metric and slice. `difference` is `after` less `before`, with its 95% interval from `low` to `high`.
    `p_value` is corrected for the number of rows in this table. `verdict` is "better", "worse", "same" (no row
    changed) or "unknown". `pairs` is `wins + ties + losses`; `unscored` and `unpaired` rows are left out."""
    notes: tuple[str, ...]
    """What to know before trusting the differences, such as that the sides used different rubrics or judges."""
    changes: list[Changes]

    @cached_property
    def changed(self) -> pd.DataFrame:
        """A row per metric and case whose score changed, worst first. `row_before` and `row_after` are positions."""
        return pd.concat([each.table() for each in self.changes], ignore_index=True)

    @cached_property
    def win_rates(self) -> pd.DataFrame:
        """Each side's raw and length-controlled win rate, for every pairwise metric."""
        tables = []
        for side in dict.fromkeys(side for each in self.changes for side in each.sides):
            table = win_rates(side.dataset, side.result.records.values())
            tables.append(table.assign(side=side.name)[["side", *table.columns]])
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    @property
    def sentences(self) -> list[str]:
        """Each row of the summary in plain words."""
        labels = self.summary[[column for column in self.summary if column not in (*_FIGURES, *_COUNTS)]]
        names = (", ".join(map(str, line)) for line in labels.itertuples(index=False))
        return [f"{name}: {text}" for name, text in zip(names, self.summary["sentence"], strict=True)]

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, *self.notes])

    def to_html(self, rows: bool = True) -> str:
        """The view as an HTML fragment. Without `rows`, it holds no text from the dataset's rows."""
        from evalkit.results.comparison_view import comparison_html

        return comparison_html(self, rows)

    def _repr_html_(self) -> str:
        return self.to_html()


def compare(before: Result, after: Result, by: str | None = None) -> Comparison:
    """How `after` differs from `before` on the rows and metrics that they share, in all or per value of `by`.

    Where both hold several candidates, each is compared with its namesake.

    >>> import evalkit as ek
    >>> result = ek.evaluate([{"id": n, "response": "a", "reference": "a"} for n in range(9)], "exact_match")
    >>> ek.compare(result, result).summary["verdict"].item()
    'same'
    """
    if not (isinstance(before, Result) and isinstance(after, Result)):
        raise InputError("compare takes two results of ek.evaluate. Open a saved one with ek.Result.load(path).")
    ours, theirs = before.dataset.candidates, after.dataset.candidates
    if len(ours) == len(theirs) == 1:
        sides = Side("before", before, *ours.values()), Side("after", after, *theirs.values())
        return _compare(("before", "after"), [({}, sides)], by)
    if not (shared := [name for name in theirs if name in ours]):
        raise InputError(
            f"The results share no candidate: one has {', '.join(map(repr, ours))} and the other "
            f"{', '.join(map(repr, theirs))}. To compare two candidates of one result, call result.compare(a, b)."
        )
    namesakes = [
        ({"candidate": name}, (Side("before", before, ours[name]), Side("after", after, theirs[name])))
        for name in shared
    ]
    comparison = _compare(("before", "after"), namesakes, by)
    if alone := [name for name in {**ours, **theirs} if name not in shared]:
        note = f"Left out, being on one side only: {', '.join(alone)}."
        return replace(comparison, notes=(*comparison.notes, note))
    return comparison


def compare_candidates(result: Result, a: str, b: str, by: str | None = None) -> Comparison:
    """`Result.compare`: how candidate `b` differs from candidate `a`."""
    candidates, names = result.dataset.candidates, (str(as_text(a)), str(as_text(b)))
    for name in names:
        if name not in candidates:
            known = ", ".join(map(repr, candidates))
            raise InputError(f"There is no candidate {name!r}.{did_you_mean(name, candidates)} There are {known}.")
    if names[0] == names[1]:
        raise InputError(f"Name two different candidates, not {names[0]!r} twice.")
    first, second = (Side(name, result, candidates[name]) for name in names)
    return _compare(names, [({}, (first, second))], by)


def _compare(
    names: tuple[str, str], pairs: list[tuple[dict[str, str], tuple[Side, Side]]], by: str | None
) -> Comparison:
    before, after = (side.result for side in pairs[0][1])
    records = _shared_metrics(before, after)
    paired, lines = [], []
    for labels, sides in pairs:
        pairing = Pairing.of(sides[0].cases, sides[1].cases)
        parts = list(_slices(sides, pairing, by))
        for record in records:
            if not (record.pairwise and labels and labels["candidate"] == after.dataset.baseline):
                paired.append(each := Changes(record, sides, pairing, labels))
                lines += [{"metric": record.name, **labels, **part, **each.line(cases)} for part, cases in parts]
    corrected = holm(np.array([line["p_uncorrected"] for line in lines]))
    tests = int((~np.isnan(corrected)).sum())
    for line, p_value in zip(lines, corrected, strict=True):
        line |= _judged(line, float(p_value), tests)
        line["sentence"] = sentence(line, names, tests)
    summary = pd.DataFrame(lines).drop(columns=["test", "gain"])
    summary = summary[["metric", *(column for column in summary if column not in _COLUMNS), *_FIGURES, *_COUNTS]]
    unpaired = np.sum([pairing.unpaired for pairing in {each.pairing for each in paired}], axis=0)
    return Comparison(names, summary, tuple(caveats(before, after, names, records, summary, unpaired)), paired)


def _judged(line: dict[str, Any], p_value: float, tests: int) -> dict[str, Any]:
    verdict, more_rows = "unknown", math.nan
    if p_value < ALPHA and not line["low"] <= 0 <= line["high"]:
        verdict = "better" if line["gain"] > 0 else "worse"
    elif line["pairs"] and line["pairs"] == line["ties"]:
        verdict = "same"
    elif not math.isnan(p_value) and line["difference"]:
        more_rows = max(float(f"{rows_needed(line['test'], line['pairs'], tests) - line['pairs']:.2g}") // 1, 1)
    return {"p_value": p_value, "verdict": verdict, "more_rows": more_rows}


def _shared_metrics(before: Result, after: Result) -> list[MetricRecord]:
    both = [record for name, record in after.records.items() if name in before.records]
    shared = [record for record in both if record.scored]
    if both and not shared:
        raise InputError(
            f"The flow {both[0].name} gives its rows no score, so there is nothing to pair. Give it an output that is "
            "a number or a bool. What it logs is in .metrics, and check(min=...) gates on that."
        )
    if not shared:
        raise InputError(
            f"The results share no metric: one has {', '.join(before.records)} and the other "
            f"{', '.join(after.records)}. Give the two versions of a metric the same name."
        )
    return [_on_both_scales(record, before.records[record.name]) for record in shared]


def _on_both_scales(record: MetricRecord, earlier: MetricRecord) -> MetricRecord:
    """Where an edit moved the ends of a scale, only the scores themselves bound a change."""
    now, then = record.scale, earlier.scale
    if (now.low, now.high, now.best) == (then.low, then.high, then.best):
        return record
    return replace(record, scale=replace(now, low=None, high=None, best=None if now.best == now.high else now.best))


def _slices(sides: tuple[Side, Side], pairing: Pairing, by: str | None) -> Iterator[tuple[dict[str, Any], Positions]]:
    if by is None:
        yield {}, np.arange(len(pairing.clusters))
        return
    side = 0 if by in sides[0].result.table and by not in sides[1].result.table else 1
    whole = sides[side].result.dataset
    column = slicing_column(whole, by)
    rows = whole.only([column]).take(sides[side].rows[pairing.rows[side]])
    label = f"by_{by}" if by in (*_COLUMNS, "candidate", "test", "gain") else by
    yield from (({label: value}, cases) for value, cases in slices(rows, column))
