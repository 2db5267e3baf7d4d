"""Schedules as they are stored, finding them, and what users see of them."""

from datetime import datetime, tzinfo

from msgspec import Struct

from roost.core import clock, naming, zones
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import line
from roost.inbox import items
from roost.inbox.items import ItemRow
from roost.schedules import api
from roost.schedules.timing import Timing
from roost.sessions import names
from roost.sessions import rows as sessions
from roost.sessions.states import SHOWN

ASKER = f"{items.OWN}schedule"
UPCOMING = 5
BRIEF = 200  # cells of each prompt in a list


class ScheduleRow(Struct):
    id: str
    session: str
    name: str
    folded: str
    revision: int
    every: float | None
    cron: str | None
    timezone: str | None
    anchor: float
    handled: float
    due: float | None
    turn: str | None
    created: float
    prompt: str

    @property
    def key(self) -> str:
        """Of its item."""
        return f"{ASKER}:{self.id}"

    def after(self, moment: float) -> float:
        """Its next firing. A time that has had its firing gets no other, if the clock goes back."""
        timing = Timing(self.every, self.cron, self.timezone, self.anchor)
        return timing.after(max(moment, self.handled))


def get(store: Reader, id: str) -> ScheduleRow | None:
    return store.first(ScheduleRow, "SELECT * FROM schedules WHERE id = ?", id)


def named(store: Reader, name: str) -> ScheduleRow | None:
    sql = "SELECT * FROM schedules WHERE id = ?1 OR folded = ?1"
    return store.first(ScheduleRow, sql, naming.fold(name))


def listed(store: Reader, session: str | None) -> list[ScheduleRow]:
    where, values = ("WHERE session = ?", [session]) if session else ("", [])
    found = store.all(ScheduleRow, f"SELECT * FROM schedules {where}", *values)
    return sorted(found, key=lambda row: (row.due is None, row.due, row.folded))


def find(store: Reader, given: str) -> ScheduleRow:
    if row := named(store, given):
        return row
    sql = "SELECT id FROM sessions WHERE id = ?1 OR folded = ?1"
    session = store.value(sql, naming.fold(given))
    match listed(store, session) if session else []:
        case [row]:
            return row
        case []:
            why, hint = f"there is no schedule {given}", "Run `roost schedule list` to see them."
            raise RoostError(Code.NOT_FOUND, why, hint)
        case several:
            raise names.ambiguous(given, {row.id: row.name for row in several})


def item(store: Reader, row: ScheduleRow) -> ItemRow | None:
    sql = """SELECT * FROM items INDEXED BY items_pending
        WHERE state = 'pending' AND session = ? AND key = ?"""
    return store.first(ItemRow, sql, row.session, row.key)


def view(store: Reader, row: ScheduleRow, brief: bool = False) -> api.Schedule:
    waiting = item(store, row)
    return api.Schedule(
        id=row.id,
        name=row.name,
        session=row.session,
        session_name=sessions.session(store, row.session).name,
        prompt=line(row.prompt, BRIEF) if brief else row.prompt,
        every=row.every,
        cron=row.cron,
        timezone=row.timezone,
        revision=row.revision,
        paused=row.due is None,
        next=None if row.due is None else _local(row.due, zones.zone(row.timezone)),
        item=waiting.id if waiting else None,
        created_at=row.created,
    )


def detail(store: Reader, row: ScheduleRow) -> api.One:
    zone, upcoming = zones.zone(row.timezone), [] if row.due is None else [row.due]
    while 0 < len(upcoming) < UPCOMING:
        upcoming.append(row.after(max(upcoming[-1], clock.now())))
    sql = """SELECT due, at, turn, state, skipped FROM firings LEFT JOIN turns ON turns.id = turn
        WHERE schedule = ? ORDER BY firings.rowid DESC"""
    recent = [
        api.Firing(_local(due, zone), _local(at, zone), turn, state and SHOWN[state][0], skipped)
        for due, at, turn, state, skipped in store.run(sql, row.id)
    ]
    return api.One(view(store, row), [_local(due, zone) for due in upcoming], recent)


def _local(moment: float, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(int(moment), zone)
