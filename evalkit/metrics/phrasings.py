"""English ways of asking for something that code can check, and the check that each one means.

A wrong check is a confident wrong verdict, so a phrasing that may be about only part of the response, or that holds
only under a condition, gets none and is left to the judge.
"""

# ruff: noqa: SIM905  (word lists read best as text)
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TypeAlias

from evalkit.metrics.checks import Requirement

_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
_NUMBERS = {word: n for n, word in enumerate(_SPELLED)} | {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50}
_NUMBERS |= {"single": 1, "once": 1, "twice": 2}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_N = rf"\b(?:\d{{1,3}}(?:,\d{{3}})+|\d{{1,6}}|{'|'.join(_NUMBERS)})\b"
_LEADS = {
    ">=": r"at least|no (?:fewer|less|shorter) than|(?:a )?minimum(?: of)?",
    "<=": r"at most|no (?:more|longer) than|up to|within|(?:a )?max(?:imum)?(?: of)?",
    ">": r"(?:more|longer|greater) than|over|above|exceeds?|exceeding",
    "<": r"(?:less|fewer|shorter) than|under|below",
    "=": r"exactly|precisely|only|just",
    "~": r"about|around|roughly|approximately",
}
_TRAILS = {
    ">=": r"\+|or (?:more|longer)\b|at least\b|min(?:imum)?\b",
    "<=": r"or (?:less|fewer|shorter|under)\b|at most\b|max(?:imum)?\b",
}
_OPPOSITES = {">": "<=", "<": ">="}
_LEAD, _TRAIL = ("|".join(phrases.values()) for phrases in (_LEADS, _TRAILS))


def _amount(unit: str) -> str:
    """A pattern for a number of `unit`, such as "at least 3 words", "3+ words" or "between 3 and 5 words"."""
    return (
        rf"(?:\b(?P<lead>{_LEAD}) |\b(?P<between>between ))?(?P<n>{_N})"
        rf"(?: ?(?:to|-|–|or|(?(between)and|to)) ?(?P<upper>{_N}))?"
        rf"(?: ?(?P<trail>{_TRAIL}))?(?:{unit})(?: long)?(?: (?P<tail>{_TRAIL})(?! {_N}))?"
    )


QUOTED = r"""(?:"[^"\n]{1,400}"|[“”][^“”"\n]{1,400}[”"]|(?<!\w)['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){1,200}['’](?!\w))"""
_JOINT = r"(?:,? (?:and|or|nor) |, ?)"
_QUOTED_LIST = rf"\[?{QUOTED}(?:(?:{_JOINT}| )(?:the (?:key)?word )?{QUOTED})*\]?"
_BARE_LIST = rf"[\w-]+(?:{_JOINT}[\w-]+)*(?= ?(?:[.!]|$|(?:anywhere |somewhere )?in (?:your|the) ))"
_TERM = rf"(?P<term>{QUOTED}|[\w-]+)"
_TIMES = _amount(r" times?\b|(?<=once)|(?<=twice)")
_CAPITALS = r"(?:all[ -])?(?:capital(?:ized|ised)?(?: letters)?|caps|upper[ -]?case(?: letters)?)"
_USE = r"\b(?:us(?:e|es|ing)|includ(?:e|es|ing)|contain(?:s|ing)?|mention(?:s|ing)?|say(?:s|ing)?|ha(?:ve|s)|add)"
_SHUN = r"\b(?:avoid(?:s|ing)?|exclud(?:e|es|ing)|omit|without)"
_MARKS = {"comma": ",", "semicolon": ";", "exclamation": "!", "question mark": "?", "em dash": "—", "hashtag": "#"}
_UNITS = {
    "word": "words",
    "character": "characters",
    "sentence": "sentences",
    "line": "lines",
    "paragraph": "paragraphs",
    "bullet": "bullets",
    "placeholder": "placeholders",
}

