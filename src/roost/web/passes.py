"""What lets somebody in.

The *token* is new at each start, and only ever in memory. A browser trades it for a *cookie*, which
outlasts the server as an empty file named by its hash. A *ticket* stands in for the token where
`ps` would show it, and is good once.
"""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from roost.core import files, processes, websites
from roost.core.paths import Home

COOKIE_LIFE = 30 * 24 * 3600
TICKET_LIFE = 120.0  # seconds for a browser to start


class SignedOut(Struct):
    browsers: int
    stopped: int  # servers


class Passes:
    def __init__(self, home: Home) -> None:
        self.token = secrets.token_urlsafe(32)
        self._tickets: dict[str, float] = {}
        self._cookies = _cookies(home)
        # Each Roost that a browser reaches may be `localhost` to it, and cookies ignore ports.
        if not (name := self._cookies.with_name("cookie-name")).exists():
            files.write(name, f"roost-{secrets.token_hex(6)}".encode())
        self.cookie_name = name.read_text()
        for kept in self._cookies.glob("*"):
            if not _is_fresh(kept):
                kept.unlink(missing_ok=True)

    def is_token(self, given: str) -> bool:
        return secrets.compare_digest(_hash(given), _hash(self.token))

    def ticket(self) -> str:
        ticket = secrets.token_urlsafe(32)
        self._tickets[_hash(ticket)] = time.monotonic() + TICKET_LIFE
        return ticket

    def take_ticket(self, given: str) -> bool:
        return self._tickets.pop(_hash(given), 0) > time.monotonic()

    def cookie(self) -> str:
        """This blocks."""
        cookie = secrets.token_urlsafe(32)
        files.write(self._cookies / _hash(cookie), b"")
        return cookie

    def is_cookie(self, given: str) -> bool:
        return _is_fresh(self._cookies / _hash(given))


def sign_out(home: Home) -> SignedOut:
    """Servers are stopped first, which ends their tokens and the pages that they have open."""
    servers = [processes.find(one.pid, one.started) for one in websites.serving(home)]
    processes.end(lambda: [server for server in servers if server and processes.alive(server)])
    cookies = list(_cookies(home).glob("*"))
    for kept in cookies:
        kept.unlink(missing_ok=True)
    return SignedOut(len(cookies), len(servers))


def _cookies(home: Home) -> Path:
    return Path(home.state, "web", "cookies")


def _is_fresh(kept: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - kept.stat().st_mtime < COOKIE_LIFE
    return False


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
