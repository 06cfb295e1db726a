"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import pandas as pd

from evalkit.data.cells import as_text
from evalkit.errors import InputError, did_you_mean

ColumnMapping = Mapping[str, str | Sequence[str] | None]
"""Role to column. `id` may name several columns, and None leaves a role empty whatever the columns are called."""

ROLES: dict[str, tuple[str, ...]] = {
    "prompt": ("user_input", "question", "input"),
    "response": ("prediction", "actual_output", "answer"),
    "reference": ("references", "expected_output", "ground_truth", "ground_truths"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "baseline_response": ("baseline_prediction", "baseline_model_response"),
    "history": ("conversation_history",),
    "messages": ("agent_data", "agent_eval_data"),
    "intermediate_events": (),
    "system": ("system_instruction", "system_prompt"),
    "tools": (),
    "tool_calls": ("predicted_trajectory", "tools_called"),
    "reference_tool_calls": ("reference_trajectory", "expected_tools"),
    "rubric_groups": (),
    "id": (),
    "candidate": (),
    "group": (),
}
"""Each role, and the names that Vertex, Ragas and DeepEval give it, which fill it without a mapping."""


def spelling(column: object) -> str:
    """What is left of a column's name without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", normalize("NFKC", str(column)).casefold())


_ROLE_BY_SPELLING = {spelling(name): role for role, aliases in ROLES.items() for name in (role, *aliases)}


def role_of(column: object) -> str | None:
    """The role that a column of this name would fill, were it the only one."""
    return _ROLE_BY_SPELLING.get(spelling(column))


def find_roles(frame: pd.DataFrame, mapping: ColumnMapping) -> dict[str, tuple[str, ...]]:
    """The columns of each role that the table fills: one column each, except for a mapped `id`."""
    columns = list(frame.columns)
    found = {role: _mapped(role, chosen, columns) for role, chosen in mapping.items()}
    taken = {column for role, chosen in found.items() if role not in ("id", "group") for column in chosen}
    free = {column: spelling(column) for column in columns if column not in taken}
    rivals: dict[str, list[str]] = {role: [] for role in ROLES}
    for column, spelled in free.items():
        if spelled in _ROLE_BY_SPELLING:
            rivals[_ROLE_BY_SPELLING[spelled]].append(column)
    instructions = [column for column, spelled in free.items() if spelled == "instruction"]
    # Beside `input`, as in Alpaca-style data, `instruction` is as likely the prompt as the system instruction.
    if found.get("prompt", [column for column in rivals["prompt"] if free[column] != "input"]):
        rivals["system"] = rivals["system"] or instructions
    else:
        rivals["prompt"] += instructions
    if not (rivals["prompt"] or rivals["messages"] or "request" in columns):
        rivals["prompt"] = [column for column in free if free[column] == "source" and _holds_inputs(frame[column])]
    found |= {role: _only(role, rivals[role], frame) for role in ROLES if role not in found}
    return {role: chosen for role, chosen in found.items() if chosen}


def _holds_inputs(source: "pd.Series[Any]") -> bool:
    """In Vertex, `source` is the text to translate. Elsewhere it says where a row came from, in a few short labels."""
    texts = [as_text(cell) or "" for cell in source.iloc[:: max(1, len(source) // 1000)].tolist()]
    return any(texts) and (2 * len(set(texts)) > len(texts) or sum(map(len, texts)) > 40 * len(texts))


def _only(role: str, rivals: list[str], frame: pd.DataFrame) -> tuple[str, ...]:
    if len(rivals) > 1:
        # Other tools export a column for every field that they know, used or not.
        rivals = [column for column in rivals if frame[column].notna().any()] or rivals[:1]
    if len(rivals) > 1:
        raise InputError(
            f"The columns {' and '.join(map(repr, rivals))} could each be the {role}. "
            f"Choose one, for example columns={{{role!r}: {rivals[0]!r}}}."
        )
    return tuple(rivals)


def _mapped(role: str, chosen: str | Sequence[str] | None, columns: Sequence[str]) -> tuple[str, ...]:
    if role not in ROLES:
        backwards = isinstance(chosen, str) and chosen in ROLES
        hint = f" Did you mean columns={{{chosen!r}: {role!r}}}?" if backwards else did_you_mean(role, ROLES)
        raise InputError(
            f"columns= maps a role to a column, and {role!r} is not a role.{hint} The roles are {', '.join(ROLES)}."
        )
    names = column_names(chosen)
    if len(names) > 1 and role != "id":
        raise InputError(f"columns= gives {role!r} several columns. Only 'id' may have more than one.")
    return tuple(find_column(name, columns, f"columns= maps {role!r} to") for name in names)


def column_names(chosen: str | Sequence[str] | None) -> tuple[str, ...]:
    """The columns that one entry of a mapping names."""
    return () if chosen is None else (chosen,) if isinstance(chosen, str) else tuple(chosen)


def find_column(name: str, columns: Sequence[str], asked_by: str) -> str:
    """The column of this name, or else the only one that is spelled like it."""
    alike = [name] if name in columns else [column for column in columns if spelling(column) == spelling(name)]
    if len(alike) != 1:
        raise InputError(
            f"{asked_by} {name!r}, which the dataset lacks.{did_you_mean(name, columns)} "
            f"Its columns are {', '.join(map(repr, columns))}."
        )
    return alike[0]
