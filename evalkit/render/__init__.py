"""Plain view data in, HTML out.

Templates name their looks with classes from `templates/styles.css`. An untrusted notebook drops style sheets,
so `render` copies each class's rule onto its elements. Pages that carry the sheet use the smaller `fragment`.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from evalkit.render import colours, numbers
from evalkit.render.prose import markdown

_RULE = re.compile(r"^\.(ek[\w-]*) \{([^}]*)\}", re.MULTILINE)
# Quotes in anyone's text are escaped before this runs, so it can match only the templates' own attributes.
_CLASSES = re.compile(r'class="([^"]*)"(?: style="([^"]*)")?')


def render(template: str, /, **data: Any) -> str:
    """HTML that needs no script, style sheet or network. Every value in `data` is escaped."""
    return inline(fragment(template, **data))


def fragment(template: str, /, **data: Any) -> str:
    """HTML for a page that carries `styles.css`."""
    # Half of a surrogate pair, as a model's cut-off emoji leaves, can be neither sent to a browser nor saved.
    return _templates().get_template(template).render(data).encode(errors="replace").decode()


def inline(html: str) -> str:
    return _CLASSES.sub(lambda found: f'class="{found[1]}" style="{_declarations(found[1])}{found[2] or ""}"', html)


@cache
def asset(name: str) -> str:
    """A file from the templates folder, as it is."""
    return (files(__name__) / "templates" / name).read_text("utf-8")


@cache
def _declarations(classes: str) -> str:
    return "".join(rule for name, rule in _rules() if name in classes.split())


@cache
def _rules() -> list[tuple[str, str]]:
    rules = _RULE.findall(asset("styles.css"))
    return [(name, re.sub(r"(?<=[:;,])\s+", "", body.strip())) for name, body in rules]


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    for each in (numbers.number, numbers.score, numbers.signed, numbers.percent, numbers.count, numbers.compact):
        templates.filters[each.__name__] = each
    templates.filters |= {"markdown": markdown, "place": numbers.place, "dollars": numbers.dollars}
    templates.globals |= {"colours": colours, "asset": asset}
    return templates


def show(html: Callable[[], str], text: Callable[[], str]) -> None:
    """Display the HTML in a notebook, and print the text anywhere else."""
    from IPython.core.getipython import get_ipython
    from IPython.display import display

    if get_ipython() is None:
        print(text())
    else:
        display({"text/html": html(), "text/plain": text()}, raw=True)  # type: ignore[no-untyped-call]
