"""Which column plays which role."""

import re
from collections.abc import Callable, Mapping, Sequence
from unicodedata import normalize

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
    "messages": (),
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


def find_roles(
    columns: Sequence[str], mapping: ColumnMapping, is_empty: Callable[[str], bool] = lambda column: False
) -> dict[str, tuple[str, ...]]:
    """The columns of each role that the table fills: one column each, except for a mapped `id`."""
    found = {role: _mapped(role, chosen, columns) for role, chosen in mapping.items()}
    taken = {column for role, chosen in found.items() if role not in ("id", "group") for column in chosen}
    rivals: dict[str, list[str]] = {role: [] for role in ROLES}
    free = [column for column in columns if column not in taken]
    for column in free:
        if role := role_of(column):
            rivals[role].append(column)
    instructions = [column for column in free if spelling(column) == "instruction"]
    # Beside `input`, as in Alpaca-style data, `instruction` is as likely the prompt as the system instruction.
    prompted = (
        found["prompt"] if "prompt" in found else [each for each in rivals["prompt"] if spelling(each) != "input"]
    )
    if not prompted:
        rivals["prompt"] += instructions
    elif not rivals["system"]:
        rivals["system"] = instructions
    for role in ROLES:
        if role not in found:
            found[role] = _only(role, rivals[role], is_empty)
    return {role: chosen for role, chosen in found.items() if chosen}


def _only(role: str, rivals: list[str], is_empty: Callable[[str], bool]) -> tuple[str, ...]:
    if len(rivals) > 1:
        # Other tools export a column for every field that they know, used or not.
        rivals = [column for column in rivals if not is_empty(column)] or rivals[:1]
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
    names = () if chosen is None else (chosen,) if isinstance(chosen, str) else tuple(chosen)
    if len(names) > 1 and role != "id":
        raise InputError(f"columns= gives {role!r} several columns. Only 'id' may have more than one.")
    return tuple(find_column(name, columns, f"columns= maps {role!r} to") for name in names)


def find_column(name: str, columns: Sequence[str], asked_by: str) -> str:
    """The column of this name, or else the only one that is spelled like it."""
    alike = [name] if name in columns else [column for column in columns if spelling(column) == spelling(name)]
    if len(alike) != 1:
        raise InputError(
            f"{asked_by} {name!r}, which the dataset lacks.{did_you_mean(name, columns)} "
            f"Its columns are {', '.join(map(repr, columns))}."
        )
    return alike[0]
