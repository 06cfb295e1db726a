"""Time and peak memory of `ek.read` beside pandas' readers, and of saving a result, each in a fresh process.

python benchmarks/reading.py DATA_FOLDER [--megabytes 1000] [--cases text chat agent csv saving]

The files are public rows repeated to the size asked for, and are deleted afterwards.
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = {
    "text": "wmt24_en_de.jsonl",
    "chat": "mt_bench_conversations.jsonl",
    "agent": "tau_bench_airline.jsonl",
    "csv": "wmt24_en_de.jsonl",
}
READERS = {
    ".jsonl": {
        "evalkit": "read(path)",
        "pandas, Arrow types": "pd.read_json(path, lines=True, engine='pyarrow', dtype_backend='pyarrow')",
        "pandas, Arrow engine": "pd.read_json(path, lines=True, engine='pyarrow')",
    },
    ".csv": {
        "evalkit": "read(path)",
        "pandas": "pd.read_csv(path, dtype=str)",
        "pandas, Arrow engine": "pd.read_csv(path, engine='pyarrow', dtype_backend='pyarrow')",
    },
}
MEASURE = """
import json, resource, sys, time
import pandas as pd, pyarrow.compute, pyarrow.csv, pyarrow.json
import evalkit as ek
from evalkit.data.readers import read
path = sys.argv[1]
{before}
cpu, wall = time.process_time(), time.perf_counter()
{step}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.process_time() - cpu, time.perf_counter() - wall, peak]))
"""
A_MILLION_ROWS = """
rows = read(path)[["id", "source", "response", "reference"]]
rows = pd.concat([rows] * (10**6 // len(rows) + 1), ignore_index=True)[: 10**6]
result = ek.evaluate(rows, "exact_match", progress=False)
"""


def measure(label, step, path, runs, before=""):
    script = MEASURE.format(step=step, before=before)
    done = [subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True) for _ in range(runs)]
    if done[0].returncode:
        print(f"  {label:22} fails: {done[0].stderr.strip().splitlines()[-1][:100]}")
    else:
        cpu, wall, peak = map(min, zip(*(json.loads(each.stdout) for each in done), strict=True))
        print(f"  {label:22} {cpu:6.2f} s CPU {wall:6.2f} s wall {peak:7.0f} MB peak", flush=True)


def write_file(source, path, megabytes):
    header, block = b"", source.read_bytes()
    if path.suffix == ".csv":
        rows, text = [json.loads(line) for line in block.splitlines()], io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(row.values() for row in rows)
        header, block = f"{','.join(rows[0])}\n".encode(), text.getvalue().encode()
    with path.open("wb") as file:
        file.write(header)
        for _ in range(megabytes * 10**6 // len(block) + 1):
            file.write(block)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3, help="the best of these is shown")
    parser.add_argument("--cases", nargs="+", default=[*SOURCES, "saving"])
    args = parser.parse_args()
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            if case == "saving":
                saved = Path(folder, "result.evalkit")
                print("saving: a million rows")
                measure("save", f"result.save({str(saved)!r})", args.data / SOURCES["text"], args.runs, A_MILLION_ROWS)
                measure("load", "ek.Result.load(path)", saved, args.runs, "import evalkit.results.saving")
                continue
            path = Path(folder, "rows.csv" if case == "csv" else "rows.jsonl")
            write_file(args.data / SOURCES[case], path, args.megabytes)
            print(f"{case}: {path.stat().st_size / 1e6:,.0f} MB of {path.suffix}")
            for label, step in READERS[path.suffix].items():
                measure(label, step, path, args.runs)


if __name__ == "__main__":
    main()
