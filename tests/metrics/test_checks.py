"""Checklist items that code decides, whoever the judge is."""

import json
import random

import pytest

import evalkit as ek
from evalkit import types
from evalkit.errors import InputError
from evalkit.metrics.checks import Requirement
from evalkit.metrics.phrasings import with_checks
from evalkit.metrics.requests import requests_in


def quality(**changes):
    return types.RubricMetric.GENERAL_QUALITY(**changes)


def items_of(response, metric):
    table = ek.evaluate([{"prompt": "Reply.", "response": response}], [metric], progress=False).table
    return {each["text"]: each for each in table["general_quality/items"][0]}


def passes(check, response):
    (only,) = Requirement.read(f"Item. [{check}]").checks
    return only.apply(response)[0]


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ("words = 5", "It's a well-known 3.5% rise", "It is a well known rise"),
        ("words = 2", "1. Tyres\n2. Brakes", "Tyres"),
        ("words = 4", "你好世界", "你好"),
        ("words = 2", "안녕하세요 여러분", "안녕하세요"),
        ("characters <= 3", " abc\n", "abcd"),
        ("sentences = 2", "Dr. Lee paid $3.50. She left.", "One. Two. Three."),
        ("lines = 2", "a\n\nb", "a b"),
        ("paragraphs = 2", "a\nb\n\n***\n\nc", "a\nb"),
        ("bullets = 2", "**Title**\n* a\n- b\n* * *", "* a\n*b*"),
        ("capital_words >= 2", "VERY BIG deal", "Very BIG 42"),
        ("highlights >= 2", "*a* and **b**", "* a\n* b\n*c*"),
        ("placeholders > 1", "[name] at [place]", "[name] []"),
        ("titles >= 1", "<<Spring>>", "<Spring>"),
        ('word "ride" = 0', "A bride's pride", "Ride on."),
        ('word "C++" >= 1', "I like C++.", "I like C."),
        ('word "便宜" = 0', "很贵", "很便宜的"),
        ('text "]" >= 1', "a]", "a"),
        ('text "," == 0', "No commas", "One, here"),
        ('parts "***" = 2', "a\n***\nb", "a\n***\n"),
        ("lowercase", "déjà vu 2", "déjÀ vu"),
        ("uppercase", "OK 2!", "OKay"),
        ("json", '```json\n{"a": [1]}\n```', 'Here: {"a": 1}'),
        ("json", "[1]", "[NaN]"),
        ("json", "9" * 5000, "[" * 100_000),
        ("quoted", '"Hello."', '"Hello" she said'),
        ('starts "Yes"', "**Yes**, it is.", "Yesterday it was."),
        ('ends "Any questions?"', 'Done. any questions?"\n', "Any questions? Bye."),
        ('paragraph 2 starts "Then"', "First.\n\nThen more.", "Then more."),
    ],
    ids=lambda value: value[:20],
)
def test_each_check(check, passing, failing):
    assert passes(check, passing)
    assert not passes(check, failing)


def test_counts_match_how_a_text_was_built():
    draw = random.Random(0)
    for _ in range(100):
        shape = [[draw.randint(1, 9) for _ in range(draw.randint(1, 4))] for _ in range(draw.randint(1, 4))]
        words = ["tyre", "don't", "café", "re-use", "слово"]
        text = "\n\n".join(" ".join(" ".join(draw.choices(words, k=n)) + draw.choice(".!?") for n in p) for p in shape)
        assert passes(f"paragraphs = {len(shape)}", text)
        assert passes(f"sentences = {sum(map(len, shape))}", text)
        assert passes(f"words = {sum(map(sum, shape))}", text)


@pytest.mark.parametrize(
    ("wording", "checks"),
    [
        ("Keep it under 1,000 words.", "[words < 1000]"),
        ("Do not use more than three sentences.", "[sentences <= 3]"),
        ("The response must not exceed 280 characters.", "[characters <= 280]"),
        ("Use 45 words or fewer.", "[words <= 45]"),
        ("Use between 2 and 4 paragraphs.", "[paragraphs >= 2] [paragraphs <= 4]"),
        ("Write about 100 words.", "[words >= 80] [words <= 120]"),
        ("Answer in one word.", "[words = 1]"),
        ('Never say "cheap" or "free".', '[word "cheap" = 0] [word "free" = 0]'),
        ('Include the word "receipt".', '[text "receipt" >= 1]'),
        ("Use the word sorry at most once.", '[word "sorry" <= 1]'),
        ("No exclamation marks.", '[text "!" = 0]'),
        ("No capital letters are allowed.", "[lowercase]"),
        ("Reply in valid JSON.", "[json]"),
        ('End with "Thank you."', '[ends "Thank you."]'),
    ],
)
def test_wording_picks_its_checks(wording, checks):
    assert with_checks(wording) == f"{wording} {checks}"


