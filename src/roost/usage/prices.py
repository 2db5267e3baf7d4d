"""What a model's tokens cost, for agents that do not say what they spent.

The prices are those that genai-prices ships; nothing is fetched. That library is large, so it is
asked in a process of its own: `python -m roost.usage.prices MODEL`, or with no MODEL for all
of Claude's.
"""

import re
import subprocess
import sys
from functools import cache

import msgspec
from msgspec import Struct

SAMPLE = 1000  # tokens: few enough to be in the first tier of any price


class Rates(Struct):
    """Dollars for each token."""

    input: float
    cached: float
    output: float

    def cost(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        fresh = input_tokens - cached_tokens
        return fresh * self.input + cached_tokens * self.cached + output_tokens * self.output


@cache
def look_up(model: str) -> Rates | None:
    """This blocks."""
    if not model:
        return None
    if knows_claude() and (rates := of_claude().get(re.sub(r"-\d{8}$", "", model))):
        return rates
    return msgspec.json.decode(_ask(model), type=Rates | None)


@cache
def of_claude() -> dict[str, Rates | None]:
    """It names its model only once it is spending, too late to start asking. This blocks."""
    return msgspec.json.decode(_ask(), type=dict[str, Rates | None] | None) or {}


def knows_claude() -> bool:
    return bool(of_claude.cache_info().currsize)


def _ask(*model: str) -> bytes:
    asked = subprocess.run([sys.executable, "-P", "-m", __name__, *model], stdout=subprocess.PIPE)
    return b"null" if asked.returncode else asked.stdout


def _listed(model: str) -> Rates | None:
    from genai_prices import Usage, calc_price

    def each(**tokens: int) -> float:
        # opencode puts its name for the provider in front.
        return float(calc_price(Usage(**tokens), model.rpartition("/")[2]).total_price) / SAMPLE

    try:
        return Rates(
            each(input_tokens=SAMPLE),
            each(input_tokens=SAMPLE, cache_read_tokens=SAMPLE),
            each(output_tokens=SAMPLE),
        )
    except LookupError:
        return None


def _all_of_claude() -> dict[str, Rates | None]:
    from genai_prices.data_snapshot import get_snapshot

    [vendor] = (one for one in get_snapshot().providers if one.id == "anthropic")
    return {model.id: _listed(model.id) for model in vendor.models}


if __name__ == "__main__":
    print(msgspec.json.encode(_listed(sys.argv[1]) if sys.argv[1:] else _all_of_claude()).decode())
