"""When a schedule fires. Pure."""

import math
from datetime import datetime

from msgspec import Struct

from roost.core import zones
from roost.core.errors import Code, RoostError

SHORTEST, LONGEST = 60, 366 * 86400  # seconds; the first is as fine as cron gets
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Timing(Struct):
    """Either `every` so many seconds from `anchor`, or by `cron`."""

    every: float | None
    cron: str | None
    timezone: str | None
    anchor: float

    def after(self, moment: float) -> float:
        """The first firing that is later. Raises, with the cause, for a timing that has none."""
        zone = zones.zone(self.timezone)
        if self.every is None:
            return _by_cron(self.cron or "", datetime.fromtimestamp(moment, zone))
        if not SHORTEST <= self.every <= LONGEST:
            why = f"an interval of {self.every:g} seconds is outside the limits of 1m and 366d"
            raise RoostError(Code.INVALID_INPUT, why, "Write such as 30m, 6h or 7d.")
        passed = math.floor((moment - self.anchor) / self.every)
        times = (self.anchor + (passed + more) * self.every for more in (1, 2))
        return next(due for due in times if due > moment)  # the division may have rounded down


def _by_cron(written: str, start: datetime) -> float:
    """An expression that names hours fires once for each time, also in a skipped or repeated hour.

    One for every hour follows the time that passes. cronsim tells the two apart by stars, so the
    first kind is spelled out. The second goes by single minutes, as some clocks change by 30.
    """
    from cronsim import CronSim, CronSimError

    fields = NICKNAMES.get(written.lower(), written).split()
    if len(fields) != 5:
        raise _refusal(written, f"it needs 5 fields, and has {len(fields)}")
    try:
        parsed = CronSim(" ".join(fields), start)
    except (CronSimError, ValueError) as error:
        raise _refusal(written, str(error).lower()) from None
    spelled = [",".join(map(str, numbers)) for numbers in (parsed.minutes, parsed.hours)]
    times = ["*", "*"] if len(parsed.hours) == 24 else spelled
    for found in CronSim(" ".join([*times, *fields[2:]]), start):
        # In a repeated hour it also gives the times of that hour's first passing.
        later = found.timestamp() > start.timestamp()
        if later and (times is spelled or found.minute in parsed.minutes):
            return found.timestamp()
    raise _refusal(written, "no date fits it")


def _refusal(written: str, why: str) -> RoostError:
    return RoostError(
        Code.INVALID_INPUT,
        f"cannot use the cron expression {written[:100]!r}: {why}",
        'Write "MINUTE HOUR DAY MONTH WEEKDAY" in quotes, as in "30 9 * * mon-fri", '
        f"or one of {', '.join(NICKNAMES)}.",
    )
