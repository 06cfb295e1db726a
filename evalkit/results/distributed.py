"""The outcome of a run on Dask. Its rows stay on the workers, and only sums come back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import orjson
import pandas as pd
from dask.delayed import Delayed, delayed
from dask.tokenize import tokenize

from evalkit.data.cells import as_text, plain
from evalkit.data.dataset import Dataset
from evalkit.data.frames import stack
from evalkit.data.identity import cluster_keys, cluster_names
from evalkit.judges.usage import Usage
from evalkit.render import render
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.results.summary import Totals, named_figures, parts, slicing_column, sort_key, totals
from evalkit.stats.moments import Moments

T = TypeVar("T", Totals, Moments)

LineKey = tuple[str, int]
"""A line of the summary: its metric, and a hash of its labels."""


@dataclass(frozen=True, eq=False, repr=False)
class DistributedResult:
    """What `ek.evaluate` gives for a Dask DataFrame. The figures equal those of a local run on the same rows."""

    partitions: Sequence[Delayed]
    """Each gives a `Dataset` with its scores."""
    layout: Dataset
    """The table's columns and roles, with no rows."""
    rows: int
    candidates: Sequence[str]
    records: Mapping[str, MetricRecord]
    figures: Mapping[str, Mapping[str, float | str]]
    judge: str | None
    versions: tuple[str, ...]
    usage: Usage
    stopped: str | None

    @property
    def partial(self) -> bool:
        """Whether the run ended early. Rows that it did not reach count as failed."""
        return self.stopped is not None

    @cached_property
    def table(self) -> dd.DataFrame:
        """A Dask DataFrame in input order, ready for `to_parquet`. Lists and dicts, such as `/items`, are JSON text."""
        frames = [delayed(_storable)(partition, self._layout) for partition in self.partitions]
        return dd.from_delayed(frames, _storable(self.layout, self.layout), verify_meta=False)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per metric and candidate: the mean with its 95% interval, and how many rows stand behind it."""
        return self._summarize(None)

    def summary_by(self, column: str) -> pd.DataFrame:
        """The summary for each value of a column. Rows with a gap there form a slice of their own."""
        return self._summarize(slicing_column(self.layout, column))

    @cached_property
    def metrics(self) -> dict[str, float | str]:
        """Run-level figures, such as "bleu/mean" and "bleu/corpus"."""
        return named_figures(self.summary, self.candidates, self.figures)

    def compute(self) -> Result:
        """Bring every row to this process, as an ordinary result that can be browsed, compared, checked and saved."""
        frame = stack([each.frame for each in dask.compute(*self.partitions)]).set_axis(self.table.index.compute())
        dataset = replace(self.layout, frame=frame)
        return Result(dataset, self.records, self.figures, self.judge, self.versions, self.usage, self.stopped)

    def _repr_html_(self) -> str:
        return render("distributed.html", result=self, lines=self.summary.to_dict("records"))

    def __repr__(self) -> str:
        heading = f"{self.rows:,} rows on Dask{f'. Partial result. {self.stopped}' if self.stopped else ''}"
        return f"{heading}\n\n{self.summary.to_string(index=False, float_format='{:.3f}'.format, na_rep='')}"

    @cached_property
    def _layout(self) -> Delayed:
        return delayed(self.layout, traverse=False)

    @cached_property
    def _cluster_names(self) -> Sequence[str]:
        """What makes a cluster depends on the whole table, not on any one partition."""
        layout = self.layout
        if "group" in layout:
            return cluster_names(layout)
        ids_repeat = layout.ids_mapped and self._distinct(layout.ids) < self.rows
        system_varies = "system" in layout and self._distinct(["system"]) > len(self.candidates)
        return cluster_names(layout, ids_repeat, system_varies)

    def _distinct(self, names: Sequence[str]) -> int:
        """How many values these names take, counting each candidate's apart."""
        keys = [delayed(_keys)(partition, ["candidate", *names]) for partition in self.partitions]
        return len(dd.from_delayed(keys, {"key": np.uint64}).drop_duplicates(split_out=len(keys)))

    def _summarize(self, by: str | None) -> pd.DataFrame:
        records, names = delayed(list(self.records.values()), traverse=False), self._cluster_names
        counted = [delayed(_count, nout=3)(partition, records, by, names) for partition in self.partitions]
        moments = []
        if names:
            # A cluster may have rows in any partition, so its sums travel to one place before they are squared.
            meta = _cluster_sums(pd.DataFrame(columns=list(self.records), dtype=float), *np.zeros((2, 0), np.uint64))
            sums = dd.from_delayed([each[2] for each in counted], meta).shuffle("cluster", ignore_index=True)
            moments = [delayed(_moments)(frame, list(self.records)) for frame in sums.to_delayed(optimize_graph=False)]
        found, labels, clustered = dask.compute([each[0] for each in counted], [each[1] for each in counted], moments)
        lines, clustered = _added(found), _added(clustered)
        labels = {part: own for each in labels for part, own in each.items()}
        in_order = self._in_order(labels)
        return pd.DataFrame(
            [
                replace(own, moments=clustered.get((name, part), own.moments)).line(record, labels[part])
                for name, record in self.records.items()
                for part in in_order
                if (own := lines.get((name, part)))
            ]
        )

    def _in_order(self, labels: Mapping[int, Mapping[str, Any]]) -> list[int]:
        """By candidate and then by value, with gaps last, as in a local summary."""
        frame = pd.DataFrame(list(labels.values()))
        frame["candidate"] = pd.Categorical(frame["candidate"], list(self.candidates))
        parts = list(labels)
        return [parts[place] for place in frame.sort_values(list(frame.columns[::-1]), key=sort_key).index]


