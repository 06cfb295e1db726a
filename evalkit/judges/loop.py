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

T = TypeVar("T")

_starting = threading.Lock()


def submit(coroutine: Coroutine[object, object, T]) -> Future[T]:
    """Run `coroutine` on the shared loop. Cancelling the future cancels it."""
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(coroutine, loop)


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """One per process, since a forked child inherits the loop but not its thread."""
    loop = asyncio.new_event_loop()
    # Users' functions mostly wait on a network, so their callers limit them, not the number of cores.
    loop.set_default_executor(ThreadPoolExecutor(1024, thread_name_prefix="evalkit"))
    threading.Thread(target=loop.run_forever, name="evalkit-loop", daemon=True).start()
    return loop
