"""A result as plain text, for terminals and logs."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

from evalkit.judges.usage import Usage
from evalkit.render import numbers
from evalkit.results.overview import overview

if TYPE_CHECKING:
    from evalkit.results.result import Result

_LINES = 100


def describe(result: "Result") -> str:
    """Each mean with its interval, then what stands behind it: failures, figures, track record and usage."""
    view = overview(result, charts=False, most=_LINES)
    heading = [
        numbers.count(view["rows"], "row"),
        numbers.count(view["candidates"], "candidate") if view["candidates"] > 1 else "",
        f"judged by {result.judge}" if result.judge else "",
    ]
    left_out = [f"{numbers.count(view['left_out'], 'more line')} in result.summary."] if view["left_out"] else []
    blocks = [
        [", ".join(filter(None, heading)), *view["notices"]],
        [*_summary(view["metrics"]), *left_out],
        *(list(_details(card)) for card in view["metrics"]),
        [f"{_whose(group)}{name}: {value}" for group in view["figures"] for name, value in group["figures"]],
        [_spent(result.usage)] if result.usage.calls or result.usage.cached else [],
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def printable(text: str) -> str:
    """One line that cannot steer a terminal or a CI log, with signs that every console has."""
    line = "".join(each if each.isprintable() else " " for each in text)
    return line.replace("−", "-").replace("–", "-").replace("…", "...")


def table(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Rows in columns under the first, of which `left` are flush left. A column with no values is left out."""

    def width(text: str) -> int:
        return sum(1 + (east_asian_width(each) in "WF") for each in text)

    columns = []
    for place, cells in enumerate(zip(*rows, strict=True)):
        if any(cells[1:]):
            widest = max(map(width, cells))
            gaps = (" " * (widest - width(cell)) for cell in cells)
            columns.append([cell + gap if place < left else gap + cell for cell, gap in zip(cells, gaps, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _summary(cards: list[Any]) -> list[str]:
    rows = [("metric", "candidate", "mean", "95% interval", "pass rate", "scored", "failed", "n/a")]
    rows += [
        (
            card["name"],
            line["candidate"] or "",
            numbers.number(line["mean"]),
            _between(line["low"], line["high"]) if line["low"] <= line["high"] else "",
            numbers.percent(line["pass_rate"]) if line["pass_rate"] >= 0 else "",
            f"{line['scored']:,}",
            f"{line['failed'] + line['waiting']:,}",
            f"{line['not_applicable']:,}" if line["not_applicable"] else "",
        )
        for card in cards
        for line in card["lines"]
    ]
    return table(rows, left=2)


def _details(card: Any) -> Iterator[str]:
    details = [*(_whose(line) + text for line in card["lines"] for text in _of_line(line)), *card["notes"]]
    if details or card["pairwise"] or "best at" in card["scale"]:
        yield card["name"] + (f" ({card['scale']})" if card["scale"] else "")
        yield from (f"  {text}" for text in details)


def _of_line(line: Any) -> Iterator[str]:
    if unscored := line["failed"] + line["waiting"]:
        bounds = line["bounds"] and f", so the mean could be anywhere from {_between(*line['bounds'])}"
        yield f"{numbers.count(unscored, 'row')} not scored{bounds or ''}."
        yield from (f"  {count:,} x {cause}" for cause, count in line["causes"])
    if line["outcomes"]:
        yield ", ".join(f"{part['label'].lower()} {part['count']:,}" for part in line["outcomes"])
    yield from (f"{numbers.percent(rate)} follow: {guideline}" for guideline, rate in line["guidelines"])
    if figures := [f"{name} {value}" for name, value in line["figures"] if name != "signature"]:
        yield ", ".join(figures)


def _whose(line: Any) -> str:
    return f"{line['candidate']}: " if line["candidate"] else ""


def _between(low: float, high: float) -> str:
    return f"{numbers.number(low)} to {numbers.number(high)}"


def _spent(usage: Usage) -> str:
    tokens = usage.input_tokens + usage.output_tokens
    parts = [
        numbers.count(usage.calls, "call"),
        f"{usage.cached:,} cached" if usage.cached else "",
        numbers.count(tokens, "token") if tokens else "",
        numbers.dollars(usage.cost) if usage.cost != 0 else "",
    ]
    return ", ".join(filter(None, parts))
