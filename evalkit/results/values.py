"""Any cell as JSON and back, with its type. Only the types listed here are ever built, so a file cannot run code."""

import dataclasses
import datetime as dt
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import chain
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from evalkit.data.frames import objects

_AS_THEY_ARE = frozenset((str, int, float, bool, type(None)))
_MAX_DEPTH = 150


def encode(value: Any, around: tuple[int, ...] = ()) -> Any:
    """Lists and JSON's scalars stay as they are. Everything else becomes `{type: content}`."""
    if type(value) in _AS_THEY_ARE:
        return value
    if id(value) in around or len(around) > _MAX_DEPTH:
        return "..."  # It contains itself, or is far past the limit for a cell, in a column that no metric read.
    around = (*around, id(value))
    if type(value) is list:
        return [encode(each, around) for each in value]
    for name, (kind, flatten, _) in _TYPES.items():
        if isinstance(value, kind):
            return {name: [encode(each, around) for each in flatten(value)]}
    return encode(_simplified(value), around)


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(each) for each in data]
    if isinstance(data, dict):
        ((name, content),) = data.items()
        return _TYPES[name][2](*decode(content))
    return data


def _simplified(value: Any) -> Any:
    """An object of the user's own class as data, since building it again would mean running their code."""
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(exclude_none=True)
    return next((kind for kind in (list, int, float) if isinstance(value, kind)), str)(value)


def _dict(*content: Any) -> dict[Any, Any]:
    return dict(zip(content[::2], content[1::2], strict=True))


def _zone(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None)


def _timestamp(text: str, unit: Any, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _array_content(array: Any) -> tuple[str, list[int], Any]:
    plain = array.dtype.kind not in "OVT"
    return (array.dtype.str if plain else "O", list(array.shape), array.tobytes() if plain else array.ravel().tolist())


def _array(dtype: str, shape: list[int], content: Any) -> Any:
    # `frombuffer` refuses any dtype that holds objects.
    return (objects(content).to_numpy() if dtype == "O" else np.frombuffer(content, dtype)).reshape(shape).copy()


# A subclass stands before its base. Each entry: the type, its content as a sequence, and the value from that content.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "dict": (Mapping, lambda it: chain.from_iterable(it.items()), _dict),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set, list, lambda *items: set(items)),
    "frozenset": (frozenset, list, lambda *items: frozenset(items)),
    "array": (np.ndarray, _array_content, _array),
    "scalar": (np.generic, lambda it: _array_content(np.array(it)), lambda *content: _array(*content)[()]),
    "bytes": (bytes | bytearray, lambda it: [b64encode(it).decode()], b64decode),
    "NA": (type(pd.NA), lambda it: (), lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda it: (), lambda: pd.NaT),
    "Timestamp": (pd.Timestamp, lambda it: (it.isoformat(), it.unit, _zone(it)), _timestamp),
    "Timedelta": (pd.Timedelta, lambda it: [it.to_timedelta64()], pd.Timedelta),
    "Period": (pd.Period, lambda it: (it.ordinal, it.freqstr), lambda n, freq: pd.Period(ordinal=n, freq=freq)),
    "Interval": (pd.Interval, lambda it: (it.left, it.right, it.closed), pd.Interval),
    "datetime": (dt.datetime, lambda it: (it.isoformat(), _zone(it)), _datetime),
    "date": (dt.date, lambda it: [it.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda it: [it.isoformat()], dt.time.fromisoformat),
    "timedelta": (dt.timedelta, lambda it: (it.days, it.seconds, it.microseconds), dt.timedelta),
    "Decimal": (Decimal, lambda it: [str(it)], Decimal),
    "Fraction": (Fraction, lambda it: (it.numerator, it.denominator), Fraction),
    "complex": (complex, lambda it: (it.real, it.imag), complex),
    "UUID": (UUID, lambda it: [it.hex], UUID),
}
