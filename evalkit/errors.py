"""What can go wrong, by how much it spoils: the call, one row, or the rest of a run."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:/|[A-Za-z]:\\+)(?:[^\s/\\'"]+[/\\]+)+""")


class InputError(ValueError):
    """The dataset, a metric or an option cannot be used. The message says how to fix it."""


class JudgeError(RuntimeError):
    """The judge can answer nothing more: a bad key, a spent quota, an unknown model, no server."""


class RowError(Exception):
    """One row cannot be scored. The message becomes that row's `error`, and the run goes on."""


class Stopped(Exception):
    """No new call may start, because the run was cancelled or reached a cap. What is done is kept."""


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence offering the nearest known name, with a space before it; empty when none is near."""
    spellings = {str(each).lower(): str(each) for each in known}
    nearest = get_close_matches(str(name).lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def without_paths(text: str, folder: Path | None = None) -> str:
    """What a user's code said, fit for a shared result. Paths under `folder` or the working one become relative."""
    for place, short in ((folder, "."), (Path.cwd(), "."), (Path.home(), "~")):
        if place and place.is_absolute() and place.name:
            text = text.replace(str(place), short)
    return _FOLDERS.sub(".../", text)


def require_extra(extra: str, module: str, purpose: str, otherwise: str = "") -> None:
    """Refuse with the install command when `module`, which comes with an optional extra, is absent."""
    if find_spec(module) is None:
        install = f'In your clone of evalkit, run: pip install ".[{extra}]"'
        raise InputError(f"{purpose} needs the {extra!r} extra. {install} {otherwise}".strip())
