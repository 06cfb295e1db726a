"""A Python function as a judge."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from functools import partial

from evalkit.errors import InputError, JudgeError, RowError, excerpt, without_paths, without_secrets
from evalkit.judges.chat import Chat, ChatJudge
from evalkit.judges.faults import Fault, fault_for, retry_after
from evalkit.judges.judge import Reply


class Function(ChatJudge):
    """A function from prompt to text, sync or async. The prompt shows the JSON that it should return.

    A bare function passed as `judge=` is wrapped in this. Its answers are cached only under a `version`,
    which you change whenever its behaviour does. Up to 8 calls run at once, a sync function's on threads:
    pass `concurrency=1` to the run if it is not thread-safe.

    >>> def lenient(prompt):
    ...     return '{"reason": "Reads well.", "choice": "5"}'
    >>> Function(lenient, version="1")
    <judge function/lenient@1>
    """

    concurrency = 8

    def __init__(
        self,
        function: Callable[[str], str | Awaitable[str]],
        *,
        version: str | int | None = None,
        name: str | None = None,
        requests_per_minute: float | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"A function judge needs a function from prompt to text, not a {type(function).__name__}.")
        super().__init__(requests_per_minute=requests_per_minute)
        self.function, self.version = function, None if version is None else str(version)
        self._name = name or getattr(function, "__name__", type(function).__name__)

    @property
    def name(self) -> str:
        return f"function/{self._name}" + ("" if self.version is None else f"@{self.version}")

    @property
    def source(self) -> object:
        return None if self.version is None else [self.name, _origin(self.function)]

    async def complete(self, chat: Chat) -> Reply[str]:
        if len(chat.messages) == 1:
            prompt = chat.messages[0]["content"]
        else:
            prompt = "\n\n".join(f"{message['role']}: {message['content']}" for message in chat.messages)
        try:
            if inspect.iscoroutinefunction(self.function):
                text = await self.function(prompt)
            else:
                text = await asyncio.to_thread(self._call, prompt)
                text = await text if inspect.isawaitable(text) else text
        except (JudgeError, RowError):
            raise
        except (Exception, SystemExit) as error:
            raise _fault(error) from error
        if not isinstance(text, str):
            raise RowError(f"The function {self._name} returned a {type(text).__name__}, not text")
        return Reply(re.sub("[\ud800-\udfff]", "\ufffd", text))

    def _call(self, prompt: str) -> str | Awaitable[str]:
        try:
            return self.function(prompt)
        except StopIteration as error:  # A future cannot carry this one, and would never finish.
            raise RuntimeError("StopIteration") from error


def _origin(function: object) -> object:
    """What tells apart functions of one name: their module and, for those without a name, their code or arguments."""
    if isinstance(function, partial):
        return [_origin(function.func), repr(function.args), repr(function.keywords)]
    if inspect.isfunction(function) and function.__name__ == "<lambda>":
        code = function.__code__
        return [code.co_code.hex(), code.co_names, [repr(each) for each in code.co_consts if not inspect.iscode(each)]]
    return [getattr(function, "__module__", None), getattr(function, "__qualname__", None)]


def _fault(error: BaseException) -> Exception:
    """Most functions wrap an SDK, whose errors say whether another try can help."""
    said = without_paths(without_secrets(f"{type(error).__name__}: {error}"))
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status, int):
        return fault_for(status, said, wait=retry_after(getattr(response, "headers", {}).get("Retry-After")))
    transient = isinstance(error, ConnectionError | TimeoutError)
    return (Fault if transient else RowError)(f"The function raised {excerpt(said, 400)}")
