"""What judges behind a URL share: checked settings, list prices, and keeping keys out of messages."""

import ipaddress
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from copy import copy
from functools import cached_property
from typing import ClassVar, Self, TypedDict, Unpack
from urllib.parse import urlsplit

import orjson

from evalkit.errors import InputError, without_secrets
from evalkit.judges.chat import ChatJudge
from evalkit.judges.prices import Price, list_price


class Settings(TypedDict, total=False):
    """What every hosted judge takes."""

    temperature: float | None
    """1 by default, so that votes can differ. 0 needs `votes=1`, and None sends none."""
    max_tokens: int | None
    """Room for a reply, thinking included. By default 4,096 at first, and then it follows the replies."""
    timeout: float | None
    """Seconds that the server may go without answering any call: 180 by default."""
    requests_per_minute: float | None
    tokens_per_minute: float | None
    price: tuple[float, float] | None
    """Dollars per million input and output tokens. By default the service's list price, where one is known."""


class HostedJudge(ChatJudge):
    """A chat model behind a URL."""

    _managed: ClassVar[frozenset[str]]
    """The fields of a request that `extra` may not set."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        api_key: str | None,
        extra: Mapping[str, object] | None,
        **settings: Unpack[Settings],
    ) -> None:
        kind = type(self).__name__
        if not isinstance(model, str) or not model.strip():
            raise InputError(f'Name the model to judge with, as in "{kind.lower()}/<model>".')
        if unknown := settings.keys() - Settings.__annotations__.keys():
            raise InputError(
                f"{kind} has no setting {min(unknown)!r}. It takes: {', '.join(Settings.__annotations__)}."
            )
        defaults: Settings = {"temperature": 1.0, "timeout": 180}
        super().__init__(**(defaults | settings))
        self.model = model.strip()
        self.extra = dict(extra or {})
        if ours := self.extra.keys() & self._managed:
            raise InputError(f"extra cannot set {min(ours)!r}. Where there is a setting for it, pass that.")
        try:
            orjson.dumps(self.extra)
        except TypeError as error:
            raise InputError(f"extra must hold plain JSON data ({error}).") from None
        self._key = (api_key or "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("The API key holds a space or a character that no key has. Copy it again.")
        try:
            self._url = urlsplit((base_url or "").strip())
            usable = self._url.scheme in ("http", "https") and self._url.hostname and self._url.port != 0
        except ValueError:
            usable = False
        if base_url and not usable:
            raise InputError("The judge's base URL must look like http://localhost:8080/v1 or https://host/v1.")

    @property
    def name(self) -> str:
        # llama.cpp and vLLM name a model by its file unless told otherwise.
        return f"{type(self).__name__.lower()}/{without_folders(self.model)}"

    @cached_property
    def _on_this_machine(self) -> bool:
        try:
            return ipaddress.ip_address(self._url.hostname or "").is_loopback
        except ValueError:
            return self._url.hostname == "localhost"

    @property
    def _price_list(self) -> str | None:
        """The URL of the service whose list prices apply."""
        return None if self._on_this_machine else self._url.geturl()

    def price(self, input_tokens: int = 0) -> Price | None:
        if self._price is None and (service := self._price_list):
            return list_price(self.model, service, input_tokens)
        return self._price

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Self]:
        connected = copy(self)
        try:
            yield connected
        finally:
            await connected._close()

    @abstractmethod
    async def _close(self) -> None:
        """Close whatever `complete` opened."""

    def _scrub(self, text: str) -> str:
        """`text` without the key or any other secret of the URL, which servers and libraries echo in errors."""
        return without_secrets(text, self._key, self._url.password, self._url.query)


def without_folders(model: str) -> str:
    """A model's name, less the folders when it is a local path."""
    is_path = re.match(r"[/~.\\]|[A-Za-z]:[/\\]", model)
    return re.split(r"[/\\]", model.rstrip("/\\"))[-1] if is_path else model
