"""Scoring computed metrics, a batch of rows at a time."""

from collections.abc import Callable, Sequence

from evalkit.data.dataset import Dataset
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.verdict import Scores, Verdict

_BATCH_ROWS = 1000


def score_batches(dataset: Dataset, metrics: Sequence[BatchMetric], go_on: Callable[[int], bool]) -> dict[str, Scores]:
    """Each metric's scores, by its name. `go_on` hears how many rows are done; once it says no, the rest fail."""
    parts: dict[str, list[Scores]] = {metric.name: [] for metric in metrics}
    for start in range(0, len(dataset) if metrics else 0, _BATCH_ROWS):
        rows, going = dataset.take(slice(start, start + _BATCH_ROWS)), go_on(start)
        for metric in metrics:
            unscored = [Verdict(error="Not scored: the run was stopped.")] * len(rows)
            parts[metric.name].append(metric.score_batch(rows) if going else Scores.of(unscored, metric.details))
    return {name: Scores.concat(own) for name, own in parts.items()}
