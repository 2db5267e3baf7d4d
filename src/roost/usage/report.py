"""`roost usage`. This blocks."""

from collections import defaultdict
from datetime import date, datetime, tzinfo
from typing import get_args

from msgspec import Struct
from msgspec.structs import astuple

from roost.core import lookback, naming, zones
from roost.core.store import Reader
from roost.projects import rows as projects
from roost.sessions import rows as sessions
from roost.usage import api
from roost.usage.ledger import ENTRIES, SLOT, SUMS, amount

DAYS = 7  # of the default view, today included
NONE = "(none)"

# A session that is still there may have been renamed or moved since it was last noted.
_METERS = """WITH known AS (SELECT meters.id, session, meters.agent, meters.account, meters.model,
        coalesce(sessions.name, payers.name) AS name, sessions.id IS NULL AS removed,
        coalesce(projects.name, payers.project) AS project
    FROM meters JOIN payers ON payers.id = session LEFT JOIN sessions ON sessions.id = session
    LEFT JOIN projects ON projects.id = sessions.project)"""


class _Meter(Struct):
    id: int
    session: str
    agent: str
    account: str
    model: str
    name: str
    removed: bool
    project: str | None

    def group(self, by: api.By) -> tuple[str, str | None, bool]:
        """The name, id and `removed` of the share that it belongs to."""
        if by == "session":
            return self.name, self.session, bool(self.removed)
        if by == "account":
            return f"{self.agent}@{self.account}" if self.account else self.agent, None, False
        return getattr(self, by) or NONE, None, False


def report(store: Reader, request: api.ShowUsage, timezone: str | None) -> api.Report:
    zone = zones.zone(timezone)
    since = _since(request.since, zone)
    where = "slot >= ?"
    values: list[object] = [since.timestamp() // SLOT if since else 0]
    if request.project is not None:
        where += f" AND +meter IN ({_METERS} SELECT id FROM known WHERE project = ?)"
        values.append(_project(store, request.project))
    if request.session is not None:
        where += " AND session = ?"
        values.append(_session(store, request.session))

    def sums(column: str) -> dict[int, api.Amount]:
        sql = f"SELECT {column}, {SUMS} FROM {ENTRIES} WHERE {where} GROUP BY {column}"
        return {key: amount(*columns) for key, *columns in store.run(sql, *values)}

    used = sums("meter")
    meters = [one for one in store.all(_Meter, f"{_METERS} SELECT * FROM known") if one.id in used]
    report = api.Report(since, timezone, api.Amount(), {}, [])
    for meter in meters:
        report.total.add(used[meter.id])
    unpriced = {meter.model or meter.agent for meter in meters if used[meter.id].unpriced}
    report.unpriced_models = sorted(unpriced)
    for by in [request.by] if request.by else get_args(api.By):
        report.by[by] = _days(sums("slot"), zone) if by == "day" else _shares(by, meters, used)
    return report


def _shares(by: api.By, meters: list[_Meter], used: dict[int, api.Amount]) -> list[api.Share]:
    shares: dict[object, api.Share] = {}
    for meter in meters:
        name, id, removed = key = meter.group(by)
        shares.setdefault(key, api.Share(name=name, id=id, removed=removed)).add(used[meter.id])
    return sorted(shares.values(), key=lambda one: (-(one.cost or 0), -one.input_tokens, one.name))


def _days(slots: dict[int, api.Amount], zone: tzinfo) -> list[api.Share]:
    """From the first day with any usage to the last, with the idle ones between."""
    days: defaultdict[int, api.Amount] = defaultdict(api.Amount)
    for slot, used in slots.items():
        days[datetime.fromtimestamp(slot * SLOT, zone).toordinal()].add(used)
    span = range(min(days, default=1), max(days, default=0) + 1)
    return [api.Share(*astuple(days[day]), name=date.fromordinal(day).isoformat()) for day in span]


def _since(given: str | None, zone: tzinfo) -> datetime | None:
    if given is None:
        return lookback.midnight(zone, DAYS - 1)
    start = lookback.parse(given, zone)
    return None if start is None else datetime.fromtimestamp(start // SLOT * SLOT, zone)


def _session(store: Reader, given: str) -> str:
    """Its id, by which one that has been removed is still known here."""
    known: str | None = store.value("SELECT id FROM payers WHERE id = ?", given)
    return known or sessions.find(store, given).id


def _project(store: Reader, given: str) -> str:
    """Its name. One that has been removed is still known here."""
    if not projects.taken(store, given):
        for (name,) in store.run("SELECT DISTINCT project FROM payers WHERE project NOT NULL"):
            if naming.fold(name) == naming.fold(given):
                return str(name)
    return projects.find(store, given).name
