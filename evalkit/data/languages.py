"""Naming a text's language, where its script settles it.

Told to explain "in the language of the prompt", a small judge answers Korean rows in English. So the language is
named, and asked for in its own words too.
"""

import re

_OPENING = 400
_SCRIPTS = {
    "Korean (한국어로 쓰세요)": re.compile("[가-힣]"),
    "Japanese (日本語で書いてください)": re.compile("[ぁ-ヿ]"),
    "Chinese (请用中文写)": re.compile("[一-鿿]"),  # After the two that borrow its characters.
    "Thai": re.compile("[ก-๛]"),
    "Hebrew": re.compile("[א-ת]"),
}
_LATIN_WORD = re.compile("[A-Za-z]+")
_ASKS_IN_LATIN = re.compile(r"\W*(?:[A-Za-z]+\W+){3}")


def language_of(text: str) -> str | None:
    """The language that the text opens in. None for a script that many languages share.

    >>> [language_of(text).split()[0] for text in ("Python으로 정렬해 줘.", "東京はどこですか", "东京在哪里")]
    ['Korean', 'Japanese', 'Chinese']
    >>> language_of("Put into English: 오늘은 날씨가 아주 좋습니다.") is None
    True
    """
    opening = text[:_OPENING]
    if opening.isascii() or _ASKS_IN_LATIN.match(opening):
        return None
    counts = {name: len(script.findall(opening)) for name, script in _SCRIPTS.items()}
    total = sum(counts.values())
    if total <= 2 * len(_LATIN_WORD.findall(opening)):
        return None
    return next(name for name, count in counts.items() if count >= total / 5)
