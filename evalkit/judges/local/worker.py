"""The one thread that models run on. Each pass already uses every core, so a second would only add memory."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_job = threading.local()
_preparing: str | None = None


async def run(work: Callable[[], T]) -> T:
    """Do `work` in its turn. Cancelling stops it at its next `stop_if_cancelled`."""
    cancelled = threading.Event()

    def job() -> T:
        _job.cancelled = cancelled
        try:
            return work()
        finally:
            prepare(None)

    try:
        return await asyncio.wrap_future(_thread_of(os.getpid()).submit(job))
    finally:
        cancelled.set()


def prepare(what: str | None) -> None:
    """Say what every question is waiting for, or that none is."""
    global _preparing
    _preparing = what


def preparing() -> str | None:
    return _preparing


def stop_if_cancelled() -> None:
    if hasattr(_job, "cancelled") and _job.cancelled.is_set():
        raise CancelledError


@cache
def _thread_of(process: int) -> ThreadPoolExecutor:
    """One per process, since a forked child inherits no thread."""
    return ThreadPoolExecutor(1, thread_name_prefix="evalkit-model")
