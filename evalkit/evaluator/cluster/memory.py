"""Sparing a Dask worker from asking the kernel for each batch's arrays anew."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED = 32 << 20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Dask tells glibc to give freed memory back at once, which triples the time of scoring in arrays.

    This restores the thresholds that glibc would reach by itself, and gives memory back once a partition instead.
    """
    if "MALLOC_TRIM_THRESHOLD_" not in os.environ or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
    try:
        yield
    finally:
        libc.malloc_trim(0)