@pytest.mark.parametrize(
    "wording",
    [
        "Each sentence has under 20 words.",
        "The title should be under 10 words.",
        "Keep sentences under 20 words.",
        "Include a title of at most 5 words.",
        "Use at most 2 sentences per point.",
        "Summarise the 3 paragraphs below.",
        "List five words that rhyme with cat.",
        "Give me 5 words for happy.",
        "Add a sentence or two sentences about safety.",
        'If the order is late, say "sorry".',
        'Mention "cash" or "card".',
        'Translate "use under 5 words" into French.',
        'Do not start with "Sure".',
        "Do not write in all caps.",
        "Do not use too many commas.",
        "Use commas correctly.",
        "Uses capital letters correctly.",
        "No comma errors.",
        "The response has a one sentence summary followed by details.",
        "Includes a 2 line code example.",
        "Provide a password of 12 characters.",
        "Write a story with at least three characters.",
        "Writes a haiku in three lines, then explains it.",
        'Say "sorry" or apologise in other words.',
        "Names are in all caps.",
        "Write a function that saves a dictionary in JSON.",
        "Explain the difference between keys in JSON and YAML.",
        "Avoid words that sound harsh.",
        "Keep it under 50 words. [judge]",
        "Greets the customer as [name]",
    ],
)
def test_wording_that_code_might_misread_is_left_to_the_judge(wording):
    assert with_checks(wording) == with_checks(wording, prompt=wording) == wording


@pytest.mark.parametrize(
    ("wording", "checks"),
    [
        ("Be warm, and use exactly 3 bullet points.", "[bullets = 3]"),
        ('Avoid words like "stupid" or "dumb".', '[word "stupid" = 0] [word "dumb" = 0]'),
    ],
)
def test_only_a_prompts_own_sentence_gets_checks_for_a_part(wording, checks):
    assert with_checks(wording) == wording
    assert with_checks(wording, prompt=wording) == f"{wording} {checks} [judge]"


def test_requests_leave_out_background_and_pasted_text():
    prompt = (
        'My shop sells "Go. Ride. Repeat." shirts. Summarise this review in one sentence:\n\n'
        "Never buy here. You should write at least 3 words of complaint. Why so slow?"
    )
    assert requests_in(prompt) == ["Summarise this review in one sentence: [sentences = 1] [judge]"]
    assert requests_in("Yesterday a card failed. Confirm the refund.") == ["Confirm the refund."]
    assert requests_in("Who wrote Emma?") == ["The response offers an answer to: Who wrote Emma?"]
    assert not Requirement.read(requests_in("Explain the slice x[words > 2]")[0]).checks


def test_code_overrules_a_hosted_judge_and_gives_the_count(server):
    server.write = lambda request: ["Is friendly.", "Is long enough. [words >= 300]", "Is odd. [vowels >= 3]"]
    items = items_of("Hello there, friend.", quality())
    counted = items["Is long enough. [words >= 300]"]
    assert (counted["passed"], counted["confidence"]) == (False, None)
    assert "Words: 3, where at least 300" in counted["explanation"]
    assert "[words >= 300]" in server.requests[0].prompt
    assert server.requests[-1].items == ["Is friendly.", "Is odd. [vowels >= 3]."]


def test_a_guideline_with_a_count_and_more_needs_both(server):
    metric = quality(guidelines=["Be polite. [words < 4] [judge]"])
    rows = [{"prompt": "Reply.", "response": text} for text in ("Thank you.", "Go away.", "Thank you so very much.")]
    server.choose = lambda request, item, options: "no" if "away" in request.material["response"] else "yes"
    result = ek.evaluate(rows, [metric], progress=False)
    assert [items[-1]["passed"] for items in result.table["general_quality/items"]] == [True, False, False]
    assert result.metrics["general_quality/pass_rate/Be polite. [words < 4] [judge]"] == pytest.approx(1 / 3)


def test_a_misspelt_check_is_refused_before_any_call():
    with pytest.raises(InputError, match=r"\[wrods < 5\] is not a check"):
        quality(guidelines=["Short. [wrods < 5]"])


def test_stored_items_that_code_decides_need_no_call(server):
    groups = json.dumps({"general_quality": ["Is JSON. [json]", "Use fewer than 3 words."]})
    rows = [{"prompt": "Reply.", "response": "not json", "rubric_groups": groups}]
    assert ek.evaluate(rows, ["general_quality"], progress=False).table["general_quality/score"][0] == 0.5
    assert not server.requests
