"""However rows are batched and wherever they are scored, each gets its own score."""

import random
import subprocess
import sys
import threading

import joblib
import numpy as np
import pandas as pd
import pytest

import evalkit as ek
from evalkit.evaluator import batches

METRICS = ["bleu", "chrf", "rouge_2", "rouge_l_sum", "exact_match"]

SCRIPT = """
import os, threading
import evalkit as ek
from evalkit.evaluator import batches
from where import Where

print("started")
batches._BATCH_SIZE, batches._SECONDS_TO_JUDGE_PACE, batches._SECONDS_WORTH_A_POOL = 1000, -1, -1
rows = [{"response": "a b " * (n % 7), "reference": "a b a"} for n in range(200)]
table = ek.evaluate(rows, ["rouge_1", Where(name="where")], progress=False).table
print((table["where/score"] != os.getpid()).any())
print(table["rouge_1/score"].tolist() == [[0, 4 / 5, 6 / 7, 6 / 9, 6 / 11, 6 / 13, 6 / 15][n % 7] for n in range(200)])
rows[150]["reference"] = threading.Lock()  # Cannot be sent to another process.
print(ek.evaluate(rows, ["rouge_1"], progress=False).summary["scored"].item())
"""
WHERE = """
import os
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.verdict import Scale, Scores, Verdict

class Where(BatchMetric):
    kind, portable = "where", True

    @property
    def scale(self):
        return Scale(None, None, None)

    def score_batch(self, rows):
        return Scores.of([Verdict(os.getpid())] * len(rows))
"""


def rows(count, seed):
    draw = random.Random(seed)
    return pd.DataFrame(
        {
            "response": [" ".join(draw.choices("abcd\n", k=draw.randint(0, 40))) for _ in range(count)],
            "reference": [" ".join("abcd" * (n % 9)) if n % 13 else None for n in range(count)],
        }
    )


@pytest.mark.parametrize("shuffled", [False, True])
def test_scores_do_not_depend_on_the_batches(monkeypatch, shuffled):
    table = pd.concat([rows(count, count).assign(candidate=f"c{count}") for count in (70, 5, 90)])
    table = table.sample(frac=1, random_state=0) if shuffled else table
    whole = ek.evaluate(table, METRICS)
    alone = ek.evaluate(table[table["candidate"] == "c90"], METRICS).table
    monkeypatch.setattr(batches, "_BATCH_SIZE", 1500)
    pieces = ek.evaluate(table, METRICS)
    pd.testing.assert_frame_equal(pieces.table, whole.table)
    pd.testing.assert_frame_equal(pieces.table[pieces.table["candidate"] == "c90"], alone)
    assert pieces.metrics == whole.metrics


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="There is one core.")
def test_a_long_run_uses_other_processes_from_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "where.py").write_text(WHERE)
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True, timeout=120)
    assert printed.split() == ["started", "True", "True", "200"]


def test_a_users_function_sees_every_row_once_in_order_on_one_thread():
    seen, threads = [], set()

    def record(row):
        seen.append(row["n"])
        threads.add(threading.get_ident())
        return row["n"]

    result = ek.evaluate(rows(3000, 0).assign(n=range(3000)), [record, "rouge_1"])
    assert seen == result.table["record/score"].tolist() == list(range(3000))
    assert len(threads) == 1


@pytest.mark.filterwarnings("ignore:The run was cancelled")
def test_a_stop_keeps_the_rows_already_scored():
    reached, stopped = threading.Event(), threading.Event()

    def slow(row):
        reached.set()
        return stopped.wait(30)

    run = ek.start(rows(50, 0).assign(reference="a"), [slow, "rouge_1"])
    reached.wait(30)
    run.cancel()
    stopped.set()
    result = run.wait()
    assert result.partial
    assert np.flatnonzero(result.table["slow/score"].notna()).tolist() == [0]
    assert "Not reached" in result.table["slow/error"].iloc[-1]
    assert result.table["rouge_1/score"].notna().all()
