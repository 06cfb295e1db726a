"""Time every feature at several sizes: python benchmarks/everything.py DATA_FOLDER [--rows N ...] [--only TEXT ...]

Each feature runs in a process of its own, after a small run that pays for imports. Time and memory count that process
and all its workers. Wall time and memory are those of the largest size; memory is the peak of the resident sets, the
data included. The judge is a scripted server in this process, so judged CPU times are evalkit's own overhead.
"""

import argparse
import gc
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stdout, suppress
from pathlib import Path

import psutil
import pyarrow as pa
from features import FEATURES, Bench

sys.path.insert(0, str(Path(__file__).parent.parent))

_WARM_UP_ROWS = 40
_SAMPLE_SECONDS = 0.2


def perform(name, folder, sizes):
    """Runs in the child, which waits for the parent before and after each piece of work."""
    prepare, _ = FEATURES[name]
    for rows in (_WARM_UP_ROWS, *sizes):
        with tempfile.TemporaryDirectory() as scratch:
            work = prepare(Bench(folder, rows, Path(scratch)))
            gc.collect()
            pa.default_memory_pool().release_unused()
            input("ready\n")
            started = time.perf_counter(), time.process_time()
            with redirect_stdout(sys.stderr):
                work()
            input(f"{time.perf_counter() - started[0]} {time.process_time() - started[1]}\n")
            del work


def watch(child):
    """The wall seconds, CPU seconds and peak bytes of the child's next piece of work."""
    cpu = {}

    def sample():
        memory = child.memory_info().rss
        for worker in child.children(recursive=True):
            with suppress(psutil.Error):
                memory += worker.memory_info().rss
                cpu[worker.pid] = sum(worker.cpu_times()[:2])
        return memory

    child.stdout.readline()
    peak, before = sample(), sum(cpu.values())
    print(file=child.stdin, flush=True)
    with ThreadPoolExecutor(1) as reader:
        reply = reader.submit(child.stdout.readline)
        while wait([reply], _SAMPLE_SECONDS).not_done:
            peak = max(peak, sample())
    peak = max(peak, sample())
    wall, own_cpu = map(float, reply.result().split())
    print(file=child.stdin, flush=True)
    return wall, own_cpu + sum(cpu.values()) - before, peak


def measure(name, folder, sizes):
    command = [sys.executable, __file__, folder, "--perform", name, "--rows", *map(str, sizes)]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        return [watch(child) for _ in (_WARM_UP_ROWS, *sizes)][1:]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def line(name, sizes, figures):
    cells = [duration(cpu) for _, cpu, _ in figures] + [""] * (len(sizes) - len(figures))
    last, (wall, cpu, peak) = len(figures) - 1, figures[-1]
    growth = f"{(cpu / figures[-2][1]) ** (1 / math.log10(sizes[last] / sizes[last - 1])):.1f}x" if last else ""
    return f"| {name} | {' | '.join(cells)} | {growth} | {duration(wall)} | {peak / 1e6:,.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--only", nargs="+", default=[""], help="Features whose names hold any of these.")
    parser.add_argument("--perform", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    sizes = sorted(arguments.rows)
    if arguments.perform:
        return perform(arguments.perform, arguments.folder, sizes)
    from tests.servers import Server

    columns = ["Feature", *(f"CPU, {rows:,} rows" for rows in sizes), "CPU for 10x rows", "Wall", "Peak MB"]
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    broken = False
    with Server() as server:
        os.environ |= server.env
        for name, (_, most) in FEATURES.items():
            own = [rows for rows in sizes if rows <= (most or rows)]
            if own and any(text.lower() in name.lower() for text in arguments.only):
                try:
                    print(line(name, sizes, measure(name, arguments.folder, own)), flush=True)
                except (ValueError, OSError, psutil.NoSuchProcess):
                    print(f"| {name} | failed |", flush=True)
                    broken = True
                server.reset()
    return broken


if __name__ == "__main__":
    sys.exit(main())
