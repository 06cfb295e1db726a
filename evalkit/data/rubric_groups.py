"""Checklists stored beside their prompts, in the `rubric_groups` column."""

from evalkit.data.dataset import Row
from evalkit.errors import RowError


def stored_items(row: Row, name: str | None) -> list[str]:
    """The items of the row's group `name`, or of its only group."""
    groups = row.get("rubric_groups") or {}
    if name is None and len(groups) == 1:
        (name,) = groups
    if not groups.get(name):
        raise RowError(f"This row has no checklist named {name!r}. Make one with ek.generate_rubrics.")
    return list(groups[name])
