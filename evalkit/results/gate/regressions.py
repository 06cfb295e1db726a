"""A result against a baseline, row by row."""

import warnings
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.dataset import Positions
from evalkit.render.numbers import count, percent, score
from evalkit.results.comparison import compare
from evalkit.results.gate.rows import GIVE_A_RANGE, WORST_ROWS, Problem, Verdicts, name_row, verdicts_of
from evalkit.results.pairing import Pairing, scores_of
from evalkit.results.result import Result
from evalkit.stats.intervals import ALPHA
from evalkit.stats.moments import Floats
from evalkit.stats.significance import holm

_RENEW = "If that is intended, save a new baseline."

_Sides = tuple[Verdicts, Verdicts, Pairing]


def regressions(before: Result, after: Result, minimums: Collection[str]) -> Iterator[Problem]:
    comparison = compare(before, _at_worst(after))  # It refuses results that have nothing in common.
    if before.stopped:
        yield ["The baseline is from a run that ended early, so it cannot vouch for every row. Save a complete one."]
    compared: list[_Sides] = []
    for changes in comparison.changes:
        name, (old, new) = changes.record.name, (next(iter(side.cases.candidates)) for side in changes.sides)
        compared.append(
            (Verdicts(before, before.records[name], old), Verdicts(after, after.records[name], new), changes.pairing)
        )
    yield from _missing(before, after, compared)
    for sides, line in zip(compared, comparison.summary.to_dict("records"), strict=True):
        yield from _mean(sides, line)
    yield from _shares([sides for sides in compared if sides[0].record.signature == sides[1].record.signature])
    covered = {now.title for _, now, _ in compared}
    for each in verdicts_of(after):
        if not each.record.scored:
            yield from _logged(before, each, minimums)
        elif each.title not in covered:
            unseen = f"The baseline has no {each.title}, so a drop in it would pass. Save a new one."
            warnings.warn(unseen, stacklevel=4)


def _logged(before: Result, now: Verdicts, minimums: Collection[str]) -> Iterator[Problem]:
    """With no rows to pair, nothing says whether a figure moved for better, for worse or by chance."""
    logged = now.result.logged(now.candidate)
    then = before.logged(now.candidate if len(before.figures) > 1 else next(iter(before.figures), ""))
    moved = [name for name, value in logged.items() if not isinstance(value, str) and value != then.get(name, value)]
    if moved and not any(key.removeprefix(f"{now.candidate}/") in logged for key in minimums):
        yield [
            f"{now.title} gives its rows no score, so a change in what it logs cannot be tested. Set a minimum.",
            *(f"{name} went from {then[name]} to {logged[name]}" for name in moved[:WORST_ROWS]),
        ]


def _missing(before: Result, after: Result, compared: list[_Sides]) -> Iterator[Problem]:
    if len(before.dataset.candidates) > 1:
        absent = (name for name in before.dataset.candidates if name not in after.dataset.candidates)
        yield from ([f"The baseline's candidate {name} is missing. {_RENEW}"] for name in absent)
    for pairing, then in {pairing: then for then, _, pairing in compared}.items():
        if (missing := then.rows[_dropped(pairing)]).size:
            edited = "" if before.dataset.ids else " With no id column, a row whose inputs changed is a new row."
            yield [
                f"The run lacks {count(len(missing), 'row')} that the baseline has.{edited} {_RENEW}",
                *(f"the baseline's {name_row(before.dataset, int(row))}" for row in missing[:WORST_ROWS]),
            ]


def _mean(sides: _Sides, line: Mapping[Hashable, Any]) -> Iterator[Problem]:
    then, now, _ = sides
    if then.record.signature != now.record.signature:
        yield [
            f"{now.title} was scored in another way than in the baseline, so the two cannot be compared. {_RENEW}",
            f"baseline: {then.record.signature}",
            f"this run: {now.record.signature}",
        ]
    elif line["verdict"] == "worse":
        failed = int(now.failed.sum()) if now.worst is not None else 0
        counting = f" That counts {count(failed, 'failed row')} at the worst." if failed else ""
        merits = (now.record.scale.goodness(each) for each in (then.scores, now.at_worst))
        yield [f"{now.title} fell. {line['sentence']}{counting}", *_worst_rows(sides, *merits)]
    elif not line["pairs"] and now.scored:
        yield [f"{now.title} scored no row that the baseline scored too, so the two cannot be compared."]
    elif now.worst is None and (lost := _newly_failed(*sides)):
        yield [f"{now.title} holds up only without {count(lost, 'failed row')}. {GIVE_A_RANGE}"]


def _at_worst(result: Result) -> Result:
    frame = result.table.copy(deep=False)
    for verdicts in verdicts_of(result):
        if verdicts.failed.any():
            scores = scores_of(replace(result.dataset, frame=frame), verdicts.record.name).copy()
            scores[verdicts.rows] = verdicts.at_worst
            frame[f"{verdicts.record.name}/score"] = scores
    return replace(result, dataset=replace(result.dataset, frame=frame))


def _dropped(pairing: Pairing) -> Positions:
    """Which of the baseline's rows have no partner, or are a repeat beyond those that the run has."""
    ours, theirs = pairing.cases
    # A row with no partner has case -1, so it takes the last count, which is 0.
    repeats = np.bincount(theirs[theirs >= 0], minlength=len(pairing.clusters) + 1)
    return np.flatnonzero(pd.Series(ours).groupby(ours).cumcount().to_numpy() >= repeats[ours])


def _newly_failed(then: Verdicts, now: Verdicts, pairing: Pairing) -> int:
    before, after = pairing.means(then.failed.astype(float), now.failed.astype(float))
    return int((after > before).sum())


def _shares(compared: list[_Sides]) -> Iterator[Problem]:
    """A mean can hold while fewer rows pass in full, one guideline slips, or responses stop making claims."""
    tests = []
    for sides in compared:
        then, now, _ = sides
        for figure in ["pass_rate"] * now.record.scale.share + now.guidelines:
            before, after = then.passes(figure), now.passes(figure)
            if before is not None and after is not None:
                tests.append((sides, f"its {figure}", before, np.where(now.failed, 0.0, after)))
        if np.nansum(now.not_applicable):
            applied = (1 - then.not_applicable, 1 - now.not_applicable)
            tests.append((sides, "the share of rows that it applies to", *applied))
    drops = [sides[2].difference(before, after, 0, 1) for sides, _, before, after in tests]
    corrected = holm(np.array([drop.p_value for drop in drops]))
    for (sides, what, before, after), drop, p_value in zip(tests, drops, corrected, strict=True):
        if p_value < ALPHA and drop.mean < 0:
            was = float(np.nanmean(sides[2].means(before, after)[0]))
            yield [
                f"{sides[1].title} fell: {what} went from {percent(was)} to {percent(max(was + drop.mean, 0))} "
                f"(p = {p_value:.2g}).",
                *_worst_rows(sides, before, after),
            ]


def _worst_rows(sides: _Sides, before: Floats, after: Floats) -> Iterator[str]:
    """The cases whose merit, given for each row of both sides, fell furthest."""
    then, now, pairing = sides
    was, became = pairing.means(before, after)
    fell = np.flatnonzero(became < was)
    scores = pairing.means(then.scores, now.scores)
    for case in fell[np.argsort((became - was)[fell], kind="stable")[:WORST_ROWS]]:
        repeats = np.flatnonzero(pairing.cases[1] == case)
        change = " to ".join("no score" if np.isnan(side[case]) else score(side[case]) for side in scores)
        yield now.show(repeats[np.nanargmin(after[repeats])], f"from {change}")
