"""A result under the names that the Vertex AI SDK uses. These are views of `.summary` and `.table`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalkit.data.cells import plain
from evalkit.data.dataset import Positions
from evalkit.data.identity import row_keys

if TYPE_CHECKING:
    from evalkit.results.result import Result


@dataclass(frozen=True, slots=True)
class AggregatedMetricResult:
    """One line of the summary. Vertex pools all candidates in one mean; here each has its own line."""

    metric_name: str
    candidate_name: str
    num_cases_total: int
    num_cases_valid: int
    num_cases_error: int
    mean_score: float | None
    stdev_score: float | None
    pass_rate: float | None


@dataclass(frozen=True, slots=True)
class Property:
    description: str


@dataclass(frozen=True, slots=True)
class RubricContent:
    property: Property


@dataclass(frozen=True, slots=True)
class Rubric:
    content: RubricContent


@dataclass(frozen=True, slots=True)
class RubricVerdict:
    evaluated_rubric: Rubric
    verdict: bool
    reasoning: str


@dataclass(frozen=True, slots=True)
class EvalCaseMetricResult:
    metric_name: str
    score: float | None
    explanation: str | None
    rubric_verdicts: list[RubricVerdict] | None
    error_message: str | None


@dataclass(frozen=True, slots=True)
class ResponseCandidateResult:
    response_index: int
    metric_results: dict[str, EvalCaseMetricResult]


@dataclass(frozen=True, slots=True)
class EvalCaseResult:
    """One input, with the verdicts on each candidate that answered it."""

    eval_case_index: int
    response_candidate_results: list[ResponseCandidateResult]


def summary_metrics(result: "Result") -> list[AggregatedMetricResult]:
    return [
        AggregatedMetricResult(
            line["metric"],
            line["candidate"],
            line["scored"] + line["failed"] + line["not_applicable"],
            line["scored"],
            line["failed"],
            *(_cell(line[key]) for key in ("mean", "std", "pass_rate")),
        )
        for line in result.summary.to_dict("records")
    ]


def eval_case_results(result: "Result") -> list[EvalCaseResult]:
    by_metric = {name: _verdicts(result, name) for name in result.records if f"{name}/score" in result.table}
    return [
        EvalCaseResult(
            case,
            [
                ResponseCandidateResult(candidate, {name: verdicts[row] for name, verdicts in by_metric.items()})
                for candidate, row in enumerate(rows)
                if row >= 0
            ],
        )
        for case, rows in enumerate(_cases(result).tolist())
    ]


def win_rates(result: "Result") -> dict[str, dict[str, Any]] | None:
    """By pointwise metric, each candidate's share of sole best scores, on the rows scored for all of them."""
    if len(result.dataset.candidates) < 2:
        return None
    cases, rates = _cases(result), {}
    cases = cases[(cases >= 0).all(axis=1)]
    for name, record in result.records.items():
        if record.pairwise or f"{name}/score" not in result.table:
            continue
        goodness = record.scale.goodness(result.table[f"{name}/score"].to_numpy(float, na_value=np.nan))[cases]
        goodness = goodness[~np.isnan(goodness).any(axis=1)]
        if len(goodness):
            best = goodness == goodness.max(axis=1, keepdims=True)
            sole = best.sum(axis=1, keepdims=True) == 1
            rates[name] = {"win_rates": (best & sole).mean(axis=0).tolist(), "tie_rate": float((~sole).mean())}
    return rates


def _cases(result: "Result") -> Positions:
    """The table's row for each case and candidate, or -1. Repeats of an input pair in the order that they came."""
    candidates = list(result.dataset.candidates.values())
    if len(candidates) == 1:
        return candidates[0][:, None]
    keys, owner = row_keys(result.dataset), np.empty(len(result.dataset), np.intp)
    for number, rows in enumerate(candidates):
        owner[rows] = number
    repeats = pd.Series(keys).groupby([keys, owner]).cumcount().to_numpy()
    case = pd.Series(keys).groupby([keys, repeats], sort=False).ngroup().to_numpy()
    cases = np.full((case.max() + 1, len(candidates)), -1)
    cases[case, owner] = np.arange(len(keys))
    return cases


def _verdicts(result: "Result", name: str) -> list[EvalCaseMetricResult]:
    columns = (result.dataset.values(f"{name}/{part}") for part in ("score", "explanation", "items", "error"))
    return [
        EvalCaseMetricResult(name, _cell(score), _cell(explanation), _rubric_verdicts(_cell(items)), _cell(error))
        for score, explanation, items, error in zip(*columns, strict=True)
    ]


def _rubric_verdicts(items: list[dict[str, Any]] | None) -> list[RubricVerdict] | None:
    counted = (item for item in items or () if item.get("passed") is not None)
    return [
        RubricVerdict(Rubric(RubricContent(Property(item["text"]))), item["passed"], item["explanation"])
        for item in counted
    ] or None


def _cell(value: object) -> Any:
    """None where pandas has NaN."""
    return plain(value)
