"""`${...}` references, which are the edges of a flow's graph."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from evalkit.errors import InputError, RowError

_BRACED = re.compile(r"\$\{([^{}]+)\}")
_FIELD = re.compile(r"\[(\d+)\]|\[['\"](.*?)['\"]\]|([^.\[\]]+)")


class Reference(NamedTuple):
    """A flow input or a node's output, or a field within one."""

    name: str
    is_input: bool
    fields: tuple[str | int, ...] = ()

    def __str__(self) -> str:
        start = f"inputs.{self.name}" if self.is_input else f"{self.name}.output"
        return f"${{{start}{''.join(f'[{key}]' if isinstance(key, int) else f'.{key}' for key in self.fields)}}}"

    def within(self, value: Any) -> Any:
        """The field that this points at, given the whole input or output."""
        for key in self.fields:
            try:
                value = value[key] if isinstance(key, int) or isinstance(value, Mapping) else getattr(value, key)
            except (LookupError, AttributeError, TypeError):
                raise RowError(f"{self} cannot be read: {value!r:.80} has no field {key!r}.") from None
        return value


def braced(value: object) -> str | None:
    """What stands between `${` and `}`. Any text around them makes the whole a constant."""
    match = _BRACED.fullmatch(value) if isinstance(value, str) else None
    return match[1].strip() if match else None


def parse(value: Any) -> Any:
    """A `Reference` for `${inputs.x}`, `${flow.x}` or `${node.output.field}`. Anything else is a constant."""
    if (text := braced(value)) is None:
        return value
    head, _, rest = text.partition(".")
    first, *fields = [int(index) if index else quoted or word for index, quoted, word in _FIELD.findall(rest)] or [""]
    if head in ("inputs", "flow") and first:
        return Reference(str(first), True, tuple(fields))
    if first not in ("output", ""):
        raise InputError(f"{value} is not a reference. Write ${{inputs.<name>}} or ${{<node>.output}}.")
    return Reference(head, False, tuple(fields))
