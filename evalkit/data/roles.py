"""Which column plays which role."""

from collections.abc import Mapping, Sequence

from evalkit.errors import InputError, did_you_mean

ColumnMapping = Mapping[str, str | Sequence[str] | None]
"""Role to column. `id` may name several columns, and None leaves a role empty whatever the columns are called."""

ROLES: dict[str, tuple[str, ...]] = {
    "prompt": (),
    "response": ("prediction",),
    "reference": (),
    "context": (),
    "baseline_response": ("baseline_prediction", "baseline_model_response"),
    "history": ("conversation_history",),
    "messages": (),
    "system": (),
    "tools": (),
    "tool_calls": ("predicted_trajectory",),
    "reference_tool_calls": ("reference_trajectory",),
    "rubric_groups": (),
    "id": (),
    "candidate": (),
    "group": (),
}
"""Each role, and the other column names that fill it without a mapping."""


def find_roles(columns: Sequence[str], mapping: ColumnMapping) -> dict[str, tuple[str, ...]]:
    """The columns of each role that the table fills: one column each, except for a mapped `id`."""
    found = {role: _mapped(role, chosen, columns) for role, chosen in mapping.items()}
    taken = {column for role, chosen in found.items() if role not in ("id", "group") for column in chosen}
    free = [column for column in columns if column not in taken]
    for role, aliases in ROLES.items():
        if role not in found:
            found[role] = tuple(column for column in free if column in (role, *aliases))
            if len(found[role]) > 1:
                raise InputError(
                    f"The columns {' and '.join(map(repr, found[role]))} could each be the {role}. "
                    f"Choose one, for example columns={{{role!r}: {found[role][0]!r}}}."
                )
    if "instruction" in free and (role := "system" if found["prompt"] else "prompt") not in mapping:
        found[role] = found[role] or ("instruction",)
    return {role: chosen for role, chosen in found.items() if chosen}


def _mapped(role: str, chosen: str | Sequence[str] | None, columns: Sequence[str]) -> tuple[str, ...]:
    if role not in ROLES:
        raise InputError(
            f"columns= maps a role to a column, and {role!r} is not a role.{did_you_mean(role, ROLES)} "
            f"The roles are {', '.join(ROLES)}."
        )
    names = () if chosen is None else (chosen,) if isinstance(chosen, str) else tuple(chosen)
    if len(names) > 1 and role != "id":
        raise InputError(f"columns= gives {role!r} several columns. Only 'id' may have more than one.")
    for name in names:
        if name not in columns:
            raise InputError(
                f"columns= maps {role!r} to {name!r}, which the dataset lacks.{did_you_mean(name, columns)} "
                f"Its columns are {', '.join(map(repr, columns))}."
            )
    return names
