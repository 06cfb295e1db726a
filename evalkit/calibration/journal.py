"""Files that only ever gain lines, so that a crash, a second kernel or a git merge loses none."""

import json
import os
from pathlib import Path


def append_line(path: Path, line: bytes) -> None:
    """The line is on disk when this returns. A new file gets a git rule that keeps both sides' lines in a merge."""
    if _append(path, line):
        attributes = path.with_name(".gitattributes")
        rule = f"{json.dumps(f'/{path.name}', ensure_ascii=False)} merge=union".encode()
        if not (attributes.exists() and rule in attributes.read_bytes()):
            _append(attributes, rule)


def _append(path: Path, line: bytes) -> bool:
    """Whether this is the file's first line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        last = file.read(1)
        # One write, so that two writers' lines never mix. The break before it ends a line that a crash cut short.
        file.write(b"\n" * (last not in (b"", b"\n")) + line + b"\n")
        file.flush()
        os.fsync(file.fileno())
    return not last
