"""A result as one file: a zip archive of `result.json` and an Arrow file per column."""

import json
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from evalkit.data.dataset import Dataset
from evalkit.errors import InputError, require_format
from evalkit.files import StrPath, replacing
from evalkit.judges.usage import Usage
from evalkit.metrics.verdict import Scale
from evalkit.results.columns import read_frame, write_frame
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.results.values import decode, encode

FORMAT = 1
"""The version of a saved result."""

_MANIFEST = "result.json"
_DAMAGE = (
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    pa.ArrowException,
    zlib.error,
)


def save(result: Result, path: StrPath) -> None:
    try:
        with replacing(path) as draft, ZipFile(draft, "w") as archive:
            dataset = _fields(result.dataset, Dataset) | {"frame": write_frame(archive, result.table)}
            content = encode(_fields(result, Result) | {"dataset": dataset})
            archive.writestr(ZipInfo(_MANIFEST), json.dumps({"format": FORMAT, "result": content}))
    except OSError as error:
        raise InputError(f"Cannot write {Path(path).name!r}: {error.strerror}. Save to another path.") from None


def load(path: StrPath) -> Result:
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            try:
                return _read(ZipFile(stream), file.name)
            except InputError:
                raise
            except _DAMAGE:
                stream.seek(0)
                problem = "is cut short or damaged" if b"PK".startswith(stream.read(2)) else "is not a saved result"
    except OSError as error:
        raise InputError(f"Cannot read the saved result {file.name!r}: {error.strerror}.") from None
    raise InputError(f"{file.name!r} {problem}. Write one with result.save(path) or `evalkit run --save`.")


def _read(archive: ZipFile, name: str) -> Result:
    manifest = json.loads(archive.read(_MANIFEST))
    require_format(repr(name), manifest["format"], FORMAT)
    content = decode(manifest["result"])
    dataset = content["dataset"] | {"frame": read_frame(archive, content["dataset"]["frame"])}
    records = {
        metric: MetricRecord(**record | {"scale": Scale(**record["scale"])})
        for metric, record in content["records"].items()
    }
    return Result(**content | {"dataset": Dataset(**dataset), "records": records, "usage": Usage(**content["usage"])})


def _fields(value: object, kind: type[Result | Dataset]) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(kind) if field.init}