_NEGATION = re.compile(r"\b(?:not|never|no|cannot|without|avoid\w*|refrain|exclud\w+|omit)\b|n['’]t\b", re.I)
_CLAUSE = re.compile(r"[,;(]|\b(?:and|but)\b", re.I)
_CONDITION = re.compile(
    r"\b(?:if|unless|except|otherwise|when(?:ever)?|either|optional(?:ly)?|may)\b(?! possible)", re.I
)
_PART = re.compile(
    r"\b(?:each|every|per|apiece|(?:start|begin|end|clos|follow)\w* (?:with|by)|(?:add|append) (?:a|an|one))\b"
    r"|(?<!\d )\b(?:title|headline|heading|header|subject|line|sentence|paragraph|bullet|point|item|step|name|key|value"
    r"|label|acronym|tag|caption|quote|intro\w*|conclusion|greeting)s? "
    r"(?:$|(?:should|must|of|is|are|has|have|in|under|to|with|short|brief)\b)",
    re.I,
)
_NOT_OURS = re.compile(
    r" (?:below|above|(?:\w+ )?(?:for|in|on) (?:each|every)|each(?! \w+ed\b)|per|apiece|of code|from"
    r"|that (?:rhyme|start|begin|end|mean|describe))\b",
    re.I,
)
_ASKS_FOR = re.compile(
    r"\b(?:in|into|as|to|of|with|an?|write|use|using|contains?|includes?|ha(?:ve|s)|be|is|exactly) $", re.I
)
_SEQUEL = re.compile(r"\b(?:then|followed by|after(?:wards| that| it)|along with|as well as|plus)\b", re.I)
_DIVIDER = re.compile(r"\b(?:separat|divid).{0,120}?(\*{3,}|-{3,}|={3,})", re.I | re.DOTALL)
_FILLER = set(
    """a all allowed also always an and answer answers any anywhere appear are at avoid be brackets but by can contain
    contains do does don't english ensure entire entirely exact explicitly for form format has have i in include
    includes is it it's its just keep least length letters limit long make markdown must need needs never no not
    of only or output please put reply respond response responses separate separated should square stay sure
    text that the there throughout to total use used uses using valid want whatsoever whole with without wrap
    wrapped write written you your""".split()
)

Checks: TypeAlias = Iterator[str]


