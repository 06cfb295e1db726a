"""Checklists stored beside their prompts, in the `rubric_groups` column.

A cell is `{group name: [item, ...]}`, or its JSON text. An item is a sentence, or a Vertex `Rubric`.
"""

from evalkit.data.conversations import field, structured
from evalkit.data.dataset import Row
from evalkit.errors import RowError, did_you_mean

_SHAPE = "A cell of rubric_groups must look like {'group name': ['first item', 'second item']}"


def read_groups(cell: object) -> dict[str, list[str]]:
    """A cell's checklists by name. Raises `RowError` where it has another shape."""
    groups = structured(cell)
    if groups in (None, ""):
        return {}
    if not isinstance(groups, dict):
        raise RowError(f"{_SHAPE}, and this one is {str(groups)[:80]!r}.")
    return {str(name): _items(group) for name, group in groups.items() if structured(group) is not None}


def stored_items(row: Row, name: str | None) -> list[str]:
    """The items of the row's group `name`, or of its only group."""
    groups = read_groups(row.get("rubric_groups"))
    if name is None and len(groups) > 1:
        raise RowError(f"This row has the checklists {', '.join(map(repr, groups))}. Pick one with rubric_group_name=.")
    name = next(iter(groups), None) if name is None else name
    if name is None or not groups.get(name):
        hint = "" if name in groups else did_you_mean(name or "", groups)
        named = f" named {name!r}" if name else ""
        raise RowError(f"This row has no checklist{named}.{hint} Make one with ek.generate_rubrics.")
    return groups[name]


def _items(group: object) -> list[str]:
    group = structured(group)
    rubrics = group.splitlines() if isinstance(group, str) else field(group, "rubrics") or group
    if not isinstance(rubrics, list):
        raise RowError(f"{_SHAPE}, and this group is {str(group)[:80]!r}.")
    return list(dict.fromkeys(filter(None, map(_text, rubrics))))


def _text(rubric: object) -> str:
    if not isinstance(rubric, str):
        rubric = field(field(field(structured(rubric), "content"), "property"), "description")
    if not isinstance(rubric, str):
        raise RowError(f"{_SHAPE}: each item a sentence, or a Vertex rubric with content.property.description.")
    return rubric.strip()
