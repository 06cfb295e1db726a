"""Reading a `flow.dag.yaml` folder."""

import inspect
import os
import pkgutil
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import yaml

from evalkit.errors import InputError, RowError, did_you_mean, without_paths, without_secrets
from evalkit.flows.execution import trace
from evalkit.flows.graph import Graph, refuse
from evalkit.flows.modules import Modules
from evalkit.flows.node import Node
from evalkit.flows.ports import REQUIRED, Input
from evalkit.flows.references import braced
from evalkit.flows.stand_ins import MODEL_CONNECTIONS, Connection, FilePath, ToolProvider
from evalkit.flows.steps import LLM, MetricStep, Prompt, Python, Step, sampling
from evalkit.flows.tools import MARK, warn
from evalkit.flows.wiring import output_of
from evalkit.metrics.metric import Metric

FILE = "flow.dag.yaml"

Connections = Mapping[str, Mapping[str, Any]]
Tools = Mapping[str, Callable[..., Any]]

_TYPES = ("python", "prompt", "llm", "metric")
_LLM_TOOL = "promptflow.tools.llm.llm"


def read_folder(path: Path, connections: Connections, tools: Tools) -> Graph:
    """Run the folder's files and give its graph, or raise one error for all that is wrong with it."""
    file = path / FILE if path.is_dir() else path
    return _Reader(file, connections, tools).graph(read_yaml(file))


def read_yaml(file: Path) -> dict[str, Any]:
    where = f"{file.parent.name}/{file.name}"
    try:
        fields = yaml.load(file.read_bytes(), _Yaml12)
    except OSError as error:
        flex = " evalkit runs DAG flows, not flex flows." if file.with_name("flow.flex.yaml").exists() else ""
        raise InputError(f"Cannot read {where}: {error.strerror}. Name a folder that holds {FILE}.{flex}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{where} is not valid YAML: {error}".replace('in "<byte string>", ', "at ")) from None
    if not isinstance(fields, dict) or not isinstance(fields.get("nodes"), list):
        raise InputError(f"{where} must have a list of 'nodes', beside its 'inputs' and 'outputs'.")
    return fields


