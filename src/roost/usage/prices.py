"""What a model's tokens cost, for agents that do not say what they spent.

The prices are those that genai-prices ships; nothing is fetched. That library is large, so it is
asked in a process of its own: `python -m roost.usage.prices MODEL`.
"""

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
    asked = subprocess.run([sys.executable, "-P", "-m", __name__, model], stdout=subprocess.PIPE)
    return None if asked.returncode else msgspec.json.decode(asked.stdout, type=Rates | None)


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


if __name__ == "__main__":
    print(msgspec.json.encode(_listed(sys.argv[1])).decode())
