"""What evalkit adds to a row for user code, everyday checks, tool calls and traces.

python benchmarks/custom_metrics.py [ROWS]
"""

import sys
import time

import pandas as pd
import psutil

import evalkit as ek
from evalkit.types import Metric

CALL = {"name": "track", "arguments": {"order": 1182, "carrier": "post"}}
TRACE = [
    {"role": "user", "content": "Where is order 1182?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "name": "track", "content": '{"status": "in transit"}'},
    {"role": "assistant", "content": "It is on its way."},
]


def long_enough(row):
    return len(row["response"]) > 20


async def awaited(row):
    return long_enough(row)


def cpu_seconds():
    """Of this process, its workers and sandboxes, and the rows that those have run."""
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))


def report(label, frame, metric):
    ek.evaluate(frame.head(8), metric, progress=False)
    started, spent = time.perf_counter(), cpu_seconds()
    result = ek.evaluate(frame, metric, progress=False)
    wall, cpu = ((time.perf_counter() - started) / len(frame) * 1e6, (cpu_seconds() - spent) / len(frame) * 1e6)
    assert result.summary["scored"].eq(len(frame)).all()
    print(f"{label:<44}{len(frame):>10,} rows {cpu:>10,.1f} µs CPU {wall:>10,.1f} µs wall, a row", flush=True)


def main(rows):
    texts = pd.DataFrame({"response": [f'{{"total": {n}, "unit": "kg"}}' for n in range(rows)], "reference": "7"})
    tenth = texts.head(rows // 10)
    report("sync function", texts, long_enough)
    report("async function", tenth, awaited)
    for metric in ("contains", Metric("regex", pattern=r"\d+,"), "numeric_match", "json_valid"):
        report(getattr(metric, "name", metric), tenth, metric)
    calls = pd.DataFrame({"tool_calls": [[CALL]] * (rows // 50), "reference_tool_calls": [[CALL]] * (rows // 50)})
    report("tool_call_quality (four metrics)", calls, "tool_call_quality")
    traces = calls.drop(columns="tool_calls").assign(messages=[TRACE] * len(calls))
    report("trajectory_recall, from a four-turn trace", traces, "trajectory_recall")
    for imports in ("", "import numpy, pandas, sklearn.metrics"):
        metric = Metric("sandboxed", remote_custom_function=f"{imports}\ndef evaluate(instance): return 1")
        report(f"sandbox {imports}", texts.head(300), metric)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
