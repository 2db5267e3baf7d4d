"""Deleting a work. It is gone from the commit that leaves its tombstone; its rows go in slices."""

import msgspec

from roost.core import clock
from roost.core.store import Store
from roost.teamwork.work import api
from roost.teamwork.work.rows import WorkRow
from roost.teamwork.work.states import WORK

# How many rows of each table are deleted at a time: a few milliseconds' worth.
SLICES = {"tasks": 200, "work_events": 1000, "signals": 1000, "work_members": 1000}


def release(store: Store, work: WorkRow, by: str) -> api.Tombstone:
    now = clock.now()
    sql = "SELECT total(fence), total(revision) FROM tasks WHERE work = ?"
    attempts, submissions = store.run(sql, work.id).fetchone()
    sql = "SELECT count(*) FROM signals WHERE work = ? AND delivery IN ('pending', 'unknown')"
    stone = api.Tombstone(
        id=work.id,
        title=work.title,
        state=work.state,
        revision=work.revision,
        released_at=now,
        released_by=by,
        discarded={
            "tasks": work.counted().total(),
            "attempts": int(attempts),
            "submissions": int(submissions),
            "signals": work.signals,
            "unsettled_signals": store.value(sql, work.id),
            "events": work.revision,
        },
    )
    store.run("DELETE FROM tombstones WHERE released < ?", now - api.TOMBSTONE_DAYS * 86400)
    store.run("INSERT INTO tombstones VALUES (?, ?, ?)", work.id, now, msgspec.json.encode(stone))
    store.update("works", work, state=WORK.after(work.state, "release"), project=None)
    shred(store, work.id)
    return stone


def shred(store: Store, work: str) -> None:
    """Delete one more slice of a released work."""
    finished = True
    for table, most in SLICES.items():
        some = f"SELECT rowid FROM {table} WHERE work = ? LIMIT {most}"
        finished &= store.run(f"DELETE FROM {table} WHERE rowid IN ({some})", work).rowcount < most
    if finished:
        store.run("DELETE FROM works WHERE id = ?", work)