class _Found:
    """A phrasing found in a requirement, and what stands before it."""

    def __init__(self, match: re.Match[str], prompt: str) -> None:
        self.match, self.prompt = match, prompt
        self.before = re.sub(QUOTED, "", match.string[: match.start()])
        self.clause = _CLAUSE.split(self.before)[-1]
        self.negated = bool(_NEGATION.search(self.clause))

    @property
    def partial(self) -> bool:
        return bool(_PART.search(self.before) or _NOT_OURS.match(self.match.string, self.match.end()))

    @property
    def bare(self) -> bool:
        return not any(self.match[name] for name in ("lead", "upper", "trail", "tail"))

    def counted(self, subject: str, bare: str = "=") -> Checks:
        match = self.match
        low, high = (_number(match[name] or match["n"]) for name in ("n", "upper"))
        sign = _sign(match["lead"], _LEADS) or _sign(match["trail"] or match["tail"], _TRAILS) or bare
        if self.negated and not re.search(r"\bno\b", self.clause, re.I):
            if sign in _OPPOSITES:
                yield f"{subject} {_OPPOSITES[sign]} {high}"
        elif sign == "~" or low < high:
            slack = max(1, low // 5) if low == high else 0
            yield from (f"{subject} >= {max(low - slack, 0)}", f"{subject} <= {high + slack}")
        elif low == high:
            yield f"{subject} {sign} {low}"


def _number(text: str) -> int:
    return _NUMBERS[text.lower()] if text.isalpha() else int(text.replace(",", ""))


def _sign(phrase: str | None, signs: dict[str, str]) -> str | None:
    return next((sign for sign, pattern in signs.items() if phrase and re.fullmatch(pattern, phrase, re.I)), None)


def quote(text: str) -> str:
    """`text` as a check's argument."""
    return json.dumps(text, ensure_ascii=False)


def _term(text: str) -> str:
    return quote(text[1:-1].strip() or text if re.fullmatch(QUOTED, text) else text)


def _length(found: _Found) -> Checks:
    unit = found.match["unit"].lower()
    divider = _DIVIDER.search(found.prompt)
    if found.partial or (found.bare and not divider and not _ASKS_FOR.search(found.before.removesuffix("a "))):
        return
    if _SEQUEL.search(found.match.string) or re.search(r"\b(?:includ|contain|add|with)\w* an? $", found.before, re.I):
        return
    if unit == "character" and (found.bare or _number(found.match["n"]) < 30):  # Of a story, or of a password.
        return
    if divider and unit not in _UNITS.keys() - {"paragraph"}:
        yield from found.counted(f"parts {quote(divider[1])}")
    elif unit in _UNITS:
        # Nobody who asks for a 500-word essay means 500 to the word.
        loose = unit == "word" and _number(found.match["n"]) > 20
        limit = re.search(r"\b(?:limit|keep|restrict)\w*\b.* to $", found.clause, re.I)
        yield from found.counted(_UNITS[unit], "<=" if limit else "~" if loose else "=")


def _frequency(found: _Found) -> Checks:
    subject = "text" if found.match["kind"].lower() == "letter" else "word"
    if not found.partial:
        yield from found.counted(f"{subject} {_term(found.match['term'])}")


def _keywords(found: _Found) -> Checks:
    listed, kind = found.match["list"], (found.match["kind"] or "").lower()
    terms = re.findall(QUOTED, listed) or re.split(_JOINT, listed)
    alternatives = re.sub(QUOTED, "", listed + found.match.string[found.match.end() :][:4])
    banned = found.negated or bool(re.match(_SHUN, found.match[0], re.I))
    if found.partial or (not banned and (found.match["examples"] or re.search(r"\bor\b", alternatives))):
        return
    if not kind and re.match("ha[sv]", found.match[0], re.I):
        return
    if kind == "letter" and any(len(term.strip("\"'“”‘’")) > 1 for term in terms):
        return
    # A required word may be inflected, while a forbidden one must not be found inside another.
    subject = "word" if banned and kind != "letter" else "text"
    yield from (
        f"{subject} {_term(term.replace(',' + term[-1], term[-1]))} {'= 0' if banned else '>= 1'}" for term in terms
    )

    if found.match["examples"]:
        yield "judge"


def _marks(found: _Found) -> Checks:
    outright = found.negated and re.search(rf"(?:{_USE}|{_SHUN}|\b(?:no|any|of|an?)) $", found.clause, re.I)
    if not found.partial and (outright or "allowed" in found.match[0].lower()):
        yield from (f"text {quote(mark)} = 0" for name, mark in _MARKS.items() if name in found.match[0].lower())


def _case(found: _Found) -> Checks:
    lower = bool(re.search("lower|small", found.match[0], re.I))
    if not found.partial and not re.search(r"\bwords?\b", found.clause, re.I):
        if not found.negated and re.search(r"\b(?:all|only|entirely|in|be|are|is)\b", found.match[0], re.I):
            yield "lowercase" if lower else "uppercase"
        elif found.negated and not re.search(r"\b(?:all|only)\b", found.match[0], re.I):
            yield "uppercase" if lower else "lowercase"


def _edge(found: _Found) -> Checks:
    match = found.match
    nth = re.search(
        rf"(?:({'|'.join(_ORDINALS)})|(\d+)(?:st|nd|rd|th)) paragraph|paragraph (\d+)", found.clause + match[0], re.I
    )
    inner = re.search(
        r"\b(?:each|every|line|sentence|paragraph|section|bullet|note|words?|that)\b", found.clause + match["gap"], re.I
    )
    ends = match["verb"].lower().startswith(("end", "finish", "clos", "conclud"))
    if found.negated or re.search(r"\b(?:let['’]s|we|I)\b", found.clause, re.I):
        return
    if nth and not ends:
        number = nth[2] or nth[3] or _ORDINALS.index(nth[1].lower()) + 1
        yield f"paragraph {number} starts {_term(match['phrase'].strip())}"
    elif not inner:
        yield f"{'ends' if ends else 'starts'} {_term(match['phrase'].strip())}"


def _json(found: _Found) -> Checks:
    about_code = re.search(
        r"\b(?:script|function|program|class|file|how|explain|example)s?\b", found.match.string, re.I
    )
    if not (found.negated or about_code):
        yield "json"


def _plainly(check: str) -> Callable[[_Found], Checks]:
    return lambda found: iter(() if found.negated else (check.format(*map(quote, found.match.groups())),))


def _some(subject: str) -> Callable[[_Found], Checks]:
    return lambda found: iter(()) if found.partial else found.counted(subject, ">=")


_NAMED = rf"\b(?P<kind>letter|(?:key)?word|phrase) {_TERM}"
_SPANS = r"(?: text| key)? (?:sections?|parts?|phrases?|words?|keywords?)"
_MARK = rf"(?:{'|'.join(_MARKS)})(?:e?s| marks?| points?)?"
_AFTER_MARK = r"(?:in|anywhere|at|whatsoever|throughout|and|but|is|are|should|allowed)"
# Earlier rules claim their words first.
_RULES: dict[str, Callable[[_Found], Checks]] = {
    rf"{_NAMED}(?: (?:should|must|to|has))* (?:appears?|occurs?|be used|is used)(?: for)? {_TIMES}": _frequency,
    rf"(?:{_USE} )?(?:the )?{_NAMED}(?: for)? {_TIMES}": _frequency,
    rf"\b(?:words?(?: or phrases)? (?:with|in) {_CAPITALS}|{_CAPITALS} words)[^.]{{0,60}}?{_TIMES}": _some(
        "capital_words"
    ),
    _amount(rf" (?:words?\b[^.,]{{0,40}}? {_CAPITALS}|{_CAPITALS} words?)"): _some("capital_words"),
    rf"\b(?:highlight|italici[sz]e|bold)\w* {_amount(_SPANS)}": _some("highlights"),
    _amount(rf" (?:highlighted|italic\w*|bold\w*){_SPANS}"): _some("highlights"),
    _amount(r" placeholders?\b(?: represented)?"): _some("placeholders"),
    _amount(
        r"[ -](?:(?:short|full|complete|brief|different|separate|markdown) )?"
        rf"(?P<unit>{'|'.join(_UNITS)}|section|part|response|answer|version)s?\b(?: points?)?"
    ): _length,
    r"(?:\btitle\b[^.]{0,30})?\bdouble ang(?:le|ular) brackets": _plainly("titles >= 1"),
    r"\b(?:postscript )?(?:start\w*|begin\w*|marked|indicated) (?:with|by) \W?(P\.(?:P\.)?S)\b": _plainly(
        "text {} >= 1"
    ),
    (
        r"\b(?:wrap|put|enclos|surround)\w*\b(?:(?<=ed)|(?=.*\b(?:response|reply|answer|output|entire|whole)\b))"
        r".{0,80}?\bdouble quot\w+(?: marks?)?"
    ): _plainly("quoted"),
    (
        r"\b(?:(?:in|as|into|is|be|return|output|use) (?:an? |one )?(?:valid |single |strict )?|valid )JSON\b"
        r"(?! (?:schema|data|pars))(?: (?:code )?block| object)?"
    ): _json,
    (
        r"\b(?P<verb>start|begin|open|end|finish|close|conclude)s?\b(?P<gap>[^.\"“]{0,40}?) with(?: exactly)?"
        r"(?: (?:the|this)(?: exact)? (?:words?|phrase|sentence|question|line))?:? "
        rf"(?P<phrase>{QUOTED}|(?<=exact phrase ).+|(?<=exact phrase: ).+)"
    ): _edge,
    (
        rf"(?:{_USE}|{_SHUN}(?: {_USE})?)(?: (?:the|any|of|these|following|exact|\w+(?= words)))* "
        r"(?:(?P<kind>(?:key ?)?word|phrase|term|letter)s?(?P<examples> such as| like)?:? )?"
        rf"(?P<list>{_QUOTED_LIST}|(?(kind)(?!(?:that|like|such|in|of|with|from|or|and)\b){_BARE_LIST}|(?!)))"
    ): _keywords,
    rf"\b{_MARK}\b(?: (?:is|are) not allowed)?(?:{_JOINT}{_MARK})*(?! (?!{_AFTER_MARK}\b)\w)": _marks,
    (
        r"\b(?:(?:(?:all|only|in|entirely|be|are|is) )+"
        r"(?:lower[ -]?cased?|upper[ -]?case|caps|capitals|(?:capital|small) letters)"
        r"|(?:capital|upper[ -]?case|lower[ -]?case) letters)\b(?: only)?"
    ): _case,
}


@lru_cache(maxsize=4096)
def with_checks(item: str, prompt: str | None = None) -> str:
    """The item with the checks that its wording asks for, unless it already says who decides it.

    Checks are added only where they account for all of the wording. A sentence taken from a `prompt` has no better
    reader than this, so it may also get checks for a part, and `[judge]` for the rest.

    >>> with_checks("Keep it under 50 words.")
    'Keep it under 50 words. [words < 50]'
    >>> with_checks("Write a toast in under 50 words.", prompt="Write a toast in under 50 words.")
    'Write a toast in under 50 words. [words < 50] [judge]'
    """
    if (
        Requirement.read(item).wording != item.strip()
        or len(item) > 1000
        or _CONDITION.search(re.sub(QUOTED, "", item))
    ):
        return item
    checks, rest = [], item
    quotations = [range(each.start() + 1, each.end()) for each in re.finditer(QUOTED, item)]
    for pattern, rule in _RULES.items():
        for match in re.finditer(pattern, item, re.I):
            start, end = match.span()
            free = rest[start:end] == match[0] and not any(start in each for each in quotations)
            if free and (found := list(rule(_Found(match, prompt or item)))):
                checks += found
                rest = rest[:start] + " " * (end - start) + rest[end:]
    rest = re.split(r"\b(?:such as|i\.e\b|e\.g\b|for example|like\b)", rest.lower().replace("’", "'"))[0]
    if checks and set(re.findall(r"[^\W\d_][\w']*", rest)) - _FILLER:
        checks.append("judge")
    if "judge" in checks and prompt is None:
        return item
    return " ".join([item, *(f"[{check}]" for check in dict.fromkeys(checks))])
