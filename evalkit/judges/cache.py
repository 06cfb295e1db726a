"""Answers already paid for, in SQLite. Trouble with the file is reported once and never costs a result."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from evalkit.errors import InputError
from evalkit.files import StrPath

if TYPE_CHECKING:
    import pandas as pd

Record = tuple[Any, str | None]
"""An answer as JSON data, and the model version that gave it."""

_FORMAT = 1
_TABLE = """CREATE TABLE IF NOT EXISTS answers (
    key BLOB PRIMARY KEY, answer BLOB NOT NULL, version TEXT, judge TEXT NOT NULL, stored INTEGER NOT NULL
)"""
_LOCK_WAIT = 2.0
_RETRY_EVERY = 1.0


class Cache:
    """The answers stored in `folder`: by default `EVALKIT_CACHE_DIR`, else the user's cache folder.

    >>> import tempfile
    >>> cache = Cache(tempfile.mkdtemp())
    >>> list(cache.summary().columns)
    ['judge', 'version', 'answers', 'bytes', 'last_stored']
    >>> cache.clear()
    0
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        from platformdirs import user_cache_dir

        self.folder = Path(folder or os.environ.get("EVALKIT_CACHE_DIR") or user_cache_dir("evalkit")).expanduser()
        self.path = self.folder.absolute() / "answers.sqlite3"

    def __repr__(self) -> str:
        return f"Cache({str(self.folder)!r})"

    def summary(self) -> "pd.DataFrame":
        """One row per judge and model version: how many answers, their size, and when the last was stored."""
        import pandas as pd

        query = "SELECT judge, version, count(*), sum(length(answer)), max(stored) FROM answers GROUP BY 1, 2"
        rows = []
        if self.path.exists():
            with self._opened() as database:
                rows = database.execute(query).fetchall()
        table = pd.DataFrame(rows, columns=["judge", "version", "answers", "bytes", "last_stored"])
        return table.assign(last_stored=pd.to_datetime(table["last_stored"], unit="s", utc=True))

    def clear(self, judge: str | None = None, *, older_than_days: float | None = None) -> int:
        """Delete all answers, or only a judge's (by name) or only old ones. Returns how many went."""
        if judge is None and older_than_days is None:
            self.path.with_suffix(".damaged").unlink(missing_ok=True)
        if not self.path.exists():
            return 0
        before = time.time() - (older_than_days or 0) * 86_400
        with self._opened() as database:
            query = "DELETE FROM answers WHERE judge = coalesce(?, judge) AND stored <= ?"
            deleted = database.execute(query, (judge, before)).rowcount
            # Explanations quote the rows, so deleted ones must leave the disk too.
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return deleted

    def connect(self) -> sqlite3.Connection:
        """Open the file, making it if need be."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():  # Closing a second handle on an open database would drop its locks.
            self.path.touch(mode=0o600)  # SQLite gives its side files the same mode.
        # Reading a WAL database writes beside it, unless SQLite is told that nothing can change.
        writable = os.access(self.path.parent, os.W_OK, effective_ids=os.access in os.supports_effective_ids)
        address = self.path.as_uri() + ("" if writable else "?immutable=1")
        database = sqlite3.connect(address, timeout=_LOCK_WAIT, isolation_level=None, uri=True)
        try:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > _FORMAT:
                raise sqlite3.NotSupportedError(f"a newer evalkit wrote it, in format {found}; upgrade evalkit")
            if not found:
                _set_up(database)
            database.execute("PRAGMA synchronous = NORMAL")  # Safe against a kill, with no wait for the disk.
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self.connect()) as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"The cache cannot be used ({_cause(error)}). Deleting {self.path.name} starts it anew."
            ) from None


def _set_up(database: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            database.executescript(f"PRAGMA journal_mode = WAL; {_TABLE}; PRAGMA user_version = {_FORMAT}")
            return
        except sqlite3.OperationalError as error:
            # When two processes make the file at once, SQLite fails one of them without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


class Store:
    """One run's use of a cache. What cannot be written waits in memory and is tried again."""

    def __init__(self, cache: Cache, judge: str) -> None:
        self._cache, self._judge = cache, judge
        self._database: sqlite3.Connection | None = None
        self._unsaved: dict[bytes, Record] = {}
        self._retry_at = 0.0
        self.trouble: str | None = None
        """The first thing that went wrong, for the user."""

    def get(self, key: bytes) -> Record | None:
        if key in self._unsaved:
            return self._unsaved[key]
        try:
            database = self._database or self._connect()
            row = database and database.execute("SELECT answer, version FROM answers WHERE key = ?", (key,)).fetchone()
            return (orjson.loads(row[0]), row[1]) if row else None
        except (sqlite3.Error, OSError, orjson.JSONDecodeError) as error:
            self._note(error)
            return None

    def put(self, records: Mapping[bytes, Record]) -> dict[bytes, Record]:
        """Store the answers of one call. Returns those that stand: where another process was first, its own."""
        self._unsaved.update(records)
        beaten = self._flush() if time.monotonic() >= self._retry_at else set()
        return {key: (key in beaten and self.get(key)) or record for key, record in records.items()}

    def close(self) -> None:
        self._retry_at = 0.0
        if self._unsaved:
            self._flush()
        if self._database:
            self._database.close()

    def _flush(self) -> set[bytes]:
        beaten, now = set(), int(time.time())
        try:
            if database := self._database or self._connect():
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    for key, (answer, version) in self._unsaved.items():
                        row = (key, orjson.dumps(answer), version, self._judge, now)
                        if not database.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?)", row).rowcount:
                            beaten.add(key)
                self._unsaved.clear()
        except (sqlite3.Error, OSError) as error:
            self._note(error)
        return beaten

    def _connect(self) -> sqlite3.Connection | None:
        if time.monotonic() >= self._retry_at:
            self._database = self._cache.connect()
        return self._database

    def _note(self, error: Exception) -> None:
        consequence = "No result was lost, but a later run may pay for the same calls again."
        self._retry_at = time.monotonic() + (_RETRY_EVERY if self._database else 10 * _LOCK_WAIT)
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, orjson.JSONDecodeError):
            if self._database:
                self._database.close()
                self._database = None
            with suppress(OSError):
                self._cache.path.replace(self._cache.path.with_suffix(".damaged"))
                for side in ("-wal", "-shm"):
                    Path(f"{self._cache.path}{side}").unlink(missing_ok=True)
                consequence, self._retry_at = "It was set aside, and a new one begun.", 0.0
        elif self._database:
            self._database.execute("PRAGMA busy_timeout = 20")  # Waiting for a lock holds up every call.
        self.trouble = self.trouble or f"The cache could not be used ({_cause(error)}). {consequence}"


def _cause(error: Exception) -> str:
    """Without the path, which an `OSError` would name."""
    return str(error.strerror if isinstance(error, OSError) else error)
