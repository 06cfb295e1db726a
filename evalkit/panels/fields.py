"""The fields of the rubric editor. Each has a `value`, and shows what is wrong with it just below."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets as widgets

from evalkit.panels.base import View, column, control, row


class Field:
    widget: widgets.Box
    _problem: View | None = None

    @property
    def value(self) -> Any:
        """Raises `ValueError` when what was typed makes no value."""
        raise NotImplementedError

    def complain(self, problem: str | None) -> None:
        if problem and self._problem is None:
            self._problem = View().add_class("ek-problem")
            self.widget.children = [*self.widget.children, self._problem]
        if self._problem:
            self._problem.say(problem, "bad")


class TextField(Field):
    """`read` turns the text into the value."""

    def __init__(
        self,
        label: str,
        text: str,
        on_change: Callable[[], object],
        read: Callable[[str], Any] = str,
        look: str = "",
        **traits: Any,
    ) -> None:
        kind = widgets.Text if "line" in look else widgets.Textarea
        self._read, self._input = read, control(kind, label, on_change, look, value=text, **traits)
        self.widget = column(self._input, look="tight")

    @property
    def value(self) -> Any:
        return self._read(self._input.value)


class Entries(Field):
    """A list to add to, remove from and reorder. With `key`, which labels them, entries have names and make a dict."""

    def __init__(
        self,
        label: str,
        noun: str,
        entries: Mapping[str, str] | Sequence[str],
        on_change: Callable[[], object],
        *,
        key: str | None = None,
        hint: str = "",
    ) -> None:
        self._noun, self._key, self._hint, self._on_change = noun, key, hint, on_change
        pairs = entries.items() if isinstance(entries, Mapping) else (("", text) for text in entries)
        self._entries = [self._entry(name, text) for name, text in pairs]
        heading = View(add=self._add)
        heading.draw("entries.html", label=label, noun=noun)
        self._list = column(look="tight")
        self.widget = column(heading, self._list, look="snug")
        self._arrange()

    @property
    def value(self) -> dict[str, str] | tuple[str, ...]:
        typed = [[each.value for each in entry.children[:-1]] for entry in self._entries]
        filled = [texts for texts in typed if any(text.strip() for text in texts)]
        if not self._key:
            return tuple(text for (text,) in filled)
        names = [name.strip() for name, _ in filled]
        if repeated := next((name for name in names if name and names.count(name) > 1), None):
            raise ValueError(f"{repeated!r} appears twice. Give each {self._noun} its own {self._key}.")
        return {name.strip(): text for name, text in filled}

    def _entry(self, name: str, text: str) -> widgets.Box:
        inputs = [control(widgets.Textarea, "", self._on_change, "bare grow", value=text, placeholder=self._hint)]
        if self._key:
            look = "bare narrow" if self._key == "number" else "bare name"
            hint = "#" if self._key == "number" else self._key.capitalize()
            inputs.insert(0, control(widgets.Textarea, "", self._on_change, look, value=name, placeholder=hint))
        entry = row(*inputs, View(move=lambda step: self._move(entry, step)), look="entry")
        return entry

    def _add(self, _: str) -> None:
        self._entries.append(self._entry("", ""))
        self._arrange()

    def _move(self, entry: widgets.Box, step: str) -> None:
        if entry in self._entries:  # A double click on "remove" arrives twice.
            place = self._entries.index(entry)
            self._entries.remove(entry)
            if step != "out":
                self._entries.insert(max(place + int(step), 0), entry)
            self._arrange()
            self._on_change()

    def _arrange(self) -> None:
        for number, entry in enumerate(self._entries, 1):
            *names, text, tools = entry.children
            text.description = title = f"{self._noun.capitalize()} {number}"
            for name in names:
                name.description = f"{title} {self._key}"
            tools.draw("entry.html", title=title.lower(), first=number == 1, last=number == len(self._entries))
        self._list.children = list(self._entries)
