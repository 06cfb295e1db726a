"""A flow's inputs and outputs, and the types that values are turned into on the way in."""

import json
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any, Union, get_args, get_origin

from evalkit.data.cells import as_text, plain
from evalkit.errors import InputError, RowError, did_you_mean
from evalkit.metrics.verdict import Scale

REQUIRED: Any = Parameter.empty
"""The default of an input that has none."""

NUMBERS = ("int", "double", "bool")


@dataclass(frozen=True)
class Input:
    """One input of a flow. `type` is string, int, double, bool, list, object or any.

    >>> Input("int", default=3, description="How many passages to read.").take("5")
    5
    """

    type: str = "any"
    default: Any = REQUIRED
    description: str = ""

    def __post_init__(self) -> None:
        if self.type not in _CONVERTERS:
            raise InputError(
                f"The type {self.type!r} is not supported.{did_you_mean(str(self.type), _CONVERTERS)} "
                f"The types are {', '.join(_CONVERTERS)}."
            )

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    def take(self, cell: object) -> Any:
        """The cell as this type. Raises `RowError` with the end of a sentence that says why it cannot be."""
        if type(value := plain(cell)) is str and self.type == "string":  # By far the commonest case.
            return value
        if value is None:
            # Other defaults are most often samples or blanks, which would turn a gap into a score.
            if self.default not in (None, [], {}):
                raise RowError("has no value")
            return plain(self.default)
        try:
            return _CONVERTERS[self.type](value)
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise RowError(f"is {value!r:.80}, which is not of type {self.type}") from None


@dataclass(frozen=True)
class Output:
    """One output of a flow."""

    reference: Any
    """A `Reference`, or a constant."""
    type: str = "any"
    scale: Scale | None = None


def type_name(annotation: Any) -> str:
    """The input type that a Python annotation stands for."""
    origin, parts = get_origin(annotation), [part for part in get_args(annotation) if part is not type(None)]
    if origin is Annotated or (origin in (Union, types.UnionType) and len(parts) == 1):
        return type_name(parts[0])
    kinds = ((str, "string"), (int, "int"), (float, "double"), (bool, "bool"), (list, "list"), (dict, "object"))
    return next((name for kind, name in kinds if kind is (origin or annotation)), "any")


def _string(value: object) -> str | None:
    # Prompts written for prompt flow expect a list or a dict as Python prints it.
    return str(value) if isinstance(value, str | list | dict) else as_text(value)


def _int(value: Any) -> int:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError
    return int(value)


def _bool(value: object) -> bool:
    text = str(as_text(value)).lower()
    if text not in ("true", "false", "1", "0"):
        raise ValueError
    return text in ("true", "1")


def _list(value: object) -> list[Any]:
    value = json.loads(value) if isinstance(value, str) else value
    if not isinstance(value, list):
        raise ValueError
    return value


def _object(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "int": _int,
    "double": float,
    "bool": _bool,
    "list": _list,
    "object": _object,
    "any": lambda value: value,
}
