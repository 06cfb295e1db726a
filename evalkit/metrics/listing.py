"""The catalogue: every built-in metric and bundle, as a table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from evalkit.data.dataset import Dataset
from evalkit.data.roles import ColumnMapping
from evalkit.data.sources import Source, load_dataset
from evalkit.errors import InputError, did_you_mean
from evalkit.metrics.builtin import bundles, metric_names
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import Metric
from evalkit.metrics.verdict import Scale


def catalog(dataset: Source = None, columns: ColumnMapping | None = None) -> pd.DataFrame:
    """Every built-in metric and bundle: its tasks, mode, inputs, scale, and what it measures.

    Given a dataset, `applies` says whether each can run on it, and `lacks` names the columns that the rest need.

    >>> table = catalog([{"response": "Paris", "reference": "Paris"}]).set_index("name")
    >>> bool(table.loc["exact_match", "applies"]), table.loc["grounding", "lacks"]
    (True, ['context'])
    """
    rows = None if dataset is None else dataset if isinstance(dataset, Dataset) else load_dataset(dataset, columns)
    lines = [_line(name, metric.kind, metric.description, [metric], rows) for name, metric in _metrics()]
    for name, bundle in bundles().items():
        members = [Metric(name=member) for member in bundle["metrics"]]
        lines.append(_line(name, "bundle", bundle["description"], members, rows))
    return pd.DataFrame(lines)


class _Members:
    """Each built-in metric under its name in capitals, to use as it is or to call with options.

    >>> RubricMetric.GENERAL_QUALITY(guidelines="Gives no medical advice.").name
    'general_quality'
    """

    def __getattr__(self, name: str) -> Metric:
        if name.lower() not in metric_names():
            raise _NoSuchMetric(f"RubricMetric has no {name!r}.{did_you_mean(name, dir(self))}")
        return Metric(name=name)

    def __dir__(self) -> list[str]:
        return [name.upper() for name in metric_names()]

    def __repr__(self) -> str:
        return "RubricMetric"


class _NoSuchMetric(InputError, AttributeError):
    """An `AttributeError` too, as `hasattr` and a notebook's completion expect."""


RubricMetric = _Members()


def _metrics() -> Iterator[tuple[str, Metric]]:
    return ((name, Metric(name=name)) for name in metric_names())


def _line(name: str, kind: str, description: str, members: Sequence[Metric], rows: Dataset | None) -> dict[str, Any]:
    judged = [member for member in members if isinstance(member, JudgedMetric)]
    line: dict[str, Any] = {"name": name}
    if rows is not None:
        lacks = _distinct(member.lacks(rows) for member in members)
        line |= {"applies": not lacks, "lacks": lacks}
    return line | {
        "description": description,
        "kind": kind,
        "tasks": [task for task in members[0].tasks if all(task in member.tasks for member in members)],
        "mode": "pairwise" if members[0].pairwise else "pointwise",
        "judged": bool(judged),
        "inputs": _distinct(member.needs for member in members),
        "optional_inputs": _distinct([name[:-1] for name in each.shown if name.endswith("?")] for each in judged),
        "scale": "; ".join(dict.fromkeys(_in_words(member.scale, member.pairwise) for member in members)),
        "members": [member.name for member in members] if kind == "bundle" else [],
    }


def _distinct(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _in_words(scale: Scale, pairwise: bool) -> str:
    if pairwise:
        return "win 1, tie 0.5, loss 0"
    span = f"{scale.low:g} {'or' if len(scale.steps) == 2 else 'to'} {scale.high:g}"
    return span if scale.best == scale.high else f"{span}, best at {scale.best:g}"