def _keys(dataset: Dataset, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"key": cluster_keys(dataset, names)})


def _count(
    dataset: Dataset, records: Sequence[MetricRecord], by: str | None, names: Sequence[str]
) -> tuple[dict[LineKey, Totals], dict[int, dict[str, Any]], pd.DataFrame]:
    """One partition's totals as if each row stood alone, its lines' labels, and its share of each cluster's sums."""
    own = list(parts(dataset, by)) if len(dataset) else []
    found = {
        (record.name, _hash(labels)): each
        for record, labels, each in totals(dataset, records, np.arange(len(dataset)), own)
    }
    part = np.empty(len(dataset), np.uint64)
    for labels, rows in own:
        part[rows] = _hash(labels)
    clusters = cluster_keys(dataset, names)
    alone = clusters == 0
    clusters[alone] = np.random.default_rng().integers(2**64, size=alone.sum(), dtype=np.uint64)
    scores = pd.DataFrame({record.name: dataset.frame[f"{record.name}/score"].to_numpy(float) for record in records})
    kept = slice(None if names else 0)
    return found, {_hash(labels): labels for labels, _ in own}, _cluster_sums(scores[kept], part[kept], clusters[kept])


def _cluster_sums(scores: pd.DataFrame, part: Any, clusters: Any) -> pd.DataFrame:
    grouped = scores.groupby([part, clusters], sort=False)
    sums = pd.concat([grouped.count().add_suffix("/rows"), grouped.sum().add_suffix("/total")], axis=1)
    return sums.astype(float).rename_axis(["part", "cluster"]).reset_index()


def _moments(sums: pd.DataFrame, metrics: Sequence[str]) -> dict[LineKey, Moments]:
    moments = {}
    for part, shares in sums.groupby("part", sort=False):
        whole = shares.drop(columns="part").groupby("cluster", sort=False).sum()
        for name in metrics:
            rows, total = whole[f"{name}/rows"].to_numpy(), whole[f"{name}/total"].to_numpy()
            moments[name, int(part)] = Moments.of_totals(rows[rows > 0], total[rows > 0])  # type: ignore[arg-type]
    return moments


def _hash(labels: Mapping[str, Any]) -> int:
    # One partition may hold a column's whole numbers as floats, and another as integers.
    return int(tokenize([as_text(value) for value in labels.values()])[:16], 16)


def _added(partitions: Iterable[Mapping[LineKey, T]]) -> dict[LineKey, T]:
    added: dict[LineKey, T] = {}
    for partition in partitions:
        for line, own in partition.items():
            added[line] = added[line] + own if line in added else own
    return added


def _storable(dataset: Dataset, layout: Dataset) -> pd.DataFrame:
    """Parquet needs one type per column in all partitions, and a column of Python objects promises none."""
    frame = dataset.frame.reindex(columns=layout.frame.columns)
    for column in layout.frame.columns[layout.frame.dtypes == np.dtype(object)]:
        cells = frame[column].astype(object)
        frame[column] = cells.map(_as_json_text, na_action="ignore").astype("string[pyarrow]")
    return frame


def _as_json_text(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(plain(cell), str, orjson.OPT_NON_STR_KEYS).decode()
