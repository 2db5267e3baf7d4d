"""Tokens, dollars and context, as increments."""

from msgspec import Struct

from roost.agents.api import Json, Spent

INPUT_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
MODEL_INPUT_KEYS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


class Meter(Struct):
    total: float = 0.0  # Claude's running total, which may include earlier processes
    context: int | None = None

    def measure(self, usage: Json) -> None:
        """Note how full the context is, from the usage of one request of the main conversation."""
        if read := _sum([usage], *INPUT_KEYS):
            self.context = read + _sum([usage], "output_tokens")

    def spent(self, result: Json, model: str | None) -> Spent:
        spent = Spent(context_used=self.context)
        spent.context_window = (result.get("modelUsage") or {}).get(model, {}).get("contextWindow")
        if (total := result.get("total_cost_usd")) is not None:
            # A total that fell has begun again from nothing.
            spent.cost = total - self.total if total >= self.total else total
            self.total = total
        # Claude's own increments need no guess at what total a resume restored. Unlike `usage`,
        # they also count subagents and compaction.
        if (recent := result.get("model_usage_since_last_result")) is not None:
            models = list(recent.values())
            spent.cost = sum((usage["costUSD"] for usage in models), 0.0)
            spent.input_tokens = _sum(models, *MODEL_INPUT_KEYS)
            spent.cached_tokens = _sum(models, "cacheReadInputTokens")
            spent.output_tokens = _sum(models, "outputTokens")
        elif usage := result.get("usage"):
            spent.input_tokens = _sum([usage], *INPUT_KEYS)
            spent.cached_tokens = _sum([usage], "cache_read_input_tokens")
            spent.output_tokens = _sum([usage], "output_tokens")
        return spent


def _sum(usages: list[Json], *keys: str) -> int:
    return sum(usage.get(key) or 0 for usage in usages for key in keys)
