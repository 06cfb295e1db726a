"""Any server that speaks OpenAI's chat completions, over plain aiohttp: the SDK costs ten times the CPU per call."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import orjson

from evalkit.errors import JudgeError, excerpt
from evalkit.judges.chat import Chat, cut_off, failed
from evalkit.judges.faults import Fault, Rejected, Unreachable, Withheld, fault_for, retry_after
from evalkit.judges.hosted import HostedJudge, Settings, without_folders
from evalkit.judges.judge import Reply

if TYPE_CHECKING:
    import aiohttp

_OPENAI = "https://api.openai.com/v1"
_LARGEST_REPLY = 16 * 2**20
_SMALLEST_CONTEXT = 1024


class OpenAI(HostedJudge):
    """A judge at OpenAI or any compatible server: llama.cpp, Ollama, vLLM, OpenRouter, ...

    `base_url` defaults to `OPENAI_BASE_URL`, then to OpenAI. `OPENAI_API_KEY` is sent only to that default:
    another `base_url` gets the `api_key` you pass, or none. `extra` joins each request's body, such as
    `{"reasoning_effort": "low"}`. `Settings` lists the rest.

    >>> OpenAI("qwen3:8b", base_url="http://localhost:11434/v1", price=(0, 0))
    <judge openai/qwen3:8b>
    """

    _managed = frozenset(
        {"model", "messages", "stream", "n", "seed", "temperature", "max_tokens", "max_completion_tokens"}
    )

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        extra: Mapping[str, object] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        default = (os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        base_url = (base_url or default).rstrip("/")
        if api_key is None and base_url == default:
            api_key = os.environ.get("OPENAI_API_KEY")
        super().__init__(model, base_url, api_key, extra, **settings)
        self._endpoint = self._url._replace(path=f"{self._url.path.rstrip('/')}/chat/completions").geturl()
        self._address = self._url.netloc.rpartition("@")[2]
        # OpenAI has retired max_tokens, and many other servers know nothing else.
        self._room_name = "max_completion_tokens" if base_url == _OPENAI else "max_tokens"
        self._http: aiohttp.ClientSession | None = None

    @property
    def source(self) -> object:
        return [self._address, self._url.path, self.model, self.extra]

    async def _close(self) -> None:
        if self._http:
            await self._http.close()

    async def complete(self, chat: Chat) -> Reply[str]:
        room_name = self._room_name
        body = {"model": self.model, "messages": chat.messages, room_name: chat.room}
        if chat.temperature is not None:
            body["temperature"] = chat.temperature
        if chat.seed is not None:
            body["seed"] = chat.seed
        if chat.schema:
            schema = {"name": "reply", "strict": True, "schema": chat.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif chat.json:
            body["response_format"] = {"type": "json_object"}
        try:
            answer = await self._post({**body, **self.extra, **chat.settings})
        except Rejected as fault:
            if room_name == "max_tokens" and "use 'max_completion_tokens'" in str(fault).lower():
                self._room_name = "max_completion_tokens"
                return await self.complete(chat)
            raise
        try:
            return self._read(chat, answer)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Fault(f"The server's reply is no chat completion: {excerpt(self._scrub(str(answer)))}") from None

    def _read(self, chat: Chat, answer: Any) -> Reply[str]:
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        tokens = [usage.get("prompt_tokens"), usage.get("completion_tokens")]
        read, written = (None if count is None else int(count) for count in tokens)
        if read is not None and written is not None:
            # Some services count thinking only in the total.
            written = max(written, int(usage.get("total_tokens") or 0) - read)
        reply = Reply(content, read, written, without_folders(answer.get("model") or "") or None)
        if read and _was_shortened(chat, read, answer.get("system_fingerprint") == "fp_ollama"):
            size = sum(len(message["content"]) for message in chat.messages)
            cause = f"At {size:,} characters, this row is too long for the judge: the server read only {read:,} tokens"
            raise failed(Withheld(f"{cause}. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH)"), reply)
        if finish == "content_filter" or message.get("refusal"):
            cause = excerpt(message.get("refusal") or "its safety filter blocked the reply")
            raise failed(Withheld(f"The judge declined this row: {cause}"), reply)
        if finish == "length":
            raise cut_off(chat, reply)
        if finish in ("error", "abort"):
            raise Fault("The judge's server failed in the middle of the reply")
        return reply

    async def _post(self, body: Mapping[str, object]) -> Any:
        import aiohttp

        self._http = self._http or self._connect()
        try:
            # A redirect would send the rows to a host that the user never named.
            async with self._http.post(self._endpoint, data=orjson.dumps(body), allow_redirects=False) as response:
                content = bytearray()
                while chunk := await response.content.readany():
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        raise Rejected(f"The judge's reply is over {_LARGEST_REPLY // 2**20} MB")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            cause = f"proxy: HTTP {error.status}" if isinstance(error, aiohttp.ClientHttpProxyError) else str(error)
            raise Unreachable(f"Nothing answers at {self._address} ({self._scrub(cause)})") from None
        except aiohttp.ClientError as error:
            raise Fault(f"The connection to the judge was dropped ({type(error).__name__})") from None
        try:
            answer = orjson.loads(content)
        except orjson.JSONDecodeError:
            answer = content.decode(errors="replace")
        error_body = answer.get("error") if isinstance(answer, dict) else None
        if response.status == 200 and not error_body:
            return answer
        details = error_body or answer
        fields = details if isinstance(details, dict) else {}
        status = response.status
        if status == 200:  # OpenRouter reports a failure that follows its headers in the body.
            status = fields["code"] if isinstance(fields.get("code"), int) else 502
        message = self._scrub(str(fields.get("message") or details or response.reason))
        raise fault_for(status, message, str(details), retry_after(response.headers.get("Retry-After")))

    def _connect(self) -> "aiohttp.ClientSession":
        from urllib.request import getproxies, proxy_bypass

        import aiohttp

        if self._address == "api.openai.com" and not self._key:
            raise JudgeError("OpenAI needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
        headers = {"Content-Type": "application/json"}
        if self._key and not self._url.username:
            headers["Authorization"] = f"Bearer {self._key}"
        # aiohttp's trust_env would look the proxy up again, on a thread, for every request.
        direct = self._on_this_machine or proxy_bypass(self._address)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=headers,
            proxy=None if direct else getproxies().get(self._url.scheme),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


def _was_shortened(chat: Chat, tokens_read: int, ollama: bool) -> bool:
    """Ollama cuts a prompt down to its context without an error, so only the token count gives that away."""
    if tokens_read < _SMALLEST_CONTEXT:
        return False
    words = sum(len(message["content"].split()) for message in chat.messages)
    return tokens_read < 0.9 * words or (ollama and tokens_read.bit_count() == 1)
