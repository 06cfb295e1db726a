"""Starting a run and waiting for it."""

from typing import Any

from evalkit.data.sources import Source
from evalkit.evaluator.options import Options, takes_options
from evalkit.evaluator.plan import make_plan
from evalkit.evaluator.scoring import score
from evalkit.judges.loop import submit
from evalkit.metrics.resolve import MetricSpec
from evalkit.results.result import Result


@takes_options
def evaluate(dataset: Source, metrics: MetricSpec = None, **options: Any) -> Result:
    """Score a dataset's responses. Works alike in a script, a notebook cell and a running event loop.

    >>> evaluate([{"response": "Paris", "reference": "Paris"}], ["exact_match"]).metrics["exact_match/mean"]
    1.0
    """
    return submit(score(make_plan(dataset, metrics, Options(**options)))).result()
