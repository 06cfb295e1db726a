"""What the commands share: options, JSON output, and errors in the command line's own words."""

import io
import json
import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evalkit.errors import InputError, JudgeError

if TYPE_CHECKING:
    import pandas as pd

    from evalkit.results.result import Result

FAILED, BAD_INPUT, CRASHED, INTERRUPTED = 1, 2, 3, 130

json_option = click.option("--json", "in_json", is_flag=True, help="Print only JSON on standard output.")
column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=COLUMN",
    help="Give a column its role, such as response=answer. Repeat id= for several; ROLE= leaves a role empty.",
)

_AS_FLAGS = [
    (r"columns=\{'(\w+)': None\}", r"--column \1="),
    (r"columns=\{'(\w+)': ('[^']*')\}", r"--column \1=\2"),
    (r"columns= ", "--column "),
    (r"ek\.read\('[^']*', (\w+)=('[^']*')\)", r"--\1 \2"),
    (r"ek\.metrics\.catalog\(\)", "`evalkit metrics`"),
    (r"\(None lifts it\)", "(inf lifts it)"),
    (r"\bbaseline=", "--against "),
    (r"\bmax_(calls|cost|failed)\b", r"--max-\1"),
    (r"\b(sample|replicate|min|judge|delimiter|encoding)=(?=\W)", r"--\1 "),
    (r"(?<=\w) +(?= |\.(?!\w))", ""),
]


class Commands(click.Group):
    """Turns what can go wrong into one message and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A Windows pipe has no Korean.
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
                return super().invoke(ctx)
        except (InputError, JudgeError) as error:
            note(f"Error: {error}")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except OSError as error:
            note(f"Error: {error}")
            ctx.exit(BAD_INPUT)
        except Exception:
            traceback.print_exc()
            ctx.exit(CRASHED)  # Python's own 1 would read as a failed gate.


def note(message: str) -> None:
    click.echo(in_flags(message), err=True)


def in_flags(message: str) -> str:
    """The library's advice, with its arguments spelled as this program's options."""
    for argument, flag in _AS_FLAGS:
        message = re.sub(argument, flag, message)
    return message


def parse_columns(pairs: Sequence[str]) -> dict[str, tuple[str, ...] | None]:
    columns: dict[str, tuple[str, ...] | None] = {}
    for pair in pairs:
        role, equals, column = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=COLUMN, such as response=answer, not {pair!r}.")
        columns[role] = (*(columns.get(role) or ()), column) if column else None
    return columns


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Settle before any work that each output can be written, and costs no other file."""
    used = {path.expanduser().resolve() for path in inputs}
    for output in filter(None, outputs):
        target = output.expanduser().resolve()
        if target in used:
            raise InputError(f"Writing {output.name!r} would replace a file that this command uses. Choose another.")
        if target.is_dir() or any(parent.is_file() for parent in target.parents):
            raise InputError(f"Cannot write {str(output)!r}: give the path of a file, in a folder.")
        used.add(target)


def result_data(result: "Result") -> dict[str, Any]:
    return {
        "rows": len(result.table),
        "partial": result.partial,
        "stopped": result.stopped,
        "judge": result.judge,
        "versions": result.versions,
        "summary": records(result.summary),
        "metrics": result.metrics,
        "signatures": {name: record.signature for name, record in result.records.items()},
        "usage": asdict(result.usage),
    }


def records(table: "pd.DataFrame") -> list[Any]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def as_json(data: object) -> str:
    """Strict JSON, with null for a number that it cannot hold."""
    loose = json.dumps(data, default=lambda value: value.item() if hasattr(value, "item") else str(value))
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)
