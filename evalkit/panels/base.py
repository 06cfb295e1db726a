"""What every panel is made of."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from uuid import uuid4

import anywidget
import ipywidgets as widgets
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display

from evalkit.errors import InputError, JudgeError, RowError
from evalkit.render import asset, fragment

T = TypeVar("T")

_VIEW = "application/vnd.jupyter.widget-view+json"
LOCK = threading.RLock()
"""Held while a click is handled or a thread changes a panel, so that neither sees the other's work half done."""

_HINT = "Run this cell for the live controls."


@cache
def _layout() -> widgets.Layout:
    # Each widget would otherwise send the browser a layout of its own, and first paint waits for them all.
    return widgets.Layout()


class View(anywidget.AnyWidget):
    """Live HTML that calls back.

    An element with `data-action="name"` calls the function given here as `name`, with its `data-value`. A checkbox
    or a `<details>` adds its state as a second argument. `data-key="1"` also binds that key, within the panel.
    With `data-settle`, the call waits until all that was typed before it has reached the kernel.
    """

    _esm = asset("view.js")
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, **actions: Callable[..., object]) -> None:
        super().__init__(layout=_layout())
        self._actions = actions
        self.on_msg(self._receive)

    def _receive(self, _view: object, message: dict[str, Any], _buffers: object) -> None:
        if message.pop("settle", False):
            # While the kernel is busy, the browser holds back the last keystrokes in a field, and a click overtakes
            # them. Once this message has gone there and back, they have arrived.
            self.send(message)
            return
        with LOCK:
            self._actions[message["action"]](*message["arguments"])

    def draw(self, template: str, /, **data: Any) -> None:
        self.html = fragment(template, **data)

    def say(self, text: str | None, tone: str = "neutral") -> None:
        """Show one notice in place of everything else, or nothing at all."""
        self.html = fragment("notice.html", text=text, tone=tone) if text else ""


class Panel(widgets.VBox):  # type: ignore[misc]
    """A column of controls. Shown in a notebook, it also saves a still copy for readers who have no kernel."""

    children: Sequence[widgets.Widget]
    _quiet = False

    def __init__(self, *children: widgets.Widget) -> None:
        self.problem = View()
        self._saved: list[DisplayHandle] = []
        self._id = f"ek-saved-{uuid4().hex[:8]}"
        classes = ["ek", "ek-panel", "tex2jax_ignore", "mathjax_ignore"]
        super().__init__([_styles(), self.problem, *children], layout=_layout(), _dom_classes=classes)

    def snapshot(self) -> str | None:
        """What a saved notebook keeps of this panel, as HTML from `render`."""
        return None

    def share(self) -> None:
        """Bring the saved copy up to date."""
        bundle = self._bundle() if self._saved else None
        for handle in self._saved:
            handle.update(bundle, raw=True)  # type: ignore[no-untyped-call]

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Show an error in the panel. One raised by a click or on a thread would reach no cell."""
        self.problem.say(None)
        try:
            yield
        except Exception as error:
            self.problem.say(explain(error), "bad")

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Set controls, whose callbacks see `_quiet` and leave the redrawing to the caller."""
        was, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = was

    def background(self, work: Callable[[], object]) -> threading.Thread:
        """Do slow work under `guard`, while the notebook stays usable."""
        thread = threading.Thread(target=self.guard()(work), daemon=True)
        thread.start()
        return thread

    def _bundle(self) -> dict[str, str]:
        return {"text/html": f'<div class="{self._id}">{self.snapshot() or ""}</div>', "text/plain": ""}

    def _ipython_display_(self) -> None:
        # Two outputs, since a dead widget hides any HTML in its own. While it lives, it hides the still copy.
        if not hasattr(get_ipython(), "kernel"):
            print(repr(self))
            return
        if not self._saved:
            hiding = widgets.HTML(fragment("live.html", saved=self._id), layout=_layout(), _dom_classes=["ek-hidden"])
            self.children = [*self.children, hiding]
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        display({_VIEW: view, "text/plain": _HINT}, raw=True)  # type: ignore[no-untyped-call]
        self._saved.append(display(self._bundle(), raw=True, display_id=True))  # type: ignore[no-untyped-call]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: display it in a notebook>"


class Latest:
    """Does slow work on a thread, and skips what a newer request has made pointless."""

    def __init__(self, pause: float) -> None:
        self._pause, self._one_at_a_time = pause, threading.Lock()
        self._timer: threading.Timer | None = None

    def request(self, work: Callable[[], T], then: Callable[[T | Exception], object]) -> None:
        def run() -> None:
            with self._one_at_a_time:
                if self._timer is not timer:
                    return
                try:
                    outcome: T | Exception = work()
                except Exception as error:
                    outcome = error
            with LOCK:
                if self._timer is timer:
                    then(outcome)

        timer = self._timer = threading.Timer(self._pause, run)
        timer.daemon = True
        timer.start()

    def drop(self) -> None:
        self._timer = None


def explain(error: Exception) -> str:
    """evalkit's own errors are written for the user. Any other needs its type to make sense."""
    if isinstance(error, OSError) and error.strerror:
        return f"{type(error).__name__}: {error.strerror}."  # Its text holds a local path.
    return str(error) if isinstance(error, InputError | JudgeError | RowError) else f"{type(error).__name__}: {error}"


def button(label: str, on_click: Callable[[], object], look: str = "", **traits: Any) -> widgets.Button:
    """`look` is "primary", "danger" or "quiet"."""
    made = widgets.Button(description=label, layout=_layout(), _dom_classes=_classes(look), **traits)
    made.on_click(_locked(on_click))
    return made


def control(kind: Any, label: str, on_change: Callable[[], object] | None, look: str = "", **traits: Any) -> Any:
    """A widget with its label above it. `look` may hold "grow", "narrow" and "bare" (label for screen readers)."""
    made = kind(description=label, layout=_layout(), _dom_classes=_classes(f"control {look}"), **traits)
    if on_change:
        made.observe(_locked(on_change), "value")
    return made


def dropdown(label: str, options: Any, on_change: Callable[[], object] | None = None, **traits: Any) -> Any:
    return control(widgets.Dropdown, label, on_change, options=options, **traits)


def offer(chooser: widgets.Dropdown, options: list[tuple[str, Any]]) -> None:
    """Give a dropdown new (label, value) options, and keep its choice if that is still among them."""
    if list(chooser.options) != options:
        chosen, values = chooser.value, [value for _, value in options]
        with chooser.hold_sync():
            chooser.options = options
            chooser.value = chosen if chosen in values else next(iter(values), None)


def row(*children: widgets.Widget, look: str = "") -> widgets.Box:
    """Side by side, wrapping in a narrow cell."""
    return widgets.Box(children, layout=_layout(), _dom_classes=_classes(f"across {look}"))


def column(*children: widgets.Widget, look: str = "") -> widgets.Box:
    return widgets.Box(children, layout=_layout(), _dom_classes=_classes(f"down {look}"))


def reveal(widget: widgets.DOMWidget, shown: object) -> None:
    (widget.remove_class if shown else widget.add_class)("ek-hidden")


def _locked(callback: Callable[[], object]) -> Callable[[object], None]:
    def handle(_event: object) -> None:
        with LOCK:
            callback()

    return handle


def _classes(looks: str) -> list[str]:
    return [f"ek-{look}" for look in looks.split()]


@cache
def _styles() -> widgets.HTML:
    return widgets.HTML(fragment("live.html", saved=None), layout=_layout(), _dom_classes=["ek-hidden"])
