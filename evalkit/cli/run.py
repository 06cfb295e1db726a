"""`evalkit run`: score a file, then gate on the result."""

import math
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalkit.cli.console import (
    FAILED,
    as_json,
    column_option,
    json_option,
    note,
    parse_columns,
    records,
    refuse_overwriting,
    result_data,
)
from evalkit.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from evalkit.metrics.metric import Metric
    from evalkit.results.result import Result

_FILE = click.Path(path_type=Path)
_FLOW_FILE = "flow.dag.yaml"


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--metric",
    "-m",
    "metrics",
    multiple=True,
    metavar="METRIC",
    help="A built-in name, a YAML file or a flow's folder. Repeat it for several. [default: general_quality]",
)
@click.option("--judge", help="gemini/MODEL, openai/MODEL or local. [default: EVALKIT_JUDGE, or else local]")
@column_option
@click.option("--min", "minimums", multiple=True, metavar="FIGURE=VALUE", help="Fail if it is worse than this.")
@click.option("--baseline", type=_FILE, help="Fail on a significant drop from this saved result.")
@click.option("--max-failed", type=click.IntRange(0), default=0, show_default=True, help="Rows that may go unscored.")
@click.option("--save", type=_FILE, help="Write the result, for --baseline, `compare` or `report`.")
@click.option("--html", type=_FILE, help="Write a self-contained report.")
@json_option
@click.option("--dry-run", is_flag=True, help="Print the forecast of calls and cost, and call no judge.")
@click.option("--against", metavar="CANDIDATE", help="What pairwise metrics compare with. [default: the first]")
@click.option("--sample", type=click.IntRange(1), help="Score only this many rows, the same ones on every run.")
@click.option("--votes", type=click.IntRange(1), help="The most votes for one question. [default: 5]")
@click.option("--replicate", type=click.IntRange(0), help="A new number draws fresh votes.")
@click.option("--concurrency", type=click.IntRange(1), help="The most calls in flight.")
@click.option("--max-calls", type=click.FloatRange(0), metavar="N", help="inf lifts this cap. [default: 10000]")
@click.option("--max-cost", type=click.FloatRange(0), metavar="DOLLARS", help="A cap on the judge's cost.")
@click.option("--cache/--no-cache", default=True, help="Whether to reuse and store the judge's answers.")
@click.option("--progress/--no-progress", default=True, help="Whether to show progress on standard error.")
@click.option("--encoding", help="Of a text file, such as cp1252. [default: utf-8]")
@click.option("--delimiter", help="Of a CSV, where its first rows do not show it.")
@click.option("--sheet", help="The name of a workbook's sheet.")
def run(
    data: tuple[str, ...],
    metrics: tuple[str, ...],
    minimums: tuple[str, ...],
    baseline: Path | None,
    max_failed: int,
    save: Path | None,
    html: Path | None,
    in_json: bool,
    dry_run: bool,
    **given: Any,
) -> None:
    """Score DATA, print the summary, and gate on it.

    DATA is a CSV, TSV, JSON, JSON Lines, Parquet or Excel file. Several are candidates, named after their files or
    written as NAME=FILE. A row that cannot be scored fails the gate, with or without --min and --baseline.

    \b
    evalkit run answers.csv -m rouge_l -m tone.yaml --min tone=4 --save today.evalkit
    """
    from evalkit.evaluator.forecast import estimate
    from evalkit.evaluator.run import evaluate
    from evalkit.results.result import Result

    reading = {name: value for name in ("encoding", "delimiter", "sheet") if (value := given.pop(name))}
    options, files = _options(given), _files(data)
    inputs = [*files.values(), *(Path(spec) for spec in metrics if Path(spec).is_file())]
    refuse_overwriting([save, html], inputs)
    refuse_overwriting([html], filter(None, [baseline]))
    before = Result.load(baseline) if baseline else None
    with _running_users_code():
        chosen = _metrics(metrics)
        limits, dataset = _limits(minimums, chosen), _dataset(files, reading)
        outcome = estimate(dataset, chosen, **options) if dry_run else evaluate(dataset, chosen, **options)
    if not isinstance(outcome, Result):
        click.echo(as_json(asdict(outcome)) if in_json else f"This run needs {outcome}.")
        return
    # A run that renews its own baseline must pass first, or a drop would become the new normal.
    renews = save and baseline and save.expanduser().resolve() == baseline.expanduser().resolve()
    if not in_json:
        click.echo(repr(outcome))
    if save and not renews:
        outcome.save(save)
    passed = _gate(outcome, limits, before, max_failed, html, in_json)
    if save and renews and passed:
        outcome.save(save)
    elif renews:
        note("The baseline was left as it was, since the gate failed.")
    if not passed:
        raise click.exceptions.Exit(FAILED)


