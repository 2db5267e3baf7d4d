"""The operations on peers."""

import asyncio
from contextlib import suppress
from itertools import islice

from roost.core.calls import Call, Caller, handles
from roost.core.config import PeerPolicy
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import line
from roost.sessions import authority, messages, views
from roost.sessions import rows as sessions
from roost.sessions.api import PEER
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow
from roost.teamwork import actors, messaging
from roost.teamwork.peers import api, rows
from roost.teamwork.peers.rows import MessageRow
from roost.teamwork.peers.sending import Sending

# A model reads these replies, so each is bounded.
MAX_LISTED = 50
LAST_TURNS = 3
MESSAGE_CELLS = 500

_RECENT = """SELECT id FROM sessions WHERE project = ? AND runtime != 'ended' AND id IS NOT ?
    ORDER BY updated DESC"""
_CONSENTS = """SELECT senders.name, targets.name, excess FROM peer_consents
    JOIN sessions AS senders ON senders.id = sender JOIN sessions AS targets ON targets.id = target
    WHERE ? IN (sender, target) ORDER BY 1, 2, 3"""
_HELD = """SELECT item FROM peer_messages
    WHERE target = ?1 AND state = 'held' AND (?2 IS NULL OR sender = ?2) ORDER BY id"""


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
        if wanted and wanted != row.peers:
            self._set(row, wanted)
        may_see = call.caller.session in (None, row.id)
        consents = self._store.all(api.Consent, _CONSENTS, row.id) if may_see else []
        return api.Standing(row.name, row.peers, row.peers_revision, consents)

    def _set(self, row: SessionRow, policy: PeerPolicy) -> None:
        """What its agent has started is held to no more than it has."""
        store = self._store
        store.update("sessions", row, peers=policy, peers_revision=row.peers_revision + 1)
        self._engine.log.touch(row.id)
        self._sending.revoke(row)
        for child in store.all(SessionRow, "SELECT * FROM sessions WHERE parent = ?", row.id):
            if authority.laxer(child.peers, policy):
                self._set(child, policy)

    @handles(api.List)
    async def list_peers(self, request: api.List, call: Call) -> api.Many:
        own, project = await self._scope(request.session, call)

        def listed(store: Reader) -> api.Many:
            may_read = authority.readable_by(store, Caller("", own))
            recent = store.run(_RECENT, project, own).fetchall()
            others = (sessions.session(store, id) for (id,) in recent if may_read(id))
            peers = (row for row in others if not messaging.unfit(row))
            shown = [_peer(store, row) for row in islice(peers, MAX_LISTED)]
            return api.Many(shown, more=next(peers, None) is not None)

        return await self._store.read(listed)

    @handles(api.Log)
    async def log(self, request: api.Log, call: Call) -> api.Logged:
        own, project = await self._scope(request.session, call)
        if own is None:
            which = "project = ?1"
        elif call.caller.session:
            which = "sender = ?1"  # what is held for it, or was denied, is not for it to read
        else:
            which = "sender = ?1 OR target = ?1"

        def logged(store: Reader) -> api.Logged:
            sql = f"SELECT * FROM peer_messages WHERE {which} ORDER BY id DESC LIMIT ?2"
            found = store.all(MessageRow, sql, own or project, request.limit)
            return api.Logged([_message(store, row) for row in reversed(found)])

        return await self._store.read(logged)

    async def _scope(self, given: str | None, call: Call) -> tuple[str | None, str | None]:
        """The session that a list is for, if any, and its project."""
        if given is None and not call.caller.session:
            return None, (await actors.project_of(self._store, call, None)).id
        row = actors.session_for(self._store, call.caller, given)
        return row.id, row.project

    @handles(api.Inspect)
    async def inspect(self, request: api.Inspect, call: Call) -> api.Inspected:
        store, caller = self._store, call.caller
        id = self._find(request.peer, caller).id
        with suppress(TimeoutError):
            async with asyncio.timeout(request.wait):
                while self._is_to_answer(self._find(id, caller), caller):
                    # A held message is an item of its sender's.
                    await self._engine.log.changed([id, caller.session or id])
        row, last = self._find(id, caller), sessions.turns_begun(store, id)
        turns = sessions.numbered_turns(store, id, last - LAST_TURNS + 1, last)
        held = [item for (item,) in store.run(_HELD, id, caller.session)]
        return api.Inspected(_peer(store, row), [_exchange(store, one) for one in turns], held)

    def _is_to_answer(self, peer: SessionRow, caller: Caller) -> bool:
        """Whether it has turns to finish, or may yet get one of a calling agent's messages."""
        states = {turn.state for turn in sessions.open_turns(self._store, peer.id)}
        if "unknown" in states or peer.runtime == "lost":
            return False
        held = caller.session and self._store.value(_HELD, peer.id, caller.session)
        return bool(states or held)

    @handles(api.Send)
    def message(self, request: api.Send, call: Call) -> api.Sent:
        target = self._find(request.peer, call.caller)
        row = self._sending.send(call.caller, target, request.text, request.mode)
        return api.Sent(_message(self._store, row))

    def _find(self, given: str, caller: Caller) -> SessionRow:
        row = authority.readable(self._store, caller, given)
        why = messaging.unfit(row)
        own = sessions.get(self._store, caller.session or "")
        if row.id == caller.session:
            why = "is the caller itself"
        elif own and own.project != row.project:
            why = "is in another project"
        if why:
            cure = "`peers list` shows the peers."
            raise RoostError(Code.INVALID_INPUT, f"{row.name} is no peer: it {why}", cure)
        if row.runtime == "ended":
            raise messages.not_running(row, row.runtime_reason)
        return row


def _peer(store: Reader, row: SessionRow) -> api.Peer:
    one = views.session(store, row, brief=True)
    return api.Peer(one.name, one.agent, one.peers, one.state, one.queued, one.branch)


def _exchange(store: Reader, row: TurnRow) -> api.Exchange:
    turn = views.turn(store, row, brief=True, follow=False)
    said = sessions.message(store, row) or ""
    if (row.sender or "").startswith(PEER):
        _heading, _, said = said.partition("\n")
    return api.Exchange(row.number, row.sender, line(said, MESSAGE_CELLS), turn.status, turn.text)


def _message(store: Reader, row: MessageRow) -> api.Message:
    row = rows.as_it_stands(store, row)
    return api.Message(
        id=row.id,
        at=int(row.at),
        sender=row.sender_name,
        target=row.target_name,
        mode=row.mode,
        text=row.preview,
        hop=row.hop,
        state=row.state,
        why=row.why,
        item=row.item,
        turn=row.taken_in,
    )
