"""Tokens, dollars and context, as increments."""

from msgspec import Struct

from roost.agents.api import Json, Spent
from roost.agents.signals import Using

INPUT_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
MODEL_INPUT_KEYS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


class Request(Struct):
    """A request to the model, and how many of its tokens have been told of."""

    id: str
    model: str
    tokens: tuple[int, ...] = (0, 0, 0)


class Meter(Struct):
    total: float = 0.0  # Claude's running total, which may include earlier processes
    context: int | None = None
    requests: dict[str, Request] = {}  # the latest of each subagent, and of the main one as ""

    def using(self, subagent: str | None, message: Json) -> list[Using]:
        """Claude gives a cost only as a run ends, which is too late for a cap.

        A message comes once for each of its blocks, and its stream's end has the final count.
        """
        request, usage = self.requests.get(subagent or ""), message.get("usage") or {}
        if (id := message.get("id")) and (not request or request.id != id):
            request = self.requests[subagent or ""] = Request(id, message.get("model") or "")
        if not request:
            return []
        kinds = (INPUT_KEYS, ["output_tokens"], ["cache_read_input_tokens"])
        told = list(zip(request.tokens, kinds, strict=True))
        more = [max(_sum([usage], *keys) - before, 0) for before, keys in told]
        request.tokens = tuple(map(sum, zip(request.tokens, more, strict=True)))
        return [Using(request.model, *more)] if any(more) else []

    def measure(self, usage: Json) -> None:
        """Note how full the context is, from the usage of one request of the main conversation."""
        if read := _sum([usage], *INPUT_KEYS):
            self.context = read + _sum([usage], "output_tokens")

    def spent(self, result: Json, model: str | None) -> Spent:
        spent, self.requests = Spent(context_used=self.context), {}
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
