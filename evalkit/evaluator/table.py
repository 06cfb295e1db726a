"""What `generate_rubrics` and `run_inference` return."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from evalkit.data.cells import as_text
from evalkit.data.dataset import INFERENCE_ERROR, Dataset, Row
from evalkit.data.roles import role_of
from evalkit.data.rubric_groups import read_groups
from evalkit.data.sources import load_dataset
from evalkit.errors import InputError, RowError
from evalkit.evaluator.job import Failed
from evalkit.evaluator.progress import RunWarning
from evalkit.judges.usage import Usage
from evalkit.render import render, show
from evalkit.render.prose import direction

RUBRIC_ERROR = "rubric_error"
_ERRORS = (INFERENCE_ERROR, RUBRIC_ERROR)
_ROWS_SHOWN, _LONGEST_TEXT = 20, 3000


class Table(pd.DataFrame):
    """A DataFrame, ready for `evaluate`, that displays its prompts, checklists and responses for review.

    It also answers to the names of Vertex's `EvaluationDataset`. What pandas makes from it is a plain DataFrame.

    >>> import evalkit as ek
    >>> table = ek.run_inference([{"prompt": "hi"}], str.upper)
    >>> table["response"].item(), table.candidate_name, table.usage.calls
    ('HI', 'upper', 1)
    """

    _metadata = ["usage"]  # noqa: RUF012
    usage: Usage = Usage()
    """What making it used."""

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Mapping[str, Any], usage: Usage) -> Self:
        """`columns` are the roles that `evaluate` should not have to be told again."""
        table = cls(frame)
        table.attrs, table.usage = {"columns": dict(columns)} if columns else {}, usage
        return table

    @property
    def eval_dataset_df(self) -> Self:
        """The table itself."""
        return self

    @property
    def candidate_name(self) -> str | None:
        """The name of its candidate, if it has exactly one."""
        names = self._candidates.unique()
        return as_text(names[0]) if len(names) == 1 else None

    def show(self, rows: int = _ROWS_SHOWN) -> None:
        """Display the first `rows` rows for review."""
        show(lambda: self._review(rows), lambda: self.head(rows).to_string(max_colwidth=60))

    def _repr_html_(self) -> str | None:
        try:
            return self._review(_ROWS_SHOWN)
        except InputError:  # It has been edited into something that is no dataset.
            return self.copy()._repr_html_()

    @property
    def _candidates(self) -> "pd.Series[Any]":
        column = self.attrs.get("columns", {}).get("candidate", "candidate")
        return self[column] if column in self else pd.Series(None, self.index, object)

    def _review(self, rows: int) -> str:
        # Each prompt's candidates come together, or the first rows would all be one candidate's.
        turn = self.groupby(self._candidates.to_numpy(), dropna=False).cumcount()
        shown = self.iloc[turn.to_numpy().argsort(kind="stable")[:rows]]
        errors = [self[column].dropna() for column in _ERRORS if column in self]
        causes = pd.concat(errors).value_counts() if errors else pd.Series()
        return render(
            "table.html",
            total=len(self),
            usage=self.usage,
            candidate=self.candidate_name,
            failed=int(causes.sum()),
            causes=list(causes.head(3).items()),
            rows=[_row_view(row, label) for row, label in zip(load_dataset(shown), shown.index, strict=True)],
        )


def role_columns(dataset: Dataset, mapped: Mapping[str, Any] | None) -> dict[str, Any]:
    """The mapping under which the dataset's frame has the roles that it has now."""
    unusual = {role: column for role, column in dataset.roles.items() if role_of(column) != role}
    return {**dataset.frame.attrs.get("columns", {}), **(mapped or {}), **unusual}


def refuse_options(function: str, options: Mapping[str, Any], unused: Sequence[str]) -> None:
    if name := next((name for name in unused if name in options), None):
        raise InputError(f"{function} has no use for {name}=. Pass it to evaluate instead.")


def errors_of(outcomes: Sequence[Any], column: str) -> list[str | None]:
    """Each row's error, with a warning if there are any: a script has no display to show them."""
    errors = [outcome.error if isinstance(outcome, Failed) else None for outcome in outcomes]
    if failed := [error for error in errors if error]:
        told = f"{len(failed):,} of {len(errors):,} rows failed, and column {column!r} says why. The first: {failed[0]}"
        warnings.warn(told, RunWarning, stacklevel=3)
    return errors


def _row_view(row: Row, label: object) -> dict[str, Any]:
    errors = [row.text(column) for column in _ERRORS if row.has(column)]
    try:
        groups = read_groups(row.get("rubric_groups"))
    except RowError as problem:
        groups, errors = {}, [*errors, str(problem)]
    return {
        "label": label,
        "candidate": row.candidate if row.has("candidate") else None,
        "latency": row.get("latency") if row.has("generated_by") else None,
        "fields": list(_fields(row)),
        "groups": groups,
        "errors": errors,
    }


def _fields(row: Row) -> Iterator[dict[str, Any]]:
    generated = row.has("generated_by")
    sent = "request" if generated and isinstance(row.get("request"), str) else "prompt"
    for name in (sent, "response") if generated else (sent,):
        if row.has(name):
            text = row.text(name)
            text = text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)
            yield {"label": name.capitalize(), "folded": False, "dir": direction(text), "text": text}
