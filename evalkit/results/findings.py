"""A comparison in plain words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from evalkit.render.numbers import count, number
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result

_OUT_OF_REACH = 50
"""Asking for more than this many times the rows at hand is no advice."""


def sentence(line: Mapping[str, Any], names: tuple[str, str], tests: int) -> str:
    """What one row of a comparison's summary lets a reader conclude."""
    pairs, ends = line["pairs"], sorted(map(abs, (line["low"], line["high"])))
    if not pairs:
        return "Cannot tell: no row was scored on both sides."
    if line["verdict"] in ("better", "worse"):
        size = f"{number(abs(line['difference']))} ({number(ends[0])} to {number(ends[1])})"
        second = "After" if names == ("before", "after") else names[1]
        return f"{second} is {line['verdict']} than {names[0]}, by {size}."
    bound = "" if math.isnan(line["low"]) else f" Any real difference is likely under {number(ends[1])}."
    if line["verdict"] == "same":
        return f"No change in {count(pairs, 'row')}.{bound}"
    if not bound:
        return f"Cannot tell from {'one row' if pairs == 1 else 'rows that form a single group'}."
    if not line["more_rows"] <= _OUT_OF_REACH * pairs:
        return f"Cannot tell: gains and losses all but cancel.{bound}"
    luck = "" if line["low"] <= 0 <= line["high"] else f" Among {tests} comparisons, a gap like this can be luck."
    return f"Cannot tell: about {count(int(line['more_rows']), 'more row')} would settle it.{luck}"


def caveats(
    before: Result,
    after: Result,
    names: tuple[str, str],
    records: Sequence[MetricRecord],
    summary: pd.DataFrame,
    unpaired: Sequence[int],
) -> Iterator[str]:
    """What, besides the responses, could explain a difference or hide one."""
    for record in records:
        yield from _changed_measure(before, after, record.name)
        if record.scale.best not in (None, record.scale.low, record.scale.high):
            yield f"{record.name} is best at {record.scale.best:g}, so its figures are mean distances from there."
    if alone := [
        name for name in {**before.records, **after.records} if (name in before.records) != (name in after.records)
    ]:
        yield f"Measured on one side only, so left out: {', '.join(alone)}."
    if any(unpaired):
        sides = (f"{count(int(rows), 'row')} of {name}" for name, rows in zip(names, unpaired, strict=True) if rows)
        yield f"Unpaired, so left out: {' and '.join(sides)}."
    for metric, unscored in summary.groupby("metric", sort=False)["unscored"].sum().items():
        if unscored:
            yield (
                f"{metric} leaves out {count(unscored, 'row')} without a score on both sides. "
                "Failures are seldom random, so read why before you conclude."
            )
    if before.partial or after.partial:
        yield "A run ended early, so only the rows that it reached are compared."


def _changed_measure(before: Result, after: Result, metric: str) -> Iterator[str]:
    old, new = (result.records[metric] for result in (before, after))
    blame = "so a difference may come from that and not from the responses"
    if old.own_signature != new.own_signature:
        what = "rubrics" if new.judge else "settings"
        scale = ", on different scales" if old.scale != new.scale else ""
        yield f"{metric}: the two sides used different {what}{scale}, {blame}."
    if old.judge != new.judge:
        yield f"{metric}: the two sides used different judges ({before.judge} and {after.judge}), {blame}."
    elif old.votes != new.votes:
        yield f"{metric}: the two sides drew different numbers of votes, {blame}."
    elif new.judge and before.versions and after.versions and before.versions != after.versions:
        versions = " and ".join(", ".join(result.versions) for result in (before, after))
        yield f"{metric}: different versions of the judge answered ({versions}), {blame}."
    if new.pairwise and before.dataset.baseline != after.dataset.baseline:
        yield f"{metric}: the two sides were judged against different baselines, {blame}."
