"""People's verdicts on rows, in a plain file."""

import json
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from evalkit.calibration.journal import append_line
from evalkit.calibration.verdicts import flipped, read_labels
from evalkit.data.dataset import Positions
from evalkit.data.identity import Keys, row_keys, text_keys
from evalkit.errors import InputError, require_format
from evalkit.files import StrPath
from evalkit.results.bins import confidences
from evalkit.results.pairing import scores_of
from evalkit.results.record import MetricRecord
from evalkit.results.result import Result
from evalkit.stats.moments import Floats

FORMAT = 1
Sample = Literal["audit", "tuning"]

_Key = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
_KEPT_FOR_AUDIT = 200
_INPUTS = ("prompt", "context", "history")
_JUDGED = (*_INPUTS, "response", "tool_calls")
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


class _Entry(BaseModel, frozen=True):
    """One line of the file. The latest line about a row holds, wherever in the file a merge has put it."""

    format: int = FORMAT
    metric: str
    row: _Key
    text: _Key
    candidate: str
    label: FiniteFloat | None
    """None takes a label back."""
    note: str = ""
    sample: Sample
    rubric: str = ""
    at: AwareDatetime

    @property
    def key(self) -> tuple[str, str, str]:
        return self.metric, self.row, self.text


@dataclass(frozen=True)
class _Identities:
    rows: Keys
    texts: Keys

    @property
    def both(self) -> Keys:
        """Also the order of the audit sample: a hash owes nothing to the scores, and is the same for everyone."""
        return self.rows ^ (self.texts >> np.uint64(1))


_identities: WeakKeyDictionary[Result, dict[bool, _Identities]] = WeakKeyDictionary()


