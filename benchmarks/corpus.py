"""Any number of distinct rows, made from the public data sets in a folder."""

import json
import random
from pathlib import Path

import pandas as pd
import pyarrow as pa

_ROWS_AT_ONCE = 50_000


def read(folder: str, name: str) -> list[dict]:
    return [json.loads(line) for line in Path(folder, f"{name}.jsonl").read_text("utf-8").split("\n") if line]


def pairs(folder: str, name: str, count: int, target_lang: str | None = None) -> pd.DataFrame:
    """Pairs drawn from a file. Each text starts with a number of its own, so that no cache can know it."""
    rows = [row for row in read(folder, name) if target_lang in (None, row.get("target_lang"))]
    draw, columns = random.Random(0), {"response": [], "reference": []}
    for start in range(0, count, _ROWS_AT_ONCE):  # In pieces, so that making the data does not set the peak memory.
        drawn = list(enumerate(draw.choices(rows, k=min(_ROWS_AT_ONCE, count - start)), start))
        for side, (column, chunks) in enumerate(columns.items()):
            chunks.append(pa.array([f"{2 * n + side} {row[column]}" for n, row in drawn], pa.large_string()))
    return pa.table({column: pa.chunked_array(chunks) for column, chunks in columns.items()}).to_pandas()
