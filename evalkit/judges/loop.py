"""The one event loop that judge calls run on.

It lives on a thread of its own, so a run works alike in a script, in a notebook (whose loop is
busy with the cell) and inside another loop.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from evalkit.errors import InputError

T = TypeVar("T")

_THREAD = "evalkit-loop"
_starting = threading.Lock()


def submit(coroutine: Coroutine[object, object, T]) -> Future[T]:
    """Run `coroutine` on the shared loop. Cancelling the future cancels it."""
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(coroutine, loop)


def finish(coroutine: Coroutine[object, object, T]) -> T:
    """Run `coroutine` on the shared loop and wait for it. An interrupt cancels it."""
    future = submit(coroutine)
    try:
        refuse_on_loop()
        return future.result()
    finally:
        future.cancel()


def refuse_on_loop() -> None:
    """Raise where waiting for the shared loop would be waiting for ourselves."""
    if threading.current_thread().name == _THREAD:
        raise InputError("An async metric or judge cannot wait for another run. Make it a plain function.")


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """One per process, since a forked child inherits the loop but not its thread."""
    loop = asyncio.new_event_loop()
    # Users' functions mostly wait on a network, so their callers limit them, not the number of cores.
    loop.set_default_executor(ThreadPoolExecutor(1024, thread_name_prefix="evalkit"))
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
