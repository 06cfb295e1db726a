"""What the overlap metrics promise beyond agreeing with their references."""

import subprocess
import sys
import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pytest

import evalkit as ek
from evalkit.metrics import Metric
from evalkit.metrics.overlap import rouge, shared_spans

REACH_ONE = ["exact_match", "token_f1", "bleu", "chrf", "rouge_1", "rouge_2", "rouge_l", "rouge_l_sum", "rouge"]
ALL = [*REACH_ONE, "meteor"]
SCRIPTS = {
    "Korean": "오늘 날씨가 정말 좋습니다",
    "Chinese": "今天天气很好。",
    "Japanese": "今日はコーヒーがおいしいです。",
    "Russian": "Сегодня очень хорошая погода",
    "Thai": "วันนี้อากาศดีมาก",
    "Khmer": "ថ្ងៃនេះអាកាសធាតុល្អ",
    "Burmese": "ဒီနေ့ရာသီဥတုကောင်းတယ်",
    "Hindi": "आज मौसम बहुत अच्छा है",
    "Arabic": "الطَّقْسُ جَمِيلٌ اليَوْمَ",
    "Vietnamese": "Hôm nay thời tiết rất đẹp",
    "lone surrogate": "cut \ud83d short here",
}


def scores(response, reference, metrics):
    rows = pd.DataFrame({"response": [response], "reference": [reference]}, dtype=object)
    return ek.evaluate(rows, metrics).table.filter(like="/score").iloc[0].tolist()


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_same_text_scores_one_however_it_is_composed(script):
    text = SCRIPTS[script]
    assert scores(unicodedata.normalize("NFD", text), text, REACH_ONE) == pytest.approx([1] * len(REACH_ONE))


@pytest.mark.parametrize(
    ("response", "reference", "expected"),
    [
        ("2024年下雨", "2024 猫喜欢鱼", 2 / 9),  # A shared number is one token among the characters.
        ("काम", "कम", 0),  # A vowel sign is part of its word, not a break in it.
        ("ดี", "ดู", 0),
        ("می\u200cروم", "روم", 0),
        ("コーヒー", "ヒー", 2 / 3),
        ("hawai\u02bci", "i", 0),
        ("학교에 간다", "학교를 간다", 1 / 2),
    ],
)
def test_what_counts_as_a_word(response, reference, expected):
    assert scores(response, reference, ["rouge_1"]) == pytest.approx([expected])


def test_characters_give_credit_across_korean_particles_and_the_signature_says_so():
    by_character = Metric(name="rouge_1", tokenize="char")
    assert scores("학교에 간다.", "학교를 간다", [by_character]) == pytest.approx([4 / 5])
    assert "tokenize:char" in by_character.signature


def test_a_gap_fails_its_row_alone_and_an_empty_response_is_an_answer():
    same = "one two three four"
    cells = [(None, same), (same, np.nan), (same, []), (same, [None]), ("", same), (same, [None, same]), (same, same)]
    result = ek.evaluate(pd.DataFrame(cells, columns=["response", "reference"]), ALL)
    for name in ALL:
        errors, own = result.table[f"{name}/error"], result.table[f"{name}/score"]
        assert "response is missing" in errors[0]
        assert all("reference is missing" in error for error in errors[1:4])
        assert own[:4].isna().all() and errors[4:].isna().all()
        assert own[4:].tolist() == pytest.approx([0, 1, 1], abs=0.01)
    assert result.metrics["bleu/corpus"] == pytest.approx(np.exp(1 - 12 / 8))


@pytest.mark.parametrize(("response", "expected"), [(None, np.nan), ("", 0)])
def test_a_batch_with_no_tokens_at_all(response, expected):
    metrics = [*ALL[2:], Metric(name="rouge_3", use_stemmer=True)]
    assert scores(response, "", metrics) == pytest.approx([expected] * len(metrics), nan_ok=True)


def test_numbers_and_arrays_are_read_as_text():
    assert scores(42.0, "42", ["exact_match"]) == [1]
    assert scores("42", np.array([7, 42]), ["exact_match"]) == [1]


def test_each_candidate_has_its_own_corpus_score():
    reference = "one two three four five"
    result = ek.evaluate({name: [{"response": name, "reference": reference}] for name in (reference, "six")}, ["bleu"])
    assert (result.metrics[f"{reference}/bleu/corpus"], result.metrics["six/bleu/corpus"]) == (1, 0)


def test_split_summaries_compares_sentences():
    split = Metric(name="rouge", rouge_type="rougeLsum", split_summaries=True)
    assert scores("Dogs bark. Cats purr.", "Cats purr. Dogs bark.", ["rouge_l_sum", split]) == [0.5, 1]


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("rouge", {"rouge_type": "rouge10"}, "rougeLsum"),
        ("rouge_1", {"split_summaries": True}, "would do nothing"),
        ("bleu", {"tokenize": "spm"}, "13a"),
        ("chrf", {"tokenize": "char"}, "No such option"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(name, options, said):
    with pytest.raises(ek.InputError, match=said):
        Metric(name=name, **options)


def test_a_huge_row_is_scored_in_little_memory():
    words = [f"w{number}" for number in np.random.default_rng(0).integers(5000, size=100_000)]
    tracemalloc.start()
    found = scores(" ".join(words[:50_000]), " ".join(words), ["rouge_1", "rouge_l", "rouge_l_sum", "bleu"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx([2 / 3, 2 / 3, 2 / 3, np.exp(-1)])
    assert peak < 200e6


def test_a_row_past_the_limit_fails_alone(monkeypatch):
    monkeypatch.setattr(rouge, "MAX_COMPARISONS", 8)
    table = ek.evaluate([{"response": text, "reference": text} for text in ("a b", "a b c")], ["rouge_l"]).table
    assert table["rouge_l/score"].tolist() == pytest.approx([1, np.nan], nan_ok=True)
    assert "3 tokens against 3" in table["rouge_l/error"][1]


def test_shared_spans_point_into_the_text_as_written():
    text = unicodedata.normalize("NFD", "İyi CAFÉ, no 今天很好")
    assert [text[start:end] for start, end in shared_spans(text, "café 今天好")] == ["CAFE\u0301", "今天", "好"]
    assert shared_spans("", "a") == []


def test_plain_rouge_loads_none_of_the_reference_packages():
    code = (
        "import sys, evalkit as ek; ek.evaluate([{'response': 'a', 'reference': 'a'}], ['rouge_1', 'rouge_l']);"
        "print({'nltk', 'rouge_score', 'sacrebleu', 'joblib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
