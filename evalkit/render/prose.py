"""A model's text as HTML: Markdown with raw HTML and images off."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_SYNTAX = re.compile(r"[*`|]|__|\b_|~~|\]\(|^\s*(?:[-+>#=]|\d+[.)])", re.MULTILINE)
# A notebook styles paragraphs and headings as its own, and would list a response's headings as its chapters.
_AS_DIVS = {"p": "ek-p", **{f"h{level}": "ek-p ek-strong" for level in range(1, 7)}}
_CLASSES = {
    "ul": "ek-list",
    "ol": "ek-list",
    "blockquote": "ek-quote",
    "table": "ek-table ek-p",
    "tr": "ek-tr",
    "th": "ek-td ek-strong",
    "td": "ek-td",
}


def direction(text: str) -> str:
    """Which way a text runs, by its first letter, as a browser decides it."""
    kinds = (kind for kind in map(unicodedata.bidirectional, text[:200]) if kind in ("L", "R", "AL"))
    return "ltr" if next(kinds, "L") == "L" else "rtl"


def has_markdown(text: str) -> bool:
    return _SYNTAX.search(text) is not None


@lru_cache(maxsize=256)  # Candidates share their prompts, and a redraw repeats its open rows.
def markdown(text: str) -> Markup:
    """
    >>> "<b>" in markdown("**safe** <b>and</b> ![sound](https://example.com/pixel.png)")
    False
    """
    if not has_markdown(text):
        return Markup('<div class="ek-plain" dir="auto">{}</div>').format(text)
    parser = _parser()
    tokens = parser.parse(text)
    for token in tokens:
        if classes := _AS_DIVS.get(token.tag) or _CLASSES.get(token.tag):
            token.tag = "div" if token.tag in _AS_DIVS else token.tag
            if token.nesting == 1:
                token.attrs = {"class": classes, **token.attrs} | ({} if token.tag in "tr th td" else {"dir": "auto"})
        elif token.type == "fence":
            token.type = "code_block"
        for child in token.children or ():
            if child.type == "code_inline":
                child.attrs["class"] = "ek-code"
            elif child.type == "link_open":
                child.attrs |= {"title": child.attrs["href"], "rel": "noopener noreferrer nofollow", "target": "_blank"}
        if token.type == "code_block":
            token.type, token.content = "html_block", Markup('<div class="ek-pre ek-p">{}</div>').format(token.content)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # The rules after "image" would hide or change characters that the judge saw.
    parser = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference", "entity", "escape", "autolink"])
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://"))  # type: ignore[method-assign]
    return parser
