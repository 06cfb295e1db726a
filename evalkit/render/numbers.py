"""Numbers as people read them. A missing one is a dash."""

import math

_MISSING = "–"


def number(value: float | None) -> str:
    """A mean or an interval's end.

    >>> number(0.8167), number(3.912), number(1234.5), number(0.00002)
    ('0.817', '3.91', '1,234', '2e-05')
    """
    if value is None or math.isnan(value):
        return _MISSING
    size = abs(value)
    if 1e-12 < size < 0.0005:
        return f"{value:.2g}".replace("-", "−", value < 0)
    places = 3 if size <= 1 else 2 if size < 10 else 1 if size < 1000 else 0
    return f"{value:z,.{places}f}".replace("-", "−")


def score(value: float | None) -> str:
    """One row's score, with no needless digits. A near miss never reads as a whole number.

    >>> score(4.0), score(0.5), score(2 / 3), score(0.9999)
    ('4', '0.5', '0.67', '0.9999')
    """
    if value is None or math.isnan(value):
        return _MISSING
    places = next((n for n in range(2, 7) if not round(float(value), n).is_integer()), 2)
    return f"{value:z,.{places}f}".rstrip("0").rstrip(".").replace("-", "−")


def signed(value: float | None) -> str:
    """A difference.

    >>> signed(0.25), signed(-1.5)
    ('+0.250', '−1.50')
    """
    return f"+{number(value)}" if value is not None and value > 0 else number(value)


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%.

    >>> percent(0.714), percent(0.999), percent(0.001), percent(1)
    ('71%', '>99%', '<1%', '100%')
    """
    if share is None or math.isnan(share):
        return _MISSING
    return "<1%" if 1e-9 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:z.0%}"


def count(amount: int, noun: str = "", plural: str = "") -> str:
    """
    >>> count(1, "row"), count(1200, "row"), count(2, "loss", "losses")
    ('1 row', '1,200 rows', '2 losses')
    """
    return f"{amount:,} {noun if amount == 1 or not noun else plural or noun + 's'}".rstrip()


def compact(amount: int) -> str:
    """A count that fits over a narrow bar.

    >>> compact(950), compact(1240), compact(48_000), compact(999_999)
    ('950', '1.2k', '48k', '1M')
    """
    if amount < 1000:
        return str(amount)
    size, unit = (amount / 1e3, "k") if amount < 999_500 else (amount / 1e6, "M")
    return f"{round(size, 1 if size < 10 else 0):g}{unit}"


def place(value: float, low: float, high: float) -> float:
    """How far along a bar from `low` to `high` a value lies, in percent."""
    return 50 if high <= low or math.isnan(value) else round(min(max((value - low) / (high - low), 0), 1) * 100, 1)


def dollars(cost: float | None) -> str:
    """With two significant digits at least, so that a small cost never reads as nothing.

    >>> dollars(0.2134), dollars(0.0004), dollars(None)
    ('$0.21', '$0.00040', 'cost unknown')
    """
    if cost is None:
        return "cost unknown"
    decimals = max(2, 1 - int(f"{cost:e}".partition("e")[2]))
    return f"${cost:,.{decimals}f}"
