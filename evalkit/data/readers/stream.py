"""Opening a text file, gzipped or not."""

import codecs
import gzip
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa

from evalkit.data.limits import MAX_CELL
from evalkit.errors import InputError

T = TypeVar("T")

MAX_LINE = 4 * MAX_CELL
BLOCK_BYTES = 2**23


class Irregular(Exception):
    """Arrow would guess at what these rows mean, so they must go to Python's slower parser."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"encoding={self.encoding!r} is unknown. Try 'cp1252', 'cp949' or 'utf-16'.") from None

    def __str__(self) -> str:
        return repr(self.path.name)

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def _binary(self) -> IO[bytes]:
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")  # type: ignore[return-value]

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Every kind of line end reads as "\\n"."""
        try:
            with io.TextIOWrapper(self._binary(), "utf-8-sig" if self.is_utf8 else self.encoding) as stream:
                yield stream
        except UnicodeError:
            raise self.undecodable() from None

    def blocks(self) -> Iterator[bytes]:
        """Whole lines in UTF-8, some megabytes at a time. The parser that takes them checks the UTF-8."""
        if self.is_utf8:
            with self._binary() as stream:
                if stream.read(3) != codecs.BOM_UTF8:
                    stream.seek(0)
                while block := self._next_block(stream):
                    yield block
        else:
            with self.text() as text:
                while lines := text.read(BLOCK_BYTES):
                    yield (lines + text.readline(MAX_LINE)).encode()

    def _next_block(self, stream: IO[bytes]) -> bytes:
        if isinstance(stream, gzip.GzipFile):
            return stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE)
        # Finding the block's end first saves copying it.
        start = stream.tell()
        stream.seek(start + BLOCK_BYTES)
        size = BLOCK_BYTES + len(stream.readline(MAX_LINE))
        stream.seek(start)
        return stream.read(size)

    def undecodable(self) -> InputError:
        return InputError(
            f"{self} is not {self.encoding} text. Save it as UTF-8, or name its encoding: "
            f"ek.read({self}, encoding='cp1252') for Western Windows, 'cp949' for Korean, 'utf-16' for Unicode Text."
        )

    def broken(self, line: int, problem: str) -> InputError:
        return InputError(f"Line {line} of {self} {problem}")


def parsed(blocks: Iterable[bytes], parse: Callable[[bytes], T]) -> Iterator[tuple[bytes, T]]:
    """Each block with what `parse` made of it, in order. All cores work, and only a block for each is in memory."""
    cores = pa.cpu_count()
    waiting: deque[tuple[bytes, Future[T]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for block in blocks:
            waiting.append((block, pool.submit(parse, block)))
            if len(waiting) > cores:
                oldest, outcome = waiting.popleft()
                yield oldest, outcome.result()
        yield from ((block, outcome.result()) for block, outcome in waiting)
