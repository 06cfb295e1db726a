"""Checks that code decides, written in brackets at the end of a checklist item: `Keep it short. [words <= 50]`."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import regex

from evalkit.data.sentences import sentence_spans

# As in the overlap metrics, scripts without spaces count by character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SPACED = rf"[^\W{_UNSPACED}]"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|{_SPACED}+(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_SPACED}+)*")
_BULLET = re.compile(r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+(?=.*\w)", re.MULTILINE)
_FENCED = re.compile(r"```\w*\n?(.*)```", re.DOTALL)
_DRESSING = " \t\r\n\"'“”‘’*_#>"


def _pieces(pieces: list[str]) -> list[str]:
    return [piece for piece in pieces if any(map(str.isalnum, piece))]


def _paragraphs(text: str) -> list[str]:
    return _pieces(re.split(r"\n\s*\n", text))


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())


def _phrase(phrase: str) -> str:
    """A pattern for `phrase` that does not match inside a longer word."""
    opens = rf"(?:(?<!{_SPACED})|(?!{_SPACED}))"
    closes = rf"(?:(?!{_SPACED})|(?<!{_SPACED}))"
    return f"{opens}{regex.escape(_plain(phrase))}{closes}"


def _edge(text: str, phrase: str, end: bool) -> tuple[bool, str]:
    """Whether the text starts or ends with the phrase, quotation marks and emphasis around it aside."""
    forms = [text.strip(), text.strip(_DRESSING)]
    if end:
        forms.append(forms[-1].rstrip(".!"))
    pattern = rf"{_phrase(phrase)}\Z" if end else rf"\A{_phrase(phrase)}"
    shown = len(phrase) + 20
    seen = f"It ends with “{forms[0][-shown:]}”." if end else f"It starts with “{forms[0][:shown]}”."
    return any(regex.search(pattern, _plain(form)) for form in forms), seen


def _paragraph_starts(text: str, number: int, phrase: str) -> tuple[bool, str]:
    paragraphs = _paragraphs(text)
    if not 1 <= number <= len(paragraphs):
        return False, f"There is no paragraph {number}: it has {len(paragraphs)}."
    passed, seen = _edge(paragraphs[number - 1], phrase, end=False)
    return passed, seen.replace("It", f"Paragraph {number}", 1)


def _case(text: str, wrong: Callable[[str], bool], name: str) -> tuple[bool, str]:
    count = sum(map(wrong, text))
    first = next((f", first in “{word}”" for word in text.split() if any(map(wrong, word))), "")
    return not count, f"{name} letters: {count}{first}."


def refuse_constant(constant: str) -> NoReturn:
    """Python's parser would take NaN and Infinity."""
    raise ValueError(f"{constant} is not a JSON value")


def _json(text: str) -> tuple[bool, str]:
    fenced = _FENCED.fullmatch(text.strip())
    try:
        json.loads(fenced[1] if fenced else text, parse_constant=refuse_constant, parse_int=str)
    except (ValueError, RecursionError) as error:
        return False, f"It does not parse as JSON: {error}."
    return True, "It parses as JSON."


def _quoted(text: str) -> tuple[bool, str]:
    text = text.strip()
    return len(text) > 1 and text[0] in '"“' and text[-1] in '"”', f"It runs from {text[:1]!r} to {text[-1:]!r}."


# Each name is a form to fill in: TEXT stands for a JSON string and N for a whole number.
_COUNTS: dict[str, tuple[str, Callable[..., int]]] = {
    "words": ("Words", lambda text: len(_WORD.findall(_BULLET.sub("", text)))),
    "characters": ("Characters", lambda text: len(text.strip())),
    "sentences": ("Sentences", lambda text: len(sentence_spans(text))),
    "lines": ("Lines", lambda text: len(_pieces(text.splitlines()))),
    "paragraphs": ("Paragraphs", lambda text: len(_paragraphs(text))),
    "bullets": ("Bulleted or numbered lines", lambda text: len(_BULLET.findall(text))),
    "capital_words": ("Words in capitals", lambda text: sum(map(str.isupper, _WORD.findall(text)))),
    "highlights": ("Spans between asterisks", lambda text: len(re.findall(r"\*[^\s*][^\n*]*\*", text))),
    "placeholders": ("Spans in square brackets", lambda text: len(re.findall(r"\[[^\n\[\]]+\]", text))),
    "titles": ("Spans in double angle brackets", lambda text: len(re.findall(r"<<[^\n<>]+>>", text))),
    "word TEXT": ("Uses of “{}”", lambda text, word: len(regex.findall(_phrase(word), _plain(text)))),
    "text TEXT": ("Occurrences of “{}”", lambda text, part: _plain(text).count(_plain(part))),
    "parts TEXT": ("Parts divided by “{}”", lambda text, divider: len(_pieces(text.split(divider)))),
}
_FACTS: dict[str, Callable[..., tuple[bool, str]]] = {
    "lowercase": lambda text: _case(text, str.isupper, "Capital"),
    "uppercase": lambda text: _case(text, str.islower, "Lower-case"),
    "json": _json,
    "quoted": _quoted,
    "starts TEXT": lambda text, phrase: _edge(text, phrase, end=False),
    "ends TEXT": lambda text, phrase: _edge(text, phrase, end=True),
    "paragraph N starts TEXT": _paragraph_starts,
}
_COMPARISONS = {
    ">=": ("at least", operator.ge),
    "<=": ("at most", operator.le),
    ">": ("more than", operator.gt),
    "<": ("fewer than", operator.lt),
    "=": ("exactly", operator.eq),
}