class Labels:
    """Your own verdicts, each appended at once to a JSON Lines file that merges in git.

    A label follows its row through sorting, filtering and new runs, and goes stale when the row's text changes.
    Only labels of the random "audit" sample measure the judge. "tuning" labels are for rewording the rubric.

    >>> import evalkit as ek
    >>> result = ek.evaluate(ek.example("support"), "fluency")
    >>> labels = ek.Labels("labels.jsonl")
    >>> for row in labels.queue(result)[:3]:
    ...     labels.add(result, row, 4, sample="audit")
    >>> labels.undo()
    True
    >>> int(labels.match(result)["label"].count())
    2
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._history: list[_Entry] = []
        """For each label added through this object, the entry that would put things back."""
        self._seen: tuple[bytes, dict[tuple[str, str, str], _Entry]] = b"", {}

    def __len__(self) -> int:
        return sum(entry.label is not None for entry in self._entries().values())

    def __repr__(self) -> str:
        return f"<Labels: {len(self):,} in {self.path.name}>"

    def add(
        self,
        result: Result,
        row: int,
        label: float | str,
        metric: str | None = None,
        *,
        note: str = "",
        sample: Sample = "tuning",
    ) -> None:
        """Label the row at this position of `result.table`. Pass `sample="audit"` only for the rows of that queue."""
        record = result.record(metric)
        _check_sample(sample)
        if not 0 <= row < len(result.dataset):
            raise InputError(f"There is no row at position {row}: the result has {len(result.dataset):,}.")
        (value,) = read_labels(pd.Series([label], [row], object, name="label"), record)
        if math.isnan(value):
            raise InputError(f"The label for row {row} is empty. To take a label back, call undo().")
        identities = _identify(result, record)
        entry = _Entry(
            metric=record.name,
            row=f"{identities.rows[row]:016x}",
            text=f"{identities.texts[row]:016x}",
            candidate=result.dataset.row(row).candidate,
            label=value,
            note=note.encode(errors="replace").decode().strip(),
            sample=sample,
            rubric=sha256(record.signature.encode(errors="replace")).hexdigest()[:10],
            at=datetime.now(UTC),
        )
        earlier = self._entries().get(entry.key) or entry.model_copy(update={"label": None, "note": ""})
        self._append(entry)
        self._history.append(earlier)

    def undo(self) -> bool:
        """Take back the last label added through this object, restoring any that it replaced. False if none is left."""
        if not self._history:
            return False
        self._append(self._history[-1])
        self._history.pop()
        return True

    def match(self, result: Result, metric: str | None = None) -> pd.DataFrame:
        """For each row of `result.table`: its `label`, `note` and `sample`, and whether it has only a `stale` one."""
        record = result.record(metric)
        identities = _identify(result, record)
        own = [entry for entry in self._entries().values() if entry.metric == record.name and entry.label is not None]
        stored = _Identities(*(np.array([int(getattr(e, key), 16) for e in own], np.uint64) for key in ("row", "text")))
        found = pd.Index(stored.both).get_indexer(pd.Index(identities.both))
        stale, lost = np.zeros(len(found), bool), ~np.isin(np.arange(len(own)), found)
        for candidate, rows in result.dataset.candidates.items():
            theirs = lost & np.array([entry.candidate == candidate for entry in own], bool)
            stale[rows] = np.isin(identities.rows[rows], stored.rows[theirs])
        columns = {
            name: np.array([*(getattr(entry, name) for entry in own), None], kind)[found]  # No label is -1: the last.
            for name, kind in (("label", float), ("note", object), ("sample", object))
        }
        return pd.DataFrame({**columns, "stale": stale & (found < 0)}, result.table.index)

    def queue(self, result: Result, metric: str | None = None, sample: Sample = "audit") -> Positions:
        """The positions of the rows to label next: at random for "audit", the least certain first for "tuning"."""
        record = result.record(metric)
        _check_sample(sample)
        order = np.unique(_identify(result, record).both, return_index=True)[1]
        order = order[~np.isnan(scores_of(result.dataset, record.name))[order]]
        given = self.match(result, record.name)["sample"]
        if sample == "audit":
            return order[(given != "audit").to_numpy(bool)[order]]
        # Tuning keeps off the rows that the audit will ask for next, or the rubric would be fitted to its own test.
        order = order[min(_KEPT_FOR_AUDIT, len(order) // 2) :][::-1]
        order = order[given.isna().to_numpy()[order]]
        return order[np.argsort(_certainty(result, record)[order], kind="stable")]

    def _entries(self) -> dict[tuple[str, str, str], _Entry]:
        """The latest entry about each row. The file is read anew, since a colleague or git may have changed it."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            content = b""
        except OSError as error:
            raise InputError(f"Cannot read the labels in {self.path.name!r}: {error.strerror}.") from None
        parsed, entries = self._seen if content.startswith(self._seen[0]) else (b"", {})
        entries = dict(entries)
        for entry in self._parse(content[len(parsed) :], parsed.count(b"\n")):
            if entry.key not in entries or entry.at >= entries[entry.key].at:
                entries[entry.key] = entry
        if content.strip() and not entries:
            raise InputError(f"{self.path.name!r} holds no labels. For labels in a table, pass their column's name.")
        if content.endswith(b"\n"):
            self._seen = content, entries
        return entries

    def _parse(self, content: bytes, lines_before: int) -> Iterator[_Entry]:
        unread = []
        for number, line in enumerate(content.split(b"\n"), lines_before + 1):
            if not line.strip() or line.startswith(_CONFLICT_MARKS):
                continue
            where = f"Line {number} of {self.path.name!r}"
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                unread.append(number)
                continue
            if isinstance(fields, dict):
                require_format(where, fields.get("format", FORMAT), FORMAT)
            try:
                yield _Entry.model_validate(fields)
            except ValidationError as invalid:
                problem = invalid.errors()[0]
                field = "".join(f"{name}: " for name in problem["loc"])
                raise InputError(f"{where} is not a label ({field}{problem['msg']}). Correct or delete it.") from None
        if unread:
            more = f", and {len(unread) - 1:,} more" if unread[1:] else ""
            warnings.warn(
                f"Skipped line {unread[0]} of {self.path.name!r}{more}: cut short, or not JSON.", stacklevel=2
            )

    def _append(self, entry: _Entry) -> None:
        at = datetime.now(UTC)
        if latest := self._entries().get(entry.key):
            at = max(at, latest.at + timedelta(microseconds=1))  # A colleague's clock may be ahead of ours.
        line = entry.model_copy(update={"at": at}).model_dump_json().encode()
        try:
            append_line(self.path, line)
        except OSError as error:
            raise InputError(f"Cannot write the label to {self.path.name!r}: {error.strerror}.") from None


def _check_sample(sample: str) -> None:
    if sample not in ("audit", "tuning"):
        raise InputError(f"sample= is 'audit' or 'tuning', not {sample!r}.")


def _identify(result: Result, record: MetricRecord) -> _Identities:
    known = _identities.setdefault(result, {})
    if record.pairwise not in known:
        judged = (*_JUDGED, "baseline_response") if record.pairwise else _JUDGED
        present = [name for name in judged if name in result.dataset]
        texts = text_keys(result.dataset, present or record.reads)
        # With neither an id nor inputs, a row is known only by its text.
        named = result.dataset.ids or any(name in result.dataset for name in _INPUTS)
        known[record.pairwise] = _Identities(row_keys(result.dataset) if named else texts, texts)
    return known[record.pairwise]


def _certainty(result: Result, record: MetricRecord) -> Floats:
    """The judge's confidence, and lower than any where its two orders dispute the winner."""
    certainty: Floats = np.nan_to_num(confidences(result, record), nan=1)
    if record.pairwise:
        certainty -= [flipped(orders) for orders in result.dataset.values(f"{record.name}/items")]
    return certainty
