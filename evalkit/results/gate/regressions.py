"""A result against a baseline, row by row."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from evalkit.data.dataset import Positions
from evalkit.errors import InputError
from evalkit.render.numbers import count, percent, score
from evalkit.results.comparison import compare
from evalkit.results.gate.rows import GIVE_A_RANGE, WORST_ROWS, Problem, Scoring, name_row, scorings
from evalkit.results.pairing import Pairing, scores_of
from evalkit.results.result import Result
from evalkit.stats.intervals import ALPHA
from evalkit.stats.moments import Floats
from evalkit.stats.significance import holm

_RENEW = "If that is intended, save a new baseline."

_Sides = tuple[Scoring, Scoring, Pairing]


def regressions(before: Result, after: Result) -> Iterator[Problem]:
    lines = compare(before, _at_worst(after)).summary.to_dict("records")  # It refuses results with nothing in common.
    if before.stopped:
        yield ["The baseline is from a run that ended early, so it cannot vouch for every row. Save a complete one."]
    pairs: dict[str, tuple[str, Pairing]] = {}
    for name, rows in before.dataset.candidates.items():
        both_single = len(before.dataset.candidates) == len(after.dataset.candidates) == 1
        namesake = next(iter(after.dataset.candidates)) if both_single else name
        if namesake not in after.dataset.candidates:
            yield [f"The baseline's candidate {name} is missing. {_RENEW}"]
            continue
        pairing = Pairing.of(before.dataset.take(rows), after.dataset.take(after.dataset.candidates[namesake]))
        pairs[namesake] = name, pairing
        if (missing := rows[_dropped(pairing)]).size:
            yield [
                f"The run lacks {count(len(missing), 'row')} that the baseline has. {_RENEW}",
                *(f"the baseline's {name_row(before.dataset, int(row))}" for row in missing[:WORST_ROWS]),
            ]
    compared: list[_Sides] = []
    for now in scorings(after):
        record = before.records.get(now.record.name)
        if record is None or now.candidate not in pairs:
            warnings.warn(f"The baseline has no {now.title}, so a drop in it would pass. Save a new one.", stacklevel=4)
        elif record.scored and now.record.scored:
            name, pairing = pairs[now.candidate]
            compared.append((Scoring(before, record, name), now, pairing))
    if not compared:
        raise InputError("No metric scores rows in both this run and the baseline. Gate run-level figures with min=.")
    for then, now, pairing in compared:
        line = next(
            each
            for each in lines
            if each["metric"] == now.record.name and each.get("candidate", now.candidate) == now.candidate
        )
        if then.record.signature != now.record.signature:
            yield [
                f"{now.title} was scored in another way than in the baseline, so the two cannot be compared. {_RENEW}",
                f"baseline: {then.record.signature}",
                f"this run: {now.record.signature}",
            ]
        elif line["verdict"] == "worse":
            failed = int(now.failed.sum()) if now.worst is not None else 0
            counting = f" That counts {count(failed, 'failed row')} at the worst." if failed else ""
            merits = (now.record.scale.goodness(each.scores) for each in (then, now))
            yield [f"{now.title} fell. {line['sentence']}{counting}", *_worst_rows((then, now, pairing), *merits)]
        elif not line["pairs"] and now.scored:
            yield [f"{now.title} scored no row that the baseline scored too, so the two cannot be compared."]
        elif now.worst is None and (lost := _newly_failed(then, now, pairing)):
            yield [f"{now.title} holds up only without {count(lost, 'failed row')}. {GIVE_A_RANGE}"]
    yield from _shares([sides for sides in compared if sides[0].record.signature == sides[1].record.signature])


def _at_worst(result: Result) -> Result:
    frame = result.table.copy(deep=False)
    for scoring in scorings(result):
        if scoring.failed.any():
            scores = scores_of(replace(result.dataset, frame=frame), scoring.record.name).copy()
            scores[scoring.rows] = scoring.at_worst
            frame[f"{scoring.record.name}/score"] = scores
    return replace(result, dataset=replace(result.dataset, frame=frame))


def _dropped(pairing: Pairing) -> Positions:
    """Which of the baseline's rows have no partner, or are a repeat beyond those that the run has."""
    ours, theirs = pairing.cases
    # A row with no partner has case -1, so it takes the last count, which is 0.
    repeats = np.bincount(theirs[theirs >= 0], minlength=len(pairing.clusters) + 1)
    return np.flatnonzero(pd.Series(ours).groupby(ours).cumcount().to_numpy() >= repeats[ours])


def _newly_failed(then: Scoring, now: Scoring, pairing: Pairing) -> int:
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
            tests.append((sides, "the share of rows that are not 'not applicable'", *applied))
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
