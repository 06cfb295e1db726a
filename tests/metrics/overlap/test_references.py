"""Seeded random text, scored by evalkit and by the reference implementations."""

import random
import re
import string
import unicodedata
from collections import Counter
from types import SimpleNamespace

import pytest
from nltk.translate.meteor_score import meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

import evalkit as ek
from evalkit.metrics import Metric
from evalkit.metrics.overlap import ngrams, subsequences

WORDS = [
    "the",
    "a",
    "The",
    "cat",
    "cats",
    "sat",
    "running",
    "runs",
    "ran",
    "generously",
    "generous",
    "internationalisation",
    "international",
    "7",
    "2024",
]
ASCII = [*WORDS, *[" "] * 12, "\n", "\n", "\t", "\r\n", "\x1c", "\0", *".,.-_'$&", "...", "3.5", "&amp;", "-\n"]
SPACED = [*ASCII, *"éßİΩд한글٣²½…“”€😀\u0301\u200d\ufe0f\u00a0\u2028\u3000\x85", "привет", "नमस्ते", "안녕하세요"]
UNSPACED = [*SPACED, *"日本語のカナ。、ก"]
ROUGE_NAMES = {f"rouge{n}": f"rouge_{n}" for n in range(1, 10)} | {"rougeL": "rouge_l", "rougeLsum": "rouge_l_sum"}


