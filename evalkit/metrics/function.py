"""Your own Python function as a metric."""

import asyncio
import inspect
import json
from collections.abc import Callable
from functools import cached_property, partial, reduce
from hashlib import sha256
from importlib import import_module
from types import CoroutineType
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import PositiveInt, field_serializer, field_validator

from evalkit.data.dataset import Dataset, Row
from evalkit.errors import InputError, RowError
from evalkit.files import StrPath
from evalkit.judges.loop import submit
from evalkit.metrics.custom import CustomMetric, Instance, raised
from evalkit.metrics.metric import BatchMetric, RowMetric
from evalkit.metrics.sandbox import SandboxMetric
from evalkit.metrics.verdict import PASS_OR_FAIL, Scale, Scores, Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_ASYNC_AT_ONCE = 16
_SLOTS: "WeakKeyDictionary[Gateway, dict[str, asyncio.Semaphore]]" = WeakKeyDictionary()


class FunctionMetric(CustomMetric):
    """A function, sync or async, from a row (a dict) to a number, a bool or `{"score": ..., "explanation": ...}`.

    An exception or a NaN fails that row alone. In YAML the function is a reference, "module:name".

    >>> from evalkit import evaluate, types
    >>> def brief(row) -> bool:
    ...     return len(row["response"].split()) <= 3
    >>> metric = types.Metric(name="brief", custom_function=brief)
    >>> evaluate([{"response": "Yes."}, {"response": "It may well be so."}], [metric]).metrics["brief/pass_rate"]
    0.5
    """

    kind: ClassVar[str] = "function"
    implied_by: ClassVar[str | None] = "custom_function"

    custom_function: Callable[[Instance], Any]
    version: str | None = None
    """Turns caching on. Change it whenever the function's behaviour does."""
    concurrency: PositiveInt | None = None
    """Rows at once: by default 16 for an async function and 1 for a sync one, which above 1 runs on threads."""

    def __new__(cls, **fields: Any) -> Any:
        """A function that only computes is scored in batches. One that waits, or is cached, goes row by row."""
        if not fields:  # Copying and unpickling.
            return super().__new__(cls)
        function = fields.get("custom_function")
        if isinstance(function, str) and "def " in function:  # Vertex takes source text here for sandboxed code.
            return SandboxMetric(remote_custom_function=fields.pop("custom_function"), **fields)
        waits = _is_async(_imported(function)) or fields.get("version") is not None or fields.get("concurrency")
        kind = _RowFunction if waits else _BatchFunction
        return super().__new__(kind) if issubclass(kind, cls) else kind(**fields)

    def __repr_name__(self) -> str:
        return "FunctionMetric"

    @field_validator("custom_function", mode="before")
    @classmethod
    def _takes_a_row(cls, function: Any) -> Any:
        function = _imported(function)
        try:
            inspect.signature(function).bind({})
        except TypeError:
            raise ValueError("Give a function that takes one argument, the row, such as lambda row: ...") from None
        except ValueError:  # Some built-in functions have no signature to check.
            pass
        return function

    @field_validator("version", mode="before")
    @classmethod
    def _as_text(cls, version: Any) -> Any:
        return str(version) if isinstance(version, int | float) else version

    @field_serializer("custom_function")
    def _by_reference(self, function: Any) -> str:
        return _reference(function)

    @cached_property
    def scale(self) -> Scale:
        returns = getattr(self.custom_function, "__annotations__", {}).get("return")
        return PASS_OR_FAIL if returns in (bool, "bool") and self.score_range is None else super().scale

    @cached_property
    def signature(self) -> str:
        settings = [part for part in super().signature.split("|") if not part.startswith("concurrency:")]
        return "|".join([*settings, f"code:{_code_digest(self.custom_function)}"])

    def save(self, path: StrPath) -> None:
        try:
            found = _imported(_reference(self.custom_function))
        except InputError:
            found = None
        if found != self.custom_function:
            raise InputError(
                f"{self.name} is saved as a reference to its function, and {_reference(self.custom_function)!r} "
                "cannot be imported by name. Define the function with def, at the top level of a module."
            )
        super().save(path)

    def _call(self, instance: Instance) -> Any:
        try:
            return self.custom_function(instance)
        except (Exception, SystemExit) as error:
            raise raised(error, instance) from error


class _BatchFunction(FunctionMetric, BatchMetric):
    def score_batch(self, rows: Dataset) -> Scores:
        scores, errors, explanations = np.full(len(rows), np.nan), *np.full((2, len(rows)), None)
        for n, instance in enumerate(self.instances(rows)):
            try:
                if "response" not in instance:
                    self.refuse_unanswered(instance, rows)
                returned = self._call(instance)
                if type(returned) is CoroutineType:  # A plain function that wraps an async one.
                    returned = submit(_awaited(returned, instance)).result()
                scores[n], explanations[n] = self.read(returned)
            except RowError as failure:
                errors[n] = str(failure)
        return Scores(scores, errors, {"explanation": explanations})


class _RowFunction(FunctionMetric, RowMetric):
    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        instance = self.instance(row)
        store = None if self.version is None else gateway.store(f"metric/{self.name}@{self.version}")
        key = self._key(instance) if store else b""
        if store and (record := store.get(key)):
            return self.verdict(record[0])
        is_async = _is_async(self.custom_function)
        at_once = self.concurrency or (_ASYNC_AT_ONCE if is_async else 1)
        async with _SLOTS.setdefault(gateway, {}).setdefault(self.name, asyncio.Semaphore(at_once)):
            if gateway.halted:
                raise gateway.halted
            returned = self._call(instance) if is_async else await asyncio.to_thread(self._call, instance)
            verdict = self.verdict(await _awaited(returned, instance) if inspect.isawaitable(returned) else returned)
        if store:
            store.put({key: ({"score": verdict.score, "explanation": verdict.explanation}, None)})
        return verdict

    def _key(self, instance: Instance) -> bytes:
        asked = [self.name, self.signature, sorted((str(name), cell) for name, cell in instance.items())]
        return sha256(json.dumps(asked, default=repr, skipkeys=True).encode()).digest()[:20]


async def _awaited(pending: Any, instance: Instance) -> Any:
    try:
        return await pending
    except (Exception, SystemExit) as error:
        raise raised(error, instance) from error


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _reference(function: Any) -> str:
    if isinstance(function, partial):
        return f"{_reference(function.func)}(...)"
    owner = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(owner, '__module__', None)}:{owner.__qualname__}"


def _imported(function: Any) -> Any:
    if not isinstance(function, str):
        return function
    module, _, name = function.partition(":")
    try:
        return reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"The function {function!r} cannot be imported ({type(error).__name__}). A function is saved as "
            "'module:name': define it with def at the top level of a module that Python can import from here."
        ) from None


def _code_digest(function: Any) -> str:
    """Tells one wording of a function from another, and is the same on every Python where its source can be read."""
    bound = ""
    if isinstance(function, partial):
        bound = json.dumps([function.args, function.keywords], default=lambda argument: type(argument).__name__)
        function = function.func
    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    except (OSError, TypeError):
        source = ""
    code = getattr(function, "__code__", None)
    if code and (not source or code.co_name == "<lambda>"):  # Two lambdas may share a line.
        source = repr([code.co_code, code.co_names, [each for each in code.co_consts if not inspect.iscode(each)]])
    return sha256((source + bound).encode(errors="replace")).hexdigest()[:10]
