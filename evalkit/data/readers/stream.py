"""Opening a text file, gzipped or not."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from evalkit.errors import InputError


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

    def binary(self) -> IO[bytes]:
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")  # type: ignore[return-value]

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Every kind of line end reads as "\\n"."""
        try:
            with io.TextIOWrapper(self.binary(), "utf-8-sig" if self.is_utf8 else self.encoding) as stream:
                yield stream
        except UnicodeError:
            raise self.undecodable() from None

    def undecodable(self) -> InputError:
        return InputError(
            f"{self} is not {self.encoding} text. Save it as UTF-8, or name its encoding: "
            f"ek.read({self}, encoding='cp1252') for Western Windows, 'cp949' for Korean, 'utf-16' for Unicode Text."
        )

    def broken(self, line: int, problem: str) -> InputError:
        return InputError(f"Line {line} of {self} {problem}")
