"""Attaching frontends to hosts, and the control requests about those."""

import asyncio
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

import msgspec

from roost.agents.api import Json
from roost.asides.service import Asides
from roost.core import api, wire
from roost.core.calls import Caller, Origin
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.frontends import fields, folding, snapshots
from roost.frontends.feed import Feed
from roost.frontends.frontend import Frontend, Socket
from roost.runs import hosts
from roost.runs.engine import Runs
from roost.runs.hosts import HostRow
from roost.sessions.peer import Peer

Perform = Callable[[Operation[Any], Caller, str | None, Origin | None], Awaitable[Any]]

CLOSED = "the host was closed"
SLOT = re.compile(r"(chat:[0-9a-f]{1,32})?")


class NotHeld(RoostError):
    def __init__(self, workspace: str, slot: str) -> None:
        where = f"{workspace} for {slot}" if slot else workspace
        super().__init__(Code.NOT_FOUND, f"no runs are held in {where}")


class Frontends:
    def __init__(
        self,
        runs: Runs,
        asides: Asides,
        perform: Perform,
        daemon: api.Daemon,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self.runs = runs
        self.asides = asides
        self.perform = perform
        self.side_numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._store = runs.store
        self.daemon = daemon
        self._tasks = tasks
        self._attached: dict[str, list[Frontend]] = {}  # by host, as are the next two
        self._feeds: dict[str, Feed] = {}
        self._folders: dict[str, asyncio.Task[None]] = {}

    def take_over(self) -> None:
        """A daemon starts with no frontends, so the wait of every chat begins."""
        for host in self._held():
            self._leave_alone(host)

    def require_possible(self, workspace: str, slot: str) -> None:
        """Hello makes a host on demand, so any directory can have one."""
        if not (os.path.isdir(workspace) and SLOT.fullmatch(slot)):
            self._require_held(workspace, slot)

    def attach(
        self, workspace: str, slot: str, name: str, kind: str, socket: Socket, peer: Peer
    ) -> Frontend:
        with self._store.transaction("frontend.hello"):
            host = hosts.ensure(self._store, workspace, slot)
            presence = self.runs.presence(host.id)
            self._store.update("hosts", host, kept=False, clients=presence.numbered + 1)
        if folder := self._folders.pop(host.id, None):
            folder.cancel()
        if host.id not in self._feeds:
            began = partial(_close_sides, self._attached.setdefault(host.id, []))
            self._feeds[host.id] = Feed(self.runs, host, self._tasks, began)
        frontend = Frontend(self, self._feeds[host.id], presence.join(name, kind), socket, peer)
        self._attached[host.id].append(frontend)
        return frontend

    def left(self, frontend: Frontend) -> None:
        host = frontend.host
        self.runs.presence(host.id).leave(frontend.client.client)
        self._attached[host.id].remove(frontend)
        if not self._attached[host.id]:
            del self._attached[host.id]
            self._feeds.pop(host.id).close()
            self._leave_alone(host)

    async def close(self, host: HostRow, caller: Caller) -> None:
        """Its frontends are told how its runs ended, and then let go."""
        self.runs.close(host.id, caller)
        if not (feed := self._feeds.get(host.id)):
            return
        feed.closing, attached = True, self._attached[host.id]
        try:
            await feed.publish()
        finally:  # whoever asked may hang up meanwhile
            for frontend in list(attached):
                frontend.let_go(CLOSED)

    async def control(self, request: Json, peer: Peer) -> Json:
        verb = request.get("do")
        host = self._require_held(*locate(request, peer)) if "workspace" in request else None
        answer: Json = {}
        if not host and verb == "list":
            answer = {"held": [self._describe(host) for host in self._held()]}
        elif host and verb == "status":
            answer = self._describe(host) | {"kind": "host", "protocol": wire.PROTOCOL}
            answer |= snapshots.status(self.runs, host)
        elif host and verb == "detach":
            peer.require_owner("detach frontends")
            answer = {"let go": len(attached := list(self._attached.get(host.id, ())))}
            for frontend in attached:
                frontend.let_go()
        elif host and verb == "stop":
            await self.close(host, peer.require_owner("stop a host"))
        else:
            raise RoostError(Code.INVALID_INPUT, f"no such request: {verb!r}")
        await self._store.synced()
        return answer

    def _require_held(self, workspace: str, slot: str) -> HostRow:
        for host in self._held():
            if (host.workspace, host.slot) == (workspace, slot):
                return host
        raise NotHeld(workspace, slot)

    def _held(self) -> list[HostRow]:
        sql = """SELECT * FROM hosts WHERE kept OR id IN (SELECT value FROM json_each(?))
            OR id IN (SELECT host FROM runs INDEXED BY runs_unended
                WHERE state != 'ended' AND state != 'interrupted')
            ORDER BY rowid"""
        return self._store.all(HostRow, sql, msgspec.json.encode(list(self._attached)).decode())

    def _describe(self, host: HostRow) -> Json:
        pid, started = self.daemon.pid, self.daemon.started
        return {"pid": pid, "workspace": host.workspace, "started": started, "slot": host.slot}

    def _leave_alone(self, host: HostRow) -> None:
        if folding.foldable(self.runs, host):
            self._folders[host.id] = self._tasks.create_task(
                folding.fold_unattended(self.runs, host)
            )


def locate(request: Json, peer: Peer) -> tuple[str, str]:
    """The workspace and slot that a request names. Two spellings of a directory are one."""
    given, slot = fields.text(request, "workspace"), fields.text(request, "slot")
    if not os.path.isabs(given):
        given = os.path.join(os.fsdecode(fields.origin(request, peer).cwd), given)
    try:
        return os.path.realpath(given).encode().decode(), slot
    except ValueError:  # it holds a NUL, or is not UTF-8
        raise NotHeld(given, slot) from None


def _close_sides(frontends: list[Frontend]) -> None:
    for frontend in frontends:
        frontend.sides.close_all()