def random_rows(pieces, most_references, count=300, longest=60):
    """References are edits of the response, so that long n-grams match too."""
    draw = random.Random(len(pieces) + most_references)
    rows = []
    for _ in range(count):
        own = draw.sample(pieces, draw.choice([3, 8, len(pieces)]))
        response = draw.choices([*own, " "], k=draw.choice([0, 1, 3, longest // 4, longest]))
        references = []
        for _ in range(draw.randint(1, most_references)):
            change, turn = draw.choice([0, 0.1, 0.6]), draw.randint(0, len(response))
            kept = [each if draw.random() > change else draw.choice([*own, ""]) for each in response]
            references.append([*kept[turn:], *draw.choices(own, k=draw.randint(0, 4)), *kept[:turn]])
        response, *references = (unicodedata.normalize("NFC", "".join(text)) for text in (response, *references))
        rows.append({"response": response, "reference": references})
    return rows


def assert_scores(result, name, expected):
    assert result.table[f"{name}/score"].tolist() == pytest.approx(expected, abs=1e-9)


def assert_rouge(rows, tokenizer=None, types=ROUGE_NAMES, **options):
    result = ek.evaluate(rows, [Metric(name=ROUGE_NAMES[each], **options) for each in types])
    scorer = RougeScorer(list(types), options.get("use_stemmer", False), tokenizer=tokenizer)
    expected = [scorer.score_multi(row["reference"], row["response"]) for row in rows]
    for each in types:
        assert_scores(result, ROUGE_NAMES[each], [scores[each].fmeasure for scores in expected])


def assert_sacrebleu(rows, metric, sentence, corpus, prepare=str):
    result = ek.evaluate(rows, [metric])
    responses = [prepare(row["response"]) for row in rows]
    references = [[prepare(text) for text in row["reference"]] for row in rows]
    expected = [sentence.sentence_score(*pair).score / 100 for pair in zip(responses, references, strict=True)]
    assert_scores(result, metric.name, expected)
    most = max(map(len, references))
    streams = list(zip(*([*own, *[None] * (most - len(own))] for own in references), strict=True))
    whole = corpus.corpus_score(responses, streams).score / 100
    assert result.metrics[f"{metric.name}/corpus"] == pytest.approx(whole, abs=1e-9)
    return result.metrics[f"{metric.name}/signature"]


def unicode_words(text):
    """The rule for ROUGE, a character at a time."""
    words, last = [], None
    for character in text.lower():
        category = unicodedata.category(character)[0]
        if category == "M" or character == "\u200d":
            if last:
                words[-1] += character
        elif character in "日本語のカナก":
            words.append(character)
            last = "unspaced"
        elif category in "LN":
            words.append((words.pop() if last == "letter" else "") + character)
            last = "letter"
        else:
            last = None
    return words


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("use_stemmer", [False, True])
def test_rouge_equals_rouge_score_on_ascii(references, use_stemmer):
    assert_rouge(random_rows(ASCII, references), use_stemmer=use_stemmer)


@pytest.mark.parametrize(
    ("name", "split"), [("unicode", unicode_words), ("none", lambda text: text.lower().split()), ("ascii", None)]
)
def test_rouge_equals_rouge_score_in_any_script_given_the_same_tokens(name, split):
    assert_rouge(random_rows(UNSPACED, 2), split and SimpleNamespace(tokenize=split), tokenize=name)


def test_the_paths_for_huge_rows_give_the_same_scores(monkeypatch):
    monkeypatch.setattr(ngrams, "_LARGEST_TABLE", 0)
    monkeypatch.setattr(subsequences, "_PACKED_TOKENS", 20)
    monkeypatch.setattr(subsequences, "_COLUMNS_KEPT", 3)
    pieces = [*(f"{letter} " for letter in "abcdefghijkl"), "\n"]
    assert_rouge(random_rows(pieces, 2, count=120, longest=120), types=["rouge3", "rougeL", "rougeLsum"])


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("name", ["intl", "13a", "zh", "char", "none"])
def test_bleu_equals_sacrebleu(name, references):
    corpus = BLEU(tokenize=name, force=True)
    sentence, metric = BLEU(tokenize=name, effective_order=True), Metric(name="bleu", tokenize=name)
    signature = assert_sacrebleu(random_rows(UNSPACED, references), metric, sentence, corpus)
    assert signature == corpus.get_signature().format()


def test_bleu_splits_runs_of_punctuation_around_numbers_as_sacrebleu_does():
    rows = random_rows([*"1a.,!$ "] * 2, 1, count=600, longest=16)
    assert_sacrebleu(rows, Metric(name="bleu"), BLEU(tokenize="intl", effective_order=True), BLEU(tokenize="intl"))


def test_default_bleu_is_intl_with_unspaced_scripts_by_character():
    def space_out(text):
        return re.sub("([日本語のカナก][\u0301\u200d\ufe0f]*)", r" \1 ", text)

    sentence, corpus = BLEU(tokenize="intl", effective_order=True), BLEU(tokenize="intl", force=True)
    signature = assert_sacrebleu(random_rows(UNSPACED, 2), Metric(name="bleu"), sentence, corpus, space_out)
    assert "nrefs:var|case:mixed|eff:no|tok:intl+unspaced|" in signature


def test_bleu_without_effective_order():
    plain = BLEU(tokenize="intl", force=True)
    assert_sacrebleu(random_rows(SPACED, 1, count=100), Metric(name="bleu", use_effective_order=False), plain, plain)


@pytest.mark.parametrize("references", [1, 3])
def test_chrf_equals_sacrebleu(references):
    chrf = CHRF()
    signature = assert_sacrebleu(random_rows(UNSPACED, references), Metric(name="chrf"), chrf, chrf)
    assert signature == chrf.get_signature().format()


def test_meteor_equals_nltk_without_synonyms():
    rows, wordnet = random_rows(UNSPACED, 2), SimpleNamespace(synsets=lambda word: [])
    expected = [
        meteor_score(map(unicode_words, row["reference"]), unicode_words(row["response"]), wordnet=wordnet)
        for row in rows
    ]
    assert_scores(ek.evaluate(rows, ["meteor"]), "meteor", expected)


def test_token_f1_follows_squad():
    def words(text):
        bare = "".join(character for character in text.lower() if character not in string.punctuation)
        return Counter(word for word in bare.split() if word not in ("a", "an", "the"))

    def f1(ours, theirs):
        return 2 * (ours & theirs).total() / (ours + theirs).total() if ours and theirs else float(ours == theirs)

    rows = random_rows([piece for piece in ASCII if piece != "\0"], 3)
    expected = [max(f1(words(row["response"]), words(text)) for text in row["reference"]) for row in rows]
    assert_scores(ek.evaluate(rows, ["token_f1"]), "token_f1", expected)
