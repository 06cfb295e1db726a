"""`remote_custom_function`: source text that defines `evaluate(instance)`."""

import ast
import json
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, field_validator

from evalkit.data.conversations import structured
from evalkit.data.dataset import Dataset, Row
from evalkit.data.roles import ROLES
from evalkit.data.rubric_groups import read_groups
from evalkit.errors import InputError
from evalkit.judges.loop import refuse_on_loop, submit
from evalkit.metrics.custom import CustomMetric, Instance
from evalkit.metrics.metric import RowMetric
from evalkit.metrics.sandbox.pool import pool
from evalkit.metrics.verdict import Verdict

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

_AGENT_ROLES = ("system", "tools", "history", "messages", "intermediate_events", "tool_calls")


class SandboxMetric(CustomMetric, RowMetric):
    """Source text that defines `evaluate(instance)`, run in a sandbox on this machine, a fresh process a row.

    It has no network, none of your files or environment, 60 seconds and 1.5 GB. It returns what a
    `custom_function` may. It needs Linux with Landlock, and is refused elsewhere.

    >>> from evalkit import types
    >>> types.Metric(name="length", remote_custom_function="def evaluate(row): return len(row['response'])").kind
    'sandbox'
    """

    kind: ClassVar[str] = "sandbox"
    implied_by: ClassVar[str | None] = "remote_custom_function"

    remote_custom_function: str
    timeout: float = Field(60, gt=0, le=60)
    """Seconds for one row."""

    @field_validator("remote_custom_function")
    @classmethod
    def _defines_evaluate(cls, source: str) -> str:
        try:
            compile(source, "source", "exec")
            nodes = list(ast.walk(ast.parse(source)))
        except SyntaxError as error:
            raise ValueError(f"Line {error.lineno} is not valid Python: {error.msg}.") from None
        except (RecursionError, MemoryError):
            raise ValueError("The source is nested too deeply for Python to read.") from None
        if not any("evaluate" in (getattr(node, key, None) for key in ("name", "id", "asname")) for node in nodes):
            raise ValueError("The source must define a function evaluate(instance).")
        return source

    def prepare(self, dataset: Dataset) -> Self:
        async def start() -> None:
            async with pool().lend(self.remote_custom_function):
                pass

        refuse_on_loop()
        try:
            submit(start()).result()
        except InputError as problem:
            raise InputError(f"{self.name}: {problem}") from None
        return self

    async def score_row(self, row: Row, gateway: "Gateway") -> Verdict:
        instance = self.instance(row)
        async with pool().lend(self.remote_custom_function) as sandbox:
            if gateway.halted:
                raise gateway.halted
            given = json.dumps(instance | _vertex_fields(instance, row.dataset), default=str, skipkeys=True)
            return self.verdict(await sandbox.run(given.encode(), self.timeout))


def _vertex_fields(instance: Instance, dataset: Dataset) -> Instance:
    """The further fields of Vertex's `EvaluationInstance`."""
    taken = {*ROLES, *dataset.roles.values()} - {"id"}
    agent = {role: structured(instance[role]) for role in _AGENT_ROLES if instance.get(role) is not None}
    fields = {
        "other_data": {name: cell for name, cell in instance.items() if name not in taken},
        "agent_eval_data": agent,
    }
    groups = read_groups(instance.get("rubric_groups"))
    return {name: cell for name, cell in fields.items() if name not in instance} | {"rubric_groups": groups}
