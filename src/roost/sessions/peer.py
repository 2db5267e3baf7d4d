"""The process at the other end of a connection: who it is, and what it would say about itself."""

import os
import pwd
import socket
import struct
import sys
from functools import cache

from roost.core.calls import Caller, Origin
from roost.core.errors import Code, RoostError
from roost.core.origin import NAME
from roost.core.store import Reader
from roost.core.style import line
from roost.sessions import authority

NAME_CELLS = 80
SOL_LOCAL, LOCAL_PEERPID = 0, 2  # macOS


class Peer:
    def __init__(self, store: Reader, link: socket.socket) -> None:
        self._store = store
        self._link = link

    def identify(self, name: str = "") -> Caller:
        """An agent or a flow cannot choose its name."""
        known = authority.identify(self._store, self._pid())
        return known or Caller(line(name or default_name("socket"), NAME_CELLS))

    def require_owner(self, what: str) -> Caller:
        if (caller := self.identify()).session or caller.run:
            raise RoostError(Code.FORBIDDEN, f"an agent or a flow cannot {what}")
        return caller

    def origin(self) -> Origin:
        """Its directory, and the environment that it began with."""
        import psutil

        try:
            process = psutil.Process(pid := self._pid())
            cwd, variables = process.cwd(), process.environ()
        except psutil.Error as error:
            why = f"cannot read the directory and environment of process {pid}: {error}"
            raise RoostError(Code.FORBIDDEN, why) from None
        block = "\0".join(f"{name}={value}" for name, value in variables.items())
        return Origin(os.fsencode(cwd), os.fsencode(block))

    def _pid(self) -> int:
        if sys.platform == "linux":
            size = struct.calcsize("3i")
            credentials = self._link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, size)
            return int(struct.unpack("3i", credentials)[0])
        return int(self._link.getsockopt(SOL_LOCAL, LOCAL_PEERPID))


def default_name(kind: str, user: str = "") -> str:
    return f"{user or _login()}@{kind}"


def user_of(origin: Origin | None) -> str:
    """The name that a caller's environment gives it, if any."""
    _, _, rest = (b"\0" + origin.environment if origin else b"").partition(b"\0%s=" % NAME)
    return rest.partition(b"\0")[0].decode(errors="replace")


@cache
def _login() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a user without a name
        return "somebody"
