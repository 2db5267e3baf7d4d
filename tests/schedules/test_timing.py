"""A schedule's times, against a model that looks at the clock on the wall once a minute."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from roost import RoostError
from roost.schedules.timing import Timing

MINUTE = timedelta(minutes=1)
# Days on which the clocks change: by an hour, by half of one, at midnight, or not at all.
CHANGES = [
    *(("Europe/Berlin", day) for day in ("2027-03-28", "2027-10-31")),
    *(("America/New_York", day) for day in ("2027-03-14", "2027-11-07")),
    *(("Australia/Lord_Howe", day) for day in ("2027-04-04", "2027-10-03")),
    *(("America/Santiago", day) for day in ("2027-04-04", "2027-09-05")),
    ("Asia/Kathmandu", "2027-06-01"),
]
MINUTES = {"0": {0}, "30": {30}, "15,45": {15, 45}, "*/20": {0, 20, 40}}
HOURS = {"*": set(range(24)), "0-23": set(range(24)), "*/2": set(range(0, 24, 2))}
HOURS |= {"0": {0}, "1": {1}, "2": {2}, "23": {23}, "1-3": {1, 2, 3}}
WEEKDAYS = {"*": set(range(7)), "sun": {6}, "mon-sat": set(range(6))}


def modelled(minutes, hours, weekdays, zone, start, end):
    def fits(wall):
        return wall.minute in minutes and wall.hour in hours and wall.weekday() in weekdays

    now, latest = start, start.astimezone(zone).replace(tzinfo=None)
    while (now := now + MINUTE) <= end:
        wall, new = now.astimezone(zone).replace(tzinfo=None), []
        while latest < wall:
            new.append(latest := latest + MINUTE)
        if any(map(fits, [wall] if len(hours) == 24 else new)):
            yield now.timestamp()


@pytest.mark.parametrize(("name", "day"), CHANGES)
def test_each_time_fires_once_and_missed_ones_as_one_whatever_the_clocks_do(name, day):
    rng, zone = random.Random(name + day), ZoneInfo(name)
    start = datetime.fromisoformat(day).replace(tzinfo=zone).astimezone(UTC) - timedelta(hours=6)
    end = start + timedelta(hours=18)
    for hour, hours in HOURS.items():
        for minute, minutes in MINUTES.items():
            weekday = rng.choice([*WEEKDAYS, "*"])
            timing = Timing(None, f"{minute} {hour} * * {weekday}", name, 0)
            times = list(modelled(minutes, hours, WEEKDAYS[weekday], zone, start, end))
            # Each firing's own instant, and whenever else a daemon may come back.
            moments = [rng.uniform(start.timestamp(), end.timestamp()) for _ in range(25)]
            for moment in [start.timestamp(), *times, *moments]:
                expected = next((time for time in times if time > moment), None)
                found = timing.after(moment)
                assert found == expected if expected else found > end.timestamp(), (timing, moment)


def test_an_interval_keeps_to_its_grid_however_late_each_firing_is():
    rng = random.Random(6)
    for _ in range(200):
        every, anchor = rng.choice([60, 90.1, 3600, 86400]), rng.randrange(1 << 30, 1 << 31)
        timing, due, count = Timing(every, None, "Europe/Berlin", anchor), anchor, 0
        for _ in range(20):
            missed = rng.choice([0, 0, 1, 500])
            late = missed + rng.uniform(0.01, 0.99) if missed else rng.choice([0, 0.5])
            due, count = timing.after(due + late * every), count + missed + 1
            assert due == pytest.approx(anchor + count * every, abs=1e-3, rel=0)


@pytest.mark.parametrize(
    ("every", "cron", "zone", "cause"),
    [
        (59, None, None, "outside the limits"),
        (float("inf"), None, None, "outside the limits"),
        (float("nan"), None, None, "outside the limits"),
        (None, "", None, "needs 5 fields, and has 0"),
        (None, "* * * * * *", None, "needs 5 fields, and has 6"),
        (None, "@reboot", None, "needs 5 fields"),
        (None, "61 * * * *", None, "bad minute"),
        (None, "0 0 30 2 *", None, "bad day-of-month"),
        (None, "0 0 */20 2 mon#2", None, "no date fits"),
        (None, "@daily", "Mars/Olympus", "no time zone"),
    ],
)
def test_a_timing_that_cannot_fire_is_refused_by_its_cause(every, cron, zone, cause):
    with pytest.raises(RoostError, match=cause):
        Timing(every, cron, zone, 0).after(1.8e9)
