"""Running on Dask, which schedules, spills and retries the partitions. It is imported only for a Dask DataFrame."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from evalkit.data.sources import Source
from evalkit.errors import require_extra
from evalkit.evaluator.options import Options
from evalkit.metrics.resolve import MetricSpec

if TYPE_CHECKING:
    from evalkit.results.distributed import DistributedResult


def is_dask(source: Source) -> bool:
    """Whether it is a Dask DataFrame, or a list or dict of candidates that starts with one."""
    if isinstance(source, Mapping | list | tuple):
        source = next(iter(source.values() if isinstance(source, Mapping) else source), None)
    return "dask.dataframe" in sys.modules and isinstance(source, sys.modules["dask.dataframe"].DataFrame)


def evaluate_on_cluster(source: Source, specs: MetricSpec, options: Options) -> "DistributedResult":
    require_extra("dask", "distributed", "A Dask DataFrame")
    from evalkit.evaluator.cluster.driver import evaluate

    return evaluate(source, specs, options)
