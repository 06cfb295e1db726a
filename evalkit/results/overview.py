"""A result's summary as plain data, for `overview.html`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
import yaml

from evalkit.render import numbers
from evalkit.render.colours import candidate_colours
from evalkit.render.grids import grids
from evalkit.results import bins
from evalkit.results.pairing import ends, scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.rows import clip
from evalkit.results.summary import mean_bounds

if TYPE_CHECKING:
    from evalkit.results.result import Result

_CAUSES = 3
_FIGURES = 40
_MOST_FITTED = 200_000  # On more rows, fitting the effect of length would keep the display waiting.
_DRAWN_APART = ("win_share", "tie_share", "loss_share", "signature")


def overview(result: "Result", *, charts: bool = True, most: int | None = None) -> dict[str, Any]:
    """With `most`, only that many of the summary's lines."""
    lines: list[Any] = result.summary.iloc[:most].to_dict("records")
    cards = [
        _card(result, place, record, own, charts)
        for place, record in enumerate(result.records.values())
        if (own := [line for line in lines if line["metric"] == record.name])
    ]
    return {
        "rows": len(result.dataset),
        "candidates": len(result.dataset.candidates),
        "judge": result.judge,
        "usage": result.usage,
        "notices": list(notices(result)),
        "metrics": cards,
        "figures": _loose_figures(result, most),
        "left_out": len(result.summary) - len(lines),
    }


def notices(result: "Result") -> Iterator[str]:
    """What a reader must know before trusting any number of this result."""
    if result.stopped:
        yield f"Partial result. {result.stopped}"
    if len(result.versions) > 1:
        yield f"Several versions of the judge answered: {', '.join(result.versions)}."
    for candidate in result.self_judged:
        yield f"The judge is also the candidate {candidate}. Models tend to favour their own answers."


def scale_in_words(record: MetricRecord) -> str:
    scale = record.scale
    if record.pairwise:
        return "win rate, with a tie as half a win"
    if not record.scored:
        return "gives no score"
    if scale.share:
        return "share of claims supported" if record.kind == "claims" else "share of items passed"
    bounded = scale.low is not None and scale.high is not None
    reach = f"{numbers.score(scale.low)} to {numbers.score(scale.high)}" if bounded else ""
    best = "" if scale.best in (None, scale.high) else f"best at {numbers.score(scale.best)}"
    return ", ".join(filter(None, [reach, best]))


def _card(result: "Result", place: int, record: MetricRecord, lines: list[Any], charts: bool) -> dict[str, Any]:
    candidates = result.dataset.candidates
    colours, places = candidate_colours(candidates), {name: n for n, name in enumerate(candidates)}
    scores = bins.score_bins(result, record) if record.scored and (charts or record.pairwise) else None
    confidence = bins.confidence_bins(result, record) if charts else None
    failed, errors = bins.failures(result, record), result.table[f"{record.name}/error"]
    for line in lines:
        name = line["candidate"]
        rows, figures = candidates[name], _own_figures(result, name, record)
        causes = errors.iloc[rows[failed[rows]]]
        line |= {
            "candidate": name if len(candidates) > 1 else None,
            "number": places[name],
            "colour": colours[name],
            "bounds": line["scored"] and mean_bounds(line["mean"], line["scored"], line["failed"], record.scale),
            "failed": len(causes),
            "waiting": line["failed"] - len(causes),
            "causes": _causes(causes),
            "scores": scores and scores.bars(rows),
            "outcomes": None,
            "confidences": confidence and confidence.bars(rows),
            "guidelines": [
                (clip(key.removeprefix("pass_rate/"), 300), rate)
                for key, rate in figures.items()
                if key.startswith("pass_rate/")
            ][:_FIGURES],
            "figures": _spelled({key: each for key, each in figures.items() if not key.startswith("pass_rate/")}),
        }
        if record.pairwise and scores:
            line["outcomes"] = bins.outcome_parts(scores.counts(rows), colours[name], bins.baseline_colour(result))
            line["figures"] += _at_equal_length(result, record, name) if line["scored"] else []
    start, end = ends(record.scale, scores_of(result.dataset, record.name))
    against = f" against {result.dataset.baseline or 'the baseline'}" if record.pairwise else ""
    return {
        "name": record.name,
        "number": place,
        "signature": clip(record.signature, 600),
        "scale": scale_in_words(record).replace("win rate", f"win rate{against}", 1),
        "start": start,
        "end": end,
        "scored": record.scored,
        "pairwise": record.pairwise,
        "share": record.scale.share,
        "confidence": confidence and _confidence_in_words(record, confidence),
        "lines": lines,
        "notes": [record.track_record] if record.track_record else [],
        "definition": _definition(record),
    }


