"""A run as Python that anyone can paste."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from keyword import iskeyword
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from evalkit import metrics as kinds
from evalkit import types
from evalkit.errors import InputError
from evalkit.evaluator.options import Options
from evalkit.judges import resolve_judge
from evalkit.metrics import Metric
from evalkit.metrics.builtin import metric_names
from evalkit.metrics.value import Value
from evalkit.panels.data import short_name

_WIDTH = 100
_OWN = ("ek", "types", "result")


def python_for(source: object, metrics: Sequence[Metric], options: Mapping[str, Any]) -> str:
    """What cannot be written out, such as the table or a function, goes by its name. No key or full path is written."""
    writer = _Writer()
    dataset = writer.dataset(source)
    definitions, listed = [], []
    for metric in metrics:
        code = writer.metric(metric)
        if "(" in code and not code.startswith('"'):
            name = writer.fresh(metric.name)
            definitions.append(f"{name} = {code}\n")
            code = name
        listed.append(code)
    arguments = [dataset, _wrapped("[", listed, "]", 1)]
    if any(getattr(metric, "uses_judge", False) for metric in metrics):
        arguments.append(f"judge={writer.judge(options.get('judge'))}")
    for key, value in options.items():
        # A cache's path and progress change no score.
        if key not in ("judge", "progress") and value != Options.model_fields[key].default:
            arguments += [f"{key}={writer.value(value, 1)}"] if key != "cache" or value is False else []
    imports = ["import evalkit as ek", *["from evalkit import types"] * ("types." in "".join(definitions)), ""]
    note = [f"# From your own code: {', '.join(writer.borrowed)}"] if writer.borrowed else []
    return "\n".join([*imports, *definitions, *note, _wrapped("result = ek.evaluate(", arguments, ")", 0)]) + "\n"


class _Writer:
    def __init__(self) -> None:
        self.borrowed: dict[str, object] = {}
        shell = get_ipython()
        self._notebook: dict[str, object] = dict(shell.user_ns) if shell else {}
        self._defined: list[str] = []

    def dataset(self, source: object) -> str:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser().resolve()
            if path.is_relative_to(Path.cwd().resolve()):
                return _quoted(path.relative_to(Path.cwd().resolve()).as_posix())
        if isinstance(source, dict) and not self._name_of(source) and all(map(self._name_of, source.values())):
            return _wrapped(
                "{", [f"{self.value(key)}: {self.borrow(each, 'df')}" for key, each in source.items()], "}", 1
            )
        return self.borrow(source, "df")

    def judge(self, spec: Any) -> str:
        judge = resolve_judge(spec)
        name = short_name(judge)
        if name in ("local", spec or os.environ.get("EVALKIT_JUDGE")):
            return _quoted(name)
        with suppress(InputError):
            if not judge.embedded and judge.identity and resolve_judge(name).identity == judge.identity:
                return _quoted(name)
        return "None" if spec is None else self.borrow(spec, getattr(spec, "__name__", "judge"))

    def metric(self, metric: Metric) -> str:
        shipped = Metric(name=metric.name) if metric.name in metric_names() else None
        if shipped is not None and type(shipped) is type(metric):
            changed = {key: value for key, value in metric if key in type(metric).model_fields}
            changed = {key: value for key, value in changed.items() if repr(value) != repr(getattr(shipped, key))}
            return self._call("types.Metric", {"name": metric.name, **changed}, 0) if changed else _quoted(metric.name)
        return self.value(metric)

    def value(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, Value):
            return self._call(_class_of(value), dict(value.__repr_args__()), depth)
        if isinstance(value, Mapping):
            pairs = [f"{self.value(key)}: {self.value(each, depth + 1)}" for key, each in value.items()]
            return _wrapped("{", pairs, "}", depth)
        if isinstance(value, list | tuple):
            return _wrapped("[", [self.value(each, depth + 1) for each in value], "]", depth)
        if isinstance(value, str):
            return _quoted(value)
        if value is None or isinstance(value, int | float):
            return f'float("{value}")' if str(value) in ("inf", "-inf", "nan") else str(value)
        return self.borrow(value, getattr(value, "__name__", type(value).__name__.lower()))

    def borrow(self, value: object, otherwise: str) -> str:
        """The name that the notebook knows a value by, or else one for the reader to supply."""
        name = next((name for name, each in self.borrowed.items() if each is value), None)
        name = name or self._name_of(value) or self.fresh(otherwise)
        self.borrowed[name] = value
        return name

    def fresh(self, wanted: str) -> str:
        name = "".join(each if f"_{each}".isidentifier() else "_" for each in wanted).strip("_")
        name = name if name.isidentifier() and not iskeyword(name) else f"metric_{name}"
        while name in (*_OWN, *self.borrowed, *self._defined):
            name += "_metric"
        self._defined.append(name)
        return name

    def _name_of(self, value: object) -> str | None:
        return next((name for name, each in self._notebook.items() if each is value and name[0] != "_"), None)

    def _call(self, function: str, fields: Mapping[str, Any], depth: int) -> str:
        return _wrapped(
            f"{function}(", [f"{key}={self.value(each, depth + 1)}" for key, each in fields.items()], ")", depth
        )


def _class_of(value: Value) -> str:
    name = repr(value).partition("(")[0]
    if hasattr(types, name):
        return f"types.{name}"
    return f"ek.metrics.{name}" if hasattr(kinds, name) else "types.Metric"  # Its arguments imply its kind.


def _quoted(text: str) -> str:
    """JSON's escapes are Python's too, and it leaves every script readable."""
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _wrapped(start: str, parts: Sequence[str], end: str, depth: int) -> str:
    line = f"{start}{', '.join(parts)}{end}"
    if "\n" not in line and len(line) + 4 * depth <= _WIDTH - 16:
        return line
    indent = "    " * depth
    return "\n".join([start, *(f"{indent}    {part}," for part in parts), f"{indent}{end}"])
