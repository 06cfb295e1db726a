"""Filling `response` from a model or a function."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from evalkit.data.conversations import read_turns, transcript
from evalkit.data.dataset import INFERENCE_ERROR, Dataset, Row
from evalkit.data.frames import from_columns, objects, stack
from evalkit.data.identity import sample_rows
from evalkit.data.roles import role_of
from evalkit.data.sources import Source, load_dataset, to_frame
from evalkit.data.traces import with_trace_roles
from evalkit.errors import InputError, RowError
from evalkit.evaluator.forecast import Forecast, has_caps, refuse, rehearse
from evalkit.evaluator.job import Failed, Job
from evalkit.evaluator.models import FunctionModel, resolve_model
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import drive
from evalkit.evaluator.table import Table, errors_of, refuse_options, role_columns
from evalkit.judges import Judge
from evalkit.judges.gateway import Gateway
from evalkit.judges.questions import Generate, Generation, Messages
from evalkit.judges.usage import Usage

_SLOT = re.compile(r"\{\{|\}\}|\{([^\W\d]\w*)\}")
_OF_AN_ANSWER = ("response", "candidate", "messages", "intermediate_events", "tool_calls")
_JUDGE = re.compile(r"(\b[Tt]he )judge\b")  # What the gateway calls any model.
_MOST_TRIALS = 1 << 20


@dataclass(frozen=True, slots=True)
class _Ask:
    """One sample of one row."""

    position: int
    trial: int
    sample: int
    messages: Messages | RowError


def run_inference(
    src: Source,
    model: Any,
    prompt_template: Any = None,
    trials: int = 1,
    *,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Table:
    """The dataset plus a `response` to each prompt, with its `latency` in seconds and its tokens.

    `model` is named as a judge is, or is a function of the prompt. `prompt_template` has `{column}` slots. A list or a
    `{name: ...}` dict of either gives several candidates. `settings` are sampling settings under their OpenAI names.
    Each trial is a sample of its own. A failed row has no response, and says why in `inference_error`. The options
    are those of `evaluate`, less the judge and its voting.

    >>> table = run_inference([{"city": "Seoul"}], str.upper, {"short": "{city}?", "long": "Where is {city}?"})
    >>> table[["candidate", "response"]].values.tolist()
    [['short', 'SEOUL?'], ['long', 'WHERE IS SEOUL?']]
    """
    refuse_options("run_inference", options, ("judge", "votes", "early_stop", "baseline"))
    if not isinstance(trials, int) or not 0 < trials < _MOST_TRIALS:
        raise InputError(f"trials must be a whole number, 1 or more, not {trials!r}.")
    limits, candidates = Options(**options), _candidates(model, prompt_template)
    dataset = _unanswered(src, limits)
    for judge, template in candidates.values():
        dataset.require(["prompt"] if template is None else _slots(template), "run_inference")
        if settings and isinstance(judge, FunctionModel):
            raise InputError("settings= are for a named model. A function chooses its own.")

    jobs = {name: _job(dataset, *candidate, trials, settings or {}) for name, candidate in candidates.items()}
    if len(jobs) > 1:
        own_limits = {name: limits.replace(judge=judge) for name, (judge, _) in candidates.items()}
        refuse(sum((rehearse(jobs[name], it) for name, it in own_limits.items() if has_caps(it)), Forecast()), limits)

    usage, stopped, frames, outcomes = Usage(), None, [], []
    for name, (judge, template) in candidates.items():
        asks = list(jobs[name].rows)
        own: list[Generation | Failed] = [Failed.unreached(stopped)] * len(asks)
        if not stopped:
            done = drive(asks, jobs[name].steps[0], limits.after(usage).replace(judge=judge)).wait()
            own, usage, stopped = done.outcomes, usage + done.usage, done.stopped
        frames.append(_answered(dataset, asks, own, name, judge, templated=template is not None))
        outcomes += [Failed(_JUDGE.sub(r"\1model", it.error)) if isinstance(it, Failed) else it for it in own]
    frame = frames[0] if len(frames) == trials == 1 else stack(frames)
    frame[INFERENCE_ERROR] = objects(errors_of(outcomes, INFERENCE_ERROR)).set_axis(frame.index)
    columns = {role: it for role, it in role_columns(dataset, limits.columns).items() if role not in _OF_AN_ANSWER}
    if any(role_of(column) == "response" for column in dataset.frame.columns):
        columns["response"] = "response"
    if "prompt" not in dataset:  # Each template makes prompts of its own, so only an id can pair them.
        columns["id"] = list(dataset.ids) or "id"
    return Table.of(frame.drop(columns=["trial"] * (trials == 1 and "trial" not in dataset)), columns, usage)


def _candidates(models: Any, templates: Any) -> dict[str, tuple[Judge, str | None]]:
    named_models = [(name, resolve_model(spec)) for name, spec in _named(models, "model")]
    named_templates = _named(templates, "prompt_template")
    candidates = {}
    for model_name, model in named_models:
        for template_name, template in named_templates:
            if template is not None and not (isinstance(template, str) and _slots(template)):
                raise InputError(f"A prompt_template is a text with a slot such as {{prompt}}, not {template!r:.80}.")
            name = model_name or model.name.removeprefix("function/").strip("<>")
            if template_name is not None:
                name = f"{name}, {template_name}" if model_name or len(named_models) > 1 else template_name
            elif template is not None and (model_name is None or len(named_templates) > 1):
                name += f", template {sha256(template.encode(errors='replace')).hexdigest()[:4]}"
            if name in candidates:
                raise InputError(
                    f"Two candidates would be named {name!r}. Name them with a dict: {{'a': ..., 'b': ...}}."
                )
            candidates[name] = model, template
    return candidates


def _named(given: Any, argument: str) -> list[tuple[str | None, Any]]:
    if not isinstance(given, Mapping | list | tuple):
        return [(None, given)]
    if not given:
        raise InputError(f"{argument}= is empty. Give at least one.")
    return (
        [(str(name), it) for name, it in given.items()] if isinstance(given, Mapping) else [(None, it) for it in given]
    )


def _unanswered(src: Source, options: Options) -> Dataset:
    """The inputs alone: whatever an earlier model did with them would be taken for this one's work."""
    dataset = load_dataset(src, options.columns)
    if len(dataset.candidates) > 1:
        raise InputError(
            "run_inference takes each prompt once, and this dataset has several candidates. Pass one's rows."
        )
    if "messages" in dataset and "response" not in (given := to_frame(src)):
        # Told that a response is still to come, the reader takes a closing user turn as the prompt.
        dataset = load_dataset(given.assign(response=None), options.columns)
    dataset = dataset if options.sample is None else sample_rows(dataset, options.sample)
    roles = {role: column for role, column in dataset.roles.items() if role not in _OF_AN_ANSWER}
    # A column such as `answer` stays, since beside prompts alone it is likelier to be the right answer.
    stale = [dataset.roles[role] for role in _OF_AN_ANSWER if role in dataset and role != "response"]
    sent = ["request"] if "generated_by" in dataset and "prompt" in dataset else []
    frame = dataset.frame.drop(columns=[*stale, *sent, *{"response"} - {*roles.values()}], errors="ignore")
    if "prompt" not in dataset and not dataset.ids:
        frame["id"] = np.arange(len(frame))
    return replace(dataset, frame=frame, roles=roles)


