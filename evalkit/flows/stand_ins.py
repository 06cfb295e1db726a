"""What a flow's files get when they import from `promptflow`."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from types import ModuleType
from typing import Any, TypeVar

from evalkit.errors import RowError
from evalkit.flows.steps import GATEWAY, LLM
from evalkit.flows.templates import Rendered, Template
from evalkit.flows.tools import log_metric, tool

T = TypeVar("T")


class Connection(Mapping[str, Any]):
    """A named connection, with the fields that the user gave for it in `Flow.load(connections=...)`."""

    def __init__(self, name: str = "", **fields: Any) -> None:
        self.name = name
        self._fields = {**fields.pop("configs", {}), **fields.pop("secrets", {}), **fields}

    @property
    def configs(self) -> "Connection":
        return self

    secrets = configs

    def __getitem__(self, key: str) -> Any:
        if key not in self._fields:
            raise _NoField(
                f"The connection {self.name!r} has no {key!r}. Give it with "
                f"Flow.load(folder, connections={{{self.name!r}: {{{key!r}: ...}}}})."
            )
        return self._fields[key]

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return self[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"<connection {self.name!r}>"  # Its fields are secrets.


class _NoField(RowError, KeyError, AttributeError):
    """Lets `connection.get(key)` and `hasattr` work as usual."""

    __str__ = RowError.__str__


class ToolProvider:
    """The base of a class whose one `@tool` method is a node."""


class FilePath(str):
    """Marks a parameter that names a file of the flow."""


MODEL_CONNECTIONS = ("OpenAIConnection", "AzureOpenAIConnection", "ServerlessConnection")
_OTHER_CONNECTIONS = (
    "CustomConnection",
    "CustomStrongTypeConnection",
    "AzureAIServicesConnection",
    "AzureContentSafetyConnection",
    "CognitiveSearchConnection",
    "FormRecognizerConnection",
    "SerpConnection",
)


def ask(connection: object, prompt: str, *, chat: bool = True, **arguments: Any) -> str:
    """`promptflow.tools.openai.chat` and its kin, answered by the run's judge."""
    gateway = GATEWAY.get(None)
    if gateway is None or _on(gateway[1]):
        raise RowError("A node can call the model only from a plain function that takes an OpenAI connection.")
    if isinstance(prompt, Rendered):  # Rendered already, so what looks like a hole in it is a row's text.
        prompt, arguments = "{{rendered}}", {**arguments, "rendered": prompt}
    return asyncio.run_coroutine_threadsafe(_llm(prompt, chat).call(arguments), gateway[1]).result()


def stand_in(name: str) -> ModuleType:
    if name not in _modules():
        raise ModuleNotFoundError(
            f"evalkit has no stand-in for {name}. Flows may import {', '.join(_modules())}.", name=name
        )
    return _modules()[name]


_llm = cache(LLM)


def _on(loop: asyncio.AbstractEventLoop) -> bool:
    return asyncio._get_running_loop() is loop


def _unchanged(function: Callable[..., T] | None = None, **_: object) -> Any:
    """A decorator, with or without arguments, for tracing and retries: evalkit traces nothing and retries itself."""
    return function if callable(function) else _unchanged


def _render(template: str, trim_blocks: bool = True, keep_trailing_newline: bool = True, **values: Any) -> Rendered:
    return Template(template).render(values)


def _parse_chat(text: str, **_: object) -> list[dict[str, str]]:
    literal = "{% raw %}\n" + text.replace("{%", "{% endraw %}{{ '{%' }}{% raw %}") + "{% endraw %}"
    return list((text if isinstance(text, Rendered) else Template(literal).render({})).messages())


@cache
def _modules() -> dict[str, ModuleType]:
    core = {"tool": tool, "log_metric": log_metric, "log_flow_metric": log_metric, "ToolProvider": ToolProvider}
    model = {"chat": ask, "completion": partial(ask, chat=False)}
    contents: dict[str, dict[str, Any]] = {
        "": core,
        ".core": core,
        ".connections": {name: type(name, (Connection,), {}) for name in MODEL_CONNECTIONS + _OTHER_CONNECTIONS},
        ".contracts": {},
        ".contracts.types": {"PromptTemplate": str, "Secret": str, "FilePath": FilePath},
        ".exceptions": {"UserErrorException": type("UserErrorException", (Exception,), {})},
        ".tracing": {"trace": _unchanged, "start_trace": lambda **_: None},
        ".tools": {},
        ".tools.common": {
            "render_jinja_template": _render,
            "parse_chat": _parse_chat,
            "handle_openai_error": _unchanged,
        },
        ".tools.template_rendering": {"render_template_jinja2": _render},
        ".tools.openai": model,
        ".tools.aoai": model,
    }
    modules = {f"promptflow{name}": ModuleType(f"promptflow{name}") for name in contents}
    for (name, module), names in zip(modules.items(), contents.values(), strict=True):
        vars(module).update(names)
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(modules[parent], last, module)
    return modules
