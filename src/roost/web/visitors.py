"""The process at the other end of a TCP connection, and whether it is the owner's.

Cookies ignore ports, so a browser hands ours to any server on localhost, an agent's too. A process
that we cannot see into, such as sshd or tailscaled, is no agent: those run as we do.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct
from starlette.requests import HTTPConnection

from roost.core import api, processes
from roost.core.errors import Code, RoostError
from roost.sdk.client import Client


class Visitor(Struct):
    """One connection. It is looked into once."""

    transport: asyncio.BaseTransport
    ours: bool | None = None  # whether a process of this user was found there


class Visitors:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[int, float | None] = {}  # when each that was vouched for started

    async def require_owner(self, asking: HTTPConnection) -> bool:
        """Returns whether it is a process of this user."""
        visitor: Visitor = asking.state.visitor
        if visitor.ours is None:
            ports = [visitor.transport.get_extra_info(end)[1] for end in ("peername", "sockname")]
            pid = await asyncio.to_thread(holder, ports[0], ports[1], list(self._known))
            if pid:
                # A page that is only trying to reconnect leaves a stopped daemon so.
                await self._vouch(pid, start=asking.scope.get("method") in ("GET", "POST"))
            elif visitor.transport.is_closing():
                raise RoostError(Code.FORBIDDEN, "the caller left before it could be looked into")
            visitor.ours = pid is not None
        return visitor.ours

    async def _vouch(self, pid: int, start: bool) -> None:
        if (pid, started := processes.start_of(pid)) in self._known.items():
            return
        try:
            await self._client.call(api.Vouch(pid), start=start)
        except RoostError as error:
            if error.code != Code.FORBIDDEN:
                raise
            cure = f"Here, {error.message}. If that is your browser, start it again yourself."
            raise RoostError(error.code, "agents and flows cannot come in", cure) from None
        self._known = dict(one for one in self._known.items() if processes.find(*one))
        self._known[pid] = started


def holder(port: int, to: int, likely: list[int]) -> int | None:
    """Which process of this user is connected from one local port to another. This blocks."""
    holds = (_by_inode if sys.platform == "linux" else _by_asking)(port, to)
    if holds is None:
        return None
    for pid in [*likely, *reversed(psutil.pids())]:
        with suppress(OSError, psutil.Error):
            if holds(pid):
                return pid
    return None


def _by_inode(port: int, to: int) -> Callable[[int], bool] | None:
    """psutil would read the table of connections again for each process."""
    wanted, sockets = (f"{port:04X}", f"{to:04X}", str(os.getuid())), set()
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()):
            if (row[1][-4:], row[2][-4:], row[7]) == wanted:
                sockets.add(f"socket:[{row[9]}]")

    def holds(pid: int) -> bool:
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(FileNotFoundError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") in sockets:
                    return True
        return False

    return holds if sockets else None


def _by_asking(port: int, to: int) -> Callable[[int], bool]:
    return lambda pid: any(
        (one.laddr[1:], one.raddr[1:]) == ((port,), (to,))
        for one in psutil.Process(pid).net_connections("tcp")
    )
