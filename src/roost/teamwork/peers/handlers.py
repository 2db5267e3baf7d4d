"""The operations on peers."""

import asyncio
from contextlib import suppress

from roost.core.calls import Call, Caller, handles
from roost.core.config import PeerPolicy
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import line
from roost.sessions import authority, views
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow
from roost.teamwork import actors, messaging
from roost.teamwork.peers import api, rows
from roost.teamwork.peers.sending import Sending

# A model reads these replies, so each is bounded.
MAX_LISTED, LAST_TURNS, SHORT, MESSAGE_CELLS = 50, 3, 120, 500


class Peers:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine, self._store = engine, engine.store
        self._sending = Sending(engine)

    @handles(api.Policy)
    def policy(self, request: api.Policy, call: Call) -> api.Standing:
        row, wanted = sessions.find(self._store, request.session), request.policy
        if wanted and call.caller.session:
            raise actors.forbidden("change a peer policy")
        if request.revision not in (None, row.peers_revision):
            why = f"the policy of {row.name} is {row.peers}, at revision {row.peers_revision}"
            raise RoostError(Code.CONFLICT, why, "Give that revision, if you still want this.")
        dropped = self._set(row, wanted) if wanted and wanted != row.peers else 0
        return api.Standing(row.name, row.peers, row.peers_revision, dropped)

    def _set(self, row: SessionRow, policy: PeerPolicy) -> int:
        """What its agent has started is held to no more than it has."""
        store = self._store
        store.update("sessions", row, peers=policy, peers_revision=row.peers_revision + 1)
        self._engine.log.touch(row.id)
        dropped = self._sending.revoke(row)
        children = store.all(SessionRow, "SELECT * FROM sessions WHERE parent = ?", row.id)
        laxer = (child for child in children if authority.laxer(child.peers, policy))
        return dropped + sum(self._set(child, policy) for child in laxer)

    @handles(api.List)
    async def list_peers(self, request: api.List, call: Call) -> api.Many:
        own, project = await self._scope(request.session, call)

        def listed(store: Reader) -> api.Many:
            sql = """SELECT * FROM sessions WHERE project = ? AND runtime != 'ended'
                AND id IS NOT ? ORDER BY updated DESC"""
            found = [
                row
                for row in store.all(SessionRow, sql, project, own)
                if not messaging.unfit(row) and authority.may_read(store, Caller("", own), row.id)
            ]
            shown = [_peer(store, row) for row in found[:MAX_LISTED]]
            return api.Many(shown, len(found) - len(shown))

        return await self._store.read(listed)

    @handles(api.Log)
    async def log(self, request: api.Log, call: Call) -> api.Logged:
        own, project = await self._scope(request.session, call)
        which = "sender = ?1" if own else "project = ?1"
        which += " OR target = ?1" if own and not call.caller.session else ""

        def logged(store: Reader) -> api.Logged:
            sql = f"SELECT * FROM peer_messages WHERE {which} ORDER BY id DESC LIMIT ?2"
            found = store.all(rows.MessageRow, sql, own or project, request.limit)
            return api.Logged([rows.view(store, row) for row in reversed(found)])

        return await self._store.read(logged)

    async def _scope(self, given: str | None, call: Call) -> tuple[str | None, str | None]:
        """The session that a list is for, if any, and its project."""
        if given is None and not call.caller.session:
            return None, (await actors.project_of(self._store, call, None)).id
        row = actors.session_for(self._store, call.caller, given)
        return row.id, row.project

    @handles(api.Inspect)
    async def inspect(self, request: api.Inspect, call: Call) -> api.Inspected:
        store, id = self._store, self._find(request.peer, call.caller).id
        with suppress(TimeoutError):
            async with asyncio.timeout(request.wait):
                while self._has_work(self._find(id, call.caller)):
                    await self._engine.log.changed([id])
        row, last = self._find(id, call.caller), sessions.turns_begun(store, id)
        turns = sessions.numbered_turns(store, id, last - LAST_TURNS + 1, last)
        queued = sum(turn.state != "running" for turn in sessions.open_turns(store, id))
        return api.Inspected(_peer(store, row), queued, [_exchange(store, one) for one in turns])

    def _has_work(self, row: SessionRow) -> bool:
        states = {turn.state for turn in sessions.open_turns(self._store, row.id)}
        return bool(states) and "unknown" not in states and row.runtime != "lost"

    @handles(api.Send)
    def message(self, request: api.Send, call: Call) -> api.Sent:
        target = self._find(request.peer, call.caller)
        row = self._sending.send(call.caller, target, request.text, request.mode)
        return api.Sent(rows.view(self._store, row))

    def _find(self, given: str, caller: Caller) -> SessionRow:
        row = authority.readable(self._store, caller, given)
        why = "has ended" if row.runtime == "ended" else messaging.unfit(row)
        if row.id == caller.session:
            why = "is the caller itself"
        elif (
            caller.session and sessions.session(self._store, caller.session).project != row.project
        ):
            why = "is in another project"
        if why:
            cure = "`peers list` shows the peers."
            raise RoostError(Code.INVALID_INPUT, f"{row.name} is no peer: it {why}", cure)
        return row


def _peer(store: Reader, row: SessionRow) -> api.Peer:
    one = views.session(store, row, brief=True)
    return api.Peer(one.name, one.agent, one.peers, one.state, line(one.reason, SHORT), one.branch)


def _exchange(store: Reader, row: TurnRow) -> api.Exchange:
    turn, said = views.turn(store, row, brief=True, follow=False), sessions.message(store, row)
    return api.Exchange(
        row.number, row.sender, line(said or "", MESSAGE_CELLS), turn.status, turn.text
    )
