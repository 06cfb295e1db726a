import asyncio
import threading
from functools import partial

import pytest

import evalkit as ek
from evalkit.judges import Function
from evalkit.judges.gateway import Gateway
from evalkit.judges.questions import Generate
from tests.judges.ratings import error, rate, scores
from tests.servers import Text


def say(choice, prompt=""):
    return f'{{"reason": "Fine.", "choice": "{choice}"}}'


async def say_four(prompt):
    return say(4)


@pytest.mark.parametrize("judge", [partial(say, 4), say_four, lambda prompt: say_four(prompt)])
def test_any_callable_is_a_judge_and_is_not_cached(judge):
    rate(3, judge=judge)
    result = rate(3, judge=judge)
    assert (scores(result), result.usage.calls, result.usage.cost) == ([4] * 3, 3, None)


def test_a_version_turns_caching_on_and_joins_the_key():
    calls = [rate(judge=Function(say_four, version=version)).usage.calls for version in (1, 1, 2)]
    assert calls == [1, 0, 1]


def test_unnamed_functions_with_one_version_share_no_answers():
    judges = [lambda prompt: say(1), lambda prompt: say(2), partial(say, 3), partial(say, 4)]
    assert [scores(rate(judge=Function(judge, version="1")))[0] for judge in judges] == [1, 2, 3, 4]


def test_sync_calls_run_side_by_side():
    together = threading.Barrier(8)
    assert scores(rate(8, judge=lambda prompt: say(1 + 0 * together.wait(20)))) == [1] * 8


@pytest.mark.parametrize("raised", [ValueError("no"), SystemExit("no"), StopIteration("no")])
def test_an_exception_fails_its_row(raised):
    def judge(prompt):
        if "Question 0" in prompt:
            raise raised
        return say(3)

    result = rate(2, judge=judge)
    assert type(raised).__name__ in error(result)
    assert scores(result)[1] == 3


def test_something_other_than_text_fails_its_row():
    assert "returned a dict, not text" in error(rate(judge=lambda prompt: {"choice": "5"}))


def test_an_sdks_status_code_says_whether_to_retry_or_stop():
    def failing_with(*statuses):
        left = list(statuses)

        def judge(prompt):
            if left:
                raise type("APIError", (Exception,), {"status_code": left.pop()})()
            return say(2)

        return judge

    assert scores(rate(judge=failing_with(500, 429))) == [2]
    with pytest.raises(ek.JudgeError, match="credentials"):
        rate(judge=failing_with(401))


def test_an_async_judge_that_waits_for_a_run_gets_an_error_and_no_deadlock():
    async def judge(prompt):
        return rate(judge=say_four)

    assert "cannot wait for another run" in error(rate(judge=judge))


@pytest.mark.parametrize("protocol", ["judge", "gemini"])
def test_generation_keeps_roles_settings_and_a_reply_cut_at_its_own_limit(server, protocol):
    messages = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": "<|Count|>"})

    async def ask(sample):
        async with Gateway(getattr(server, protocol)()) as gateway:
            return await gateway.generate(Generate(messages, {"max_tokens": 1, "stop": "."}), sample)

    server.fault = lambda request: Text(str(request.repeat), "length")
    assert [asyncio.run(ask(sample)).text for sample in (0, 1, 0)] == ["0", "1", "0"]
    body = server.requests[0].body
    assert server.requests[0].prompt == "Be brief.\n<|Count|>"
    assert (body.get("max_tokens") or body["generationConfig"]["maxOutputTokens"]) == 1
    assert (body.get("stop") or body["generationConfig"]["stopSequences"][0]) == "."
