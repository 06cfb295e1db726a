"""A scripted judge on loopback that speaks OpenAI's chat completions and Gemini's generateContent.

    with Server() as server:
        server.choose = lambda request, item, options: "1" if "rude" in request.material["response"] else "5"
        ek.evaluate(rows, ["fluency"], judge=server.judge())
        assert len(server.requests) == 3

Left alone, it fills in each request's JSON schema with the last (best) option.
"""

import asyncio
import inspect
import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field

from aiohttp import web

from evalkit.judges import Gemini, OpenAI

KEY = "dummy-key-for-tests"
CHECKLIST = ["Answers the question.", "Is written clearly."]


@dataclass
class Request:
    """One request, in either protocol."""

    path: str
    headers: dict
    body: dict
    prompt: str
    schema: dict | None
    repeat: int = 0
    """How many earlier requests had this prompt: other votes, and retries."""

    @property
    def material(self):
        """Each fenced text by name, the items (`item_1`, ...) among them."""
        return dict(re.findall(r'<material name="(.*?)">\n(.*?)\n</material>', self.prompt, re.DOTALL))

    @property
    def items(self):
        return [text for name, text in self.material.items() if re.fullmatch(r"item_\d+", name)]


@dataclass
class Text:
    """Reply with exactly this text. `finish` is "stop", "length" or "content_filter"."""

    text: str | None
    finish: str = "stop"


@dataclass
class Status:
    """Fail with this HTTP status. `error` joins the body's error object."""

    code: int
    message: str = "Scripted failure"
    headers: dict = field(default_factory=dict)
    error: dict = field(default_factory=dict)


DROP = "drop the connection"
STALL = "never reply"


class Server:
    """Set these, at any time:

    - `choose(request, item, options)` returns an option. `item` is "" for a rating or a pairwise question.
    - `write(request)` returns a list or a text for a question that asks for one, or the reply to plain chat.
    - `fault(request)` returns None, a `Text`, a `Status`, an aiohttp response, `DROP` or `STALL`. It may be async.
    - `latency` in seconds; `limit`, the calls in flight above which it answers 429; `slots`, those served at once.
    - `version`, the model version that it reports.

    Read `requests`, `answered` (those that got HTTP 200) and `peak` (the most in flight).
    """

    def __init__(self, *, choose=None, write=None, fault=None, latency=0.0, limit=None, slots=None):
        self.choose, self.write, self.fault = choose, write, fault
        self.latency, self.limit, self.slots = latency, limit, slots
        self.version, self.retry_after = "scripted-1", "0.05"
        self.requests, self.answered = [], []
        self.peak = self.active = 0
        self._repeats = Counter()
        self._queue = None

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def env(self):
        """Environment variables that make this server the default judge, and that of any "gemini/..." name."""
        return {
            "EVALKIT_JUDGE": "openai/scripted",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.root,
            "GOOGLE_VERTEX_BASE_URL": self.root,
            "GOOGLE_API_KEY": KEY,
            "GOOGLE_GENAI_USE_ENTERPRISE": "false",
        }

    def judge(self, model="scripted", **settings):
        return OpenAI(model, **{"base_url": self.url, "api_key": KEY, **settings})

    def gemini(self, model="scripted", **settings):
        return Gemini(model, **{"base_url": self.root, "api_key": KEY, **settings})

    def reset(self):
        """Forget the requests so far."""
        self.requests, self.answered, self.peak = [], [], 0
        self._repeats.clear()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.post("/{path:.*}", self._handle)])
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"

    async def _handle(self, http):
        request = _read(http, await http.json())
        request.repeat = self._repeats[request.prompt]
        self._repeats[request.prompt] += 1
        self.requests.append(request)
        if self.limit and self.active >= self.limit:
            return _failure(Status(429, "Rate limit reached", {"Retry-After": self.retry_after}))
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            reply = await self._reply(request)
        except Exception as error:  # A mistake in the script should end the run at once, and show.
            reply = Status(404, f"The test's script raised {error!r}")
        finally:
            self.active -= 1
        if reply is DROP:
            http.transport.abort()
            return web.Response()
        if isinstance(reply, Status):
            return _failure(reply)
        if isinstance(reply, Text):
            self.answered.append(request)
            return web.json_response((_gemini if "contents" in request.body else _openai)(request, reply, self.version))
        return reply

    async def _reply(self, request):
        if self.slots:
            self._queue = self._queue or asyncio.Semaphore(self.slots)
            async with self._queue:
                await asyncio.sleep(self.latency)
        elif self.latency:
            await asyncio.sleep(self.latency)
        fault = self.fault and self.fault(request)
        fault = await fault if inspect.isawaitable(fault) else fault
        if fault is STALL:
            await asyncio.Event().wait()
        return Text(self.answer(request)) if fault is None else fault

    def answer(self, request):
        """The text of a sound reply to `request`."""
        written = self.write or (lambda _: None)
        if request.schema is None:
            return written(request) or "A scripted reply."
        properties = request.schema["properties"]
        if "items" in properties or "text" in properties:
            name, default = ("items", CHECKLIST) if "items" in properties else ("text", "A scripted text.")
            return json.dumps({name: default if (value := written(request)) is None else value})
        if "choice" in properties:
            return json.dumps(self._verdict(request, "", request.schema))
        material = request.material
        return json.dumps({name: self._verdict(request, material[name], each) for name, each in properties.items()})

    def _verdict(self, request, item, schema):
        options = schema["properties"]["choice"]["enum"]
        choice = self.choose(request, item, options) if self.choose else options[-1]
        return {"reason": f"Scripted reason for {choice}.", "choice": str(choice)}


def _read(http, body):
    if "contents" in body:
        turns = [body.get("systemInstruction", {"parts": []}), *body["contents"]]
        texts = [part["text"] for turn in turns for part in turn["parts"]]
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
    else:
        texts = [message["content"] for message in body["messages"]]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return Request(http.path_qs, {k.lower(): v for k, v in http.headers.items()}, body, "\n".join(texts), schema)


def _failure(status):
    error = {"code": status.code, "message": status.message, **status.error}
    return web.json_response({"error": error}, status=status.code, headers=status.headers)


def _openai(request, reply, version):
    choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": reply.finish}
    usage = {"prompt_tokens": len(request.prompt) // 4, "completion_tokens": len(reply.text or "") // 4}
    return {"object": "chat.completion", "model": version, "choices": [choice], "usage": usage}


def _gemini(request, reply, version):
    finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}.get(reply.finish, reply.finish)
    content = {"role": "model"} | ({} if reply.text is None else {"parts": [{"text": reply.text}]})
    usage = {"promptTokenCount": len(request.prompt) // 4, "candidatesTokenCount": len(reply.text or "") // 4}
    candidates = [{"content": content, "finishReason": finish}]
    return {"candidates": candidates, "usageMetadata": usage, "modelVersion": version}
