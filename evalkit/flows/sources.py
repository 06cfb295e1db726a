"""What a flow's inputs may be read from: a dataset, and a tested run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from evalkit.data.dataset import INFERENCE_ERROR, Dataset
from evalkit.data.roles import ROLES, ColumnMapping, role_of
from evalkit.data.sources import Source, load_dataset
from evalkit.errors import InputError
from evalkit.results.result import Result

_IDENTITY = ("id", "candidate", "group")


def load_rows(source: Source, columns: ColumnMapping | None) -> Dataset:
    """A flow reads columns by name. So no cell is reshaped for its role, and rivals for a role are no error."""
    unset = dict.fromkeys(role for role in ROLES if role not in (*_IDENTITY, *(columns or ())))
    dataset = load_dataset(source, {**unset, **(columns or {})})
    free = [column for column in dataset.frame if column not in dataset.roles.values()]
    return replace(dataset, roles={**_roles(unset, {str(column): str(column) for column in free}), **dataset.roles})


def _roles(wanted: Collection[str], columns: Mapping[str, str]) -> dict[str, str]:
    rivals = {
        role: [role] if role in columns else [name for name in columns if role_of(name) == role] for role in wanted
    }
    return {role: columns[names[0]] for role, names in rivals.items() if len(names) == 1}


def unused(name: str, columns: Collection[str], prefix: str) -> str:
    while name in columns:
        name = prefix + name
    return name


@dataclass(frozen=True)
class TestedRun:
    """The rows that a flow evaluates, with the column behind each of their outputs and inputs."""

    dataset: Dataset
    outputs: Mapping[str, str]
    inputs: Mapping[str, str]
    errors: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Result | Source, columns: ColumnMapping | None = None) -> "TestedRun":
        if not isinstance(run, Result):
            return cls._of_table(load_rows(run, columns))
        dataset = run.dataset
        if columns:
            dataset = load_rows(run.table, {"candidate": dataset.roles.get("candidate"), **columns})
        if not (flows := [record for record in run.records.values() if record.kind == "flow"]):
            return cls._of_table(dataset)
        outputs = {record.name: f"{record.name}/score" for record in flows if record.scored}
        outputs |= {name: column for record in flows for name, column in record.outputs.items()}
        errors = tuple(f"{record.name}/error" for record in flows)
        inputs = {str(column): str(column) for column in dataset.frame if column not in (*outputs.values(), *errors)}
        if "response" not in (columns or ()):
            # A column called `answer` in the data that a flow answered is the truth, not the response.
            roles = {role: at for role, at in dataset.roles.items() if role != "response" or at == "response"}
            dataset = replace(dataset, roles=roles | _roles(["response"], outputs))
        return cls(dataset, outputs, inputs, errors)

    @classmethod
    def _of_table(cls, dataset: Dataset) -> "TestedRun":
        # A table exported from prompt flow has columns such as `outputs.answer`, where a word marks a failed row.
        every, frame = {str(column): str(column) for column in dataset.frame}, dataset.frame.copy(deep=False)
        outputs, inputs = (
            {name.removeprefix(side): name for name in every if name.startswith(side)}
            for side in ("outputs.", "inputs.")
        )
        for column in outputs.values():
            frame[column] = frame[column].mask(frame[column].astype(str) == "(Failed)")
        errors = (INFERENCE_ERROR,) if INFERENCE_ERROR in every else ()
        return cls(replace(dataset, frame=frame), every | outputs, every | inputs, errors)

    def making_room(self, names: Collection[str]) -> "TestedRun":
        """With `run.` before each column that the scores of these names would replace."""
        frame = self.dataset.frame
        taken = {column for column in frame if "/" in str(column) and str(column).split("/")[0] in names}

        def moved(column: str) -> str:
            return unused(column, frame.columns, "run.") if column in taken else column

        outputs, inputs, roles = (
            {name: moved(column) for name, column in each.items()}
            for each in (self.outputs, self.inputs, self.dataset.roles)
        )
        dataset = replace(self.dataset, frame=frame.rename(columns=moved), roles=roles)
        return TestedRun(dataset, outputs, inputs, tuple(map(moved, self.errors)))


@dataclass(frozen=True)
class Sources:
    """A dataset, a tested run, or both."""

    data: Dataset | None
    run: TestedRun | None

    @classmethod
    def of(cls, data: Source, run: Result | Source, columns: ColumnMapping | None) -> "Sources":
        if data is None and run is None:
            raise InputError("A flow needs rows to run on. Pass data, a tested run as run=, or both.")
        own = columns if run is None else {"id": (columns or {}).get("id")}
        return cls(None if data is None else load_rows(data, own), None if run is None else TestedRun.of(run, columns))

    @property
    def columns(self) -> dict[str, Mapping[str, str]]:
        """For each of "data", "run.outputs" and "run.inputs" that there is, the column behind each name."""
        data = {} if self.data is None else {"data": {str(column): str(column) for column in self.data.frame}}
        return {**data, **({"run.outputs": self.run.outputs, "run.inputs": self.run.inputs} if self.run else {})}

    def default(self, name: str) -> tuple[str, str] | None:
        """The source and key that an unmapped input reads: the column of its name, or else that with its role."""
        columns = self.columns
        places = [(source, name) for source in ("data", "run.inputs", "run.outputs")]
        if self.data is not None and name in self.data.roles and not (self.run and name == "response"):
            places.insert(len(places) if self.run else 0, ("data", self.data.roles[name]))
        if self.run and (column := self.run.dataset.roles.get(name)):
            sides = ("run.outputs", "run.inputs")
            places += [(side, key) for side in sides for key, at in columns[side].items() if at == column]
        return next(((source, key) for source, key in places if key in columns.get(source, ())), None)
