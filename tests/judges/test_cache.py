import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import evalkit as ek
from evalkit import types
from evalkit.judges import Cache, Function, cache
from evalkit.judges.gateway import Gateway
from evalkit.judges.questions import Choose
from tests.judges.ratings import TONE, by_number, expected, number, rate, rows, scores
from tests.servers import STALL, Server, Status

ROOT = Path(__file__).parents[2]


def in_a_process(code):
    prelude = "import json, os, resource; from tests.judges.ratings import *\n"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", prelude + code], cwd=ROOT, text=True, **pipes)


def test_only_what_is_new_is_paid_for(server):
    server.choose = by_number
    first, data = rate(20), rows(25)
    again = rate(20)
    assert (again.usage.calls, again.usage.cached, again.usage.cost) == (0, 20, 0)
    assert again.table.equals(first.table)
    assert again.versions == ("scripted-1",)
    extended = rate(data[::-1])
    assert (extended.usage.calls, scores(extended)) == (5, expected(25)[::-1])
    data[3]["response"] += " Edited."
    assert rate(data).usage.calls == 1
    assert rate(data, votes=5).usage.calls == 2 * 25
    assert len(server.requests) == 20 + 5 + 1 + 50


def test_whatever_could_change_an_answer_is_in_the_key(server):
    rate()
    with Server() as other:
        judges = [
            other.judge(),
            server.judge("other"),
            server.judge(temperature=0.5),
            server.judge(extra={"top_p": 0.5}),
        ]
        assert [rate(judge=judge).usage.calls for judge in judges] == [1] * 4
    assert rate(replicate=1).usage.calls == rate(cache=False).usage.calls == 1
    assert ek.evaluate(rows(1), [TONE.replace(guidelines="Is brief.")], votes=1).usage.calls == 1
    assert rate(judge=server.judge(api_key="another-key", timeout=5, price=(1, 1))).usage.calls == 0


def test_editing_a_guideline_pays_only_for_its_item(server):
    def check(*guidelines):
        server.reset()
        ek.evaluate(rows(3), [types.Metric(name="general_quality", guidelines=guidelines)], votes=1)
        return [request.items for request in server.requests]

    check("Sounds kind.", "Sounds sure.")
    assert check("Sounds kind.", "Sounds calm.") == [["Sounds calm."]] * 3
    assert check("Sounds calm.") == []


def test_identical_questions_in_flight_share_a_call(server):
    result = rate(rows(2) * 10, cache=False, votes=5)
    assert (len(server.requests), scores(result)) == (6, [5] * 20)


def test_candidates_share_a_checklist_without_a_cache(server):
    server.write = lambda request: [f"Feels right, take {request.repeat}."]
    candidates = {name: [{**row, "response": name} for row in rows(300)] for name in "ab"}
    table = ek.evaluate(candidates, ["general_quality"], votes=1, cache=False).table
    assert {items[0]["text"] for items in table["general_quality/items"]} == {"Feels right, take 0."}


def test_a_second_run_retries_only_the_failures(server):
    server.fault = lambda request: Status(400) if number(request) == 2 else None
    rate(5)
    server.fault = None
    assert rate(5).usage.calls == 1


def test_mixed_model_versions_are_announced(server):
    rate(1)
    server.version = "scripted-2"
    with pytest.warns(UserWarning, match="scripted-1, scripted-2"):
        assert rate(2).versions == ("scripted-1", "scripted-2")


def test_after_a_kill_only_calls_in_flight_are_paid_again(server):
    all_stalled = threading.Event()

    def stall_halfway(request):
        if len(server.requests) == 50 + 8:
            all_stalled.set()
        return STALL if len(server.requests) > 50 else None

    server.fault = stall_halfway
    with in_a_process("rate(100, concurrency=8)") as child:
        try:
            assert all_stalled.wait(60)
        finally:
            child.kill()
    server.fault = None
    assert 50 <= rate(100).usage.calls <= 50 + 8


def test_two_runs_at_once_agree_because_the_first_write_wins(server):
    both = asyncio.Barrier(2)

    async def together(request):
        await both.wait()

    server.choose, server.fault = lambda request, item, options: options[request.repeat], together
    runs = [ek.start(rows(1), [TONE], votes=1) for _ in range(2)]
    assert scores(runs[0].wait()) == scores(runs[1].wait()) == scores(rate())
    assert len(server.requests) == 2


