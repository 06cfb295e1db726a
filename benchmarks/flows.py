"""Flows beside the real prompt flow: do they agree, and how many rows a second does each run?

    python -m benchmarks.flows agree FLOWS PROMPTFLOW_PYTHON
    python -m benchmarks.flows speed FLOWS PROMPTFLOW_PYTHON [ROWS ...]

FLOWS holds example flows from github.com/microsoft/promptflow (MIT), each with its data.jsonl. PROMPTFLOW_PYTHON is
the interpreter of an environment with promptflow, promptflow-tools and keyrings.alt. LLM nodes ask a scripted server on
loopback, whose reply depends on every character of the messages, so equal scores mean equal prompts. Prompt flow's
telemetry and tracing are turned off; to keep its version check off the network too, run in a loopback-only namespace:

    unshare -rn sh -c 'ip link set lo up; python -m benchmarks.flows ...'
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import redirect_stdout
from pathlib import Path

import evalkit as ek
from tests.servers import Server, Text

_QUIET = {"PF_DISABLE_TRACING": "true", "PYTHON_KEYRING_BACKEND": "keyrings.alt.file.PlaintextKeyring"}
_SETTINGS = "telemetry:\n  enabled: 'false'\ntrace:\n  destination: none\n"


def promptflow(python, flow, data, mapping, server):
    """Its result and CPU seconds. It works on a copy, since it writes into a flow's folder."""
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / ".promptflow").mkdir()
        (Path(home) / ".promptflow/pf.yaml").write_text(_SETTINGS)
        copy = shutil.copytree(flow, Path(home) / "flow", copy_function=shutil.copyfile)
        copy.chmod(0o700)
        driver = Path(__file__).with_name("promptflow_driver.py")
        command = [python, driver, copy, data, json.dumps(mapping), server.env["OPENAI_BASE_URL"]]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        env = {"PATH": os.environ["PATH"], "HOME": home, **_QUIET}
        done = subprocess.run(command, env=env, capture_output=True, text=True, cwd=home)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"seconds"'))), cpu


def evalkit(flow, data, mapping, server):
    started, cpu = time.perf_counter(), time.process_time()
    with redirect_stdout(None):
        result = ek.Flow.load(flow).run(data, column_mapping=mapping, judge=server.judge(), cache=False, progress=False)
    assert result.metrics is not None
    return result, time.perf_counter() - started, time.process_time() - cpu


def write_rows(rows, folder):
    file = Path(folder) / "rows.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def varied(flow):
    """The flow's own rows, and twenty more with their cells shuffled, recased or made into numbers."""
    dice, names = random.Random(0), list(ek.Flow.load(flow).inputs)
    own = [{name: json.loads(line)[name] for name in names} for line in (flow / "data.jsonl").read_text().splitlines()]
    pool = [cell for row in own for cell in row.values() if isinstance(cell, str)][:2]
    pool += [pool[0].upper(), 7, "7", "user:\nOne more {{turn}}."]
    return own + [{name: dice.choice(pool) for name in names} for _ in range(20)]


def agree(flows, python, server, folder):
    for flow in sorted(file.parent for file in flows.glob("*/flow.dag.yaml")):
        rows = varied(flow)
        data, mapping = write_rows(rows, folder), {name: f"${{data.{name}}}" for name in rows[0]}
        theirs, _ = promptflow(python, flow, data, mapping, server)
        # A flow that draws at random is compared with all that evalkit gives for that row.
        draws = 40 if any("import random" in file.read_text() for file in flow.glob("*.py")) else 1
        ours = [evalkit(flow, data, mapping, server)[0] for _ in range(draws)]
        same = [
            any(cell == result.table[name if name in result.table else f"{name}/score"][row] for result in ours)
            for name, cells in theirs["outputs"].items()
            for row, cell in enumerate(cells)
        ]
        logged = {key: ours[0].metrics.get(key) for key in theirs["metrics"]}
        print(f"{flow.name}: {sum(same)} of {len(rows)} rows agree; prompt flow {theirs['metrics']}, evalkit {logged}")
        assert len(same) == len(rows) and all(same) and logged == theirs["metrics"]


def speed(flows, python, server, folder):
    flow, dice = flows / "eval-classification-accuracy", random.Random(0)
    mapping = {name: f"${{data.{name}}}" for name in ("groundtruth", "prediction")}
    evalkit(flow, flow / "data.jsonl", mapping, server)  # Neither side's wall time includes its imports.
    for count in (1_000, *map(int, sys.argv[4:] or [100_000])):
        data = write_rows(({name: dice.choice("ABCDE") for name in mapping} for _ in range(count)), folder)
        result, seconds, cpu = evalkit(flow, data, mapping, server)
        print(
            f"evalkit     {count:>9,} rows {seconds:7.2f} s {cpu:7.2f} CPU s {count / seconds:9,.0f} rows/s", flush=True
        )
        if count == 1_000:
            theirs, cpu = promptflow(python, flow, data, mapping, server)
            seconds = theirs["seconds"]
            print(f"prompt flow {count:>9,} rows {seconds:7.2f} s {cpu:7.2f} CPU s {count / seconds:9,.0f} rows/s")
            assert theirs["outputs"]["grade"] == result.table["grade"].tolist()


if __name__ == "__main__":
    with Server() as scripted, tempfile.TemporaryDirectory() as scratch:
        scripted.fault = lambda request: Text(
            str(zlib.crc32(json.dumps(request.body["messages"], sort_keys=True).encode()))
        )
        {"agree": agree, "speed": speed}[sys.argv[1]](Path(sys.argv[2]).resolve(), sys.argv[3], scripted, scratch)
