"""Why a call failed, which says what to do next."""

import re
import time
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from evalkit.errors import JudgeError, RowError, excerpt

if TYPE_CHECKING:
    from evalkit.judges.judge import Reply


class Fault(RowError):
    """A failure that another try may not meet. If every try does, the row fails with it."""


class Unreadable(Fault):
    """The model replied, and was paid, but the reply holds no answer."""

    reply: "Reply[str] | None" = None


class Withheld(Unreadable):
    """The same request would fail again, as when a safety filter blocks it."""


class Stalled(Fault):
    """The server went silent."""


class Busy(Fault):
    """The server turned the call away unpaid: a rate limit, or overload."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Unreachable(Busy):
    """No connection could be made."""


class Rejected(RowError):
    """The server will not take this request as it stands, and charged nothing."""


class TooLong(Rejected):
    """The request does not fit the model's context."""


_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum context|request too large", re.IGNORECASE)
# Under another status these mean a timeout or a rate limit.
_TOO_LONG_IF_INVALID = re.compile(r"too long|input token count|too many tokens", re.IGNORECASE)
_NO_QUOTA = re.compile(r"insufficient_quota|per.?day|daily|credits? (balance|are depleted)", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|incorrect api key", re.IGNORECASE)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|flagged", re.IGNORECASE)
_NO_MODEL = re.compile(r"model_not_found|invalid model|not a valid model|FAILED_PRECONDITION", re.IGNORECASE)


def fault_for(status: int, message: str, details: str = "", wait: float | None = None) -> Exception:
    """The error that an HTTP failure means. `message` is shown to the user; `details` is only searched."""
    said = f"HTTP {status}: {excerpt(message, 400)}"
    clues = f"{message} {details}"
    if status == 413 or _TOO_LONG.search(clues) or (status in (400, 422) and _TOO_LONG_IF_INVALID.search(clues)):
        return TooLong(said)
    if status == 402 or (status == 429 and _NO_QUOTA.search(clues)):
        return JudgeError(f"The judge's quota is spent ({said}). Run again once it is renewed.")
    if status in (429, 503, 529):
        return Busy(f"The judge is rate-limited or overloaded ({said})", wait)
    if status >= 500 or status in (408, 409, 499):
        return Fault(f"The judge's server failed ({said})")
    if _FILTERED.search(clues):
        return Withheld(f"The judge's safety filter blocked this row ({said})")
    if status in (401, 403, 407) or _BAD_KEY.search(clues):
        return JudgeError(f"The judge refused the credentials ({said}). Check the API key and what it may use.")
    if status < 400 or status in (404, 405) or _NO_MODEL.search(clues):
        return JudgeError(f"The judge is not available there ({said}). Check the model's name and the base URL.")
    return Rejected(f"The judge rejected the request ({said})")


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    if not header:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        return max(parsedate_to_datetime(header).timestamp() - time.time(), 0)
    except ValueError:
        return None
