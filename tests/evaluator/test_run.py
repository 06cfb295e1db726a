"""Watching, stopping and capping a run."""

import _thread
import asyncio
import threading
import time

import nbformat
import pytest
from nbclient import NotebookClient

import evalkit as ek
from evalkit.evaluator import run as runs
from tests.judges.ratings import TONE, error, number, rate, rows, scores
from tests.servers import STALL, Status, Text


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def gate(server, monkeypatch):
    """Rows from 10 on wait at the server until this is set."""
    monkeypatch.setattr(runs, "_GRACE", 0.05)
    opened = threading.Event()

    async def hold(request):
        while number(request) >= 10 and not opened.is_set():
            await asyncio.sleep(0.005)

    server.fault = hold
    yield opened
    opened.set()


def test_a_run_shows_its_progress_and_its_result_so_far(server, gate):
    run = ek.start(rows(20), [TONE], votes=1)
    until(lambda: run.progress.done == 10)
    partial = run.result
    assert (run.done, partial.partial, scores(partial)[:10]) == (False, True, [5] * 10)
    assert run.progress.seconds_left > 0
    with pytest.raises(TimeoutError, match="10/20 rows"):
        run.wait(timeout=0.01)
    gate.set()
    assert (scores(run.wait()), run.result.partial, run.done) == ([5] * 20, False, True)
    assert "still going" in error(partial, 19)


def test_cancel_starts_no_new_call_and_those_in_flight_still_reach_the_cache(server, gate):
    run = ek.start(rows(100), [TONE], votes=1, concurrency=4)
    until(lambda: len(server.requests) == 14 and run.progress.done == 10)
    run.cancel()
    with pytest.warns(UserWarning, match="cancelled.*10 of 100 rows"):
        result = run.wait()
    assert (result.partial, scores(result)[:10], result.usage.calls) == (True, [5] * 10, 14)
    assert "cancelled" in error(result, 10)
    gate.set()
    until(lambda: ek.estimate(rows(100), [TONE], votes=1).cached == 14)
    assert len(server.requests) == 14
    assert rate(100).usage.calls == 86


def test_an_interrupt_gives_the_partial_result(server, monkeypatch):
    def interrupt_at_the_sixth(request):
        if number(request) == 5:
            _thread.interrupt_main()
            return STALL
        return None

    monkeypatch.setattr(runs, "_GRACE", 0.05)
    server.fault = interrupt_at_the_sixth
    run = ek.start(rows(50), [TONE], votes=1, concurrency=1, cache=False)
    with pytest.warns(UserWarning, match="5 of 50 rows") as caught:
        result = run.wait()
    assert (scores(result)[:5], len(server.requests), caught[0].filename) == ([5] * 5, 6, __file__)


def test_cancel_ends_a_wait_for_a_rate_limit(server):
    server.fault = lambda request: Status(429, "Slow down", {"Retry-After": "170"})
    run = ek.start(rows(50), [TONE])
    until(lambda: "waiting: The judge is rate-limited" in str(run.progress))
    run.cancel()
    with pytest.warns(UserWarning, match="cancelled"):
        assert run.wait(timeout=60).usage.calls == 0


def test_it_works_inside_a_running_loop_and_can_be_awaited(server):
    async def main():
        return rate(2), await ek.start(rows(3), [TONE])

    blocking, awaited = asyncio.run(main())
    assert (scores(blocking), scores(awaited)) == ([5] * 2, [5] * 3)


def test_max_calls_holds_with_calls_in_flight_and_leaves_whole_rows(server):
    server.latency = 0.01
    server.choose = lambda request, item, options: options[request.repeat]
    with pytest.warns(UserWarning, match="max_calls=310"):
        result = rate(100, votes=5, max_calls=310, concurrency=8)
    assert result.usage.calls == len(server.requests) == 310
    assert result.partial
    assert result.summary["scored"][0] >= 55


def test_max_cost_holds_even_when_every_reply_fills_its_room(server):
    def long_winded(request):
        return Text(server.answer(request).ljust(4 * request.body["max_tokens"]))

    server.latency, server.fault = 0.01, long_winded
    with pytest.warns(UserWarning, match="max_cost=0.05"):
        result = rate(100, judge=server.judge(price=(1, 2), max_tokens=1000), max_cost=0.05)
    billed = sum(len(request.prompt) // 4 * 1 + 1000 * 2 for request in server.requests) / 1e6
    assert result.usage.cost == pytest.approx(billed)
    assert 0.045 < billed <= 0.05


def test_refused_calls_use_up_no_cap(server):
    server.fault = lambda request: None if request.repeat else Status(429, headers={"Retry-After": "0"})
    assert scores(rate(5, max_calls=5)) == [5] * 5


def test_after_a_stop_cached_rows_are_still_scored(server):
    rate(rows(1000)[990:])
    server.fault = lambda request: Status(402, "Out of credit") if number(request) >= 5 else None
    with pytest.warns(UserWarning, match="15 of 1,000 rows"):
        assert scores(rate(1000, concurrency=1))[990:] == [5] * 10


def test_a_terminal_shows_progress_unless_it_is_off(server, capsys, monkeypatch):
    monkeypatch.setattr(runs, "_QUIET_START", 0)
    rate(2)
    capsys.readouterr()
    server.latency, server.fault = 0.3, lambda request: Status(400) if number(request) == 2 else None
    rate(6, judge=server.judge(price=(100, 100)))
    assert "6/6 rows, 1 failed, 3 calls, 2 cached, $0.0" in capsys.readouterr().err
    rate(8, progress=False)
    assert capsys.readouterr().err == ""


def test_a_notebook_shows_progress_and_keeps_none_of_it(server, request):
    server.latency, shown = 0.4, []

    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            if "display_data" in message["msg_type"]:
                shown.append(message["content"]["data"].get("text/plain", ""))
            return super().process_message(message, *rest)

    cell = nbformat.v4.new_code_cell("from tests.judges.ratings import *\nresult = rate(4, concurrency=1)")
    Watching(
        nbformat.v4.new_notebook(cells=[cell]), resources={"metadata": {"path": request.config.rootpath}}
    ).execute()
    assert any("/4 rows" in line and " left" in line for line in shown)
    assert not any(text for output in cell.outputs for text in output["data"].values())
