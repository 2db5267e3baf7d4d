"""What Codex says of a subscription's usage limits."""

from roost.agents.api import Json
from roost.agents.signals import Window

REACHED = "usageLimitExceeded"  # a 429 that will pass in seconds has another `codexErrorInfo`
MAIN = "codex"  # the limit that all models count towards; some have one of their own
_UNITS = (("d", 1440), ("h", 60), ("m", 1))


def of_snapshot(snapshot: Json) -> list[Window]:
    """From account/rateLimits/updated, which follows each response of the model."""
    main = snapshot.get("limitId") in (None, MAIN)
    scope = "" if main else f" {snapshot.get('limitName') or snapshot['limitId']}"
    return [
        Window(
            (_length(one.get("windowDurationMins")) or rank) + scope,
            round(one["usedPercent"]),
            one.get("resetsAt"),
        )
        for rank in ("primary", "secondary")
        if (one := snapshot.get(rank))
    ]


def of_read(result: Json) -> list[Window]:
    """From account/rateLimits/read."""
    snapshots = result.get("rateLimitsByLimitId") or {MAIN: result.get("rateLimits") or {}}
    return [window for snapshot in snapshots.values() for window in of_snapshot(snapshot)]


def _length(minutes: int | None) -> str:
    if not minutes:
        return ""
    return next(f"{minutes // size}{unit}" for unit, size in _UNITS if minutes % size == 0)
