"""Gemini through the real SDK. Every client has explicit dummy credentials and a loopback address."""

import pytest
from aiohttp import web
from google.oauth2.credentials import Credentials

import evalkit as ek
from evalkit.judges import Gemini
from tests.judges.ratings import by_number, error, expected, number, rate, scores
from tests.servers import DROP, KEY, Status, Text


def quota(name, delay):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": name}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    return Status(429, "You exceeded your current quota", error={"status": "RESOURCE_EXHAUSTED", "details": details})


def test_by_api_key(server):
    server.choose = by_number
    result = rate(5, judge="gemini/gemini-2.5-flash")
    request = server.requests[0]
    assert scores(result) == expected(5)
    assert request.path.endswith("/models/gemini-2.5-flash:generateContent")
    assert request.headers["x-goog-api-key"] == KEY
    assert request.body["generationConfig"]["responseMimeType"] == "application/json"
    assert list(request.schema["properties"]) == ["reason", "choice"]
    assert (result.judge, result.versions) == ("gemini/gemini-2.5-flash", ("scripted-1",))


def test_by_vertex_project(server):
    judge = Gemini("m", project="p", location="europe-west4", credentials=Credentials("token"), base_url=server.root)
    assert scores(rate(judge=judge)) == [5]
    (request,) = server.requests
    assert request.path == "/v1beta1/projects/p/locations/europe-west4/publishers/google/models/m:generateContent"
    assert request.headers["authorization"] == "Bearer token"
    assert "x-goog-api-key" not in request.headers


def test_without_a_key_it_says_how_to_give_one(server, monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY")
    with pytest.raises(ek.JudgeError, match="Set GEMINI_API_KEY"):
        rate(judge="gemini/m")


def test_a_bad_key_raises(server):
    reason = {"status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}
    server.fault = lambda request: Status(400, f"API key not valid: {KEY}", error=reason)
    with pytest.raises(ek.JudgeError, match=r"credentials.*\[hidden\]"):
        rate(3, judge=server.gemini())


def test_faults_are_retried_by_the_gateway_alone(server):
    faults = [quota("GenerateRequestsPerMinutePerProjectPerModel", "0.01s"), Status(500), DROP, Text(None, "length")]
    faults += [Text('{"reason": "', "RECITATION"), web.Response(text="<html>")]
    server.fault = lambda request: None if request.repeat else faults[number(request)]
    assert scores(rate(len(faults), judge=server.gemini())) == [5] * len(faults)
    assert len(server.requests) == 2 * len(faults)


def test_retry_info_is_read(server):
    server.fault = lambda request: quota("GenerateRequestsPerMinutePerProjectPerModel", "4321s")
    with pytest.raises(ek.JudgeError, match="wait 4,321 s"):
        rate(judge=server.gemini())


def test_a_spent_daily_quota_stops_the_run_and_keeps_what_is_done(server):
    spent = quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "7s")
    server.fault = lambda request: spent if len(server.requests) > 10 else None
    with pytest.warns(UserWarning, match="quota is spent.*10 of 40 rows"):
        result = rate(40, judge=server.gemini(), concurrency=1)
    assert (result.partial, scores(result)[:10], len(server.requests)) == (True, [5] * 10, 11)
    assert "quota is spent" in error(result, 39)
    server.fault = None
    assert rate(40, judge=server.gemini()).usage.calls == 30


def test_a_blocked_prompt_fails_its_row(server):
    server.fault = lambda request: web.json_response({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    assert "PROHIBITED_CONTENT" in error(rate(judge=server.gemini()))
    assert len(server.requests) == 1


def test_thinking_is_paid_for_but_not_read(server):
    parts = [{"text": '{"reason": "", "choice": "1"}', "thought": True}, {"text": '{"reason": "", "choice": "4"}'}]
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "thoughtsTokenCount": 380}
    body = {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}
    server.fault = lambda request: web.json_response(body)
    thinking = {"thinking_config": {"thinking_level": "LOW"}}
    result = rate(judge=server.gemini("gemini-2.5-flash", extra=thinking))
    assert (scores(result), result.usage.output_tokens) == ([4], 400)
    assert result.usage.cost == pytest.approx((100 * 0.30 + 400 * 2.50) / 1e6)  # Google's list price.
    assert "LOW" in str(server.requests[0].body["generationConfig"]["thinkingConfig"])


def test_a_model_without_json_mode_is_asked_in_plain_text(server):
    def gemma(request):
        wants_json = "responseMimeType" in request.body["generationConfig"]
        return Status(400, "JSON mode is not enabled for m") if wants_json else Text('{"reason": "", "choice": "2"}')

    server.fault = gemma
    assert scores(rate(judge=server.gemini())) == [2]


def test_a_setting_that_the_sdk_lacks_raises(server):
    with pytest.raises(ek.JudgeError, match="'thinking'"):
        rate(judge=server.gemini(extra={"thinking": 1}))
