"""Servers that fail, refuse and differ, through the OpenAI-compatible judge."""

import pickle
import random
import socket
import time

import pytest
from aiohttp import web

import evalkit as ek
from evalkit.judges import OpenAI, caller, resolve_judge
from tests.judges.ratings import by_number, error, expected, number, rate, scores
from tests.servers import DROP, KEY, STALL, Server, Status, Text

FOUR = Text('{"reason": "Warm.", "choice": "4"}')


@pytest.fixture
def _hasty(monkeypatch):
    monkeypatch.setattr(caller, "_FIRST_BACKOFF", 0.0001)


def test_the_request_follows_the_chat_completions_api(server):
    result = rate(judge=server.judge("m", extra={"reasoning_effort": "low"}))
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (request.body["model"], request.body["reasoning_effort"]) == ("m", "low")
    assert request.body["response_format"]["json_schema"]["strict"]
    assert list(request.schema["properties"]) == request.schema["required"] == ["reason", "choice"]
    assert request.schema["properties"]["choice"] == {"type": "string", "enum": ["1", "2", "3", "4", "5"]}
    assert (result.judge, result.versions) == ("openai/m", ("scripted-1",))


@pytest.mark.usefixtures("_hasty")
def test_cut_off_replies_server_errors_and_drops_lose_no_row(server):
    faults = [Text('{"reason": "Wa', "length"), Status(500), DROP]

    def flaky(request):
        draw = random.Random(f"{number(request)} {request.repeat}").randrange(20)
        return faults[draw] if draw < len(faults) else None

    server.choose, server.fault = by_number, flaky
    result = rate(300)
    assert scores(result) == expected(300)
    assert result.usage.calls == len(server.requests) > 330


@pytest.mark.usefixtures("_hasty")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: Status(500, "Oops"), "HTTP 500: Oops"),
        (lambda: DROP, "dropped"),
        (lambda: web.Response(text="<html>Sign in</html>"), "no chat completion: <html>Sign in"),
        (lambda: web.json_response({"choices": []}), "no chat completion"),
        (lambda: web.json_response({"error": {"code": 502, "message": "Upstream"}}), "HTTP 502: Upstream"),
    ],
)
def test_a_lasting_fault_fails_only_its_row(server, fault, cause):
    server.fault = lambda request: fault() if number(request) == 0 else None
    result = rate(2)
    assert cause in error(result)
    assert (scores(result)[1], len(server.requests), result.partial) == (5, 7, False)


@pytest.mark.usefixtures("_hasty")
def test_an_outage_uses_up_no_rows_tries(server):
    arrivals = []

    def down_for_a_second(request):
        arrivals.append(time.monotonic())
        return Status(500) if len(arrivals) > 10 and arrivals[-1] - arrivals[10] < 1 else None

    server.fault = down_for_a_second
    assert scores(rate(200, cache=False)) == [5] * 200


@pytest.mark.parametrize("status", [Status(500, "It took too long"), Status(429, "Too many tokens, please wait")])
def test_a_passing_fault_is_not_taken_for_a_long_row(server, status):
    server.fault = lambda request: None if request.repeat else status
    assert scores(rate()) == [5]


def test_a_stalled_call_is_sent_again(server):
    server.fault = lambda request: STALL if (number(request), request.repeat) == (1, 0) else None
    assert scores(rate(3, judge=server.judge(timeout=0.5))) == [5] * 3
    server.fault = lambda request: STALL
    assert "did not reply within" in error(rate(judge=server.judge(timeout=0.02), cache=False))


def test_a_server_that_refuses_schemas_temperature_and_seeds_is_asked_without_them(server):
    def picky(request):
        body = request.body
        if "max_tokens" in body:
            return Status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        refused = [name for name in ("temperature", "seed", "response_format") if name in body]
        return Status(400, f"Unsupported parameter: '{refused[0]}'") if refused else FOUR

    server.fault = picky
    result = rate(10, concurrency=1)
    assert (scores(result), result.usage.calls, len(server.requests)) == ([4] * 10, 10, 15)


def test_plain_json_mode_is_the_first_fallback(server):
    server.fault = lambda request: Status(400, "json_schema is not supported") if request.schema else FOUR
    assert scores(rate()) == [4]
    assert server.requests[-1].body["response_format"] == {"type": "json_object"}


def test_a_thinking_model_gets_more_room_once_for_all_rows(server):
    server.fault = lambda request: Text(None, "length") if request.body["max_tokens"] < 10_000 else None
    assert scores(rate(30, concurrency=1)) == [5] * 30
    assert len(server.requests) == 31


def test_room_shrinks_to_what_replies_take_unless_it_is_set(server):
    rate(20, concurrency=1)
    assert [server.requests[at].body["max_tokens"] for at in (0, -1)] == [4096, 640]
    server.reset()
    rate(20, concurrency=1, judge=server.judge(max_tokens=99))
    assert {request.body["max_tokens"] for request in server.requests} == {99}


def test_a_short_context_takes_less_room_and_a_long_row_fails_with_its_size(server):
    def vllm(request):
        prompt, room = len(request.prompt) // 4, request.body["max_tokens"]
        asked = f"you requested {prompt + room} tokens ({prompt} in the messages, {room} in the completion)"
        too_long = Status(400, f"This model's maximum context length is 2048 tokens. However, {asked}.")
        return too_long if prompt + room > 2048 else None

    server.fault = vllm
    result = rate([{"prompt": "Hi", "response": "long " * 2000}, {"prompt": "Hi", "response": "Short"}])
    assert f"At {max(len(each.prompt) for each in server.requests):,} characters" in error(result)
    assert (scores(result)[1], result.usage.calls) == (5, 1)