def _at_equal_length(result: "Result", record: MetricRecord, candidate: str) -> list[tuple[str, str]]:
    if len(result.dataset) > _MOST_FITTED:
        return [("at equal length:", "see result.wins")]
    wins = result.wins
    (line,) = wins[(wins["metric"] == record.name) & (wins["candidate"] == candidate)].to_dict("records")
    rate, low, high = (numbers.percent(line[f"controlled{end}"]) for end in ("", "_low", "_high"))
    return [("at equal length", "unknown" if isinstance(line["unknown"], str) else f"{rate} ({low} to {high})")]


def _confidence_in_words(record: MetricRecord, confidence: bins.Bins) -> str:
    if not confidence.counted:
        return "Confidence: probability"
    most = record.votes or 0
    early = any(int(label.split()[-1]) < ((most + 1) // 2 if record.pairwise else most) for label in confidence.labels)
    return "Confidence: votes, stopped early" if early else "Confidence: votes"


def _definition(record: MetricRecord) -> str:
    spec = {key: value for key, value in record.spec.items() if key not in ("name", "tasks", "built_in")}
    if edited := spec.get("edited_checklists"):  # They quote prompts, which a report without rows must not.
        spec["edited_checklists"] = numbers.count(len(edited), "prompt")
    return clip(yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, width=1000), 6000)


def _causes(errors: "pd.Series[Any]") -> list[tuple[str, int]]:
    """The commonest causes. Errors that differ only in a number, such as a token count, are one cause."""
    times: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for error, count in errors.value_counts().head(1000).items():
        cause = re.sub(r"(?<!HTTP )\b\d[\d,.]*", "", str(error))
        times[examples.setdefault(cause, str(error))] += count
    common = [(clip(cause, 240), count) for cause, count in times.most_common(_CAUSES)]
    rest = len(errors) - sum(count for _, count in common)
    return [*common, ("other causes", rest)] if rest else common


def _own_figures(result: "Result", candidate: str, record: MetricRecord) -> dict[str, Any]:
    prefix = f"{record.name}/"
    figures = result.figures.get(candidate, {})
    own = {key.removeprefix(prefix): value for key, value in figures.items() if key.startswith(prefix)}
    return {key: value for key, value in own.items() if key not in _DRAWN_APART}


def _loose_figures(result: "Result", most: int | None) -> list[dict[str, Any]]:
    """By candidate, the figures that belong to no one metric, such as those that a flow logged."""
    colours, groups = candidate_colours(result.dataset.candidates), []
    for name in list(result.figures)[:most]:
        loose, tables = grids(result.logged(name))
        if loose or tables:
            candidate = name if len(colours) > 1 else None
            groups.append(
                {"candidate": candidate, "colour": colours[name], "figures": _spelled(loose), "tables": tables}
            )
    return groups


def _spelled(figures: Mapping[str, float | str]) -> list[tuple[str, str]]:
    spelled = []
    for key, value in figures.items():
        if key.endswith("/failed") and key.removesuffix("/failed") in figures:
            continue
        if isinstance(value, str):
            text = clip(value, 1200 if key.endswith("error") else 240)
        elif key == "flip_share":
            key, text = "order flips", numbers.percent(value)
        else:
            text = numbers.score(value) if value > 1 and float(value).is_integer() else numbers.number(value)
        failed = figures.get(f"{key}/failed")
        spelled.append((clip(key, 80), f"{text} ({int(failed):,} failed)" if failed else text))
    more = len(spelled) - _FIGURES
    return [*spelled[:_FIGURES], ("more in result.metrics:", f"{more:,}")] if more > 0 else spelled