class _Yaml12(yaml.SafeLoader):
    """Prompt flow reads YAML 1.2, where `is: no` is a word and not False, and a key may not be repeated."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        if tag.endswith((":bool", ":int", ":float")) and re.fullmatch(r"(?i)yes|no|on|off|.*:.*", value):
            return self.DEFAULT_SCALAR_TAG
        return tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Reader:
    def __init__(self, file: Path, connections: Connections, tools: Tools) -> None:
        self.folder, self.connections, self.tools = file.parent, connections, tools
        self.modules = Modules(self.folder)
        self.problems: list[str] = []

    def graph(self, fields: dict[str, Any]) -> Graph:
        inputs, outputs, nodes, broken = {}, {}, [], []
        with self._about("The flow"):
            self._set_up(fields)
        for name, given in self._section(fields, "inputs").items():
            inputs[name] = Input()
            with self._about(f"The input {name!r}"):
                default = REQUIRED if _fields(given).get("default") is None else given["default"]
                inputs[name] = Input(str(given.get("type", "string")), default, str(given.get("description") or ""))
        for name, given in self._section(fields, "outputs").items():
            with self._about(f"The output {name!r}"):
                outputs[name] = output_of(given)
        variants = self._section(fields, "node_variants")
        for number, given in enumerate(fields["nodes"], 1):
            name = str(given.get("name") or "") if isinstance(given, dict) else ""
            broken.append(name)
            with self._about(f"Node {name or number!r}"):
                if not name:
                    raise InputError("It needs a name.")
                varied = given.get("use_variants")
                nodes.append(self._varied(name, variants.get(name)) if varied else self._node(name, given))
        name, sources = self.folder.name, repr(sorted(self.modules.sources.items()))
        graph = Graph(name, inputs, nodes, outputs, str(fields.get("description") or "").strip(), sources)
        refuse(f"The flow {name!r} cannot run", list(dict.fromkeys(self.problems + graph.problems(broken))))
        return graph

    @contextmanager
    def _about(self, subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as problem:
            self.problems.append(without_paths(without_secrets(f"{subject}: {problem}"), self.folder))

    def _section(self, fields: dict[str, Any], key: str) -> dict[str, Any]:
        with self._about(f"The section {key!r}"):
            return _fields(fields.get(key) or {})
        return {}

    def _set_up(self, fields: dict[str, Any]) -> None:
        if not isinstance(listed := fields.get("additional_includes") or [], list):
            raise InputError("additional_includes must be a list of files and folders.")
        includes = [Path(os.path.normpath(self.folder / str(each))) for each in listed]
        self.modules = Modules(self.folder, includes)
        if absent := [path.name for path in includes if not path.exists()]:
            raise InputError(f"additional_includes names {', '.join(absent)}, which cannot be found.")
        for name, value in _fields(fields.get("environment_variables") or {}).items():
            connection, _, key = (braced(value) or "").partition(".")
            if (value := self.connections.get(connection, {}).get(key) if connection else value) is not None:
                os.environ.setdefault(name, str(value))

    def _varied(self, name: str, given: object) -> Node:
        if not isinstance(given, dict) or not given.get("variants"):
            raise InputError("It has use_variants, but node_variants lists none for it.")
        listed = _fields(given["variants"])
        variants = {label: self._node(name, _fields(_fields(each).get("node"))) for label, each in listed.items()}
        if (default := str(given.get("default_variant_id"))) not in variants:
            raise InputError(f"default_variant_id must be one of {', '.join(variants)}.")
        return variants[default].changed(variants={default: variants[default]} | variants)

    def _node(self, name: str, given: dict[str, Any]) -> Node:
        inputs = _fields(given.get("inputs") or {})
        condition = _fields(given.get("activate") or {"when": None, "is": None})
        if not {"when", "is"} <= condition.keys():
            raise InputError("activate needs both 'when' and 'is'.")
        step = self._step(given, inputs)
        if isinstance(step, Prompt) and (empty := [each for each in step.parameters if each not in inputs]):
            warn(f"Node {name!r} gives its template no {', '.join(empty)}, which stays empty.")
        aggregation = bool(given.get("aggregation") or given.get("reduce"))
        return Node(step, name, inputs=inputs, when=condition["when"], equals=condition["is"], aggregation=aggregation)

    def _step(self, given: dict[str, Any], inputs: dict[str, Any]) -> Step:
        """The node's step. Constants among `inputs` are turned into what the step takes."""
        kind, source = given.get("type"), _fields(given.get("source") or {})
        if kind == "llm" or (kind == "custom_llm" and source.get("tool") == _LLM_TOOL):
            if (api := given.get("api") or inputs.get("api") or "chat") not in ("chat", "completion"):
                raise InputError(f"The api {api!r} is not supported. Use chat or completion.")
            step = LLM(self._text(source), chat=api == "chat")
            sampling({key: value for key, value in inputs.items() if key not in step.parameters and not braced(value)})
            return step
        if kind == "prompt":
            return Prompt(self._text(source))
        if kind == "metric":
            spec = self._file(source) if "path" in source else given.get("metric")
            if spec is None:
                raise InputError("Name its metric, as in 'metric: rouge_l', or give the path of one under 'source'.")
            return MetricStep(Metric.from_spec(spec) if isinstance(spec, dict) else spec)
        if kind != "python":
            hint = did_you_mean(str(kind), _TYPES)
            raise InputError(f"The type {kind!r} is not supported.{hint} The types are {', '.join(_TYPES)}.")
        function = self._packaged(str(source.get("tool"))) if "tool" in source else self._coded(source, inputs)
        python = Python(function)
        self._convert(python, inputs)
        connected = any(type(value).__name__ in MODEL_CONNECTIONS for value in inputs.values())
        python.uses_judge = connected and any("promptflow.tools" in text for text in self.modules.sources.values())
        return python

    def _file(self, source: dict[str, Any]) -> Path:
        if not source.get("path"):
            raise InputError("It needs a file, as in 'source: {type: code, path: grade.py}'.")
        if not (file := self.modules.path(str(source["path"]))).is_file():
            raise InputError(f"Its file {source['path']!r} cannot be found.")
        return file

    def _text(self, source: dict[str, Any]) -> str:
        try:
            return self._file(source).read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {source['path']!r} as UTF-8 text: {error}") from None

    def _coded(self, source: dict[str, Any], inputs: dict[str, Any]) -> Callable[..., Any]:
        self._file(source)
        with _importing(source["path"]):
            module = self.modules.node(str(source["path"]))
        found = list(_tools(module))
        if len(found) != 1:
            raise InputError(f"{source['path']} must define one function marked @tool, and it has {len(found)}.")
        owner, function = found[0]
        if owner is None:
            return function
        making = Python(owner)
        arguments = {name: inputs.pop(name) for name in making.parameters if name in inputs}
        self._convert(making, arguments)
        with _importing(source["path"]):
            return getattr(owner(**arguments), function.__name__)  # type: ignore[no-any-return]

    def _packaged(self, name: str) -> Callable[..., Any]:
        if name in self.tools:
            return self.tools[name]
        try:
            if not name.startswith("promptflow.") and inspect.isfunction(function := pkgutil.resolve_name(name)):
                return function
        except (ImportError, AttributeError, ValueError):
            pass
        raise InputError(
            f"The package tool {name} is not available. Give a function that takes the node's inputs in its place: "
            f"Flow.load(folder, tools={{{name!r}: function}})."
        )

    def _convert(self, step: Python, inputs: dict[str, Any]) -> None:
        for name, value in inputs.items():
            if name not in step.parameters or value is None or braced(value):
                continue
            annotation = step.signature.parameters[name].annotation
            classes = [each for each in (annotation, *get_args(annotation)) if isinstance(each, type)]
            if kinds := [each for each in classes if issubclass(each, Connection)]:
                inputs[name] = kinds[0](str(value), **self.connections.get(str(value), {}))
            elif FilePath in classes:
                inputs[name] = str(self.modules.path(str(value)))
            else:
                declared = step.parameters[name].type
                try:
                    inputs[name] = Input("object" if annotation is REQUIRED else declared).take(value)
                except RowError as why:
                    raise InputError(f"Its input {name!r} {why}.") from None


def _fields(given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"Expected fields such as 'name: value', and found {given!r:.60}.")
    return {str(key): value for key, value in given.items()}


def _tools(module: ModuleType) -> Iterator[tuple[type | None, Callable[..., Any]]]:
    """The marked functions that a file defines itself, each with its class if it is a method."""
    own = {id(each): each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__}
    for each in own.values():
        if isinstance(each, type) and issubclass(each, ToolProvider):
            yield from ((each, method) for method in vars(each).values() if hasattr(method, MARK))
        elif hasattr(each, MARK):
            yield None, each


@contextmanager
def _importing(file: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = traceback.StackSummary.from_list(
            [at for at in frames if Path(at.filename).parent != Path(__file__).parent]
        )
        raise InputError(f"{file} cannot be imported: {type(error).__name__}: {error}{trace(own)}") from None
