"""The ways to split text into tokens."""

import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import regex

from evalkit.data.dataset import Positions
from evalkit.data.sentences import sentence_spans
from evalkit.metrics.overlap.characters import (
    DIGIT,
    EDGE,
    GAP,
    LETTER,
    MARK,
    MARKS,
    PUNCTUATION,
    SPACES,
    SYMBOL,
    UNSPACED,
    UNSPACED_SCRIPTS,
    Alphabet,
    CodePoints,
    Kinds,
    settle_marks,
    settle_punctuation,
)

_WORDS = Alphabet({MARKS: MARK, UNSPACED_SCRIPTS: UNSPACED, r"[\p{L}\p{N}]": LETTER}, otherwise=GAP)
_WORD_CHARACTERS = Alphabet({MARKS: MARK, r"[\p{L}\p{N}]": UNSPACED}, otherwise=GAP)
_FIELDS = Alphabet({SPACES: GAP}, otherwise=LETTER)
_CHARACTERS = Alphabet({SPACES: GAP}, otherwise=SYMBOL)
_INTL_PATTERNS = {SPACES: GAP, r"\p{P}": PUNCTUATION, r"\p{S}": SYMBOL, r"\p{N}": DIGIT}
_INTL = Alphabet(_INTL_PATTERNS, otherwise=LETTER)
_INTL_ANY_SCRIPT = Alphabet({MARKS: MARK, UNSPACED_SCRIPTS: UNSPACED, **_INTL_PATTERNS}, otherwise=LETTER)


@dataclass(frozen=True)
class Tokenizer:
    """Metrics with equal tokenisers share one pass over a batch."""

    alphabet: Alphabet
    steps: tuple[Callable[[str], str], ...] = ()
    """What is done to each text first."""
    keeps_punctuation: bool = False

    def kinds(self, codes: CodePoints, edges: Positions) -> Kinds:
        """The part that each character plays, in texts joined with one character at each of `edges`."""
        kinds = self.alphabet.kinds(codes)
        kinds[edges] = EDGE
        if self.keeps_punctuation:
            settle_punctuation(kinds)
        settle_marks(kinds, stray=LETTER if self.keeps_punctuation else GAP)
        return kinds


def rouge_tokenizer(name: str = "unicode", sentences: bool = False) -> Tokenizer:
    """Lower-case words. With `sentences`, each sentence is put on a line of its own."""
    alphabet = {"unicode": _WORDS, "char": _WORD_CHARACTERS}.get(name, _FIELDS)
    splitting = (_sentence_per_line,) if sentences else ()
    return Tokenizer(alphabet, (*splitting, _rouge_score_words if name == "ascii" else str.lower))


@cache
def bleu_tokenizer(name: str) -> Tokenizer:
    """Case and punctuation are kept. sacreBLEU does the splitting for any name not handled here."""
    if name in ("unicode", "intl"):
        return Tokenizer(_INTL if name == "intl" else _INTL_ANY_SCRIPT, (str.rstrip,), keeps_punctuation=True)
    if name in ("char", "none"):
        return Tokenizer(_CHARACTERS if name == "char" else _FIELDS)
    from sacrebleu.metrics.bleu import BLEU

    return Tokenizer(_FIELDS, (str.rstrip, BLEU(tokenize=name).tokenizer))


@cache
def answer_tokenizer() -> Tokenizer:
    """Lower-case words as SQuAD compares them: punctuation is deleted, not split on, and English articles go."""
    punctuation = regex.compile(rf"[\p{{P}}{regex.escape(string.punctuation)}]+")
    articles = regex.compile(r"\b(?:an?|the)\b")
    return Tokenizer(_WORDS, (str.lower, partial(punctuation.sub, ""), partial(articles.sub, " ")))


def _sentence_per_line(text: str) -> str:
    return "\n".join(text[start:end] for start, end in sentence_spans(text))


def _rouge_score_words(text: str) -> str:
    from rouge_score.tokenize import tokenize

    return "\n".join(" ".join(tokenize(line, stemmer=None)) for line in text.split("\n"))
