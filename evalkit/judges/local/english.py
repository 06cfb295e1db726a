"""Telling English from other languages, well enough to decline what the default models were not measured on."""

# ruff: noqa: SIM905  (word lists read best as text)
import regex

_ENGLISH = set("the of and to is are was were that it for with you this be have has not by what how from your".split())
# Frequent words of German, Dutch, French, Spanish, Portuguese, Italian, Swedish, Polish and Indonesian that are
# neither English words nor common names in code.
_OTHER = set(
    """der das und ist nicht ein eine einen mit sich auf ich sie wir dem zu von wie bitte het een niet voor zijn le les
    des est une dans pour qui vous pas du au sur avec je et la el los las una que por para con del como es su de uma
    não em com il di che sono della gli och att det som är nie się jest yang dan untuk dengan tidak ini itu""".split()
)
_LATIN = regex.compile(r"\p{Latin}")
_NOT_LATIN = regex.compile(r"[^\P{L}\p{Latin}\p{Common}\p{Greek}]|\p{Greek}{3,}")  # One Greek letter is a symbol.


def is_foreign(text: str) -> bool:
    """Whether the text is mostly in another language. Code, numbers and names are in none.

    >>> [is_foreign(text) for text in ("It is late.", "환불은 5일 걸립니다.", "Das ist nicht gut.", "x = [1]")]
    [False, True, True, False]
    """
    # A character of most other scripts says as much as two Latin ones.
    if 2 * sum(map(len, _NOT_LATIN.findall(text))) > len(_LATIN.findall(text)):
        return True
    words = regex.findall(r"\p{Latin}+", text[:1].lower() + text[1:])  # Other capitals may be names.
    other = [word for word in words if word in _OTHER or (word.islower() and not word.isascii())]
    english = sum(word.lower() in _ENGLISH for word in words)
    return len(set(other)) >= 2 and len(other) > max(2 * english, len(words) / 8)
