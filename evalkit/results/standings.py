"""Where candidates stand: win rates with and without the pull of length, and a ranking of several."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from evalkit.data.dataset import Dataset, Positions
from evalkit.data.identity import clusters, identities
from evalkit.errors import InputError
from evalkit.render import render
from evalkit.render.colours import candidate_colours
from evalkit.render.numbers import count
from evalkit.results.pairing import Pairing, scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.stats.intervals import Estimate, Unknown, mean_interval
from evalkit.stats.length import length_controlled
from evalkit.stats.moments import Floats
from evalkit.stats.ranking import bradley_terry, rank_ranges

_WIN_RATES = ("metric", "candidate", "win_rate", "low", "high", "controlled", "controlled_low", "controlled_high")
_STANDINGS = ("candidate", "rank", "best_rank", "worst_rank", "strength", "low", "high", "win_chance")


def win_rates(dataset: Dataset, records: Iterable[MetricRecord]) -> pd.DataFrame:
    """A row per pairwise metric and candidate. Where `controlled` cannot be had, `unknown` says why."""
    lines = []
    if pairwise := [record for record in records if record.pairwise]:
        groups, extra = clusters(dataset), _lengths(dataset, "response") - _lengths(dataset, "baseline_response")
    for record in pairwise:
        scores = scores_of(dataset, record.name)
        for candidate, rows in dataset.candidates.items():
            if candidate != dataset.baseline:
                rows = rows[~np.isnan(scores[rows])]
                raw = mean_interval(scores[rows], groups[rows], 0, 1)
                fair = length_controlled(scores[rows], extra[rows], groups[rows])
                fair, reason = (Estimate(), fair.reason) if isinstance(fair, Unknown) else (fair, None)
                lines.append(
                    (record.name, candidate, raw.mean, raw.low, raw.high, fair.mean, fair.low, fair.high, reason)
                )
    return pd.DataFrame(lines, columns=[*_WIN_RATES, "unknown"])


def _lengths(dataset: Dataset, role: str) -> Floats:
    cells = dataset.frame[dataset.roles[role]]
    if isinstance(cells.dtype, pd.StringDtype):
        return np.asarray(cells.str.len().fillna(0), float)
    return np.array([len(text or "") for text in dataset.texts(role)], float)


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Candidates in order of Bradley-Terry strength on one metric. It displays inline in a notebook.

    >>> import evalkit as ek
    >>> def right_on(rows):
    ...     return [{"prompt": f"Q{n}", "response": "yes" if n < rows else "no", "reference": "yes"} for n in range(60)]
    >>> result = ek.evaluate({"small": right_on(10), "large": right_on(55), "medium": right_on(35)}, "exact_match")
    >>> result.rank().summary["candidate"].tolist()
    ['large', 'medium', 'small']
    """

    metric: str
    summary: pd.DataFrame
    """A row per candidate, best first. `strength`, with its 95% interval from `low` to `high`, is the log-odds of
    beating an average candidate on a row, and `win_chance` is that as a probability. The rows cannot rule out any
    place from `best_rank` to `worst_rank`."""
    rows: int
    """How many cases were scored for every candidate. Only these count."""
    left_out: int
    candidates: tuple[str, ...]

    @property
    def sentence(self) -> str:
        if self.summary["low"].isna().all():
            return "The order is unknown: it takes at least two independent rows scored for every candidate."
        rivals = self.summary.loc[self.summary["best_rank"] == 1, "candidate"].tolist()
        if len(rivals) == 1:
            return f"{rivals[0]} is best."
        return f"Cannot tell which is best: {', '.join(rivals[:-1])} or {rivals[-1]}."

    @property
    def basis(self) -> str:
        return f"{count(self.rows, 'row')} scored for all{f', {self.left_out:,} left out' if self.left_out else ''}"

    def __repr__(self) -> str:
        table = self.summary.to_string(index=False, float_format="{:.3f}".format, na_rep="unknown")
        return f"{self.metric}: {self.sentence} ({self.basis})\n{table}"

    def _repr_html_(self) -> str:
        chances = self.summary.assign(
            low=scipy.special.expit(self.summary["low"]), high=scipy.special.expit(self.summary["high"])
        )
        lines, palette = chances.to_dict("records"), candidate_colours(self.candidates)
        return render("ranking.html", ranking=self, lines=lines, palette=palette)


def rank(result: Result, metric: str | None = None) -> Ranking:
    """`Result.rank`. On each case every candidate plays every other; under a pairwise metric, only the baseline."""
    record, dataset = result.record(metric), result.dataset
    names = list(dataset.candidates)
    if len(names) < 2:
        raise InputError("A ranking needs several candidates. Pass {name: dataset}, or map columns={'candidate': ...}.")
    scores = record.scale.goodness(scores_of(dataset, record.name))
    anchor = names.index(dataset.baseline) if record.pairwise and dataset.baseline else None
    if anchor is not None:
        scores = scores.copy()
        scores[dataset.candidates[names[anchor]]] = 0.5
    table, groups = _by_case(dataset, scores)
    complete = ~np.isnan(table).any(axis=0)
    table, groups = table[:, complete], groups[complete]
    if len(np.unique(groups)) < 2:
        lines = [(name, 1, 1, len(names), *[math.nan] * 4) for name in names]
    else:
        leads = {(i, j): (table[i] - table[j]).round(12) for i, j in combinations(range(len(names)), 2)}
        if anchor is None:
            leads = {pair: np.sign(lead) for pair, lead in leads.items()}
            strengths = bradley_terry({pair: (lead + 1) / 2 for pair, lead in leads.items()}, groups)
        else:
            strengths = bradley_terry({(i, anchor): own for i, own in enumerate(table) if i != anchor}, groups)
        places = [1 + sum(other.mean > own.mean + 1e-6 for other in strengths) for own in strengths]
        lines = [
            (
                name,
                place,
                min(best, place),
                max(worst, place),
                own.mean,
                own.low,
                own.high,
                float(scipy.special.expit(own.mean)),
            )
            for name, place, (best, worst), own in zip(
                names, places, rank_ranges(leads, groups), strengths, strict=True
            )
        ]
    summary = pd.DataFrame(lines, columns=_STANDINGS).sort_values("rank", kind="stable", ignore_index=True)
    return Ranking(record.name, summary, len(groups), int((~complete).sum()), tuple(names))


def _by_case(dataset: Dataset, scores: Floats) -> tuple[Floats, Positions]:
    """Each candidate's mean score on each case of the first candidate, and each case's cluster."""
    first, *others = dataset.candidates.values()
    lead, table = identities(dataset, first), []
    own = Pairing.of(lead, lead)
    for rows in others:
        pairing = Pairing.of(lead, identities(dataset, rows))
        table.append(np.full(len(own.clusters), np.nan))
        table[-1][own.cases[0][pairing.rows[0]]] = pairing.means(scores[first], scores[rows])[1]
    return np.array([own.means(scores[first], scores[first])[0], *table]), own.clusters
