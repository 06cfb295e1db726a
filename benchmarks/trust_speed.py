"""CPU time of `compare`, `calibrate` and `rank`, views included, as rows grow.

python benchmarks/trust_speed.py [ROWS ...]
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd

import evalkit as ek


def rows(count, seed, ids):
    rng = np.random.default_rng(seed)
    right = rng.random(count) < 0.8
    table = pd.DataFrame(
        {
            "prompt": [
                f"Question {n}: what does the policy say about refunds after thirty days?" for n in range(count)
            ],
            "response": np.where(right, "yes", "no"),
            "reference": "yes",
            "topic": np.arange(count) % 10,
            "label": np.where(rng.random(count) < 0.9, right, ~right) * 1.0,
        }
    )
    return (table.assign(id=range(count)) if ids else table).sample(frac=1, random_state=seed)


def seconds(work, *results):
    """The best of three, each on results that have nothing worked out yet."""
    times = []
    for _ in range(3):
        fresh = [replace(result, dataset=replace(result.dataset)) for result in results]
        start = time.process_time()
        work(*fresh)
        times.append(time.process_time() - start)
    return min(times)


def measure(count):
    line = {}
    for name, ids in (("by id", True), ("by prompt", False)):
        before, after = (ek.evaluate(rows(count, seed, ids), "exact_match", progress=False) for seed in (1, 2))
        line[f"compare, {name}"] = seconds(lambda *both: ek.compare(*both).to_html(), before, after)
    line["compare, ten slices"] = seconds(lambda *both: ek.compare(*both, by="topic").to_html(), before, after)
    line["calibrate, all rows labelled"] = seconds(lambda result: ek.calibrate(result, "label").to_html(), after)
    several = ek.evaluate({name: rows(count, n, False) for n, name in enumerate("abc")}, "exact_match", progress=False)
    line["rank three"] = seconds(lambda result: result.rank()._repr_html_(), several)
    return line


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:]] or [100, 10_000, 100_000]
    print(pd.DataFrame({count: measure(count) for count in sizes}).round(3).to_string())
