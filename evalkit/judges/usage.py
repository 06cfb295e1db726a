"""What a run used."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    """Calls made, calls that the cache saved, tokens, and cost in US dollars (None when unknown).

    `calls` counts every request that may be billed, failed ones too, but not those turned away by a rate limit.

    >>> Usage(calls=2, cost=0.5) + Usage(calls=1, cached=4, cost=None)
    Usage(calls=3, cached=4, input_tokens=0, output_tokens=0, cost=None)
    """

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )
