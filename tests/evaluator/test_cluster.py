"""Runs on a real cluster of worker processes give what a local run gives."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest
from distributed import get_worker

import evalkit as ek
from evalkit.evaluator.progress import RunWarning
from tests.servers import Status

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

METRICS = ["exact_match", "bleu", "chrf", "rouge_l"]


def start(**settings):
    return distributed.Client(dashboard_address="127.0.0.1:0", silence_logs=50, **settings)


@pytest.fixture(scope="module")
def client():
    with start(n_workers=2, threads_per_worker=2) as client:
        yield client


def rows(count=240):
    """Repeats of a prompt, a group, an id and a system instruction all fall in different partitions."""
    draw = random.Random(0)
    table = pd.DataFrame(
        {
            "prompt": [f"question {n % 37}" if n % 11 else None for n in range(count)],
            "response": [" ".join(draw.choices("abc", k=2 + n % 5)) if n % 17 else None for n in range(count)],
            "reference": [" ".join(draw.choices("abc", k=2 + n % 5)) for n in range(count)],
            "topic": [draw.choice(["law", "art", None]) for _ in range(count)],
            "case": [n % 61 for n in range(count)],
            "serial": range(count),
            "model": ["new" if n < count // 2 or n % 2 else "old" for n in range(count)],
            "rules": ["Be brief." if n < count // 2 else "Be kind." for n in range(count)],
        }
    )
    return table.set_axis(table.index * 2)


def questions(count):
    table = pd.DataFrame({"prompt": "Greet me.", "response": [f"Hello {n}" for n in range(count)]})
    return dd.from_pandas(table, npartitions=6)


def assert_same(far, near):
    pd.testing.assert_frame_equal(far.summary, near.summary, rtol=1e-9)
    assert far.metrics == pytest.approx(near.metrics, abs=1e-9)


@pytest.mark.parametrize(
    "columns",
    [
        {"prompt": None},
        {"candidate": "model"},
        {"group": "topic"},
        {"id": "case"},
        {"id": "serial", "system": "rules", "candidate": "model"},
    ],
    ids=str,
)
def test_figures_equal_the_local_ones(client, columns):
    table = rows()
    far = ek.evaluate(dd.from_pandas(table, npartitions=4), METRICS, columns=columns, progress=False)
    assert_same(far, ek.evaluate(table, METRICS, columns=columns))


def test_the_table_stays_distributed_and_goes_to_parquet(client, tmp_path):
    table = rows().assign(reference=lambda each: [[text, "a b"] for text in each["reference"]])
    spread = dd.from_pandas(table, npartitions=4)
    far = ek.evaluate(spread[spread["serial"] >= 100], METRICS)  # The first partition is left empty.
    near = ek.evaluate(table[table["serial"] >= 100], METRICS)
    assert isinstance(far.table, dd.DataFrame)
    far.table.to_parquet(tmp_path / "scores")
    for got in (pd.read_parquet(tmp_path / "scores"), far.compute().table):
        pd.testing.assert_frame_equal(got.filter(like="/score"), near.table.filter(like="/score"), check_names=False)
        assert got["bleu/error"].dropna().tolist() == near.table["bleu/error"].dropna().tolist()
    pd.testing.assert_frame_equal(far.summary_by("topic"), near.summary_by("topic"), rtol=1e-9)
    assert_same(far.compute(), near)
    assert "140 rows on Dask" in far._repr_html_() and "140 rows on Dask" in repr(far)


def test_candidates_as_a_dict_with_a_users_function(client):
    tables = {"a": rows(40), "b": rows(60)}
    metrics = ["bleu", ek.types.Metric(name="length", custom_function=lambda row: len(row["response"]))]
    far = ek.evaluate({name: dd.from_pandas(table, npartitions=2) for name, table in tables.items()}, metrics)
    assert_same(far, ek.evaluate(tables, metrics))


def test_candidates_from_the_folders_of_a_parquet_data_set(client, tmp_path):
    rows().to_parquet(tmp_path / "rows", partition_cols=["model"], index=False)
    table, columns = dd.read_parquet(tmp_path / "rows"), {"candidate": "model"}
    far = ek.evaluate(table, ["bleu"], columns=columns)
    assert_same(far, ek.evaluate(table.compute(), ["bleu"], columns=columns))
    far.table.to_parquet(tmp_path / "scores", partition_on=["model"])
    assert len(pd.read_parquet(tmp_path / "scores")) == 240


def test_judged_rows_match_and_a_second_run_is_cached(client, server, tmp_path):
    server.choose = lambda request, item, options: options[len(request.material["response"]) % len(options)]
    options = {"judge": server.judge(), "votes": 1, "cache": tmp_path / "shared"}
    far = ek.evaluate(questions(24), ["fluency", "general_quality"], **options)
    assert far.usage.calls == len(server.requests)
    far.table.to_parquet(tmp_path / "scores")
    assert pd.read_parquet(tmp_path / "scores")["general_quality/items"].str.startswith('[{"text"').all()
    near = ek.evaluate(questions(24).compute(), ["fluency", "general_quality"], **options)
    assert near.usage.calls == 0
    assert_same(far, near)


def test_a_flow_that_fails_on_a_whole_partition(client):
    def halve(serial):
        return {"half": serial / 2 if serial >= 10 else 1 / 0}

    table, flow = rows(40), ek.Flow([halve])
    assert_same(ek.evaluate(dd.from_pandas(table, npartitions=4), [flow]), ek.evaluate(table, [flow]))


def test_traces_in_a_partition_that_calls_no_tool(client):
    call = {"id": "1", "type": "function", "function": {"name": "book", "arguments": "{}"}}
    ask, reply = {"role": "user", "content": "Book it."}, {"role": "assistant", "content": "Done."}
    traces = [[ask, {"role": "assistant", "tool_calls": [call]}, reply]] * 3 + [[ask, reply]] * 3
    table = pd.DataFrame({"messages": map(json.dumps, traces), "tool_name": "book"})
    far = ek.evaluate(dd.from_pandas(table, npartitions=2), ["trajectory_single_tool_use"])
    assert far.summary[["mean", "scored"]].to_numpy().tolist() == [[0.5, 6]]


def test_a_run_forecast_to_pass_a_cap_makes_no_call(client, server):
    with pytest.raises(ek.InputError, match="max_calls=20: it needs 24 calls"):
        ek.evaluate(questions(24), ["fluency"], judge=server.judge(), votes=1, max_calls=20, cache=False)
    assert not server.requests


def test_a_cap_holds_for_the_whole_cluster(client, server):
    turns = iter(range(1000))
    server.choose = lambda request, item, options: options[next(turns) % len(options)]  # Split votes need more calls.
    with pytest.warns(RunWarning, match="max_calls=75"):
        result = ek.evaluate(questions(24), ["fluency"], judge=server.judge(), max_calls=75, cache=False)
    assert len(server.requests) == result.usage.calls == 75
    assert result.partial and result.summary[["scored", "failed"]].to_numpy().sum() == 24


def test_a_cost_cap_holds_for_the_whole_cluster(client, server):
    turns = iter(range(1000))
    server.choose = lambda request, item, options: options[next(turns) % len(options)]
    options = {"judge": server.judge(price=(10, 10), max_tokens=100), "cache": False}
    cap = 1.1 * ek.estimate(questions(24).compute(), ["fluency"], **options).cost
    with pytest.warns(RunWarning, match="max_cost"):
        result = ek.evaluate(questions(24), ["fluency"], max_cost=cap, **options)
    assert cap / 2 < result.usage.cost <= cap


def test_a_rate_limit_holds_for_the_whole_cluster(client, server):
    started = time.monotonic()
    result = ek.evaluate(questions(24), ["fluency"], judge=server.judge(requests_per_minute=600), votes=1, cache=False)
    assert time.monotonic() - started >= 2.3  # Four partitions at once, each with its own limit, would take 0.6 s.
    assert result.summary["scored"].item() == len(result.table.compute()) == len(server.requests) == 24


def test_a_judge_that_can_answer_nothing_raises(client, server):
    server.fault = lambda request: Status(401)
    with pytest.raises(ek.JudgeError):
        ek.evaluate(questions(24), ["fluency"], judge=server.judge(), cache=False)


@pytest.mark.parametrize(
    ("metrics", "options", "said"),
    [
        (["grounding"], {}, "needs a 'context' column"),
        (["pairwise_quality"], {}, "baseline_response"),
        (["fluency"], {"sample": 5}, "sample="),
    ],
)
def test_what_cannot_run_is_refused_at_once(client, metrics, options, said):
    with pytest.raises(ek.InputError, match=said):
        ek.evaluate(questions(6), metrics, **options)


def test_no_row_is_lost_or_counted_twice_when_a_worker_is_killed(client, server, tmp_path):
    victim, once = next(iter(client.run(os.getpid).values())), threading.Lock()

    def kill_midway(request):
        if len(server.requests) >= 30 and once.acquire(blocking=False):
            os.kill(victim, signal.SIGKILL)

    server.fault = kill_midway
    server.choose = lambda request, item, options: options[len(request.material["response"]) % len(options)]
    options = {"judge": server.judge(), "votes": 1, "cache": tmp_path / "shared", "concurrency": 4}
    far = ek.evaluate(questions(60), ["fluency"], **options)
    assert victim not in client.run(os.getpid).values()
    assert far.table["response"].compute().tolist() == [f"Hello {n}" for n in range(60)]
    # Paid for twice: up to four calls in flight, and up to four that were settled and not yet in the cache.
    assert 60 <= len(server.requests) <= far.usage.calls <= 68
    assert_same(far, ek.evaluate(questions(60).compute(), ["fluency"], **options))


def test_data_larger_than_the_workers_memory_finishes(tmp_path):
    def part(number):
        return pd.DataFrame({"response": ["yes", "no"] * 100, "reference": "yes", "bulk": f"{number:03}" * 25_000})

    # A worker that pauses over memory which Dask does not manage never resumes.
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),
        start(n_workers=1, threads_per_worker=1, memory_limit="1GB", local_directory=tmp_path),
    ):
        table = dd.from_map(part, range(80))  # 1.2 GB.
        result = ek.evaluate(table, ["exact_match"], progress=False)
        assert result.summary[["mean", "scored"]].to_numpy().tolist() == [[0.5, 16000]]
        assert result.table["bulk"].str[:3].astype(int).sum().compute() == 200 * sum(range(80))


def test_a_cluster_whose_workers_all_pause_ends_the_run_with_the_cause(monkeypatch):
    def pause_for_good(row):
        get_worker().memory_manager.memory_pause_fraction = 1e-9
        time.sleep(0.5)
        return 1

    monkeypatch.setattr("evalkit.evaluator.cluster.driver._SECONDS_BETWEEN_LOOKS", 0.2)
    monkeypatch.setattr("evalkit.evaluator.cluster.driver._LONGEST_PAUSE", 1)
    with start(n_workers=1, threads_per_worker=1), pytest.raises(ek.InputError, match=r"paused.*lack of memory"):
        ek.evaluate(dd.from_dict({"response": list("abcdef")}, 6), [pause_for_good], progress=False)


def test_with_no_cluster_dasks_threads_do_the_work():
    code = (
        "import dask.dataframe as dd, evalkit as ek;"
        "rows = dd.from_dict({'prompt': list('aabb'), 'response': list('xyxx'), 'reference': list('xxxx')}, 3);"
        "print(ek.evaluate(rows, ['exact_match']).metrics['exact_match/mean'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.75"
