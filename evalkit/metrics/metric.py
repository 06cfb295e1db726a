"""The protocol that every metric meets."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import yaml
from pydantic import field_validator

from evalkit.data.dataset import Dataset, Row
from evalkit.errors import InputError, did_you_mean, require_format
from evalkit.files import StrPath, replacing
from evalkit.metrics.builtin import built_in_spec
from evalkit.metrics.value import Value
from evalkit.metrics.verdict import Part, Scale, Scores, Verdict

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass

    from evalkit.judges.gateway import Gateway
else:
    ModelMetaclass = type(Value)

FORMAT = 1
"""The version of a saved metric."""

_KINDS: dict[str, type["Metric"]] = {}
_LABELS = {"name", "description", "tasks"}


class _ByName(ModelMetaclass):
    """`Metric(...)` builds the kind that its arguments call for, as `Path(...)` builds a `PosixPath`."""

    def __call__(cls, name: str | None = None, **fields: Any) -> Any:
        if cls is not Metric:
            return super().__call__(**fields if name is None else {"name": name, **fields})
        for kind in _KINDS.values():
            if kind.implied_by in fields:
                return kind(name=name, **fields)
        return Metric.from_spec({**built_in_spec(str(name).lower()), **fields})


class Metric(Value, metaclass=_ByName):
    """A way to score rows: an immutable value that prints, compares and saves as YAML.

    `Metric(name=...)` gives a built-in metric, with any of its options changed. With `custom_function`,
    `remote_custom_function` or `prompt_template` it gives one of your own.

    >>> from evalkit import types
    >>> polite = types.Metric(name="general_quality", guidelines="Stays polite.")
    >>> polite.guidelines
    ('Stays polite.',)
    """

    kind: ClassVar[str]
    """How YAML names this class."""
    implied_by: ClassVar[str | None] = None
    """The argument that makes `Metric(...)` build this kind."""
    revision: ClassVar[int] = 1
    """Raised when a change to the code changes scores."""
    details: ClassVar[tuple[str, ...]] = ()
    """The fields of `Verdict`, beyond the score and the error, that become columns."""
    pairwise: ClassVar[bool] = False

    name: str
    description: str = ""
    tasks: tuple[str, ...] = ()
    """The jobs that it suits, for the catalogue and the metric picker."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @field_validator("name")
    @classmethod
    def _usable_in_columns(cls, name: str) -> str:
        if not name.strip() or "/" in name:
            raise ValueError("Give a name with no '/' in it, since columns are called '<name>/score'.")
        return name.strip()

    @property
    def needs(self) -> tuple[str, ...]:
        """The roles or columns without which it cannot run."""
        return ("response", "reference")

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        """The roles or columns that it uses in this dataset. Only these reach a judge or a shared page."""
        return self.needs

    def lacks(self, dataset: Dataset) -> list[str]:
        """What it needs that this dataset does not have."""
        return [name for name in self.needs if name not in dataset]

    @property
    def scale(self) -> Scale:
        return Scale()

    def prepare(self, dataset: Dataset) -> "Metric":
        """The metric as it runs on this dataset. Raises `InputError` if it cannot."""
        return self

    def parts(self, scores: Scores) -> Sequence[Part]:
        return [Part(self.name, scores, self.scale)]

    def tally(self, rows: Dataset, scores: Scores) -> Any:
        """Whatever `aggregate` needs to know of one candidate's rows, or of one partition of them."""

    def aggregate(self, tallies: Sequence[Any]) -> Mapping[str, float | str]:
        """Run-level figures for `Result.metrics`, under their full names, such as "bleu/corpus"."""
        return {}

    @property
    def signature(self) -> str:
        """Names everything about the metric that could change its scores. Long settings appear as a hash."""
        settings = self.model_dump(mode="json", exclude=_LABELS, exclude_none=True)
        return "|".join(
            [self.kind, f"v{self.revision}", *(f"{key}:{_brief(value)}" for key, value in settings.items())]
        )

    def __call__(self, **changes: Any) -> Self:
        """The Vertex spelling of `replace`, as in `RubricMetric.GENERAL_QUALITY(guidelines=...)`."""
        return self.replace(**changes)

    def to_spec(self) -> dict[str, Any]:
        """The metric as plain data, which `from_spec` reads back."""
        return {"kind": self.kind, **self.model_dump(mode="json", exclude_defaults=True)}

    @staticmethod
    def from_spec(spec: Mapping[str, Any]) -> "Metric":
        fields = {str(key): value for key, value in spec.items()}
        require_format("This metric", fields.pop("format", FORMAT), FORMAT)
        if (kind := fields.pop("kind", None)) is None:
            return Metric(**fields)
        if str(kind) not in _KINDS:
            for plugin in entry_points(group="evalkit.kinds", name=kind):
                plugin.load()  # A kind defined outside this package registers itself when its module loads.
        if str(kind) not in _KINDS:
            raise InputError(f"There is no kind of metric called {kind!r}.{did_you_mean(str(kind), _KINDS)}")
        return _KINDS[kind](**fields)

    def to_yaml(self) -> str:
        return yaml.safe_dump({"format": FORMAT, **self.to_spec()}, sort_keys=False, allow_unicode=True, width=100)

    def save(self, path: StrPath) -> None:
        """Write the metric as YAML, for `Metric.load`, `ek.evaluate` or the command line."""
        with replacing(path) as draft:
            draft.write_text(self.to_yaml(), "utf-8")

    @staticmethod
    def load(path: StrPath) -> "Metric":
        """Read a metric from a YAML or JSON file."""
        file = Path(path).expanduser()
        try:
            spec = yaml.safe_load(file.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read the metric file {file.name!r}: {error.strerror}.") from None
        except yaml.YAMLError as error:
            raise InputError(f"The metric file {file.name!r} is not valid YAML: {error}") from None
        if not isinstance(spec, dict) or spec.keys().isdisjoint(("name", "kind")):
            flow = " Open a flow with ek.Flow.load." if file.name == "flow.dag.yaml" else ""
            raise InputError(f"The metric file {file.name!r} must hold fields such as 'name: ...', one a line.{flow}")
        return Metric.from_spec(spec)


class BatchMetric(Metric):
    """Scored by code, many rows at a time, off the event loop."""

    portable: ClassVar[bool] = False
    """Whether it is pure computation that pickles, so that large inputs may be scored in other processes."""

    @abstractmethod
    def score_batch(self, rows: Dataset) -> Scores:
        """Score every row. A row that cannot be scored gets an error; nothing is raised for it."""


class RowMetric(Metric):
    """Scored a row at a time on the event loop, because it waits for a judge or for other work."""

    uses_judge: ClassVar[bool] = False

    def calls_per_row(self, votes: int) -> tuple[int, int]:
        """The least and most judge calls for one row, for a metric that a forecast cannot rehearse."""
        return 0, 0

    @abstractmethod
    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        """Score one row, or raise `RowError` to fail it."""


def _brief(setting: object) -> str:
    text = setting if isinstance(setting, str) else json.dumps(setting, separators=(",", ":"))
    return text if len(text) <= 24 and "|" not in text else sha256(text.encode(errors="replace")).hexdigest()[:10]
