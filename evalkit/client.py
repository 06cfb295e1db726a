"""The Vertex AI SDK's spelling of `evaluate`, `generate_rubrics` and `run_inference`."""

from collections.abc import Mapping
from typing import Any

from evalkit.data.conversations import structured
from evalkit.data.sources import EvaluationDataset, Source
from evalkit.errors import InputError
from evalkit.evaluator.inference import run_inference
from evalkit.evaluator.options import Options
from evalkit.evaluator.rubrics import generate_rubrics
from evalkit.evaluator.run import evaluate
from evalkit.evaluator.table import Table
from evalkit.judges import Gemini, JudgeSpec
from evalkit.metrics.resolve import MetricSpec
from evalkit.results.result import Result

_GEMINI_JUDGE = "gemini-flash-latest"
_VOTING = ("votes", "early_stop", "baseline")
_OPENAI_NAMES = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}
_SHARED_SETTINGS = {"temperature", "top_p", "seed", "presence_penalty", "frequency_penalty", *_OPENAI_NAMES}
_INSTEAD = {
    "agent": "Pass a function that runs the agent as model=.",
    "agent_info": "Pass EvaluationDataset(rows, system=..., tools=...).",
    "dataset_schema": "Leave it out: the format of each row is recognised.",
    "dest": "Save what is returned, with result.save(path) or table.to_json(path).",
    "evaluation_service_qps": "Give the judge a limit: ek.judges.Gemini(model, requests_per_minute=...).",
    "generator_model_config": "Pass judge=.",
    "http_options": "Pass judge=ek.judges.Gemini(model, base_url=..., timeout=...).",
    "location": "Pass it to Client, with project=.",
    "prompt_template": "Pass metric=types.RubricMetric.GENERAL_QUALITY(writing='what the items should cover').",
}


class Client:
    """Binds a judge, and defaults for any other option of `evaluate`, to the functions under `.evals`.

    `api_key` or `project` selects Gemini as the judge, and serves any Gemini model that is named later.

    >>> client = Client(progress=False)
    >>> result = client.evals.evaluate(dataset=[{"response": "4", "reference": "4"}], metrics=["exact_match"])
    >>> result.summary_metrics[0].mean_score
    1.0
    """

    def __init__(
        self,
        judge: JudgeSpec = None,
        *,
        api_key: str | None = None,
        project: str | None = None,
        location: str | None = None,
        credentials: Any = None,
        **options: Any,
    ) -> None:
        if location and not project:
            raise InputError("location= belongs to a Vertex AI project. Pass project= too, or leave it out.")
        account = {"api_key": api_key, "project": project, "location": location, "credentials": credentials}
        self.evals = Evals(judge, {name: value for name, value in account.items() if value is not None}, options)


class Evals:
    """What `Client.evals` is. An option of Vertex's that evalkit does not honour raises."""

    def __init__(self, judge: JudgeSpec, account: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self._account = account
        self._defaults = self._honoured({"judge": judge or (_GEMINI_JUDGE if account else None), **defaults})

    def evaluate(self, dataset: Source, metrics: MetricSpec = None, *, config: Any = None, **options: Any) -> Result:
        """See `ek.evaluate`."""
        return evaluate(_source(dataset), metrics, **self._defaults | self._honoured(_fields(config) | options))

    def generate_rubrics(
        self,
        src: Source,
        rubric_group_name: str | None = None,
        predefined_spec_name: MetricSpec = None,
        *,
        metric: MetricSpec = None,
        config: Any = None,
        **options: Any,
    ) -> Table:
        """See `ek.generate_rubrics`."""
        if metric is not None and predefined_spec_name is not None:
            raise InputError("Give generate_rubrics a predefined_spec_name or a metric, not both.")
        own = {name: options.pop(name, None) for name in ("guidelines", "metric_spec_parameters")}
        chosen = self._without(*_VOTING) | self._honoured(_fields(config) | options)
        return generate_rubrics(_source(src), rubric_group_name, metric or predefined_spec_name, **own, **chosen)

    def run_inference(self, src: Source, model: Any = None, *, config: Any = None, **options: Any) -> Table:
        """See `ek.run_inference`. `config` takes `prompt_template` and `generate_content_config`."""
        options, model = _fields(config) | options, self._bound(model)
        own = {name: options.pop(name) for name in ("prompt_template", "trials", "settings") if name in options}
        if sampling := _fields(options.pop("generate_content_config", None)):
            if not _is_gemini(model) and (others := sampling.keys() - _SHARED_SETTINGS):
                raise InputError(f"generate_content_config sets {min(others)!r}, which only a Gemini model takes.")
            renamed = {_OPENAI_NAMES.get(name, name): value for name, value in sampling.items()}
            own["settings"] = renamed | own.get("settings", {})
        return run_inference(_source(src), model, **own, **self._without("judge", *_VOTING) | self._honoured(options))

    def _honoured(self, options: Mapping[str, Any]) -> dict[str, Any]:
        for name in options:
            if name in _INSTEAD and options[name] is not None:
                raise InputError(f"evalkit does not take {name}=. {_INSTEAD[name]}")
        kept = {name: value for name, value in options.items() if name not in _INSTEAD}
        Options(**kept)
        return kept | {"judge": self._bound(kept["judge"])} if "judge" in kept else kept

    def _without(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self._defaults.items() if name not in names}

    def _bound(self, model: Any) -> Any:
        """Gemini models named by text, alone or among several, with this client's account."""
        if isinstance(model, Mapping):
            return {name: self._bound(each) for name, each in model.items()}
        if isinstance(model, list | tuple):
            return list(map(self._bound, model))
        if isinstance(model, str) and model.startswith(("gemini/", "gemini-")):
            return Gemini(model.removeprefix("gemini/"), **self._account)
        return model


def _is_gemini(model: Any) -> bool:
    models = model.values() if isinstance(model, dict) else model if isinstance(model, list) else [model]
    return all(isinstance(each, Gemini) for each in models)


def _fields(config: Any) -> dict[str, Any]:
    fields = {} if config is None else structured(config)
    if not isinstance(fields, dict):
        raise InputError(f"A config is a dict, not {type(config).__name__}.")
    return {name: value for name, value in fields.items() if value is not None}


def _source(source: Source) -> Source:
    """Vertex also takes an `EvaluationDataset` as a dict of its fields."""
    if isinstance(source, list) and source and isinstance(source[0], Mapping) and "eval_dataset_df" in source[0]:
        return list(map(_source, source))
    return EvaluationDataset(**source) if isinstance(source, Mapping) and "eval_dataset_df" in source else source