def _gate(
    result: "Result",
    limits: dict[str, float],
    before: "Result | None",
    max_failed: int,
    html: Path | None,
    in_json: bool,
) -> bool:
    from evalkit.results.comparison import compare
    from evalkit.results.gate import GateFailed
    from evalkit.results.text import printable

    comparison = compare(before, result) if before else None
    if html:
        result.to_html(html, extras=[comparison] if comparison else [])
    problems, verdict = [], "The gate passed." if limits or before else ""
    try:
        result.check(limits, before, max_failed)
    except GateFailed as failure:
        problems, verdict = failure.problems, str(failure).replace("max_failed allows", "--max-failed allows")
    if in_json:
        changes = comparison and records(comparison.summary)
        click.echo(
            as_json({"passed": not problems, "problems": problems, **result_data(result), "comparison": changes})
        )
        if problems:
            click.echo(verdict, err=True)
    else:
        changes = ["Against the baseline", *comparison.sentences, *comparison.notes] if comparison else []
        for block in filter(None, ["\n  ".join(map(printable, changes)), verdict]):
            click.echo(f"\n{block}")
    return not problems


def _options(given: dict[str, Any]) -> dict[str, Any]:
    given |= {"columns": parse_columns(given["columns"]), "baseline": given.pop("against")}
    return {name: None if value == math.inf else value for name, value in given.items() if value is not None}


def _files(data: Sequence[str]) -> dict[str | None, Path]:
    """Each candidate's file by its name. A lone file needs none."""
    files: dict[str | None, Path] = {}
    for argument in data:
        name, equals, path = argument.partition("=")
        if not equals or Path(argument).exists():
            name, path = Path(argument.removesuffix(".gz")).stem if len(data) > 1 else "", argument
        if name in files:
            raise InputError(f"Two files would both be the candidate {name!r}. Name each, as in old={path}.")
        files[name or None] = Path(path)
    return files


def _dataset(files: dict[str | None, Path], reading: dict[str, Any]) -> Any:
    from evalkit.data.readers import read

    sources = {name: read(path, **reading) if reading else path for name, path in files.items()}
    return sources[None] if list(sources) == [None] else sources


def _metrics(specs: Sequence[str]) -> list["Metric"]:
    from evalkit.metrics.resolve import resolve_metrics

    def loaded(spec: str) -> object:
        path = Path(spec).expanduser()
        # A folder that happens to be called `safety` is not a flow.
        is_folder = (path / _FLOW_FILE).is_file() or (path.is_dir() and path.name != spec)
        if is_folder or path.name == _FLOW_FILE or spec.startswith("gallery:"):
            from evalkit.flows import Flow

            return Flow.load(path.parent if path.name == _FLOW_FILE else spec)
        return spec

    return resolve_metrics([loaded(spec) for spec in specs] or None)


def _limits(minimums: Sequence[str], metrics: list["Metric"]) -> dict[str, float]:
    """Refuses a mistyped name before anything is paid for. Only a flow's figures cannot be known by then."""
    names, limits = [metric.name for metric in metrics], {}
    for pair in minimums:
        figure, _, text = pair.rpartition("=")
        try:
            limits[figure] = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            figure = ""
        if not figure or math.isnan(limits[figure]):
            raise InputError(f"--min takes FIGURE=VALUE, such as {names[0]}=0.8, not {pair!r}.")
        if set(figure.split("/")).isdisjoint(names) and all(metric.kind != "flow" for metric in metrics):
            hint = did_you_mean(figure, names)
            raise InputError(f"--min names {figure!r}, but the metrics of this run are {', '.join(names)}.{hint}")
    return limits


@contextmanager
def _running_users_code() -> Iterator[None]:
    """Their modules are found here, what they print stays out of the output, and a cancelled job keeps its work."""
    sys.path.append(here := str(Path.cwd()))
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
        sys.path.remove(here)
