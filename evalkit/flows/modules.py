"""Importing a flow folder's Python files, apart from every other flow and from the rest of the process.

Each file gets an `__import__` of its own, which finds `promptflow` among evalkit's stand-ins and other names in the
folder. So `sys.path` stays as it is, a real prompt flow installation is never touched, and two flows may both
have an `aggregate.py`. Files are compiled afresh on each load, without bytecode caches that could hide an edit.
"""

import builtins
import linecache
import os
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.util import decode_source, find_spec, resolve_name
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.flows.stand_ins import stand_in


class Modules:
    """The files of one flow: its folder, and what `additional_includes` lays over it."""

    def __init__(self, folder: Path, includes: Sequence[Path] = ()) -> None:
        self.folder, self._includes = folder, {path.name: path for path in includes}
        self.sources: dict[str, str] = {}
        """The text of each file imported so far, by module."""
        self._package = f"evalkit_flow_{sha256(bytes(folder)).hexdigest()[:12]}"
        self._builtins = {**vars(builtins), "__import__": self._import, "open": self._open}
        self._loaded: dict[str, ModuleType] = {}
        self._missing: set[str] = set()
        self._load("", folder, run=False)

    def path(self, relative: str) -> Path:
        first, *rest = Path(relative.replace("\\", "/")).parts or [""]
        return self._includes.get(first, self.folder / first).joinpath(*rest)

    def node(self, relative: str) -> ModuleType:
        """The module of a node's file."""
        name = ".".join(part.replace(".", "_") for part in Path(relative.replace("\\", "/")).with_suffix("").parts)
        if parent := name.rpartition(".")[0]:
            self._find(parent)
        return self._loaded.get(name) or self._load(name, self.path(relative))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level:
            name = resolve_name("." * level + name, (globals or {}).get("__package__")).partition(".")[2]
        elif top == "promptflow":
            module = stand_in(name)
            return module if fromlist else stand_in(top)
        elif not self._is_own(top, (globals or {}).get("__name__")):
            return builtins.__import__(name, globals, locals, fromlist, level)
        if (found := self._find(name)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        for each in fromlist or ():
            if each != "*" and hasattr(found, "__path__") and not hasattr(found, each):
                self._find(f"{name}.{each}".lstrip("."))
        return found if fromlist else self._loaded[top]

    def _is_own(self, top: str, importer: object) -> bool:
        if top in sys.stdlib_module_names or top in self._missing:
            return False
        if (place := self._place(top)) is None:
            if top in sys.modules:  # Spares an import inside a node a look at the disk for every row.
                self._missing.add(top)
            return False
        # A folder of data, or a node named after the library that it calls, must not hide that library.
        doubtful = importer == f"{self._package}.{top}" or (place.is_dir() and not (place / "__init__.py").is_file())
        return not (doubtful and find_spec(top))

    def _place(self, name: str) -> Path | None:
        parent, _, last = name.rpartition(".")
        if parent:
            stems = [Path(folder, last) for folder in getattr(self._loaded.get(parent), "__path__", ())]
        else:  # Nodes also add their own subfolders to sys.path.
            added = (Path(entry, last) for entry in sys.path if entry.startswith(f"{self.folder}{os.sep}"))
            stems = [self.path(last), *(stem for stem in added if "site-packages" not in stem.parts)]
        files = [stem.with_name(f"{last}.py") for stem in stems]
        if not parent:
            files[0] = self.path(f"{last}.py")
        packages = (stem for stem in stems if (stem / "__init__.py").is_file())
        return next(chain(packages, filter(Path.is_file, files), filter(Path.is_dir, stems)), None)

    def _find(self, name: str) -> ModuleType | None:
        if name not in self._loaded:
            if "." in name:
                self._find(name.rpartition(".")[0])
            if name not in self._loaded and (place := self._place(name)):
                self._load(name, place)
        return self._loaded.get(name)

    def _load(self, name: str, place: Path, run: bool = True) -> ModuleType:
        module = ModuleType(f"{self._package}.{name}".rstrip("."))
        file = place / "__init__.py" if place.is_dir() else place
        package = module.__name__ if place.is_dir() else module.__name__.rpartition(".")[0]
        vars(module).update(__file__=str(file), __package__=package, __builtins__=self._builtins)
        if place.is_dir():
            module.__path__ = [str(place)]
        # Dataclasses and pickle look a class's module up by name.
        self._loaded[name] = sys.modules[module.__name__] = module
        try:
            if run and (file is place or file.is_file()):
                source = self.sources[name] = decode_source(file.read_bytes())
                linecache.cache[str(file)] = (len(source), None, source.splitlines(keepends=True), str(file))
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self._loaded[name], sys.modules[module.__name__]
            raise
        parent, _, last = name.rpartition(".")
        if name and parent in self._loaded:
            setattr(self._loaded[parent], last, module)
        return module

    def _open(self, file: Any, *arguments: Any, **keywords: Any) -> Any:
        """Prompt flow runs nodes from within their folder. One process cannot, so `open` looks there first."""
        if isinstance(file, str | Path) and self.path(str(file)).is_file():
            file = self.path(str(file))
        return builtins.open(file, *arguments, **keywords)  # noqa: PTH123
