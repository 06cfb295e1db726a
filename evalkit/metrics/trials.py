"""pass@k and pass^k: how a task fares over repeated trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import comb
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evalkit.data.dataset import Dataset, missing_cell
from evalkit.data.identity import input_keys, row_keys, text_keys
from evalkit.data.numbers import as_numbers
from evalkit.errors import InputError
from evalkit.metrics.metric import BatchMetric
from evalkit.metrics.verdict import PASS_OR_FAIL, Scale, Scores

_OUTCOMES = ("passed", "success", "reward")
_LARGE_K = (20, 50, 100, 200, 500, 1000)


class TrialsMetric(BatchMetric):
    """Whether each trial passed, with pass@k (any of k trials passes) and pass^k (all k do) in `Result.metrics`.

    Trials of one task share a `group`, or else their inputs. Both figures are unbiased estimates, averaged over tasks.

    >>> import evalkit as ek
    >>> rows = [{"prompt": "a", "passed": True}, {"prompt": "a", "passed": False}]
    >>> figures = ek.evaluate(rows, "trials").metrics
    >>> figures["trials/pass@2"], figures["trials/pass^2"]
    (1.0, 0.0)
    """

    kind: ClassVar[str] = "trials"

    outcome: str | None = None
    """The column that says how a trial went, such as "exact_match/score". By default passed, success or reward."""
    threshold: float = 1
    """The least outcome that is a pass."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.outcome or _OUTCOMES[0],)

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        return self.needs if self.outcome else tuple(name for name in _OUTCOMES if name in dataset)[:1] or self.needs

    def lacks(self, dataset: Dataset) -> list[str]:
        return [name for name in self.reads(dataset) if name not in dataset]

    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL

    def prepare(self, dataset: Dataset) -> Self:
        try:
            dataset.require(self.reads(dataset), self.name)
        except InputError as problem:
            raise InputError(f"{problem} Name the one that says how a trial went with outcome=.") from None
        self._outcomes(dataset)  # Refuses a column that holds something else.
        return self

    def score_batch(self, rows: Dataset) -> Scores:
        outcomes = self._outcomes(rows)
        gaps = np.isnan(outcomes)
        errors = np.where(gaps, missing_cell(rows, *self.reads(rows)), None)  # type: ignore[call-overload]
        return Scores(np.where(gaps, np.nan, outcomes >= self.threshold), errors)

    def tally(self, rows: Dataset, scores: Scores) -> pd.DataFrame:
        """Trials and passes per task."""
        keys = text_keys(rows, ["group"]) if "group" in rows else (row_keys if rows.ids_mapped else input_keys)(rows)
        return pd.Series(scores.score).groupby(keys).agg(["count", "sum"])

    def aggregate(self, tallies: Sequence[pd.DataFrame]) -> Mapping[str, float]:
        tasks = pd.concat(tallies).groupby(level=0).sum().astype(int).query("count > 0")
        alike = Counter(zip(tasks["count"].tolist(), tasks["sum"].tolist(), strict=True))
        figures: dict[str, float] = {"tasks": len(tasks)}
        usual = int(tasks["count"].mode().max()) if len(tasks) else 0
        for k in sorted(k for k in {*range(1, 11), *_LARGE_K, usual} if 0 < k <= usual):
            enough = [(n, passes, times) for (n, passes), times in alike.items() if n >= k]
            total = sum(times for *_, times in enough)
            figures[f"pass@{k}"] = sum(times * (1 - comb(n - c, k) / comb(n, k)) for n, c, times in enough) / total
            figures[f"pass^{k}"] = sum(times * (comb(c, k) / comb(n, k)) for n, c, times in enough) / total
            if total < len(tasks):
                figures[f"tasks@{k}"] = total  # The others have fewer than k scored trials.
        return {f"{self.name}/{name}": value for name, value in figures.items()}

    def _outcomes(self, rows: Dataset) -> NDArray[np.float64]:
        (name,) = self.reads(rows)
        return as_numbers(rows.frame[rows.roles.get(name, name)])
