"""Choosing old sessions, removing them, and giving their space back."""

import itertools

from roost.core import clock, durations
from roost.core.errors import Code, RoostError
from roost.core.store import Reader, Store
from roost.history import api, index
from roost.projects import rows as projects
from roost.sessions import rows
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

# Deleted words take room in the index until all of it is rewritten, which takes time in proportion
# to what stays. So that is done when the events that go were this share of the store.
WORTH_MERGING = 0.05

_RESUMABLE = """SELECT name FROM runs WHERE id = ? AND NOT (state = 'ended' AND (
    how = 'refused'
    OR how = 'done' AND NOT EXISTS (SELECT 1 FROM steps WHERE run = runs.id AND position IS NULL)
))"""


def why_kept(store: Reader, session: SessionRow) -> str:
    """Why a session must stay, however old it is. Nothing else decides that."""
    if session.runtime != "ended":
        return f"it is {session.runtime}"
    if rows.open_turns(store, session.id):
        return "it has messages queued"
    if session.hold or session.left_over():
        return session.hold or "it left processes running"
    if (checkout := projects.checkout(store, session.checkout)) and checkout.own:
        return "it has a worktree, which `roost rm` removes"
    if run := store.value(_RESUMABLE, session.run):
        return f"its run {run} can be resumed"
    return ""


def cutoff(request: api.Prune) -> float:
    """The time before which a session was last used, if it is to go."""
    age = (request.older_than or "").strip()
    if not age[-1:].isalpha():  # a bare 30 would be seconds, and is surely meant as days
        raise RoostError(
            Code.INVALID_INPUT,
            f"the age {age} has no unit" if age else "prune needs an age, and has no default one",
            "Try `roost prune --older-than 30d --dry-run`. Until then, every transcript is kept.",
        )
    return clock.now() - durations.parse(age)


def plan(store: Reader, request: api.Prune) -> api.Pruned:
    before, size = cutoff(request), store.size()
    chosen = api.Pruned([], [], request.dry_run, size, size)
    for session in rows.sessions(store, ended=True):
        if session.updated < before and (session.archived or not request.archived):
            old = api.Old(session.id, session.name, session.updated, why=why_kept(store, session))
            if not old.why:
                sql = "SELECT total(length(body)) FROM events WHERE session = ?"
                old.bytes = int(store.value(sql, session.id))
            (chosen.kept if old.why else chosen.removed).append(old)
    return chosen


async def carry_out(engine: Engine, chosen: api.Pruned) -> api.Pruned:
    """Each step is a short transaction. A retry after a crash passes over those that are done."""
    store, removed, kept = engine.store, [], list(chosen.kept)
    for old in chosen.removed:
        if session := rows.get(store, old.id):
            used = "it has just been used" if session.updated != old.updated_at else ""
            if why := why_kept(store, session) or used:
                kept.append(api.Old(old.id, session.name, session.updated, why=why))
                continue
            with engine.change(old.id, "prune.forget") as conversation:
                conversation.forget()
        await engine.tidy(old.id)
        removed.append(old)
    await engine.log.finish_shredding()
    if sum(old.bytes for old in removed) >= WORTH_MERGING * chosen.size_before:
        await _merge_index(store)
    await store.shrink()
    return api.Pruned(removed, kept, False, chosen.size_before, store.size())


async def _merge_index(store: Store) -> None:
    for step in itertools.count():
        with store.transaction("prune.merge"):
            more = index.merge(store, everything=step == 0)
        await store.synced()
        if not more:
            return
