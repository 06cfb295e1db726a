"""The command line. Each command imports what it needs, so that `--help` answers at once."""

from pathlib import Path
from textwrap import shorten

import click

import evalkit as ek
from evalkit.cli.console import (
    Commands,
    as_json,
    column_option,
    json_option,
    parse_columns,
    records,
    refuse_overwriting,
    result_data,
)
from evalkit.cli.run import run

_SAVED = click.Path(path_type=Path)


@click.group(cls=Commands, commands=[run], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ek.__version__, prog_name="evalkit")
def main() -> None:
    """Evaluate generative-AI output, and gate on the result.

    Exits with 0 for a pass, 1 for a failed gate or an unfinished run, and 2 for bad input.
    """


@main.command()
@click.argument("data", required=False)
@column_option
@json_option
def metrics(data: str | None, columns: tuple[str, ...], in_json: bool) -> None:
    """List the built-in metrics and bundles. Given DATA, only those that can run on it."""
    from evalkit.metrics import catalog
    from evalkit.results.text import table

    listed = catalog(data, parse_columns(columns))
    lines = records(listed[listed["applies"]] if data else listed)
    rows = [
        (
            line["name"],
            "judge" if line["judged"] else "code",
            ", ".join(line["inputs"]),
            shorten(line["description"], 90),
        )
        for line in lines
    ]
    text = "\n".join(table([("name", "by", "needs", "measures"), *rows], left=4))
    click.echo(as_json(lines) if in_json else text or "No built-in metric can run on this file. Map a --column.")


@main.command()
@click.argument("before", type=_SAVED)
@click.argument("after", type=_SAVED)
@click.option("--by", metavar="COLUMN", help="Compare within each value of this column.")
@click.option("--html", type=click.Path(path_type=Path), help="Write a report of AFTER with the comparison.")
@json_option
def compare(before: Path, after: Path, by: str | None, html: Path | None, in_json: bool) -> None:
    """Say how the saved result AFTER differs from BEFORE.

    It only reports. To fail on a drop, use `run --baseline`.
    """
    from evalkit.results.comparison import compare as compare_results
    from evalkit.results.result import Result
    from evalkit.results.text import printable

    refuse_overwriting([html], [before, after])
    latest = Result.load(after)
    comparison = compare_results(Result.load(before), latest, by)
    if html:
        latest.to_html(html, extras=[comparison])
    text = "\n".join(map(printable, [*comparison.sentences, *comparison.notes]))
    click.echo(as_json({"summary": records(comparison.summary), "notes": comparison.notes}) if in_json else text)


@main.command()
@click.argument("saved", type=_SAVED)
@click.option("--html", type=click.Path(path_type=Path), help="Also write a self-contained report.")
@click.option("--rows/--no-rows", default=True, help="Whether the report holds the rows' text.")
@json_option
def report(saved: Path, html: Path | None, rows: bool, in_json: bool) -> None:
    """Print the summary of a SAVED result."""
    from evalkit.results.result import Result

    refuse_overwriting([html], [saved])
    result = Result.load(saved)
    if html:
        result.to_html(html, rows=rows)
    click.echo(as_json(result_data(result)) if in_json else repr(result))


@main.command()
@click.argument("action", type=click.Choice(["show", "path", "clear"]), default="show")
@click.option("--judge", metavar="NAME", help="Clear only this judge's answers.")
@click.option("--older-than", type=click.FloatRange(0), metavar="DAYS", help="Clear only answers this old.")
@json_option
def cache(action: str, judge: str | None, older_than: float | None, in_json: bool) -> None:
    """Show the judges' stored answers, print their folder, or clear them.

    EVALKIT_CACHE_DIR sets the folder.
    """
    from evalkit.judges.cache import Cache

    if action != "clear" and (judge or older_than is not None):
        raise click.UsageError("--judge and --older-than go with `evalkit cache clear`.")
    stored = Cache()
    if action == "path":
        click.echo(as_json(str(stored.folder)) if in_json else stored.folder)
    elif action == "clear":
        cleared = stored.clear(judge, older_than_days=older_than)
        click.echo(as_json({"cleared": cleared}) if in_json else f"Cleared {cleared:,} answer{'s' * (cleared != 1)}.")
    else:
        summary = stored.summary()
        text = summary.to_string(index=False, na_rep="") if len(summary) else "It is empty."
        data = {"folder": str(stored.folder), "judges": records(summary)}
        click.echo(as_json(data) if in_json else f"The cache is in {stored.folder}\n{text}")
