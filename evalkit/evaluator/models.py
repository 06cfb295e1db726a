"""The models that `run_inference` asks."""

import inspect
import json
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from evalkit.data.cells import plain
from evalkit.data.conversations import structured
from evalkit.errors import InputError, RowError
from evalkit.judges import Function, Judge, resolve_judge
from evalkit.judges.questions import Generate, Messages


class FunctionModel(Function):
    """A function as a model. It may take `messages` for a prompt, and return an agent's steps for text."""

    def __init__(self, given: Function) -> None:
        super().__init__(self._answer, version=given.version)
        self._given, self.rate, self._takes_messages = given, given.rate, False
        with suppress(ValueError):  # Some built-in functions have no signature.
            self._takes_messages = next(iter(inspect.signature(given.function).parameters), None) == "messages"

    @property
    def name(self) -> str:
        return self._given.name

    @property
    def source(self) -> object:
        return self._given.source and ["model", self._given.source]

    def request(self, messages: Messages) -> Generate:
        # The gateway carries and caches text, so whatever is not text travels as JSON.
        return Generate(({"role": "user", "content": json.dumps(messages)},) if self._takes_messages else (*messages,))

    def _answer(self, prompt: str) -> str | Awaitable[str]:
        async def later(pending: Awaitable[Any]) -> str:
            return _encoded(await pending)

        returned = self._given.function(json.loads(prompt) if self._takes_messages else prompt)
        return later(returned) if inspect.isawaitable(returned) else _encoded(returned)


def resolve_model(spec: Any) -> Judge:
    """Whatever names a judge names a model, and so does a bare "gemini-..." as in Vertex."""
    if spec is None:
        raise InputError('Name a model, such as "gemini/<model>", "openai/<model>" or "local", or pass a function.')
    model = resolve_judge(f"gemini/{spec}" if isinstance(spec, str) and spec.startswith("gemini-") else spec)
    return FunctionModel(model) if isinstance(model, Function) else model


def _encoded(returned: object) -> str:
    if plain(returned) is None:
        raise RowError("The function returned nothing. Return the response as text.")
    return json.dumps(returned, default=_as_data)


def _as_data(value: object) -> object:
    data = structured(value)
    if data is value:
        raise RowError(f"The function returned a {type(value).__name__}. Return text, a message or a list of messages.")
    return data
