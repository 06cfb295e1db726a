"""Mid-tone colours, which read on a light page and on a dark one."""

from collections.abc import Iterable
from itertools import cycle

GOOD, WARN, BAD, NEUTRAL = "#27996b", "#c98612", "#e0544f", "#8b93a1"

_CANDIDATES = ("#4c7df0", "#e8833a", "#9b6ce0", "#17a5b5", "#dd5fa4", "#8aa527", "#a9795a", "#6b86a8")
BASELINE = "#667085"
"""Of a baseline that is a column, not a candidate."""
ACCENT = _CANDIDATES[0]


def candidate_colours(names: Iterable[str]) -> dict[str, str]:
    """Each candidate's colour, by its place in the dataset, so that it is the same in every view."""
    return dict(zip(names, cycle(_CANDIDATES)))
