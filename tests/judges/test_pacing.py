import asyncio
import email.utils
import time

import pytest

import evalkit as ek
from evalkit.judges.faults import retry_after
from evalkit.judges.pacing import Rate
from tests.judges.ratings import by_number, expected, number, rate, scores
from tests.servers import Status


def test_concurrency_climbs_to_its_ceiling(server):
    server.latency = 0.3
    rate(500, cache=False)
    assert 64 < server.peak <= 128


def test_a_set_concurrency_is_never_passed(server):
    server.latency = 0.01
    rate(40, concurrency=3)
    assert server.peak == 3


@pytest.mark.parametrize("concurrency", [None, 64])
def test_a_limit_on_calls_in_flight_is_found_and_loses_no_row(server, concurrency):
    server.choose, server.latency, server.limit, server.retry_after = by_number, 0.1, 20, "0.5"
    result = rate(200, concurrency=concurrency)
    assert scores(result) == expected(200)
    assert result.usage.calls == len(server.answered) == 200
    assert len(server.requests) < 270


def test_nothing_is_sent_before_retry_after_is_over(server):
    arrivals = []

    def refuse_once(request):
        arrivals.append(time.monotonic())
        return Status(429, headers={"Retry-After": "0.4"}) if len(arrivals) == 1 else None

    server.fault = refuse_once
    assert scores(rate(5, concurrency=1)) == [5] * 5
    assert arrivals[1] - arrivals[0] >= 0.4


def test_a_spent_window_is_not_hammered_and_the_pace_recovers(server):
    closed_until = []

    def window(request):
        if len(server.requests) >= 50 and not closed_until:
            closed_until.append(time.monotonic() + 0.5)
        if closed_until and time.monotonic() < closed_until[0]:
            server.peak = 0
            return Status(429, headers={"Retry-After": "0.5"})
        return None

    server.latency, server.fault = 0.02, window
    assert scores(rate(300)) == [5] * 300
    assert len(server.requests) <= 300 + 128
    assert server.peak >= 8


def test_a_server_that_only_refuses_ends_the_run(server):
    server.fault = lambda request: Status(503, "Overloaded", {"Retry-After": "0"})
    with pytest.raises(ek.JudgeError, match=r"Overloaded.*answered nothing for 0\.3 s"):
        rate(judge=server.judge(timeout=0.3))
    assert len(server.requests) < 10


def test_one_row_that_is_always_refused_does_not_hold_up_the_others(server):
    server.fault = lambda request: Status(429, headers={"Retry-After": "0.05"}) if number(request) == 0 else None
    with pytest.warns(UserWarning, match="39 of 40 rows"):
        assert scores(rate(40, judge=server.judge(timeout=0.5)))[1:] == [5] * 39


def test_calls_queued_at_a_one_slot_server_do_not_time_out(server):
    server.slots, server.latency = 1, 0.05
    result = rate(40, judge=server.judge(timeout=0.8))
    assert (scores(result), len(server.requests)) == ([5] * 40, 40)


def test_a_server_slower_than_the_timeout_teaches_it_patience(server):
    server.latency = 0.3
    assert scores(rate(4, judge=server.judge(timeout=0.2), concurrency=1)) == [5] * 4
    assert len(server.requests) <= 4 + 2


@pytest.mark.parametrize("limits", [{"requests_per_minute": 1200}, {"tokens_per_minute": 200_000}])
def test_limits_per_minute_space_the_calls_of_every_run(server, limits):
    judge, started = server.judge(**limits), time.time()
    usage = rate(5, judge=judge, cache=False).usage + rate(5, judge=judge, cache=False).usage
    minutes = (time.time() - started) / 60
    used = usage.calls if "requests_per_minute" in limits else usage.input_tokens + usage.output_tokens
    assert 0.8 * used <= minutes * next(iter(limits.values()))


def test_tokens_beyond_the_estimate_delay_the_next_call():
    async def delay():
        limit = Rate(None, 600)
        await limit.delay(0)
        await limit.correct(600)
        return await limit.delay(0)

    assert 50 < asyncio.run(delay()) <= 60


def test_retry_after_as_seconds_a_date_or_nonsense():
    assert retry_after("7") == 7
    assert 80 < retry_after(email.utils.formatdate(time.time() + 100, usegmt=True)) <= 100
    assert [retry_after(header) for header in (None, "", "soon", "-1", "nan")] == [None] * 5


@pytest.mark.parametrize("wait", ["0.01", "0.7"])
def test_the_pace_recovers_after_a_server_refuses_again_and_again(server, wait):
    refusals = []

    def down_for_a_while(request):
        if len(server.requests) > 32 and (not refusals or time.monotonic() < refusals[0] + 2):
            refusals.append(time.monotonic())
            server.peak = 0
            return Status(503, headers={"Retry-After": wait})
        return None

    server.latency, server.fault = 0.02, down_for_a_while
    assert scores(rate(200, cache=False)) == [5] * 200
    assert server.peak >= 12