def test_it_is_private_and_can_be_inspected_and_cleared(server):
    store = Cache()
    assert (store.summary().empty, store.clear(), store.path.exists()) == (True, 0, False)
    rate(3, judge=server.judge("a"))
    rate(2, judge=server.judge("b"))
    assert (store.path.stat().st_mode & 0o777, store.folder.stat().st_mode & 0o777) == (0o600, 0o700)
    assert store.summary()[["judge", "answers"]].to_numpy().tolist() == [["openai/a", 3], ["openai/b", 2]]
    assert (store.clear(older_than_days=1), store.clear("openai/a"), store.clear()) == (0, 3, 2)
    assert not any(b"Scripted reason" in path.read_bytes() for path in store.folder.iterdir())


def rate_with_one_warning(count, said, **options):
    with pytest.warns(UserWarning, match=said) as caught:
        result = rate(count, **options)
    assert (len(caught), scores(result)) == (1, [5] * count)
    assert str(Cache().folder) not in str(caught[0].message)
    return result


@pytest.mark.parametrize("intact", [0, 4096])
def test_a_corrupt_cache_is_set_aside_and_a_new_one_begun(server, intact):
    rate(5)
    content = Cache().path.read_bytes()
    Cache().path.write_bytes(content[:intact].ljust(len(content), b"\x7f"))
    rate_with_one_warning(5, "set aside")
    assert rate(5).usage.calls == 0


def test_a_locked_cache_still_answers_and_costs_no_result(server, monkeypatch):
    monkeypatch.setattr(cache, "_LOCK_WAIT", 0.05)
    rate(5)
    with closing(sqlite3.connect(Cache().path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert rate_with_one_warning(50, "locked").usage.calls == 45


def test_answers_held_back_by_a_lock_are_stored_once_it_lifts(server, monkeypatch):
    monkeypatch.setattr(cache, "_LOCK_WAIT", 0.05)
    rate(1)
    with closing(sqlite3.connect(Cache().path, check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        server.fault = lambda request: other.rollback() if number(request) == 9 else None
        rate_with_one_warning(10, "locked", concurrency=1)
    assert rate(10).usage.calls == 0


def test_a_cache_that_cannot_be_made_costs_no_result(server, tmp_path):
    (tmp_path / "file").write_text("mine")
    rate_with_one_warning(5, "could not be used", cache=tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine"


def test_a_full_disk_and_a_read_only_cache_cost_no_result(server):
    code = """
import tempfile
rate(1, cache=False)
if os.geteuid() == 0:
    os.seteuid(65534)  # Permissions do not bind root.
with tempfile.TemporaryDirectory() as full, tempfile.TemporaryDirectory() as frozen:
    rate(5, cache=frozen)
    os.chmod(frozen + "/answers.sqlite3", 0o400)
    os.chmod(frozen, 0o500)
    results = [rate(8, cache=frozen, progress=False)]
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    results.append(rate(100, cache=full, progress=False))
print(json.dumps([[sum(scores(result)), result.usage.calls] for result in results]))
"""
    printed, warned = in_a_process("import platformdirs, tempfile, tqdm" + code).communicate()
    assert json.loads(printed or "null") == [[40, 3], [500, 100]], warned
    assert warned.count("The cache could not be used") == 2


class Fixed(Function):
    identity = "fixed"


def ask_the_stored_question(folder):
    async def ask():
        judge = Fixed(lambda prompt: '{"reason": "Asked just now.", "choice": "1"}', name="fixed")
        async with Gateway(judge, cache=folder) as gateway:
            return await gateway.choose(Choose("rating", "Rate.", {"1": "Bad.", "2": "Good."}, {"response": "Hi"}))

    return asyncio.run(ask())[0]


def test_format_1_still_opens(tmp_path):
    shutil.copy(ROOT / "tests/stored/cache-1.sqlite3", tmp_path / "answers.sqlite3")
    decision = ask_the_stored_question(tmp_path)
    assert (decision.option, decision.explanation, decision.votes) == ("2", "Stored earlier.", (3, 3))


def test_a_newer_format_is_refused_and_left_alone(server):
    rate(1)
    with closing(sqlite3.connect(Cache().path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = Cache().path.read_bytes()
    rate_with_one_warning(2, "newer evalkit")
    with pytest.raises(ek.InputError, match="upgrade evalkit"):
        Cache().clear()
    assert Cache().path.read_bytes() == before
