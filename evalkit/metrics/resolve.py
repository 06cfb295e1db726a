"""From whatever a user passes as metrics to a list of `Metric` values."""

import os
from typing import Any

from evalkit.errors import InputError
from evalkit.metrics.builtin import bundles
from evalkit.metrics.metric import Metric

MetricSpec = Any
"""A metric or bundle name, a `Metric`, a YAML path, a function of a row or a `Flow`; or a list of those."""


def resolve_metrics(specs: MetricSpec) -> list[Metric]:
    """The metrics in order, with bundles opened. By default, `general_quality`."""
    if specs is None:
        specs = ["general_quality"]
    specs = specs if isinstance(specs, list | tuple) else [specs]
    metrics: dict[str, Metric] = {}
    bundled: set[str] = set()
    for spec in specs:
        bundle = bundles().get(spec.lower()) if isinstance(spec, str) else None
        for metric in map(_resolve, bundle["metrics"] if bundle else [spec]):
            overlap = (bundle or metric.name in bundled) and metrics.get(metric.name) == metric
            if metric.name in metrics and not overlap:
                raise InputError(
                    f"Two metrics are named {metric.name!r}, so their columns would collide. Drop one, or "
                    f"give it a name of its own: metric.replace(name='{metric.name}_2')."
                )
            metrics[metric.name] = metric
        bundled.update(bundle["metrics"] if bundle else ())
    if not metrics:
        raise InputError("The list of metrics is empty. Name at least one; ek.metrics.catalog() lists them.")
    return list(metrics.values())


def _resolve(spec: MetricSpec) -> Metric:
    if isinstance(spec, Metric):
        return spec
    if isinstance(spec, os.PathLike) or (isinstance(spec, str) and spec.lower().endswith((".yaml", ".yml", ".json"))):
        return Metric.load(spec)
    if isinstance(spec, str):
        return Metric(name=spec)
    if hasattr(spec, "as_metric"):
        return _resolve(spec.as_metric())
    if callable(spec):
        return Metric(name=getattr(spec, "__name__", type(spec).__name__).strip("<>"), custom_function=spec)
    raise InputError(f"A metric is a name, a Metric, a YAML path, a function or a Flow, not {type(spec).__name__}.")
