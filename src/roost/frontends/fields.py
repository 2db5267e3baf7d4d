"""Reading a frontend's request, whose fields may be missing or of any type."""

import msgspec

from roost.agents.api import Json
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.sessions.peer import Peer


def text(request: Json, field: str) -> str:
    return "" if (value := request.get(field)) is None else str(value)


def required(request: Json, field: str, why: str) -> str:
    if not (isinstance(value := request.get(field), str) and value):
        raise refusal(why)
    return value


def origin(request: Json, peer: Peer) -> Origin:
    """The request's own, or else that of the process. Another client's `origin` means nothing."""
    try:
        return msgspec.convert(request.get("origin"), Origin)
    except msgspec.ValidationError:
        return peer.origin()


def refusal(why: str) -> RoostError:
    """Frontends are told only the words."""
    return RoostError(Code.INVALID_INPUT, why)
