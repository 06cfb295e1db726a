"""What a node does: call a function, fill a prompt, ask the model or score a metric."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from types import CodeType, GeneratorType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args, get_origin

import pandas as pd

from evalkit.data.cells import plain
from evalkit.data.dataset import Dataset
from evalkit.data.sources import load_dataset
from evalkit.errors import InputError, RowError
from evalkit.flows.ports import Input, type_name
from evalkit.flows.templates import Template
from evalkit.judges.questions import Generate
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.metric import BatchMetric, Metric, RowMetric
from evalkit.metrics.resolve import resolve_metrics
from evalkit.metrics.verdict import Scale, Scores

if TYPE_CHECKING:
    from evalkit.judges.gateway import Gateway

Arguments = Mapping[str, Any]

GATEWAY: ContextVar[tuple["Gateway", asyncio.AbstractEventLoop]] = ContextVar("gateway")
"""The way to the judge for the row in hand, and the loop that it lives on."""

SETTINGS = {
    "temperature": "double",
    "top_p": "double",
    "max_tokens": "int",
    "stop": "object",
    "presence_penalty": "double",
    "frequency_penalty": "double",
    "logit_bias": "object",
    "response_format": "object",
    "seed": "int",
}
"""The sampling settings of an LLM node, with their types."""

_UNSUPPORTED = ("functions", "tools", "logprobs", "echo", "suffix")


class Step(ABC):
    """The work of a node, apart from where its arguments come from."""

    kind: ClassVar[str]
    name: str | None = None
    parameters: Mapping[str, Input]
    takes_more = True
    """Whether it accepts arguments beyond its parameters."""
    returns = "any"
    scale: Scale | None = None
    uses_judge = False
    is_async = False
    """Whether `call` returns a coroutine, to be awaited on the gateway's loop."""

    @property
    @abstractmethod
    def definition(self) -> str:
        """Text that changes whenever the step's behaviour does."""

    @abstractmethod
    def call(self, arguments: Arguments) -> Any: ...