@pytest.mark.parametrize(("words", "read", "by"), [(5000, 2050, None), (3500, 4096, "fp_ollama")])
def test_a_prompt_that_the_server_quietly_shortened_is_no_score(server, words, read, by):
    choice = {"message": {"content": FOUR.text}, "finish_reason": "stop"}
    body = {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": 9}, "system_fingerprint": by}
    server.fault = lambda request: web.json_response(body)
    assert f"read only {read:,} tokens" in error(rate([{"prompt": "Hi", "response": "long " * words}]))


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (Status(401, f"Incorrect API key provided: {KEY}, or sk-proj-ab********wxyz"), "credentials"),
        (Status(404, "The model `m` does not exist"), "model's name"),
        (Status(429, "You exceeded your current quota", error={"code": "insufficient_quota"}), "quota is spent"),
        (Status(429, "Rate limit reached on requests per day (RPD)"), "quota is spent"),
        (Status(429, "Slow down", {"Retry-After": "86400"}), "wait 86,400 s"),
        (Status(307, "Moved", {"Location": "/elsewhere"}), "base URL"),
    ],
)
def test_what_is_wrong_for_the_whole_run_raises_at_the_first_calls(server, status, said):
    server.fault = lambda request: status
    with pytest.raises(ek.JudgeError, match=said) as raised:
        rate(500)
    assert len(server.requests) <= 32
    assert KEY not in str(raised.value)
    assert "wxyz" not in str(raised.value)


def test_a_request_that_is_always_rejected_does_not_go_through_every_row(server):
    server.fault = lambda request: Status(400, "Unknown parameter: 'effort'")
    with pytest.raises(ek.JudgeError, match=r"first 100 questions all failed.*effort"):
        rate(1000)
    assert len(server.requests) < 200


def test_rows_that_always_fail_do_not_keep_a_second_run_from_its_result(server):
    server.fault = lambda request: Status(400) if number(request) >= 10 else None
    assert rate(150).summary["failed"][0] == rate(150).summary["failed"][0] == 140


def test_no_server_raises_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ek.JudgeError, match="Check that the server is running"):
            rate(3, judge=OpenAI("m", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1"))


def test_the_key_reaches_no_result_cache_or_repr(server, tmp_path):
    server.fault = lambda request: Status(400, f"Bad header Bearer {KEY}") if number(request) else None
    server.version = "/home/someone/models/small.gguf"
    judge = server.judge()
    result = rate(2, judge=judge, cache=tmp_path / "kept")
    result.save(tmp_path / "kept" / "result")
    assert "[hidden]" in error(result, 1)
    assert result.versions == ("small.gguf",)
    assert KEY not in repr(judge) + result.table.to_json() + judge.identity
    assert not any(KEY.encode() in path.read_bytes() for path in (tmp_path / "kept").iterdir())


def test_the_environments_key_goes_only_to_the_environments_server(server):
    with Server() as other:
        rate(judge=OpenAI("m", base_url=other.url))
    rate(judge="openai/m")
    assert "authorization" not in other.requests[0].headers
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_proxy_from_the_environment_is_used(server, monkeypatch):
    for name, value in {"http_proxy": server.root, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    with Server() as target:
        # A server on this machine is otherwise reached directly.
        monkeypatch.setattr(OpenAI, "_on_this_machine", False)
        assert scores(rate(judge=target.judge(price=(0, 0)))) == [5]
    assert (len(server.requests), len(target.requests)) == (1, 0)


def test_a_used_judge_still_pickles(server):
    judge = server.judge(requests_per_minute=60_000)
    rate(judge=judge)
    assert rate(judge=pickle.loads(pickle.dumps(judge))).usage.cached == 1


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: resolve_judge("gpt-4o"), "There is no judge 'gpt-4o'"),
        (lambda: resolve_judge("opnai/gpt-4o"), "Did you mean 'openai'"),
        (lambda: resolve_judge("gemini/"), "Name the model"),
        (lambda: resolve_judge(OpenAI), "cannot be a judge"),
        (lambda: OpenAI("m", base_url="localhost:8080"), "base URL must look like"),
        (lambda: OpenAI("m", api_key="one\ntwo"), "no key has"),
        (lambda: OpenAI("m", rpm=3), "no setting 'rpm'"),
        (lambda: OpenAI("m", requests_per_minute=0), "positive"),
        (lambda: OpenAI("m", temperature=0), "votes=1"),
        (lambda: OpenAI("m", price=0.15), "dollars per million"),
        (lambda: OpenAI("m", extra={"n": 3}), "cannot set 'n'"),
        (lambda: OpenAI("m", extra={"stop": {1, 2}}), "JSON"),
    ],
)
def test_a_judge_that_cannot_work_is_refused_with_the_fix(build, said):
    with pytest.raises(ek.InputError, match=said):
        ek.estimate([{"prompt": "Hi", "response": "Hi"}], ["fluency"], judge=build())


def test_a_key_in_the_environment_selects_no_judge(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    assert resolve_judge(None).embedded
