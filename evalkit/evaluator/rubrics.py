"""Writing each prompt's checklist ahead of a run, to review, edit and reuse."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalkit.data.frames import objects
from evalkit.data.identity import sample_rows
from evalkit.data.rubric_groups import read_groups
from evalkit.data.sources import Source, load_dataset
from evalkit.errors import InputError, RowError
from evalkit.evaluator.job import Failed
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import drive
from evalkit.evaluator.table import RUBRIC_ERROR, Table, errors_of, refuse_options, role_columns
from evalkit.metrics.checklist import ChecklistMetric
from evalkit.metrics.resolve import MetricSpec, resolve_metrics


def generate_rubrics(
    src: Source,
    rubric_group_name: str | None = None,
    predefined_spec_name: MetricSpec = "general_quality",
    *,
    guidelines: str | Sequence[str] | None = None,
    metric_spec_parameters: Mapping[str, Any] | None = None,
    **options: Any,
) -> Table:
    """The dataset plus a checklist for each prompt, stored in `rubric_groups` beside any earlier groups.

    `predefined_spec_name` is the checklist metric that writes them, and by default names the group. Each of the
    `guidelines` becomes one more item. A row that fails says why in `rubric_error`. The options are those of
    `evaluate`, less the ones about voting.

    >>> table = generate_rubrics([{"prompt": "Write a haiku."}], "mine", guidelines="Mentions a season.")
    >>> table["rubric_groups"][0]["mine"][-1]
    'Mentions a season.'
    """
    refuse_options("generate_rubrics", options, ("votes", "early_stop", "baseline"))
    settings, metric = Options(**options), _writer(predefined_spec_name)
    changes = {**(metric_spec_parameters or {}), **({} if guidelines is None else {"guidelines": guidelines})}
    metric = metric.replace(**changes)
    name = rubric_group_name or metric.rubric_group_name or metric.name
    dataset = load_dataset(src, settings.columns)
    dataset.require([each for each in metric.written_from if not each.endswith("?")], "generate_rubrics")
    if settings.sample is not None:
        dataset = sample_rows(dataset, settings.sample)
    cells = []
    for label, cell in zip(dataset.frame.index, dataset.values("rubric_groups"), strict=True):
        try:
            cells.append(read_groups(cell))
        except RowError as problem:
            raise InputError(f"Row {label}: {problem}") from None

    done = drive(dataset, metric.write_items, settings).wait()
    for groups, items in zip(cells, done.outcomes, strict=True):
        if not isinstance(items, Failed):
            groups[name] = list(dict.fromkeys([*items, *metric.guidelines]))
    frame = dataset.frame.drop(columns=RUBRIC_ERROR, errors="ignore")
    frame[dataset.column("rubric_groups") or "rubric_groups"] = objects(cells).set_axis(frame.index)
    if any(errors := errors_of(done.outcomes, RUBRIC_ERROR)):
        frame[RUBRIC_ERROR] = objects(errors).set_axis(frame.index)
    return Table.of(frame, role_columns(dataset, settings.columns), done.usage)


def _writer(spec: MetricSpec) -> ChecklistMetric:
    metric, *others = resolve_metrics(spec)
    if others or not isinstance(metric, ChecklistMetric) or metric.writing is None:
        raise InputError(
            f"generate_rubrics takes one metric that writes checklists, such as 'general_quality', not {spec!r:.80}. "
            "In ek.metrics.catalog() they are of kind 'checklist'."
        )
    return metric
