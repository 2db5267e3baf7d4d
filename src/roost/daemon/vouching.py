"""Telling a relay whether the process that reached it is the owner's."""

from roost.core import api
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.operations import Done
from roost.core.store import Reader
from roost.sessions import authority


class Vouching:
    def __init__(self, store: Reader) -> None:
        self._store = store

    @handles(api.Vouch)
    def vouch(self, request: api.Vouch, call: Call) -> Done:
        other = call.caller if call.caller.run else authority.identify(self._store, request.pid)
        if other:
            why = f"process {request.pid} belongs to {other.name}"
            raise RoostError(Code.FORBIDDEN, why, "Ask the person you work for.")
        return Done()
