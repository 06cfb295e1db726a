"""What tokens cost."""

from functools import lru_cache
from typing import NamedTuple

# List prices step up with the prompt's size, at multiples of this.
_TIER = 8_000


class Price(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def list_price(model: str, url: str, input_tokens: int) -> Price | None:
    """The price that genai-prices lists for a prompt of this size at the service behind `url`, if any."""
    return _look_up(model, url, -(-max(input_tokens, 1) // _TIER) * _TIER)


@lru_cache(maxsize=256)
def _look_up(model: str, url: str, tokens: int) -> Price | None:
    import genai_prices

    usage = genai_prices.Usage(input_tokens=tokens, output_tokens=tokens)
    try:
        quote = genai_prices.calc_price(usage, model, provider_api_url=url)
    except LookupError:
        return None
    return Price(float(quote.input_price * 10**6 / tokens), float(quote.output_price * 10**6 / tokens))
