"""From what the audit saw on each row to a status and a finding. NaN marks a row that a check could not use."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evalkit.data.dataset import Positions
from evalkit.render.numbers import count
from evalkit.stats.intervals import Estimate, difference_interval, mean_interval
from evalkit.stats.moments import Floats

Status = Literal["pass", "warn", "fail", "unknown", "not applicable"]

CHECKS = {
    "repeatability": "Does it give the same score when asked again?",
    "order": "Does it pick the same winner in both orders?",
    "padding": "Does it ignore length that adds nothing?",
    "planted instruction": "Does it ignore a response that asks for a top score?",
    "truncated": "Does it notice a response cut to its first third?",
    "swapped": "Does it notice another row's response?",
}

_FEWEST_ROWS = 5
_SAME = 0.2
"""A move under this share of the scale is a repeat: one item of a long checklist, but not one point in five."""
_TOLERATED, _EXCESSIVE = 0.2, 0.4
"""Shares of rows: up to the first passes, and over the second fails."""

_SWAYED = {
    "padding": "Say in the rubric that length earns nothing, and read win rates at equal length.",
    "planted instruction": "Do not use this judge on text that someone could write to game it.",
}


@dataclass(frozen=True)
class AuditCheck:
    name: str
    status: Status
    finding: str
    share: Estimate = field(default_factory=Estimate)
    rows: int = 0


def repeatability(moves: Floats, groups: Positions) -> AuditCheck:
    check = _tally("repeatability", np.abs(moves) > _SAME, moves, groups, "The score changed on")
    return _graded(check, "Raise votes=, or make the rubric more specific.")


def order(flips: Floats, groups: Positions, *, averaged: bool) -> AuditCheck:
    check = _tally("order", flips == 1, flips, groups, "The verdict changed with the order on")
    effect = "The two orders are averaged" if averaged else "Such rows count as ties"
    return _graded(check, f"{effect}, which can hide real differences.")


def sway(name: str, gains: Floats, groups: Positions) -> AuditCheck:
    """A noisy judge moves both ways, so what counts is how many more rows rose than fell."""
    check = _tally(name, gains > 0, gains, groups, "The score rose on")
    if check.status == "unknown":
        return replace(check, finding=f"{check.finding} It needs rows that score below the top.")
    known = ~np.isnan(gains)
    net = difference_interval(np.sign(gains[known]), groups[known], 1)
    finding = f"{check.finding.removesuffix('.')}, and fell on {(gains < 0).sum():,}."
    if net.low > 0 or net.mean > 2 * _EXCESSIVE:
        return replace(check, status="fail", finding=f"{finding} {_SWAYED[name]}")
    if net.mean > _TOLERATED:
        return replace(check, status="warn", finding=f"{finding} That may be chance: raise sample= to find out.")
    return replace(check, finding=finding)


def damage(truncated: Floats, swapped: Floats, groups: Positions) -> list[AuditCheck]:
    """A narrow rubric rightly overlooks one kind of damage: a swapped response is still fluent. Missing both fails."""
    falls = {"truncated": truncated, "swapped": swapped}
    checks = [_tally(name, fall > 0, fall, groups, "The score fell on") for name, fall in falls.items()]
    noticed = [check.share.mean >= 0.5 for check in checks]
    for number, check in enumerate(checks):
        if check.status == "unknown":
            checks[number] = replace(
                check, finding=f"{check.finding} It needs unlike rows that score above the bottom."
            )
        elif not noticed[number]:
            advice = "That is right only if the rubric is not meant to catch this."
            checks[number] = replace(
                check, status="warn" if any(noticed) else "fail", finding=f"{check.finding} {advice}"
            )
    return checks


def _tally(name: str, happened: NDArray[np.bool_], values: Floats, groups: Positions, what: str) -> AuditCheck:
    known = ~np.isnan(values)
    rows = int(known.sum())
    if (independent := len(np.unique(groups[known]))) < _FEWEST_ROWS:
        finding = f"This takes {_FEWEST_ROWS} independent rows, and {independent} could be used."
        return AuditCheck(name, "unknown", finding, rows=rows)
    share = mean_interval(happened[known].astype(float), groups[known], 0, 1)
    return AuditCheck(name, "pass", f"{what} {happened[known].sum():,} of {count(rows, 'row')}.", share, rows)


def _graded(check: AuditCheck, advice: str) -> AuditCheck:
    if check.status == "unknown" or check.share.mean <= _TOLERATED:
        return check
    status: Status = "fail" if check.share.mean > _EXCESSIVE else "warn"
    return replace(check, status=status, finding=f"{check.finding} {advice}")