def _slots(template: str) -> list[str]:
    return [name for name in _SLOT.findall(template) if name]


def _job(
    dataset: Dataset, model: Judge, template: str | None, trials: int, settings: Mapping[str, Any]
) -> Job[_Ask, Generation]:
    async def generate(ask: _Ask, gateway: Gateway) -> Generation:
        if isinstance(ask.messages, RowError):
            raise ask.messages
        if isinstance(model, FunctionModel):
            return await gateway.generate(model.request(ask.messages), ask.sample)
        return await gateway.generate(Generate(tuple(ask.messages), settings), ask.sample)

    return Job(list(_asks(dataset, template, trials)), [generate], [generate])


def _asks(dataset: Dataset, template: str | None, trials: int) -> Iterator[_Ask]:
    repeats: Counter[str] = Counter()
    for position, row in enumerate(dataset):
        messages: Messages | RowError
        try:
            messages = _messages(row, template)
        except RowError as problem:
            messages = problem
        repeat = repeats[key := repr(messages)]
        repeats[key] += 1
        # Numbered so that asking for more trials finds the earlier ones in the cache.
        yield from (_Ask(position, trial, repeat * _MOST_TRIALS + trial, messages) for trial in range(trials))


def _messages(row: Row, template: str | None) -> Messages:
    placed = _slots(template or "")
    messages = []
    if "system" not in placed and row.has("system") and row.text("system"):
        messages.append({"role": "system", "content": row.text("system")})
    if "history" not in placed and row.has("history") and row.text("history"):
        if (turns := read_turns(row.get("history"))) is None:
            raise RowError("The history is not a list of messages. To send it as text, put {history} in a template.")
        for turn in turns:
            spoken = turn.role in ("system", "user", "assistant") and not turn.calls
            role = turn.role if turn.role in ("system", "assistant") else "user"
            messages.append({"role": role, "content": turn.text if spoken else transcript([turn]) or ""})
    return [*messages, {"role": "user", "content": row.text("prompt") if template is None else _filled(template, row)}]


def _filled(template: str, row: Row) -> str:
    doubled = "{{" in template  # Written for str.format. Otherwise "}}" is just the end of some JSON.
    return _SLOT.sub(lambda slot: row.text(slot[1]) if slot[1] else slot[0][doubled:], template)


def _answered(
    dataset: Dataset, asks: list[_Ask], outcomes: list[Generation | Failed], name: str, model: Judge, *, templated: bool
) -> pd.DataFrame:
    def each(field: str) -> list[Any]:
        return [getattr(outcome, field, None) for outcome in outcomes]

    responses = (
        [text and json.loads(text) for text in each("text")] if isinstance(model, FunctionModel) else each("text")
    )
    answers = with_trace_roles(Dataset(from_columns({"response": responses}), {"response": "response"}))
    sent = [None if isinstance(ask.messages, RowError) else ask.messages[-1]["content"] for ask in asks]
    added = {
        **({"request" if "prompt" in dataset else "prompt": sent} if templated else {}),
        "response": answers.texts("response"),
        **{role: answers.values(role) for role in answers.roles if role != "response"},
        "candidate": [name] * len(asks),
        "generated_by": [model.name] * len(asks),
        "trial": [ask.trial for ask in asks],
        "latency": each("seconds"),
        "input_tokens": each("input_tokens"),
        "output_tokens": each("output_tokens"),
    }
    frame = dataset.frame.iloc[[ask.position for ask in asks]]
    if "trial" in frame and not asks[-1].trial:
        del added["trial"]
    frame = frame.drop(columns=list(added), errors="ignore")
    return pd.concat([frame, from_columns(added).set_axis(frame.index)], axis=1)
