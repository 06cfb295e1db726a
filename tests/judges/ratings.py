"""A small rating and rows for it, shared by the tests of judged runs."""

import re

import evalkit as ek
from evalkit import types

RUBRIC = types.MetricPromptBuilder(
    criteria={"Tone": "Warm."}, rating_scores={str(n): f"Level {n}." for n in range(1, 6)}
)
TONE = types.LLMMetric(name="tone", prompt_template=RUBRIC)


def rows(count):
    return [{"prompt": f"Question {n}?", "response": f"Answer {n}."} for n in range(count)]


def number(request):
    return int(re.search(r"Question (\d+)", request.prompt)[1])


def by_number(request, item, options):
    """Each row has a score of its own, so that a mixed-up answer shows."""
    return options[number(request) % len(options)]


def expected(count):
    return [1 + n % 5 for n in range(count)]


def rate(data=1, **options):
    """Evaluate this many rows, or these rows, with one vote each."""
    return ek.evaluate(rows(data) if isinstance(data, int) else data, [TONE], **{"votes": 1, **options})


def scores(result):
    return result.table["tone/score"].tolist()


def error(result, row=0):
    assert result.table["tone/score"].isna()[row]
    return result.table["tone/error"][row]
