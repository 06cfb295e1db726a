"""The sandbox's own process: it confines itself, imports the source's packages once, then forks for each row.

It is run as a script and imports only the standard library. It reads a line of JSON for its set-up, then one for each
row, and answers each with a line: `{"returned": ...}` or `{"error": ...}`. Nothing is ever unpickled.
"""

import ast
import errno
import gc
import json
import os
import select
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from inspect import isawaitable
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from evalkit.metrics.sandbox import guards
else:
    sys.path.insert(0, str(Path(__file__).parent))
    import guards

    del sys.path[0]

_SOURCE = "<remote_custom_function>"
_OUTPUT = 1 << 20
_SCRATCH_BYTES, _SCRATCH_FILES, _THREADS = 256 << 20, 2000, 128
_WATCH_EVERY = 0.05
_OUT_OF_MEMORY = "The code ran out of memory: the sandbox allows 1.5 GB, packages included."


class _Overstepped(Exception):
    """The row passed a limit."""


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    for stream in (0, 1, 2):  # Whatever an import prints must not pass for a reply.
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def reply(line: bytes) -> None:
        with open(replies, "wb", closefd=False) as pipe:
            pipe.write(line + b"\n")

    setup = json.loads(requests.readline())
    sys.path += setup["packages"]
    try:
        row_guard = guards.confine_server([*sys.path, *setup["readable"]], str(Path.cwd()))
        _import_packages(setup["source"])
    except guards.Unavailable as cause:
        return reply(json.dumps({"unavailable": str(cause)}).encode())
    except BaseException as error:
        return reply(_failure(_describe(error)))
    code, kept = compile(setup["source"], _SOURCE, "exec"), set(Path().iterdir())
    gc.freeze()  # Or each child's collector would copy every page that the packages fill.
    reply(b"{}")
    for request in requests:
        seconds, _, instance = request.partition(b" ")
        line = _run_row(code, instance, float(seconds), row_guard, requests.fileno())
        try:
            for path in set(Path().iterdir()) - kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        except (OSError, RecursionError):  # The next row must not find these files, so it gets a new sandbox.
            return reply(b"!" + line)
        reply(line)
    return None


def _import_packages(source: str) -> None:
    """Run the source's import statements and nothing else of it. Only one at its top level has to succeed."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            with suppress(*() if node in tree.body else (Exception,)):
                exec(compile(ast.Module([node], []), _SOURCE, "exec"), {})


def _run_row(code: CodeType, instance: bytes, seconds: float, row_guard: "guards.RowGuard", requests: int) -> bytes:
    (result, result_end), (output, output_end) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        _be_row(code, instance, row_guard, result_end, output_end)
    os.close(result_end)
    os.close(output_end)
    try:
        written = _collect(child, result, output, requests, seconds)
    except _Overstepped as cause:
        return _failure(str(cause))
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(result)
        os.close(output)
    if written.startswith(b"{") and b"\n" not in written:
        return written
    how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    return _failure(f"The code {how} before it gave a score.")


def _be_row(code: CodeType, instance: bytes, row_guard: "guards.RowGuard", result: int, output: int) -> NoReturn:
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.dup2(result, 3)
        os.closerange(4, 1024)
        row_guard.apply()
        try:
            line = json.dumps({"returned": _evaluate(code, json.loads(instance))}, default=_plain).encode()
        except BaseException as error:
            line = _failure(_describe(error))
        with open(3, "wb") as pipe:
            pipe.write(line)
    finally:
        os._exit(0)


def _evaluate(code: CodeType, instance: Any) -> Any:
    module = sys.modules["metric"] = type(sys)("metric")  # Dataclasses and pydantic look their module up.
    exec(code, vars(module))
    returned = module.evaluate(instance)
    if isawaitable(returned):
        import asyncio

        return asyncio.new_event_loop().run_until_complete(returned)
    return returned


def _collect(child: int, result: int, output: int, requests: int, seconds: float) -> bytes:
    """What the row writes as its result, while it keeps within its limits."""
    received = {result: bytearray(), output: bytearray()}
    open_ends, started = [result, output], time.monotonic()
    watch_at = started + _WATCH_EVERY
    while open_ends:
        for end in select.select([*open_ends, requests], [], [], _WATCH_EVERY)[0]:
            if end == requests:  # Nothing is sent during a row, so the caller is gone.
                sys.exit()
            received[end] += (chunk := os.read(end, 1 << 16))
            if not chunk:
                open_ends.remove(end)
            if len(received[end]) > _OUTPUT:
                raise _Overstepped(f"The code {'printed' if end == output else 'returned'} more than 1 MB.")
        if open_ends and (now := time.monotonic()) > watch_at:
            if now - started > seconds:
                raise _Overstepped(f"The code timed out after {seconds:g} s.")
            _watch(child)
            watch_at = time.monotonic() + _WATCH_EVERY
    return bytes(received[result])


def _watch(child: int) -> None:
    """The limits that the kernel does not keep for one process."""
    with suppress(FileNotFoundError):
        if Path(f"/proc/{child}/task").stat().st_nlink - 2 > _THREADS:
            raise _Overstepped(f"The code started more than {_THREADS} threads.")
    total = 0
    try:
        for count, size in enumerate(_sizes(".")):
            if (total := total + size) > _SCRATCH_BYTES or count > _SCRATCH_FILES:
                raise _Overstepped(f"The code wrote more than {_SCRATCH_BYTES >> 20} MB or {_SCRATCH_FILES} files.")
    except (OSError, RecursionError):
        raise _Overstepped("The code made a folder whose size cannot be checked.") from None


def _sizes(folder: str) -> Iterator[int]:
    with suppress(FileNotFoundError):  # The row may delete files meanwhile.
        for entry in list(os.scandir(folder)):
            with suppress(FileNotFoundError):
                yield entry.stat().st_size
                if entry.is_dir():
                    yield from _sizes(entry.path)


def _plain(value: Any) -> Any:
    """Numbers and arrays from numpy, sympy and the like."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return float(value) if hasattr(value, "__float__") else str(value)


def _describe(error: BaseException) -> str:
    number = getattr(error, "errno", None)
    if isinstance(error, MemoryError) or number == errno.ENOMEM or "failed to map segment" in str(error):
        return _OUT_OF_MEMORY
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == _SOURCE]
    detail = error.strerror if isinstance(error, OSError) and error.strerror else str(error)  # Without its path.
    if isinstance(error, ImportError) and error.path:
        detail = detail.replace(f" ({error.path})", "")
    said = f"{type(error).__name__}: {detail[:500]}".removesuffix(": ").removesuffix(".")
    hint = ""
    if isinstance(error, ModuleNotFoundError):
        hint = ' The sandbox imports installed packages only: pip install ".[sandbox]" adds the usual ones.'
    elif number == errno.EFBIG:
        hint = f" The sandbox allows {guards.FILE_SIZE >> 20} MB a file."
    elif isinstance(error, OSError):
        hint = " The sandbox has no network, none of your files, and starts no programs."
    return f"The code raised {said}{f' (line {lines[-1]})' if lines else ''}.{hint}"


def _failure(message: str) -> bytes:
    return json.dumps({"error": message}).encode()


if __name__ == "__main__":
    main()
