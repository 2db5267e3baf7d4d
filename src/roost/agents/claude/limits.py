"""What Claude Code says of a subscription's usage limits."""

from datetime import datetime

from roost.agents.api import Json
from roost.agents.signals import Limit, Window

REACHED = "usage_limit_reached"  # a 429 that will pass in seconds has another `api_error`, or none


def of_event(info: Json) -> list[Window]:
    """From a rate_limit_event, which comes when something has changed, and counts in fractions."""
    windows = info.get("unifiedWindows") or {info.get("rateLimitType") or "": info}
    return [
        Window(_name(name), round(one["utilization"] * 100), one.get("resetsAt"))
        for name, one in windows.items()
        if name and isinstance(one, dict) and one.get("utilization") is not None
    ]


def of_usage(answer: Json) -> list[Window]:
    """From the answer to get_usage, which counts in per cent."""
    return [
        Window(_name(name), round(one["utilization"]), _time(one.get("resets_at")))
        for name, one in (answer.get("rate_limits") or {}).items()
        if isinstance(one, dict) and one.get("utilization") is not None
    ]


def reached(assistant: Json) -> Limit | None:
    """The limit that an assistant line reports in place of an answer."""
    if assistant.get("api_error") != REACHED:
        return None
    info = (assistant.get("api_error_params") or {}).get("rate_limit_info") or {}
    return Limit(info.get("resetsAt"))


def _name(window: str) -> str:
    return window.replace("five_hour", "5h").replace("seven_day", "7d").replace("_", " ")


def _time(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
