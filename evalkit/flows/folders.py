"""Finding flow folders: the gallery's, and the user's own."""

import os
import shutil
from pathlib import Path

import pandas as pd

from evalkit.errors import InputError, did_you_mean
from evalkit.files import StrPath
from evalkit.flows.reader import FILE, read_yaml

GALLERY = "gallery:"

_BUILT_IN = Path(__file__).resolve().with_name("builtin")
_DEPTH = 3


def gallery() -> pd.DataFrame:
    """The built-in flows, each with its inputs and what it measures. `Flow.load("gallery:<name>")` opens one.

    >>> gallery()["name"].tolist()
    ['blank', 'classification_accuracy', 'qa_f1', 'qa_similarity', 'rag_groundedness', 'rag_relevance']
    """
    read = {name: read_yaml(_BUILT_IN / name / FILE) for name in _names()}
    rows = [(name, ", ".join(fields["inputs"]), fields["description"]) for name, fields in read.items()]
    return pd.DataFrame(rows, columns=["name", "inputs", "description"])


def clone(name: str, folder: StrPath | None = None) -> Path:
    """Copy a gallery flow into a new folder, by default `./<name>`, to edit and load. Nothing is overwritten.

    >>> sorted(file.name for file in clone("blank", "my_flow").iterdir())
    ['aggregate.py', 'flow.dag.yaml', 'line_process.py']
    """
    source = locate(GALLERY + name.removeprefix(GALLERY))
    target = Path(source.name if folder is None else folder).expanduser()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target.name!r} exists and may hold your work. Name a new folder to clone into.")
    target.mkdir(parents=True, exist_ok=True)
    for file in filter(Path.is_file, source.iterdir()):
        shutil.copyfile(file, target / file.name)  # Without its mode, which is read-only in some installations.
    return target


def find(folder: StrPath = ".") -> list[Path]:
    """The flow folders up to three levels under a folder. None of their code is run.

    >>> _ = clone("qa_f1", "flows/mine")
    >>> [path.name for path in find("flows")]
    ['mine']
    """
    top, found = Path(folder).expanduser(), []
    for place, folders, files in os.walk(top):
        deep = len(Path(place).relative_to(top).parts) >= _DEPTH or "pyvenv.cfg" in files
        folders[:] = [] if deep else [name for name in folders if not name.startswith((".", "node_modules"))]
        if FILE in files and Path(place).resolve().parent != _BUILT_IN:
            found.append(Path(place))
    return sorted(found)


def locate(folder: StrPath) -> Path:
    if not str(folder).startswith(GALLERY):
        return Path(folder).expanduser().resolve()
    if (name := str(folder).removeprefix(GALLERY)) not in _names():
        raise InputError(
            f"The gallery has no flow {name!r}.{did_you_mean(name, _names())} It has {', '.join(_names())}."
        )
    return _BUILT_IN / name


def reference(folder: Path) -> str:
    """The shortest text from which `locate` finds the folder again."""
    if folder.parent == _BUILT_IN:
        return GALLERY + folder.name
    return folder.relative_to(Path.cwd()).as_posix() if folder.is_relative_to(Path.cwd()) else str(folder)


def _names() -> list[str]:
    return sorted(file.parent.name for file in _BUILT_IN.glob(f"*/{FILE}"))
