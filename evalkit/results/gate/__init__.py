"""Whether a result is good enough to ship. Rows that failed or went missing can never help it pass."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from evalkit.errors import InputError, excerpt
from evalkit.files import StrPath
from evalkit.render.numbers import count
from evalkit.results.gate.minimums import below_minimums
from evalkit.results.gate.regressions import regressions
from evalkit.results.gate.rows import Problem, name_row, verdicts_of
from evalkit.results.result import Result
from evalkit.results.text import printable

_CAUSES = 3


class GateFailed(AssertionError):
    """`problems` holds each reason: a sentence, then the rows behind it on lines of their own."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(["The gate failed.", *(f"- {problem}" for problem in self.problems)])


def check(result: Result, minimums: Mapping[str, float], baseline: Result | StrPath | None, max_failed: int) -> None:
    __tracebackhide__ = True  # pytest then shows the user's own line.
    if not isinstance(max_failed, int | np.integer) or max_failed < 0:
        raise InputError(f"max_failed is a number of rows, 0 or more, not {max_failed!r}.")
    problems = [*_unfinished(result, max_failed), *below_minimums(result, minimums)]
    if baseline is not None:
        before = baseline if isinstance(baseline, Result) else Result.load(baseline)
        problems += regressions(before, result, minimums)
    if problems:
        raise GateFailed(["\n    ".join(map(printable, lines)) for lines in problems])


def _unfinished(result: Result, max_failed: int) -> Iterator[Problem]:
    if result.stopped:
        yield [f"The run ended early. {result.stopped}"]
    failed, causes, first = np.zeros(len(result.dataset), bool), Counter[str](), dict[str, int]()
    for verdicts in verdicts_of(result):
        rows = verdicts.rows[verdicts.failed]
        failed[rows] = True
        errors = result.table[f"{verdicts.record.name}/error"].iloc[rows]
        for position, error in zip(rows.tolist(), errors, strict=True):
            causes[cause := f"{verdicts.record.name}: {error}"] += 1
            first.setdefault(cause, position)
        if not verdicts.scored:
            why = "" if len(rows) else " It applies to none of them."
            yield [f"{verdicts.title} scored no row.{why}"]
    if failed.sum() > max_failed:
        yield [
            f"{count(int(failed.sum()), 'row')} could not be scored, and max_failed allows {max_failed:,}.",
            *(
                f"{name_row(result.dataset, first[cause])}{f' and {times - 1:,} more' * (times > 1)}, "
                f"{excerpt(cause, 240)}"
                for cause, times in causes.most_common(_CAUSES)
            ),
        ]
    for key, figure in result.metrics.items():
        if key.endswith("/error") and isinstance(figure, str):
            yield [f"{key.removesuffix('/error')} could not be summed up: {excerpt(figure, 240)}"]