class Python(Step):
    """Calls a function."""

    kind = "python"

    def __init__(self, function: Callable[..., Any], uses_judge: bool = False) -> None:
        self.function, self.uses_judge = function, uses_judge
        self.name = getattr(function, "__name__", None)
        self.is_async = inspect.iscoroutinefunction(function)
        self.signature = inspect.signature(function)
        with suppress(Exception):  # An annotation may name what only a type checker imports.
            self.signature = inspect.signature(function, eval_str=True)
        every = self.signature.parameters.values()
        named = [each for each in every if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        self.parameters = {
            each.name: Input(type_name(each.annotation), each.default, _description(each.annotation)) for each in named
        }
        self.takes_more = any(each.kind is each.VAR_KEYWORD for each in every)
        self.returns = type_name(self.signature.return_annotation)

    @property
    def code(self) -> CodeType | None:
        return getattr(inspect.unwrap(self.function), "__code__", None)

    @property
    def definition(self) -> str:
        try:
            return inspect.getsource(self.function)
        except (OSError, TypeError):
            return f"{self.name} {self.code and self.code.co_code.hex()}"

    def call(self, arguments: Arguments) -> Any:
        output = self.function(**arguments)
        if isinstance(output, GeneratorType):  # A streamed reply.
            chunks = list(output)
            return "".join(chunks) if all(isinstance(chunk, str) for chunk in chunks) else chunks
        return output


class Prompt(Step):
    """A node that fills a Jinja template and gives the text.

    >>> import evalkit as ek
    >>> ek.Flow([ek.flows.Node(Prompt("Dear {{who}},"), "greeting")]).test({"who": "reader"}).outputs
    {'greeting': 'Dear reader,'}
    """

    kind = "prompt"
    returns = "string"

    def __init__(self, template: str) -> None:
        self.template = Template(template)
        self.parameters = dict.fromkeys(self.template.variables, Input())

    @property
    def definition(self) -> str:
        return self.template.source

    def call(self, arguments: Arguments) -> Any:
        return self.template.render(arguments)


class LLM(Prompt):
    """A node that fills a Jinja template, sends it to the run's judge and gives the reply.

    Lines such as `system:` and `user:` in the template open messages, unless `chat` is False. `settings` are
    `temperature`, `top_p`, `max_tokens`, `stop` and the like.

    >>> import evalkit as ek
    >>> ask = ek.flows.Node(LLM("user:\\nRate from 1 to 5: {{answer}}", temperature=0), "rating")
    >>> ek.Flow([ask]).test({"answer": "Oslo"}, judge=lambda prompt: "4").outputs
    {'rating': '4'}
    """

    kind = "llm"
    uses_judge = is_async = True

    def __init__(self, template: str, chat: bool = True, **settings: Any) -> None:
        super().__init__(template)
        if unknown := [name for name in settings if name not in SETTINGS]:
            raise InputError(f"An LLM node has no setting {unknown[0]!r}. Its settings are {', '.join(SETTINGS)}.")
        self.chat, self.settings = chat, sampling(settings)

    @property
    def definition(self) -> str:
        return f"{self.template.source} {self.chat} {self.settings}"

    async def call(self, arguments: Arguments) -> str:
        prompt = self.template.render(arguments, chat=self.chat)
        messages = prompt.messages() if self.chat else ({"role": "user", "content": str(prompt)},)
        others = {name: value for name, value in arguments.items() if name not in self.parameters}
        return (await GATEWAY.get()[0].generate(Generate(messages, self.settings | sampling(others)))).text


def sampling(arguments: Arguments) -> dict[str, Any]:
    """The sampling settings among a node's arguments. Prompt flow's editor writes an unset one as an empty text."""
    given = {name: value for name, value in arguments.items() if value not in (None, "", [], {}, "inf")}
    for name, value in given.items():
        if (name in _UNSUPPORTED and value) or (name in ("n", "best_of") and str(value) != "1"):
            raise InputError(f"An LLM node gives one reply, as text, so it cannot take {name!r}. Remove it.")
    settings = {}
    for name in filter(SETTINGS.__contains__, given):
        try:
            settings[name] = Input(SETTINGS[name]).take(given[name])
        except RowError as why:
            raise InputError(f"The setting {name!r} {why}.") from None
    return settings


class Score(float):
    """A metric node's output: the score, with the verdict's `explanation` and other details as attributes."""

    details: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        try:
            return float(self) if name == "score" else vars(self)["details"][name]
        except KeyError:
            raise AttributeError(name) from None


class MetricStep(Step):
    """Scores a metric. Its arguments are named for the roles that the metric reads."""

    kind = "metric"
    returns = "double"

    def __init__(self, spec: object) -> None:
        metric, *others = resolve_metrics(spec)
        if others or not isinstance(metric, BatchMetric | RowMetric):
            raise InputError("A metric node takes one metric, not a bundle or a flow. Give each metric a node.")
        self.metric: Metric = metric
        self.name, self.scale = metric.name, metric.scale
        optional = (
            [name[:-1] for name in metric.shown if name.endswith("?")] if isinstance(metric, JudgedMetric) else []
        )
        self.parameters = dict.fromkeys(metric.needs, Input()) | dict.fromkeys(optional, Input(default=None))
        self.is_async = isinstance(metric, RowMetric)
        self.uses_judge = isinstance(metric, RowMetric) and metric.uses_judge

    @property
    def definition(self) -> str:
        return self.metric.signature

    def call(self, arguments: Arguments) -> Any:
        if isinstance(self.metric, RowMetric):
            return self._ask(self.metric, self.rows([arguments]))
        return _raised(self.call_all([arguments])[0])

    def call_all(self, calls: Sequence[Arguments]) -> list[Score | RowError | None]:
        """Many rows of a computed metric at once, which is far quicker than one by one."""
        assert isinstance(self.metric, BatchMetric)
        return _outputs(self.metric.score_batch(self.rows(calls)))

    def rows(self, calls: Sequence[Arguments]) -> Dataset:
        return load_dataset(pd.DataFrame(list(calls), dtype=object))

    async def _ask(self, metric: RowMetric, rows: Dataset) -> Score | None:
        verdict = await metric.score_row(rows.row(0), GATEWAY.get()[0])
        return _raised(_outputs(Scores.of([verdict], metric.details))[0])


def _outputs(scores: Scores) -> list[Score | RowError | None]:
    outputs: list[Score | RowError | None] = []
    for position, (number, error) in enumerate(zip(scores.score.tolist(), scores.error, strict=True)):
        if error or plain(number) is None:
            outputs.append(RowError(error) if error else None)
        else:
            outputs.append(score := Score(number))
            score.details = {name: plain(column[position]) for name, column in scores.details.items()}
    return outputs


def _raised(output: Score | RowError | None) -> Score | None:
    if isinstance(output, RowError):
        raise output
    return output


def _description(annotation: object) -> str:
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return next((note for note in notes if isinstance(note, str)), "")
