"""Gemini, by API key or by Vertex AI project, through google-genai."""

import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from evalkit.errors import InputError, JudgeError, excerpt
from evalkit.judges.chat import Chat, cut_off, failed
from evalkit.judges.faults import Fault, Unreachable, Unreadable, Withheld, fault_for, retry_after
from evalkit.judges.hosted import HostedJudge, Settings
from evalkit.judges.judge import Reply

if TYPE_CHECKING:
    from google import genai
    from google.auth.credentials import Credentials

_GEMINI = "https://generativelanguage.googleapis.com"
_FILTERS = {"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"}


class Gemini(HostedJudge):
    """A Gemini judge.

    `api_key` defaults to `GOOGLE_API_KEY`, then `GEMINI_API_KEY`. `project` selects Vertex AI, with
    `credentials` or else Google's default ones, and so does `GOOGLE_GENAI_USE_VERTEXAI`. `extra` joins each
    request's `GenerateContentConfig`, such as `{"thinking_config": {"thinking_level": "LOW"}}`.
    `Settings` lists the rest.

    >>> Gemini("gemini-flash-latest", requests_per_minute=1000)
    <judge gemini/gemini-flash-latest>
    """

    _managed = frozenset({"candidate_count", "seed", "temperature", "max_output_tokens", "http_options"})

    def __init__(
        self,
        model: str,
        *,
        api_key: str | None = None,
        project: str | None = None,
        location: str | None = None,
        credentials: "Credentials | None" = None,
        base_url: str | None = None,
        extra: Mapping[str, object] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if api_key and (project or credentials):
            raise InputError("Give Gemini an api_key or a Vertex AI project, not both.")
        env = os.environ.get
        switch = env("GOOGLE_GENAI_USE_ENTERPRISE") or env("GOOGLE_GENAI_USE_VERTEXAI") or ""
        self._vertex = bool(project or credentials) or switch.lower() in ("1", "true")
        self.project = project or (env("GOOGLE_CLOUD_PROJECT") if self._vertex and not api_key else None)
        if credentials and not self.project:  # The SDK would look for one in the default credentials.
            raise InputError("Vertex AI credentials need a project. Pass project=, or set GOOGLE_CLOUD_PROJECT.")
        self.location = (location or env("GOOGLE_CLOUD_LOCATION") or "global") if self.project else None
        if not self.project:
            api_key = api_key or env("GOOGLE_API_KEY") or env("GEMINI_API_KEY")
        base_url = base_url or env("GOOGLE_VERTEX_BASE_URL" if self._vertex else "GOOGLE_GEMINI_BASE_URL")
        super().__init__(model, base_url, api_key, extra, **settings)
        self._credentials = credentials
        self._client: genai.Client | None = None

    @property
    def source(self) -> object:
        return ["vertex" if self._vertex else "gemini", self._url.geturl(), self.model, self.extra]

    @property
    def _price_list(self) -> str:
        return _GEMINI

    async def _close(self) -> None:
        if self._client:
            await self._client.aio.aclose()
            self._client.close()

    async def complete(self, chat: Chat) -> Reply[str]:
        import aiohttp
        from google.auth import exceptions as auth
        from google.genai import errors

        self._client = self._client or self._connect()
        contents: Any = [
            {"role": "model" if message["role"] == "assistant" else "user", "parts": [{"text": message["content"]}]}
            for message in chat.messages
            if message["role"] != "system"
        ]
        config = self._config(chat)
        try:
            answer = await self._client.aio.models.generate_content(model=self.model, contents=contents, config=config)
        except errors.APIError as error:
            details = json.dumps(error.details, default=str)
            delay = re.search(r'"retryDelay": "([\d.]+)s"', details)
            header = getattr(error.response, "headers", {}).get("Retry-After")
            wait = retry_after(delay[1] if delay else header)
            raise fault_for(error.code, self._scrub(str(error.message or details)), details, wait) from None
        except (aiohttp.ClientConnectorError, auth.TransportError) as error:
            raise Unreachable(f"Gemini cannot be reached ({excerpt(self._scrub(str(error)))})") from None
        except auth.GoogleAuthError as error:
            raise JudgeError(f"Google's credentials cannot be used: {excerpt(self._scrub(str(error)), 400)}") from None
        except (aiohttp.ClientError, OSError, json.JSONDecodeError, errors.UnknownApiResponseError) as error:
            raise Fault(f"The connection to the judge was dropped ({type(error).__name__})") from None
        return _read(chat, answer)

    def _config(self, chat: Chat) -> "genai.types.GenerateContentConfig":
        from google.genai import types
        from pydantic import ValidationError

        settings = dict(chat.settings)
        if stop := settings.pop("stop", None):
            settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        if settings.pop("response_format", {"type": "text"}) != {"type": "text"}:
            settings["response_mime_type"] = "application/json"
        config = {
            "system_instruction": [each["content"] for each in chat.messages if each["role"] == "system"] or None,
            "temperature": chat.temperature,
            "seed": chat.seed,
            "max_output_tokens": chat.room,
            "response_mime_type": "application/json" if chat.json else None,
            "response_json_schema": chat.schema,
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,  # It would send billed requests that no cap sees.
        }
        try:
            return types.GenerateContentConfig.model_validate(config | self.extra | settings)
        except ValidationError as error:
            first = error.errors()[0]
            raise JudgeError(f"Gemini cannot take the setting {first['loc'][0]!r}: {first['msg']}.") from None

    def _connect(self) -> "genai.Client":
        from google import genai

        if not (self._key or self.project):
            raise JudgeError("Gemini needs a key. Set GEMINI_API_KEY, or pass project= to use Vertex AI.")
        # The SDK's own retries ignore the wait that the server asks for.
        once = genai.types.HttpRetryOptions(attempts=1)
        return genai.Client(
            vertexai=self._vertex,
            api_key=self._key or None,
            project=self.project,
            location=self.location,
            credentials=self._credentials,
            http_options=genai.types.HttpOptions(base_url=self._url.geturl() or None, retry_options=once),
        )


def _read(chat: Chat, answer: "genai.types.GenerateContentResponse") -> Reply[str]:
    candidate = answer.candidates[0] if answer.candidates else None
    parts = (candidate and candidate.content and candidate.content.parts) or []
    text = "".join(part.text or "" for part in parts if not part.thought)
    usage = answer.usage_metadata
    # Thinking is billed as output, but counted apart.
    written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0) if usage else None
    reply = Reply(text, usage.prompt_token_count if usage else None, written, answer.model_version)
    if answer.prompt_feedback and (block := answer.prompt_feedback.block_reason):
        raise failed(Withheld(f"Gemini's safety filter blocked this row ({block.value})"), reply)
    finish = candidate.finish_reason.value if candidate and candidate.finish_reason else "no reason given"
    if finish == "STOP":
        return reply
    if finish in ("MAX_TOKENS", "CONTINUATION"):
        raise cut_off(chat, reply)
    if finish in _FILTERS:
        raise failed(Withheld(f"Gemini's safety filter blocked the reply ({finish})"), reply)
    raise failed(Unreadable(f"Gemini stopped before the end of its reply ({finish})"), reply)
