"""The few most common reasons why responses fell short."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evalkit.calibration.rounds import Rounds
from evalkit.data.dataset import Row
from evalkit.evaluator.job import Failed
from evalkit.judges.gateway import Gateway
from evalkit.judges.questions import Choose, Write
from evalkit.results.bins import merit
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result

_ROWS_SORTED = 100
_ROWS_READ = 40
_CAUSES = 5
_LOW = 0.75
_LONGEST = 1500

_NAMING = (
    f"Each finding says why one response fell short. Name the few causes, at most {_CAUSES}, that account for the "
    "most findings. Make each a short phrase that describes the fault in the response, would fit many responses, "
    "and does not overlap with another."
)
_SORTING = "The finding says why a response fell short. Decide for each item whether the finding reports that fault."
_OPTIONS = {"no": "The finding is about something else.", "yes": "The finding reports this fault."}


@dataclass(frozen=True)
class Cause:
    text: str
    rows: tuple[int, ...]
    """Positions in the result's table. A row may have several causes."""


@dataclass(frozen=True)
class Causes:
    common: tuple[Cause, ...] = ()
    short: int = 0
    """How many rows fell short."""
    read: int = 0
    """How many of them the judge sorted into causes."""
    errors: tuple[str, ...] = ()


def find_causes(result: Result, record: MetricRecord, rounds: Rounds, language: str | None) -> Causes:
    """The judge names the causes from some findings, and then says of each finding which causes it shows."""
    short = np.flatnonzero(merit(result, record) < (1 if record.scale.share else 0.5 if record.pairwise else _LOW))
    chosen = np.random.default_rng(0).permutation(short)[:_ROWS_SORTED]
    rows = zip(chosen.tolist(), result.dataset.take(chosen), strict=True)
    findings = {position: text for position, row in rows if (text := "\n".join(_faults(row, record)))}
    if len(findings) < 2:
        return Causes(short=len(short))
    brief = sorted(list(findings.values())[:_ROWS_READ], key=lambda text: len(text) > _LONGEST)
    brief = [text for number, text in enumerate(brief) if number < 2 or len(text) <= _LONGEST]
    shown = {f"finding_{number}": text for number, text in enumerate(brief, 1)}
    (named,) = rounds.run([Write(_NAMING, shown, "list", language or "the language of the findings")], write_list)
    if isinstance(named, Failed):
        return Causes(short=len(short), errors=(named.error,))
    names = tuple(named[:_CAUSES])
    questions = [Choose("checklist", _SORTING, _OPTIONS, {"finding": text}, names) for text in findings.values()]
    answers = dict(zip(findings, rounds.run(questions, _shown), strict=True)) if names else {}
    read = {position: each for position, each in sorted(answers.items()) if not isinstance(each, Failed)}
    causes = [Cause(name, tuple(row for row, shown in read.items() if shown[n])) for n, name in enumerate(names)]
    common = sorted((cause for cause in causes if cause.rows), key=lambda cause: -len(cause.rows))
    errors = tuple(each.error for each in answers.values() if isinstance(each, Failed))
    return Causes(tuple(common), len(short), len(read), errors)


async def write_list(question: Write, gateway: Gateway) -> list[str]:
    """Distinct entries, each on one line."""
    return list(dict.fromkeys(" ".join(text.split()) for text in await gateway.write(question) if text.strip()))


async def _shown(question: Choose, gateway: Gateway) -> list[bool]:
    return [decision.option == "yes" for decision in await gateway.choose(question, votes=1)]


def _faults(row: Row, record: MetricRecord) -> Iterator[str]:
    failed = [item for item in row.get(f"{record.name}/items") or () if item["passed"] is False]
    yield from (f"Failed ({item['verdict']}): {item['text']} {item['explanation']}" for item in failed)
    if not failed and (explanation := row.get(f"{record.name}/explanation")):
        yield explanation
