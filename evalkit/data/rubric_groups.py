"""Checklists stored beside their prompts, in the `rubric_groups` column.

A cell is `{group name: [item, ...]}`, or its JSON text. An item is a sentence, or a Vertex `Rubric`.
"""

from dataclasses import replace

from evalkit.data.cells import is_missing
from evalkit.data.conversations import field, structured
from evalkit.data.dataset import Dataset, Row
from evalkit.data.frames import objects
from evalkit.data.identity import input_keys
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


def with_shared_groups(dataset: Dataset) -> Dataset:
    """Give a candidate that has no checklists those that another has for the same inputs."""
    if "rubric_groups" not in dataset or len(dataset.candidates) == 1:
        return dataset
    column, keys = dataset.roles["rubric_groups"], input_keys(dataset).tolist()
    cells = dataset.values("rubric_groups")
    known = {key: cell for key, cell in zip(keys, cells, strict=True) if not is_missing(cell)}
    shared = [known.get(key) if is_missing(cell) else cell for key, cell in zip(keys, cells, strict=True)]
    return replace(dataset, frame=dataset.frame.assign(**{column: objects(shared).set_axis(dataset.frame.index)}))
