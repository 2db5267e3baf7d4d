"""What lets somebody in. Each is kept only as a file that is named by its hash.

A *token* lasts as long as its server. A browser trades it for a *cookie*, which outlasts that. A
*ticket* stands in for the token where `ps` would show it, and is good once.
"""

import hashlib
import os
import secrets
import signal
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from roost.core import files, websites
from roost.core.paths import Home

COOKIE_LIFE = 30 * 24 * 3600
TICKET_LIFE = 120  # seconds for a browser to start
HANG_UP = signal.SIGUSR1  # has a server close its connections, whose passes were checked long ago


class SignedOut(Struct):
    browsers: int


class Passes:
    """Those of one server. Making one blocks."""

    def __init__(self, home: Home, server: int) -> None:
        self._tokens = websites.tokens(home, server)
        self._tickets = self._tokens.with_name("tickets")
        self._cookies = _cookies(home)
        # Each Roost that a browser reaches may be `localhost` to it, and cookies ignore ports.
        if not (name := self._cookies.with_name("cookie-name")).exists():
            files.write(name, f"roost-{secrets.token_hex(6)}".encode())
        self.cookie_name = name.read_text()

    def token(self) -> str:
        return _make(self._tokens, os.environ.get("ROOST_SESSION", ""))

    def is_token(self, given: str) -> bool:
        return (self._tokens / _hash(given)).exists()

    def ticket(self) -> str:
        return _make(self._tickets)

    def take_ticket(self, given: str) -> bool:
        if good := _is_fresh(kept := self._tickets / _hash(given), TICKET_LIFE):
            kept.unlink()
        return good

    def cookie(self) -> str:
        for kept in self._cookies.glob("*"):
            if not _is_fresh(kept, COOKIE_LIFE):
                kept.unlink(missing_ok=True)
        return _make(self._cookies)

    def is_cookie(self, given: str) -> bool:
        return _is_fresh(self._cookies / _hash(given), COOKIE_LIFE)


def sign_out(home: Home) -> SignedOut:
    servers, cookies = websites.serving(home), list(_cookies(home).glob("*"))
    for kept in (*websites.directory(home).glob("server-*/*/*"), *cookies):
        kept.unlink(missing_ok=True)
    for server in servers:
        with suppress(ProcessLookupError):
            os.kill(server.pid, HANG_UP)
    return SignedOut(len(cookies))


def _cookies(home: Home) -> Path:
    return websites.directory(home) / "cookies"


def _make(directory: Path, note: str = "") -> str:
    secret = secrets.token_urlsafe(32)
    files.write(directory / _hash(secret), note.encode())
    return secret


def _is_fresh(kept: Path, life: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - kept.stat().st_mtime < life
    return False


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
