"""Who is attached to a host, and which roles they hold. The one part that is only in memory."""

import itertools
from collections.abc import Callable

from msgspec import Struct

from roost.core.calls import Caller
from roost.core.errors import Code, RoostError


class Client(Struct):
    client: str
    name: str
    kind: str


class Presence:
    """A caller that is no frontend counts as a client, by its name, while it holds a role."""

    def __init__(self, numbered: int, changed: Callable[[], None]) -> None:
        self.clients: dict[str, Client] = {}
        self.claims: dict[str, str] = {}  # each holder's id, by role
        self.numbered = numbered  # the last id given out, by this daemon or an earlier one
        self._changed = changed
        self._callers: dict[str, str] = {}  # the ids of those that are no frontends, by name

    @property
    def attached(self) -> int:
        """How many frontends there are."""
        return len(self.clients) - len(self._callers)

    def join(self, name: str, kind: str) -> Client:
        taken = {client.name for client in self.clients.values()}
        numbered = (f"{name}#{number}" for number in itertools.count(2))
        name = next(one for one in itertools.chain([name], numbered) if one not in taken)
        self.numbered += 1
        client = Client(f"c{self.numbered}", name, kind)
        self.clients[client.client] = client
        self._changed()
        return client

    def leave(self, client: str) -> None:
        self.clients.pop(client, None)
        self.claims = {role: holder for role, holder in self.claims.items() if holder != client}
        self._changed()

    def holders(self) -> dict[str, str]:
        return {role: self.clients[client].name for role, client in self.claims.items()}

    def may(self, caller: Caller, role: str) -> bool:
        return self.claims.get(role) in (None, self._id(caller))

    def require(self, caller: Caller, role: str) -> None:
        if not self.may(caller, role):
            holder = self.holders()[role]
            raise RoostError(
                Code.CONFLICT,
                f"{role} is {holder}'s",
                "Ask them to release it, or take it with `roost runs claim --take`.",
                holder=holder,
            )

    def claim(self, caller: Caller, role: str, take: bool) -> None:
        if not role:
            raise RoostError(Code.INVALID_INPUT, "a role to claim is named")
        if not take:
            self.require(caller, role)
        if not (id := self._id(caller)):
            id = self._callers[caller.name] = self.join(caller.name, "cli").client
        self.claims[role] = id
        self._let_idle_callers_go()

    def release(self, caller: Caller, role: str) -> None:
        if self.claims.get(role) != self._id(caller):
            raise RoostError(Code.CONFLICT, f"{role} is not yours to release")
        del self.claims[role]
        self._let_idle_callers_go()

    def release_callers(self) -> None:
        """Their claims were made on a run, and end with it."""
        self.claims = {
            role: id for role, id in self.claims.items() if id not in self._callers.values()
        }
        self._let_idle_callers_go()

    def _id(self, caller: Caller) -> str:
        return caller.client or self._callers.get(caller.name, "")

    def _let_idle_callers_go(self) -> None:
        for name, id in list(self._callers.items()):
            if id not in self.claims.values():
                del self._callers[name], self.clients[id]
        self._changed()
