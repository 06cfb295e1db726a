"""Jinja prompts in which lines such as `system:` open a message. Only the template can open one, never a row's text."""

import re
from collections.abc import Mapping
from secrets import token_hex
from typing import Any

from jinja2 import TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from evalkit.errors import InputError

_ROLES = ("system", "user", "assistant")
_JINJA = SandboxedEnvironment(trim_blocks=True, keep_trailing_newline=True)

# Role lines are found in the template and wrapped in a mark that no row can know, before any value goes in.
_MARK = token_hex(16)
_TAGS = r"(?>[ \t]*\{%[^\n]*?%\})*+"
_ROLE = r"(?:system|user|assistant|\{\{[^{}\n]*role[^{}\n]*\}\})"
_ROLE_LINE = re.compile(
    rf"^({_TAGS})([ \t]*+#?[ \t]*+{_ROLE}[ \t]*:[ \t]*)(?={_TAGS}\n)",
    re.MULTILINE | re.IGNORECASE,
)


class Rendered(str):
    """A rendered prompt, which remembers where its template opened each role."""

    marked: str

    @classmethod
    def of(cls, marked: str) -> "Rendered":
        prompt = cls(marked.replace(_MARK, ""))
        prompt.marked = marked
        return prompt

    def messages(self) -> tuple[dict[str, str], ...]:
        """The chat messages. Text before the first role is the user's."""
        opening, *rest = self.marked.split(_MARK)
        turns = [["user", opening]]
        for line, text in zip(rest[::2], rest[1::2], strict=False):
            if (role := line.strip(" \t#:").lower()) in _ROLES:
                turns.append([role, text])
            else:
                turns[-1][1] += line + text
        if len(turns) > 1 and not turns[0][1].strip():
            del turns[0]
        return tuple({"role": role, "content": text.strip()} for role, text in turns)


class Template:
    """A prompt with `{{holes}}`, rendered in Jinja's sandbox."""

    def __init__(self, source: str) -> None:
        self.source = source
        marked = _ROLE_LINE.sub(rf"\g<1>{_MARK}\g<2>{_MARK}", source.replace("\r\n", "\n"))
        try:
            self._compiled = _JINJA.from_string(marked)
            names = meta.find_undeclared_variables(_JINJA.parse(marked))
        except TemplateSyntaxError as error:
            raise InputError(f"Line {error.lineno} of the template is not valid Jinja: {error.message}") from None
        self.variables = tuple(sorted(names, key=source.find))

    def __reduce__(self) -> tuple[type["Template"], tuple[str]]:
        return Template, (self.source,)

    def render(self, values: Mapping[str, Any], *, chat: bool = False) -> Rendered:
        """In a chat prompt, a list prints one entry to a line, as it does in prompt flow."""
        shown = {
            name: value.marked if isinstance(value, Rendered) else _listed(value) if chat else value
            for name, value in values.items()
        }
        return Rendered.of(self._compiled.render(shown))


class _Lines(list[Any]):
    def __str__(self) -> str:
        return "\n".join(map(str, self))


def _listed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _listed(each) for key, each in value.items()}
    return _Lines(map(_listed, value)) if isinstance(value, list) else value
