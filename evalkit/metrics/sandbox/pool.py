"""Warm sandboxes, kept between rows and for a while between runs, since importing packages takes seconds."""

import asyncio
import atexit
import json
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from evalkit.errors import InputError, RowError

_START_SECONDS, _IDLE_SECONDS, _SPARE_SECONDS = 300, 60, 30
_MOST_AT_ONCE = 4  # Each may take 1.5 GB.
_SYSTEM_FILES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/zoneinfo", "/usr/share/fonts", "/etc/localtime", "/etc/mime.types"),
    *("/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)
# Each further thread or allocator arena takes address space out of the row's 1.5 GB.
_ENVIRONMENT = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "MALLOC_ARENA_MAX"), "1"),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JOBLIB_MULTIPROCESSING": "0",
    "MPLBACKEND": "agg",
}
_INSTEAD = "Use custom_function= for code that you trust."


class Sandbox:
    """One confined process that runs one source, a row at a time."""

    def __init__(self, source: str, process: asyncio.subprocess.Process, scratch: "TemporaryDirectory[str]") -> None:
        self.source, self.closed = source, False
        self._process, self._scratch = process, scratch
        atexit.register(self.close)

    @classmethod
    async def start(cls, source: str) -> Self:
        """Raises `InputError` where a guard cannot be had, or the source's packages cannot be imported."""
        if sys.platform != "linux":
            raise InputError(f"The sandbox needs Linux (on Windows, WSL2), so this code was not run. {_INSTEAD}")
        scratch = TemporaryDirectory(prefix="evalkit-sandbox-", ignore_cleanup_errors=True)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", "-B", "-X", "utf8", Path(__file__).with_name("server.py")),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            cwd=scratch.name,
            env=_ENVIRONMENT | {"HOME": scratch.name, "TMPDIR": scratch.name},
            start_new_session=True,  # An interrupt at the terminal is for the run, which then stops its rows.
            limit=2 << 20,
        )
        sandbox = cls(source, process, scratch)
        # Not the rest of sys.path, which holds the notebook's folder and projects installed as editable.
        packages = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
        setup = {"source": source, "packages": packages, "readable": [f"{sys.base_prefix}/lib", *_SYSTEM_FILES]}
        if problem := await sandbox._exchange(json.dumps(setup).encode(), _START_SECONDS):
            sandbox.close()
            cause = problem.get("unavailable")
            raise InputError(problem.get("error") or f"There is no sandbox here, as {cause}. No code ran. {_INSTEAD}")
        return sandbox

    async def run(self, instance: bytes, seconds: float) -> Any:
        """What `evaluate` returns for this JSON. Raises `RowError` where it does not."""
        outcome = await self._exchange(b"%f %b" % (seconds, instance), seconds + _SPARE_SECONDS)
        if "error" in outcome:
            raise RowError(str(outcome["error"])[:1000])
        return outcome.get("returned")

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            atexit.unregister(self.close)
            if self._process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(RecursionError):
                self._scratch.cleanup()

    @property
    def alive(self) -> bool:
        return not self.closed and self._process.returncode is None

    async def _exchange(self, request: bytes, seconds: float) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        line = b""
        try:
            self._process.stdin.write(request + b"\n")
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    line = await self._process.stdout.readline()
        finally:
            if not line.startswith(b"{"):  # It died, was cancelled, or says with "!" that it is spent.
                self.close()
        try:
            return dict(json.loads(line.removeprefix(b"!")))
        except (ValueError, RecursionError):
            return {"error": "The sandbox stopped without a readable answer. It may have run out of memory."}


class Pool:
    """The sandboxes of one event loop."""

    def __init__(self) -> None:
        self._size = min(_MOST_AT_ONCE, os.cpu_count() or 1)
        self._slots = asyncio.Semaphore(self._size)
        self._idle: dict[Sandbox, asyncio.TimerHandle] = {}

    @asynccontextmanager
    async def lend(self, source: str) -> AsyncIterator[Sandbox]:
        async with self._slots:
            sandbox = next((each for each in self._idle if each.source == source and each.alive), None)
            if sandbox:
                self._idle.pop(sandbox).cancel()
            sandbox = sandbox or await Sandbox.start(source)
            try:
                yield sandbox
            finally:
                self._idle[sandbox] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, sandbox)
                if not sandbox.alive:
                    self._retire(sandbox)
                elif len(self._idle) > 8 * self._size:
                    self._retire(next(iter(self._idle)))

    def _retire(self, sandbox: Sandbox) -> None:
        self._idle.pop(sandbox).cancel()
        sandbox.close()


def pool() -> Pool:
    return _pool_of(asyncio.get_running_loop())


@cache
def _pool_of(loop: asyncio.AbstractEventLoop) -> Pool:
    return Pool()
