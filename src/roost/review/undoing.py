"""Working out what undoing a turn is to take back."""

import asyncio
import secrets
import shlex
import time

import msgspec
from msgspec.structs import replace

from roost.agents.catalog import BUILT_IN
from roost.core.errors import Code, RoostError
from roost.core.operations import offer
from roost.core.store import Reader
from roost.core.style import some
from roost.projects.work.undoing import Undo
from roost.review import api, authorship, rows
from roost.review.authorship import Activity, Span
from roost.review.rows import CheckpointRow
from roost.sessions import rows as sessions
from roost.sessions.api import parse_event
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow


async def plan(engine: Engine, session: SessionRow, request: api.Undo) -> Undo:
    store, name = engine.store, shlex.quote(session.name)
    number = sessions.turns_begun(store, session.id) if request.turn is None else request.turn
    if not number and request.turn is None:
        raise RoostError(Code.CONFLICT, f"{session.name} has had no turn to undo")
    checkpoint = rows.of_turn(store, session, number)
    old, new, notes = checkpoint.after or "", checkpoint.before or "", []
    changed = [one.change.path for one in checkpoint.touched()]
    files = msgspec.json.decode(checkpoint.undone or b"[]", type=list[str])
    if redo := bool(files) and not (request.all and files != changed):
        old, new = new, old
    elif not changed:
        raise _unchanged(store, session, number)
    elif request.all:
        files = changed
    else:
        own = await asyncio.to_thread(_own_files, store.path, checkpoint)
        files, left = ([one for one in changed if (one in own) == side] for side in (True, False))
        everything = f"`roost undo {name} --turn {number} --all` takes those back too."
        why = f"changed during turn {number}, but perhaps not by {session.name}"
        if not files:
            way_on = offer("Undo it all the same?", replace(request, turn=number, all=True))
            raise RoostError(Code.CONFLICT, f"{some(left)} {why}", everything, files=left, **way_on)
        notes = [f"Left as they are: {some(left)}, which {why}. {everything}"] * bool(left)
    return Undo(
        name=session.name,
        path=checkpoint.checkout,
        old=old,
        new=new,
        session=session.id,
        turn=checkpoint.id,
        number=number,
        redo=redo,
        files=files,
        notes=notes,
        attic=f"{engine.home.state}/kept/undo-{session.id}-{secrets.token_hex(3)}",
    )


def _unchanged(store: Reader, session: SessionRow, number: int) -> RoostError:
    sql = """SELECT max(number) FROM checkpoints JOIN turns USING (id)
        WHERE checkpoints.session = ? AND before != after"""
    last = store.value(sql, session.id)
    return RoostError(
        Code.CONFLICT,
        f"turn {number} of {session.name} changed no file",
        f"The last that did is `roost undo {shlex.quote(session.name)} --turn {last}`."
        * bool(last),
    )


def _own_files(database: str, checkpoint: CheckpointRow) -> set[str]:
    """This reads whole turns, so it runs in a thread, with a connection of its own."""
    store = Reader(database)
    try:
        beside = store.all(
            CheckpointRow,
            """SELECT checkpoints.* FROM checkpoints JOIN turns USING (id)
            WHERE checkout = ? AND turns.session != ? AND number NOT NULL
            AND began < ? AND (checkpoints.ended IS NULL OR checkpoints.ended > ?)""",
            *(checkpoint.checkout, checkpoint.session, checkpoint.ended, checkpoint.began),
        )
        shared = not store.value("SELECT own FROM checkouts WHERE path = ?", checkpoint.checkout)
        own, *others = (_activity(store, one) for one in (checkpoint, *beside))
    finally:
        store.db.close()
    return {
        one.change.path
        for one in checkpoint.touched()
        if authorship.is_own(one, own, others, shared)
    }


def _activity(store: Reader, checkpoint: CheckpointRow) -> Activity:
    session, turn = sessions.session(store, checkpoint.session), sessions.turn(store, checkpoint.id)
    found = store.run(
        """SELECT body FROM events WHERE session = ? AND seq >= ? AND seq <= coalesce(?, seq)
        AND kind IN ('tool_call', 'tool_result', 'asked', 'answered', 'withdrawn')""",
        *(session.id, turn.first_seq, turn.last_seq),
    )
    return authorship.activity(
        (parse_event(body) for (body,) in found),
        Span(checkpoint.began, checkpoint.ended or time.time()),
        punctual=bool(checkpoint.punctual) and session.mode == "structured",
        reports=session.kind in BUILT_IN and session.mode == "structured",
    )