_TEXT = r'"(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+"'
_VALUE = re.compile(rf"{_TEXT}|\d{{1,9}}")
_BOUND = re.compile(r"(.*?) ?(>=|<=|==?|>|<) ?N")
_LAST_BRACKET = regex.compile(rf'(?r)\[((?:{_TEXT}|[^\[\]"\n])*+)\]\s*')
_NAMES = {form.split()[0] for form in (*_COUNTS, *_FACTS)}

GUIDE = f"""\
Code counts better than you do. When one of the checks below decides an item for the whole response, end the item with \
that check in square brackets, as in: The response has at least 300 words. [words >= 300]
Counts take >=, <=, >, < or = and a number: {", ".join(_COUNTS)}.
These stand alone: {", ".join(_FACTS)}.
TEXT is in double quotes and N is a number. `word` counts a whole word or phrase and `text` any run of characters, \
both ignoring case: [word "cheap" = 0], [text "," = 0]. `parts` counts the pieces between dividers, `highlights` \
*these*, `placeholders` [these] and `titles` <<these>>. Add no check to any other item."""


@dataclass(frozen=True, slots=True)
class Check:
    """One entry of the fixed list, with its arguments.

    >>> Check.read("words < 3").apply("Far too many words.")
    (False, 'Words: 4, where fewer than 3 are asked for.')
    """

    form: str
    values: tuple[str | int, ...]
    comparison: str | None = None

    @classmethod
    def read(cls, written: str) -> "Check":
        values = tuple(json.loads(v, strict=False) if v[0] == '"' else int(v) for v in _VALUE.findall(written))
        form = " ".join(_VALUE.sub(lambda value: "TEXT" if value[0][0] == '"' else "N", written).split())
        counted = _BOUND.fullmatch(form)
        filled = len(values) == len(re.findall(r"TEXT|N", form)) and all(str(value).strip() for value in values)
        if filled and counted and counted[1] in _COUNTS:
            return cls(counted[1], values, counted[2].replace("==", "="))
        if filled and form in _FACTS:
            return cls(form, values)
        known = ", ".join([*(f"{form} >= N" for form in _COUNTS), *_FACTS])
        raise ValueError(f'[{written}] is not a check. Write one of these, with "TEXT" in double quotes: {known}.')

    def apply(self, response: str) -> tuple[bool, str]:
        """Whether the response passes, and what was found."""
        if self.comparison is None:
            return _FACTS[self.form](response, *self.values)
        *arguments, bound = self.values
        (label, count), (wording, holds) = _COUNTS[self.form], _COMPARISONS[self.comparison]
        found = count(response, *arguments)
        asked = f"{wording} {bound} {'is' if bound == 1 else 'are'} asked for"
        return holds(found, bound), f"{label.format(*arguments)}: {found}, where {asked}."


@dataclass(frozen=True, slots=True)
class Requirement:
    """A checklist item taken apart. It is met when every check passes and, if `judged`, the judge agrees.

    The judge is asked when there is no check, or when `[judge]` stands among them.
    """

    wording: str
    checks: tuple[Check, ...]
    judged: bool

    @classmethod
    def read(cls, item: str) -> "Requirement":
        """Raises `ValueError` for a misspelt check. Other brackets, such as [name], are part of the wording."""
        wording, checks, judged = item.strip(), list[Check](), False
        while bracket := _LAST_BRACKET.match(wording):
            inside = bracket[1].strip()
            if inside == "judge":
                judged = True
            elif inside in _FACTS or re.match(r'\w+ ?(?:".*" ?)?[<>=]+ ?\w', inside) or _has_arguments(inside):
                checks.insert(0, Check.read(inside))
            else:
                break
            wording = wording[: bracket.start()].rstrip()
        return cls(wording, tuple(checks), judged or not checks)


def _has_arguments(inside: str) -> bool:
    name, _, rest = inside.partition(" ")
    return name in _NAMES and bool(_VALUE.match(rest))
