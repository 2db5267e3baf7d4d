"""How many more answers may be given for a person.

A budget belongs to a *payer*: a run, or a session with all that its agent has started. So no agent
gets more by starting others. A charge is never given back, and a change of mode resets nothing.
"""

from roost.approvals.api import Counts
from roost.core import clock
from roost.core.config import Budget, Config
from roost.core.store import Reader, Store
from roost.sessions import rows
from roost.sessions.rows import SessionRow

HOUR, DAY = 3600, 24 * 3600


def payer(store: Reader, session: SessionRow) -> str:
    while session.parent and (parent := rows.get(store, session.parent)):
        session = parent
    return session.run or session.id


def in_force(settings: Config) -> Budget:
    """For approvals. A reply to prose always has `limited`."""
    late = settings.limited.after_hours.enabled and settings.after_hours(clock.now())
    return settings.limited.after_hours if late else settings.limited


def spending(store: Reader, session: SessionRow) -> Counts:
    sql = """SELECT count(*) FILTER (WHERE in_a_row), count(*) FILTER (WHERE at > ?),
        count(*) FILTER (WHERE at > ?) FROM charges WHERE payer = ?"""
    now = clock.now()
    return Counts(*store.run(sql, now - HOUR, now - DAY, payer(store, session)).fetchone())


def exhausted(used: Counts, budget: Budget) -> str:
    """Which part of the budget is used up, if any."""
    if used.in_a_row >= budget.in_a_row:
        return f"the budget of {budget.in_a_row} in a row is used up, until your next message"
    if used.per_hour >= budget.per_hour:
        return f"the budget of {budget.per_hour} an hour is used up"
    if used.per_day >= budget.per_day:
        return f"the budget of {budget.per_day} a day is used up"
    return ""


def charge(store: Store, session: SessionRow, budget: Budget) -> str:
    """In the transaction of the answer, once there is room. Returns how much is used now."""
    sql = """DELETE FROM charges
        WHERE at < ? AND (NOT in_a_row OR payer NOT IN (SELECT id FROM sessions))"""
    store.run(sql, clock.now() - DAY)
    store.run("INSERT INTO charges VALUES (?, ?, 1)", payer(store, session), clock.now())
    return spending(store, session).against(budget)


def reset(store: Store, session: SessionRow) -> None:
    """A person has sent a message."""
    sql = "UPDATE charges SET in_a_row = 0 WHERE payer = ? AND in_a_row"
    store.run(sql, payer(store, session))
