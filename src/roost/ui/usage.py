"""What was used: totals, a chart of the days, and the largest shares. Sizes are from 0 to 1."""

import math
from collections.abc import AsyncIterator
from datetime import date, timedelta

from msgspec import Struct

from roost.core import lookback, zones
from roost.ui.desk import Desk
from roost.ui.lookback import Figure, Periods, paced, periods
from roost.ui.places import Place
from roost.usage import render
from roost.usage.api import Amount, By, Report, ShowUsage

DAYS = {"7d": 7, "30d": 30, "90d": 90}  # whole ones, today included
PERIODS = {since: f"{days} days" for since, days in DAYS.items()} | {"all": "All time"}
COLUMNS = 62  # at most: what 80 cells hold beside an axis
LABELS = 7  # at most, under the columns: what a phone holds
TOP = 8  # shares of each grouping
GROUPINGS: tuple[By, ...] = ("project", "agent", "account", "model", "session")
NOTHING = "No usage in this time. Choose a longer one, or start a session."


class Column(Struct, frozen=True):
    """`reading` says it all in words. Only some have a `label`, for the axis."""

    size: float
    label: str
    reading: str


class Chart(Struct, frozen=True):
    """`scale` has the labels of even steps, from nothing up to a size of 1."""

    title: str
    scale: list[str]
    columns: list[Column]


class Bar(Struct, frozen=True):
    name: str
    size: float
    cost: str
    tokens: str
    place: Place | None = None


class Sheet(Struct, frozen=True):
    """With no usage there is only the choice of `periods`."""

    periods: Periods
    figures: list[Figure] = []
    chart: Chart | None = None
    groups: dict[str, list[Bar]] = {}
    notes: list[str] = []


async def followed(desk: Desk, place: Place) -> AsyncIterator[Sheet]:
    since = place.query.get("since", "7d")
    choice = periods(place, PERIODS, since)
    async for _ in paced(desk):
        first = since
        if since in DAYS:
            first = lookback.midnight(desk.style.timezone(), DAYS[since] - 1).date().isoformat()
        report = await desk.call(ShowUsage(since=first))
        if not render.amount(report.total):
            yield Sheet(choice)
            continue
        today = lookback.midnight(zones.zone(report.timezone), 0).date()
        shown = (by for by in GROUPINGS if by != "account" or render.worth_showing(by, report))
        groups = {f"By {by}": bars(report, by) for by in shown}
        yield Sheet(
            choice, _figures(report.total), chart(report, today), groups, render.marks(report)
        )


def chart(report: Report, today: date) -> Chart:
    """Every day up to today, or as many weeks to a column as it takes."""
    days = {date.fromisoformat(one.name): one for one in report.by["day"]}
    first, last = report.since.date() if report.since else min(days), max(today, *days)
    length = (last - first).days + 1
    step = 1 if length <= COLUMNS else 7 * math.ceil(length / 7 / COLUMNS)
    sums = [Amount() for _ in range(0, length, step)]  # the latest first
    for day, share in days.items():
        sums[(last - day).days // step].add(share)
    weights = [render.weight(used, report.total) for used in sums]
    half = _round_up(max(*weights, 0.02 if report.total.cost else 2) / 2)
    every = 7 if step == 1 and 14 < length <= 7 * LABELS else math.ceil(len(sums) / LABELS)
    columns = []
    for number, (used, weight) in enumerate(zip(sums, weights, strict=True)):
        end = last - timedelta(number * step)
        start = max(end - timedelta(step - 1), first)
        label = f"{start:%a} {start.day}" if length <= 7 else f"{start:%b} {start.day}"
        label = f"{start:%Y-%m}" if length > 365 else label
        span = f"{start:%a %Y-%m-%d}" if step == 1 else f"From {start}"
        reading = f"{span}: {render.amount(used) or 'nothing'}"
        columns.append(Column(weight / half / 2, label * (number % every == 0), reading))
    marks = (0, half, 2 * half)
    if report.total.cost:
        what, scale = "Cost", [f"${mark:,.{0 if half % 1 == 0 else 2}f}" for mark in marks]
    else:
        what, scale = "Tokens", [render.tokens(round(mark)) for mark in marks]
    unit = {1: "day", 7: "week"}.get(step, f"{step // 7} weeks")
    return Chart(f"{what} by {unit}", scale, columns[::-1])


def bars(report: Report, by: By) -> list[Bar]:
    """The largest, and one for all the others."""
    shares = report.by[by]
    most = max(render.weight(one, report.total) for one in shares) or 1

    def bar(name: str, used: Amount, place: Place | None = None) -> Bar:
        tokens = f"{render.tokens(used.input_tokens + used.output_tokens)} tokens"
        size = min(render.weight(used, report.total) / most, 1)
        return Bar(name, size, render.cost(used), tokens, place)

    found = [
        bar(f"{one.name} (removed)", one)
        if one.removed
        else bar(one.name, one, Place("session", one.id) if one.id else None)
        for one in (shares if len(shares) == TOP + 1 else shares[:TOP])
    ]
    others = Amount()
    for one in (rest := shares[len(found) :]):
        others.add(one)
    return found + [bar(f"{len(rest):,} others", others)] * bool(rest)


def _figures(total: Amount) -> list[Figure]:
    found = [Figure(render.cost(total), "spent")] * bool(total.cost)
    found.append(Figure(render.tokens(total.input_tokens), "tokens in"))
    found.append(Figure(render.tokens(total.output_tokens), "tokens out"))
    if total.cached_tokens and total.input_tokens:
        found.append(Figure(f"{total.cached_tokens / total.input_tokens:.0%}", "of input cached"))
    return found


def _round_up(value: float) -> float:
    """To a number that reads well on an axis."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(lead * power for lead in (1, 2, 3, 4, 5, 6, 8, 10, 20) if lead * power >= value)
