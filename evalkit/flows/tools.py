"""What the code of a node calls: `tool` and `log_metric`."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any, TypeVar, overload

from evalkit.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

Logged = dict[str, float | str]

MARK = "_evalkit_tool"
"""The attribute in which `tool` leaves its arguments."""

_logged: ContextVar[Logged] = ContextVar("logged")


class FlowWarning(UserWarning):
    """A flow runs, but something about it deserves a look before its figures are trusted."""


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**node: Any) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **node: Any) -> Any:
    """Mark a function as a node of a flow. It stays an ordinary function. Keywords are those of `Node`.

    >>> @tool(when="${inputs.strict}")
    ... def same(answer: str, truth: str) -> bool:
    ...     return answer == truth
    >>> same("a", "a")
    True
    """

    def mark(marked: F) -> F:
        setattr(marked, MARK, node)
        return marked

    return mark if function is None else mark(function)


def log_metric(key: str, value: float, variant_id: str | None = None) -> None:
    """Record a number for the whole run, in `result.metrics[key]`. Only an aggregation node may call it.

    A repeated key keeps its last value. NaN and infinity are recorded as `<key>/error`. `variant_id` has no
    effect, as in prompt flow: each variant is aggregated on its own.

    >>> import evalkit as ek
    >>> @tool(aggregation=True)
    ... def longest(answer: list[str]):
    ...     log_metric("longest", max(map(len, answer)))
    >>> ek.Flow([longest]).run([{"answer": "Oslo"}, {"answer": "Lisbon"}]).metrics
    {'longest': 6, 'longest/failed': 0}
    """
    if not isinstance(key, str) or not key.strip():
        raise InputError(f"log_metric takes a name and then a number, and {key!r:.80} is not a name.")
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"log_metric takes numbers only, and {key!r} is {value!r:.80}. Pass an int or a float.")
    if (figures := _logged.get(None)) is None:
        raise InputError(
            f"log_metric({key!r}, ...) would have no effect here: it counts only in an aggregation node of a running "
            "flow. Return a row's score from its node, and log the run's figure from a node with aggregation=True."
        )
    figures.pop(key, None)
    figures.pop(f"{key}/error", None)
    if math.isfinite(value):
        figures[key] = value.item() if hasattr(value, "item") else value if isinstance(value, int) else float(value)
    else:
        figures[f"{key}/error"] = f"The flow logged {value}, which is not a figure."


def warn(message: str) -> None:
    # Not remembered by place, as warnings are by default: the next run with the same flaw must say so again.
    warnings.warn_explicit(message, FlowWarning, "evalkit", 0)


@contextmanager
def logging_to(figures: Logged) -> Iterator[None]:
    token = _logged.set(figures)
    try:
        yield
    finally:
        _logged.reset(token)
