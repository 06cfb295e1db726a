"""The options that every function which calls a judge takes."""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from evalkit.judges import resolve_judge
from evalkit.judges.budget import Budget
from evalkit.judges.gateway import Gateway
from evalkit.judges.usage import Usage
from evalkit.metrics.value import Value

F = TypeVar("F", bound=Callable[..., Any])
ColumnName = Annotated[str, Field(coerce_numbers_to_str=True)]
"""Columns are found by their spelling, so "0" finds the column 0."""


class Options(Value):
    """Options:
    judge: "gemini/<model>", "openai/<model>", "local", "local/<model>", an `ek.judges` object, or a function
        from prompt to text. By default `EVALKIT_JUDGE`, or else the embedded judge.
    columns: Role to column, such as `{"response": "answer"}`.
    baseline: The candidate that pairwise metrics compare against. By default the first.
    votes: The most votes drawn for one question.
    early_stop: Stop drawing once the remaining votes could not change the outcome.
    sample: Score only this many rows: the same ones for every candidate and every run.
    replicate: A new number draws fresh votes instead of reusing cached ones.
    cache: True for the user's cache folder, a path for another place, False for none.
    concurrency: The most calls in flight. By default it adapts to the server.
    max_calls, max_cost: Caps on paid calls and on dollars; None lifts one.
    progress: Show progress while the run goes on.
    """

    judge: Any = None
    columns: dict[str, ColumnName | tuple[ColumnName, ...] | None] | None = None
    baseline: str | int | float | None = None
    votes: PositiveInt = 5
    early_stop: bool = True
    sample: PositiveInt | None = None
    replicate: NonNegativeInt = 0
    cache: str | os.PathLike[str] | bool = True
    concurrency: PositiveInt | None = None
    max_calls: NonNegativeInt | None = 10_000
    max_cost: NonNegativeFloat | None = None
    progress: bool = True

    def after(self, used: Usage) -> Self:
        """With what is left of the caps, for a job that takes several runs."""
        calls, cost = self.max_calls, self.max_cost
        return self.replace(
            max_calls=calls and max(calls - used.calls, 0), max_cost=cost and max(cost - (used.cost or 0), 0)
        )

    def gateway(self, budget: Budget | None = None) -> Gateway:
        return Gateway(
            resolve_judge(self.judge),
            votes=self.votes,
            early_stop=self.early_stop,
            replicate=self.replicate,
            cache=self.cache,
            concurrency=self.concurrency,
            max_calls=self.max_calls,
            max_cost=self.max_cost,
            budget=budget,
        )


def takes_options(function: F) -> F:
    """Spell out a function's `**options` in its signature and docstring, where a notebook's help shows them."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in Options.model_fields.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *options])  # type: ignore[attr-defined]
    function.__doc__ = f"{inspect.getdoc(function)}\n\n{Options.__doc__}"
    return function
