import itertools
import random
import re

import pydantic
import pytest

import evalkit as ek
from evalkit import types


def verdict(name, response, reference=None, row=(), **options):
    table = ek.evaluate(
        [{"response": response, "reference": reference, **dict(row)}], types.Metric(name, **options)
    ).table
    return table[f"{name}/error"][0] or table[f"{name}/score"][0]


def test_contains():
    assert verdict("contains", "It is in PARIS.", "paris") == 1
    assert verdict("contains", "It is in PARIS.", "paris", ignore_case=False) == 0
    assert verdict("contains", "Seoul", ["서울", "Seoul"]) == 1
    assert verdict("contains", "\u1109\u1165\u110b\u116e\u11af입니다", text="서울") == 1
    assert verdict("contains", "a b", text=["a", "z"], require="all") == 0
    assert verdict("contains", "As an AI, no.", text=["as an ai"], require="none") == 0
    assert "missing" in verdict("contains", "anything", " ")
    assert "missing" in verdict("contains", None, text="a", require="none")


def test_regex():
    assert verdict("regex", "Order AB-123.", pattern=r"[A-Z]{2}-\d+") == 1
    assert verdict("regex", " yes\n", pattern=re.compile("YES", re.IGNORECASE), full_match=True) == 1
    assert verdict("regex", "yes, but", pattern="yes", full_match=True) == 0
    assert verdict("regex", "abc", row={"pattern": "b"}) == 1
    assert "not a regular expression" in verdict("regex", "abc", row={"pattern": "("})
    assert "took over 1 s" in verdict("regex", "a" * 60 + "!", pattern="(a|aa)+$")


@pytest.mark.parametrize(
    ("response", "reference", "expected"),
    [
        ("So 6 × 7 = **42**.", 42, 1),
        ("It costs $1,234.50.", "1234.5", 1),
        ("A loss of -$5", -5, 1),
        ("It fell to −3 degrees", "-3", 1),
        ("See pages 10-12", 12, 1),
        ("The list is 1,2,3", 3, 1),
        ("About .5", 0.5, 1),
        ("3/4", "0.75", 1),
        ("1e-3", 0.001, 1),
        ("정답은 120개입니다", "Working: 60 * 2\n#### 120", 1),
        ("답은-3", -3, 1),
        ("0.3", 0.1 + 0.2, 1),
        ("42, or maybe 41", 42, 0),
        ("12345678901234567891", "12345678901234567890", 0),
        ("I cannot say.", 1, 0),
        ("5", [4, 5], 1),
    ],
)
def test_numeric_match(response, reference, expected):
    assert verdict("numeric_match", response, reference) == expected


def test_numeric_options():
    assert verdict("numeric_match", "3.14", 3.14159) == 0
    assert verdict("numeric_match", "3.14", 3.14159, rel_tol=0.001) == verdict("numeric_match", "9", 10, abs_tol=1) == 1
    assert verdict("numeric_match", "42, as 6 × 7", 42, which="first") == 1
    assert "holds no number" in verdict("numeric_match", "4", "four")


def test_json_valid():
    assert [verdict("json_valid", text) for text in ('{"a": [1]}', " 3 ", "", "NaN", "{} ok")] == [1, 1, 0, 0, 0]
    fenced = '```json\n{"a": 1}\n```'
    assert (verdict("json_valid", fenced), verdict("json_valid", fenced, allow_fence=True)) == (0, 1)
    assert "nested too deeply" in verdict("json_valid", "[" * 100_000)


def test_json_schema(server):
    class Order(pydantic.BaseModel):
        count: int

    assert [verdict("json_schema", text, schema=Order) for text in ('{"count": 1}', '{"count": "1"}', "{")] == [1, 0, 0]
    assert verdict("json_schema", "[]", row={"schema": {"type": "array"}}) == 1
    assert "Nothing is fetched" in verdict("json_schema", "{}", schema={"$ref": f"{server.url}/schema.json"})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("regex", {"pattern": "("}, "not a regular expression"),
        ("json_schema", {"schema": {"type": "dict"}}, "not a JSON Schema"),
        ("contains", {"text": ""}, "no empty one"),
    ],
)
def test_a_bad_option_is_refused_at_once(name, options, message):
    with pytest.raises(ek.InputError, match=message):
        types.Metric(name, **options)


def test_trials_agree_with_counting_every_subset():
    draw = random.Random(0)
    tasks = [[draw.random() < 0.6 for _ in range(5 if task else 3)] for task in range(30)]
    rows = [{"task": task, "reward": float(won)} for task, trials in enumerate(tasks) for won in trials]
    draw.shuffle(rows)
    figures = ek.evaluate([*rows, {"task": 0, "reward": None}], "pass@k", columns={"group": "task"}).metrics
    for k, (name, passes) in itertools.product(range(1, 6), {"pass@": any, "pass^": all}.items()):
        subsets = [list(map(passes, itertools.combinations(trials, k))) for trials in tasks if len(trials) >= k]
        assert figures[f"trials/{name}{k}"] == pytest.approx(sum(sum(s) / len(s) for s in subsets) / len(subsets))
    assert (figures["trials/tasks"], figures["trials/tasks@4"]) == (30, 29)


def test_trials_of_another_metric():
    scored = ek.evaluate({"prompt": ["a", "a"], "response": ["1", "2"], "reference": ["1", "1"]}, "exact_match")
    figures = ek.evaluate(scored.table, types.Metric("trials", outcome="exact_match/score")).metrics
    assert (figures["trials/pass@2"], figures["trials/pass^2"]) == (1, 0)
    with pytest.raises(ek.InputError, match=r"Row 0 .* 'maybe'"):
        ek.evaluate([{"passed": "maybe"}], "trials")
