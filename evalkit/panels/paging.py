"""A long list, a page at a time."""

from collections.abc import Callable
from typing import Any

PAGE = 15


class Pager:
    """Remembers the page and which entries are open. Its `actions` go to the view that draws the list."""

    def __init__(self, redraw: Callable[[], object]) -> None:
        self._redraw, self._page = redraw, 0
        self.opened: set[int] = set()
        self.actions: dict[str, Callable[..., None]] = {"page": self._turn, "open": self._open}

    def rewind(self) -> None:
        self._page = 0
        self.opened.clear()

    def window(self, total: int) -> tuple[slice, dict[str, Any]]:
        """The entries on this page, and what `paging.html` needs."""
        self._page = max(min(self._page, (total - 1) // PAGE), 0)
        start = self._page * PAGE
        end = min(start + PAGE, total)
        return slice(start, end), {"start": start, "end": end, "total": total}

    def _turn(self, step: str) -> None:
        self._page += int(step)
        self._redraw()

    def _open(self, entry: str, opened: bool) -> None:
        (self.opened.add if opened else self.opened.discard)(int(entry))
        self._redraw()
