"""Figures against the limits set for them."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np

from evalkit.errors import InputError, did_you_mean
from evalkit.render.numbers import count, score
from evalkit.results.gate.rows import GIVE_A_RANGE, WORST_ROWS, Problem, Verdicts, verdicts_of
from evalkit.results.result import Result
from evalkit.stats.moments import Floats

_ROUNDING = 1e-9


def below_minimums(result: Result, minimums: Mapping[str, float]) -> Iterator[Problem]:
    if not isinstance(minimums, Mapping):
        raise InputError("min= maps each figure to its limit, such as min={'rouge_l': 0.4}.")
    by_name = {(verdicts.candidate, verdicts.record.name): verdicts for verdicts in verdicts_of(result)}
    for key, limit in minimums.items():
        if not isinstance(limit, Real) or math.isnan(limit):
            raise InputError(f"The minimum of {key!r} must be a number, not {limit!r}.")
        if not (targets := _targets(result, str(key))):
            yield [f"{key} has no value, so it cannot meet its minimum of {limit:g}."]
        for candidate, name in targets:
            metric, _, figure = name.partition("/")
            if verdicts := by_name.get((candidate, metric)) if figure else None:
                yield from _of_metric(verdicts, figure, float(limit))
            elif not (figure and metric in result.records):  # Else it is the baseline of a pairwise metric.
                own = [each for each in by_name.values() if each.candidate == candidate and each.record.kind == "flow"]
                yield from _of_run(result, candidate, name, float(limit), own)


def _targets(result: Result, key: str) -> list[tuple[str, str]]:
    """Each candidate that the key speaks of, with the figure's full name. One that names no candidate means all."""
    candidates = list(result.dataset.candidates)
    readings = [(candidates, key)]
    readings += [([name], key.removeprefix(f"{name}/")) for name in candidates if key.startswith(f"{name}/")]
    logged = {name for figures in result.figures.values() for name in figures}
    for whose, name in readings:
        name = f"{name}/mean" if name in result.records and name not in logged else name
        record, figure = result.records.get(name.partition("/")[0]), name.partition("/")[2]
        own = record and record.scored and (figure == "mean" or (figure == "pass_rate" and record.scale.has_pass_rate))
        if (own or name in logged) and not (record and record.pairwise and whose == [result.dataset.baseline]):
            return [(candidate, name) for candidate in whose]
    # A run that went wrong may lack a figure that it should have had.
    if any(not each.scored for each in verdicts_of(result)) or any(name.endswith("/error") for name in logged):
        return []
    known = [name for name, figure in result.metrics.items() if not isinstance(figure, str)]
    raise InputError(
        f"This result has no figure {key!r} to set a minimum for.{did_you_mean(key, [*result.records, *known])} "
        f"It has {', '.join(map(repr, known[:40]))}."
    )


def _of_metric(verdicts: Verdicts, figure: str, limit: float) -> Iterator[Problem]:
    if not verdicts.scored:
        return  # That fails the gate by itself.
    scale, failed = verdicts.record.scale, int(verdicts.failed.sum())
    counting = f", counting {count(failed, 'failed row')} at the worst" if failed else ""
    if figure == "mean":
        merits = scale.goodness(verdicts.at_worst)
        mean, least = float(np.nanmean(merits)), float(scale.goodness(np.array(limit)))
        if mean < least - _ROUNDING:
            if scale.best in (None, scale.high):
                shortfall = f"has a mean of {_beside(mean, limit)}{counting}, under the minimum of {limit:g}"
            else:
                distance = f"{_beside(-mean, -least)} from its best score, {scale.best:g}, on average"
                shortfall = f"is {distance}{counting}. The limit is {abs(least):g}"
            yield [f"{verdicts.title} {shortfall}.", *_worst_rows(verdicts, scale.goodness(verdicts.scores), least)]
        elif failed and verdicts.worst is None:
            yield [f"{verdicts.title} meets its minimum only without {count(failed, 'failed row')}. {GIVE_A_RANGE}"]
    elif (passes := verdicts.passes(figure)) is not None:
        rate = float(np.nanmean(np.where(verdicts.failed, 0, passes)))
        if not rate >= limit - _ROUNDING:
            merits = np.where(passes == 0, scale.goodness(verdicts.scores), np.nan)
            yield [
                f"{verdicts.title} has a {figure} of {_beside(rate, limit)}{counting}, under the minimum of {limit:g}.",
                *_worst_rows(verdicts, merits, math.inf),
            ]
    else:
        yield from _of_run(verdicts.result, verdicts.candidate, f"{verdicts.record.name}/{figure}", limit, [verdicts])


def _of_run(result: Result, candidate: str, name: str, limit: float, behind: list[Verdicts]) -> Iterator[Problem]:
    """A figure that is no mean of rows, such as corpus BLEU. What failed rows would have made of it is unknown."""
    figures = result.figures.get(candidate, {})
    title = f"{name} of {candidate}" if len(result.dataset.candidates) > 1 else name
    figure = figures.get(name, math.nan)
    if isinstance(figure, str):
        raise InputError(f"{name!r} is text, so it cannot have a minimum.")
    failed = int(figures.get(f"{name}/failed", max((each.failed.sum() for each in behind), default=0)))
    if math.isnan(figure):
        yield [f"{title} has no value, so it cannot meet its minimum of {limit:g}."]
    elif figure < limit - _ROUNDING:
        shown = [each for each in behind if each.record.scored][:1]
        rows = [line for each in shown for line in _worst_rows(each, each.record.scale.goodness(each.scores), math.inf)]
        yield [f"{title} is {_beside(figure, limit)}, under the minimum of {limit:g}.", *rows]
    elif failed:
        yield [f"{title} meets its minimum only without {count(failed, 'failed row')}. Fix those, or gate on a mean."]


def _worst_rows(verdicts: Verdicts, merits: Floats, below: float) -> list[str]:
    rows = np.flatnonzero(merits < below)
    worst = rows[np.argsort(merits[rows], kind="stable")[:WORST_ROWS]]
    return [verdicts.show(row, f"scored {score(verdicts.scores[row])}") for row in worst]


def _beside(figure: float, limit: float) -> str:
    """With enough digits to tell it from the limit."""
    return next((text for n in range(3, 12) if float(text := f"{figure:z.{n}f}") != round(limit, n)), str(figure))
