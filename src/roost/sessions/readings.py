"""How full each window of each login was, as its agent last said, and the changes before that."""

from typing import Any

from roost.agents.accounts import OWN
from roost.agents.signals import Window
from roost.core import clock
from roost.core.store import Reader, Store

KEPT = 200  # changes for each window: two whole fillings of it, a per cent at a time
DRIFT = 120.0  # seconds by which the time of one reset may differ from report to report

_WINDOW = "FROM readings WHERE account = ?1 AND agent = ?2 AND name = ?3"
_LATEST = f"SELECT id, used, resets {_WINDOW} ORDER BY id DESC LIMIT 1"
_TRIM = f"DELETE {_WINDOW} AND id <= (SELECT id {_WINDOW} ORDER BY id DESC LIMIT 1 OFFSET {KEPT})"


def record(
    store: Store, account: str | None, agent: str, windows: list[Window], source: str
) -> None:
    """Inside a transaction. Agents report at most once for each request to their model."""
    now = clock.now()
    for window in windows:
        key = (account or OWN, agent, window.name)
        id, used, resets = store.run(_LATEST, *key).fetchone() or (None, None, None)
        if used == window.used and abs((resets or 0) - (window.resets or 0)) < DRIFT:
            store.run("UPDATE readings SET source = ?, at = ? WHERE id = ?", source, now, id)
        else:
            sql = "INSERT INTO readings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
            store.run(sql, *key, window.used, window.resets, source, now, now)
            store.run(_TRIM, *key)


def of(store: Reader, accounts: list[str], earlier: bool) -> list[Any]:
    """The latest of each window, or with `earlier` all that are kept; without their ids."""
    latest = "AND id IN (SELECT max(id) FROM readings WHERE account = ?1 GROUP BY agent, name)"
    sql = f"SELECT * FROM readings WHERE account = ?1 {'' if earlier else latest}"
    sql += " ORDER BY agent, name, id"
    return [row[1:] for account in accounts for row in store.run(sql, account)]


def forget(store: Store, account: str) -> None:
    store.run("DELETE FROM readings WHERE account = ?", account)
