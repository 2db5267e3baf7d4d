"""How far back to look, as people write it."""

from datetime import date, datetime, time, timedelta, tzinfo

from roost.core import clock, durations
from roost.core.errors import Code, RoostError

_DAYS_AGO = {"today": 0, "yesterday": 1}


def midnight(zone: tzinfo, days_ago: int) -> datetime:
    today = datetime.combine(datetime.fromtimestamp(clock.now(), zone), time(), zone)
    return today - timedelta(days=days_ago)


def parse(given: str, zone: tzinfo) -> float | None:
    """None is all time."""
    if (word := given.strip().lower()) == "all":
        return None
    if word in _DAYS_AGO:
        return midnight(zone, _DAYS_AGO[word]).timestamp()
    try:
        if "-" in word:
            return max(datetime.combine(date.fromisoformat(word), time(), zone).timestamp(), 0)
        return max(clock.now() - durations.parse(word), 0)
    except (ValueError, OverflowError, RoostError):
        hint = "Write a duration such as 12h or 30d, a date as YYYY-MM-DD, today or all."
        raise RoostError(Code.INVALID_INPUT, f"--since cannot be {given!r}", hint) from None
