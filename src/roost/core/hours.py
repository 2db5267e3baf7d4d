"""Notification hours: a stretch of each day by the clock on the user's wall."""

import itertools
import re
from datetime import datetime, tzinfo

from msgspec import Struct

from roost.core.errors import Code, RoostError

_TIME = r"(24(?=(?::00)?(?![:\d]))|[01]?\d|2[0-3])(?::([0-5]\d))?"
_STRETCH = re.compile(rf"\s*{_TIME}\s*-\s*{_TIME}\s*", re.ASCII)
_DAY = 24 * 60


class Hours(Struct, frozen=True):
    """From `start` until just before `end`, in minutes after midnight. It may cross midnight."""

    start: int
    end: int

    def __str__(self) -> str:
        return "-".join("{:02}:{:02}".format(*divmod(at, 60)) for at in (self.start, self.end))

    def contain(self, at: float, zone: tzinfo) -> bool:
        wall = datetime.fromtimestamp(at, zone)
        length = (self.end - self.start) % _DAY or _DAY
        return (wall.hour * 60 + wall.minute - self.start) % _DAY < length

    def next_inside(self, at: float, zone: tzinfo) -> float:
        """`at`, or else when they next begin.

        It tries each minute, because a change to daylight saving can skip or repeat their start.
        """
        moments = itertools.chain([at], itertools.count((at // 60 + 1) * 60, 60))
        return next(moment for moment in moments if self.contain(moment, zone))


def parse(text: str) -> Hours:
    advice = "Write 08:00-22:00, 22:00-06:00 to cross midnight, or always."
    if not (found := _STRETCH.fullmatch(text)):
        raise RoostError(Code.INVALID_INPUT, f"{text!r} is not a stretch of the day", advice)
    hour, minute, last_hour, last_minute = (int(number or 0) for number in found.groups())
    hours = Hours((hour * 60 + minute) % _DAY, last_hour * 60 + last_minute)
    if hours.start == hours.end:
        raise RoostError(Code.INVALID_INPUT, f"{text!r} ends as it begins", advice)
    return hours
