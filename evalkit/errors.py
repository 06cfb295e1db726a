"""What can go wrong, by how much it spoils: the call, one row, or the rest of a run."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:/|[A-Za-z]:\\+)(?:[^\s/\\'"]+[/\\]+)+""")
# Services echo a wrong key half masked.
_KEY_LIKE = re.compile(r"\b(?:sk-|AIza|ya29\.)[\w*.-]{8,}")

NOT_REACHED = "Not reached."
"""How the error of a row begins when the run ended, or is still going, before it."""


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


def without_secrets(text: str, *secrets: str | None) -> str:
    """`text` without these secrets, or anything shaped like a well-known service's key."""
    for secret in secrets:
        if secret and len(secret) > 3:
            text = text.replace(secret, "[hidden]")
    return _KEY_LIKE.sub("[hidden]", text)


def excerpt(text: str, length: int = 120) -> str:
    """The start of `text` on one line."""
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else f"{line[:length]}…"


def require_format(subject: str, found: object, known: int) -> None:
    """Refuse stored data that a later release wrote."""
    if found != known:
        raise InputError(f"{subject} has format {found!r}, and this evalkit reads {known}. Upgrade evalkit.")
