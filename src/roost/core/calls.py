"""The daemon's side of an operation: who called, its handler, and doing a mutation only once."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.core.operations import Operation, reply_type

if TYPE_CHECKING:  # a worker needs `Origin`, and would spend a third of its start on the store
    from roost.core.store import Store

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R", bound=Struct)

KEY_LIFETIME = 7 * 24 * 3600
# The names of all that is no person, alone or before a colon.
AUTOMATA = ("agent", "aside", "flow", "peer", "policy", "roost", "schedule", "work")


class Caller(Struct, frozen=True):
    name: str  # recorded with messages and answers
    session: str | None = None  # set when the caller is that session's agent
    run: str | None = None  # set when it is that run's flow
    client: str = ""  # set when it is a frontend


def is_person(name: str | None) -> bool:
    """Whether a message or an answer that is recorded under this name came from a person."""
    return name is not None and name.partition(":")[0] not in AUTOMATA


class Origin(Struct, frozen=True):
    """The client's surroundings, as `roost.core.origin` describes them."""

    cwd: bytes
    environment: bytes
    umask: int = 0o022

    def variables(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in os.fsdecode(self.environment).split("\0"))
        return {name: value for name, _, value in pairs if name}

    def directory(self, given: str | None) -> str:
        """The absolute directory that `given` means to the client."""
        path = given or "."
        if path.partition("/")[0] == "~":
            path = self.variables().get("HOME", "~") + path[1:]
        if not self.cwd and not os.path.isabs(path):
            raise RoostError(Code.INVALID_INPUT, "the current directory has been deleted")
        path = os.path.realpath(os.path.join(os.fsdecode(self.cwd), path))
        if not path.isprintable():
            why = f"the directory {path!a} has a name that is not text"
            raise RoostError(Code.INVALID_INPUT, why)
        return path


def handles(operation: type[Operation[Any]]) -> Callable[[F], F]:
    """Mark a method `(self, request, call)` as an operation's handler.

    A plain method of a mutation runs inside its transaction. An async one may prepare first and
    wait afterwards, and makes its change through `Call.commit`.
    """

    def mark(method: F) -> F:
        method.operation = operation  # type: ignore[attr-defined]
        return method

    return mark


def handlers_of(features: Iterable[object]) -> dict[str, Any]:
    """By verb: the marked methods of each feature, or the feature if it is a handler itself."""
    found = {}
    for feature in features:
        marked = (name for name, one in vars(type(feature)).items() if hasattr(one, "operation"))
        for handler in [getattr(feature, name) for name in marked] or [feature]:
            if operation := getattr(handler, "operation", None):
                found[operation.verb] = handler
    return found


class Call:
    """One attempt at one request."""

    def __init__(
        self,
        store: "Store",
        request: Operation[Any],
        caller: Caller,
        key: str | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.caller = caller
        self.secret = False  # set by a handler: even a hash of the private fields could be guessed
        self.finished = False  # whether its final reply has been recorded
        self._store = store
        self._request = request
        self.key = key
        self._origin = origin

    @property
    def origin(self) -> Origin:
        if self._origin is None:
            raise RoostError(
                Code.INVALID_INPUT,
                f"{self._request.verb} needs `origin`: the directory and environment for the agent",
            )
        return self._origin

    def earlier(self, finished: bool = False) -> Any:
        """What an earlier attempt with this key committed, or None."""
        row = self._store.run(
            "SELECT fingerprint, finished, reply FROM requests WHERE key = ? AND at > ?",
            *(self.key, time.time() - KEY_LIFETIME),
        ).fetchone()
        if row and row[0] not in (self._fingerprint(False), self._fingerprint(True)):
            raise RoostError(
                Code.CONFLICT,
                f"the idempotency key {self.key} was used for a different request",
                "Use a new key for a new request.",
            )
        if row is None or (finished and not row[1]):
            return None
        return msgspec.json.decode(row[2], type=reply_type(type(self._request)))

    def commit(self, change: Callable[[], R], finished: bool = False) -> R:
        """Make the change and record its result together, unless an earlier attempt did."""
        reply: R | None = self.earlier()
        if reply is None:
            with self._store.transaction(self._request.verb):
                reply = change()
                self._record(reply, finished)
        self.finished = finished
        return reply

    def finish(self, reply: Struct) -> None:
        """Record the reply of a mutation that went on after its commit."""
        with self._store.transaction(f"{self._request.verb}.finish"):
            self._record(reply, finished=True)

    def _record(self, reply: Struct, finished: bool) -> None:
        if self.key is None:
            return
        now = time.time()
        self._store.run("DELETE FROM requests WHERE at < ?", now - KEY_LIFETIME)
        self._store.run(
            "INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?, ?)",
            *(self.key, self._fingerprint(self.secret), now, finished, msgspec.json.encode(reply)),
        )

    def _fingerprint(self, secret: bool) -> bytes:
        """Fields left at their defaults are left out, so that a retry can cross an upgrade."""
        request, defaults = self._request, _defaults(type(self._request))
        given = {
            name: value
            for name, value in msgspec.structs.asdict(request).items()
            if value != defaults[name] and not (secret and name in request.private)
        }
        asked = [request.verb, given, self.caller.session]  # one agent never gets another's reply
        return hashlib.sha256(msgspec.json.encode(asked, order="sorted")).digest()


@cache
def _defaults(operation: type[Operation[Any]]) -> dict[str, object]:
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in msgspec.structs.fields(operation)
    }
