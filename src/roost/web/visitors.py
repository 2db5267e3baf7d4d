"""The process at the other end of a TCP connection, and whether it is the owner's.

Cookies ignore ports, so a browser hands ours to any server on localhost, an agent's too. A process
that we cannot see into, such as sshd or tailscaled, is no agent: those run as we do.
"""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from roost.core import api, processes
from roost.core.errors import Code, RoostError
from roost.sdk.client import Client

REMEMBERED = 32  # processes that the daemon has vouched for


class Visitor(Struct):
    """One connection. It is looked into once."""

    transport: asyncio.BaseTransport
    vouched: bool = False
    ours: bool = False  # whether a process of this user was found there


class Visitors:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: deque[tuple[int, float | None]] = deque(maxlen=REMEMBERED)

    async def require_owner(self, visitor: Visitor) -> None:
        if visitor.vouched:
            return
        ports = [visitor.transport.get_extra_info(end)[1] for end in ("peername", "sockname")]
        pid = await asyncio.to_thread(holder, ports[0], ports[1], [pid for pid, _ in self._known])
        if pid is None and visitor.transport.is_closing():
            raise RoostError(Code.FORBIDDEN, "the caller left before it could be told who it is")
        if pid and (process := (pid, processes.start_of(pid))) not in self._known:
            try:
                await self._client.call(api.Vouch(pid))
            except RoostError as error:
                if error.code != Code.FORBIDDEN:
                    raise
                cure = f"Here, {error.message}. If that is your browser, start it again yourself."
                raise RoostError(error.code, "agents and flows cannot come in", cure) from None
            self._known.appendleft(process)
        visitor.vouched, visitor.ours = True, pid is not None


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
