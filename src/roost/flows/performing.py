"""Roost's own operations, as steps.

Each is one request to the daemon, under the step's own idempotency key. So a step that was cut off
is simply taken again, and joins what the first attempt began.
"""

import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, overload

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.operations import Operation, R, reply_type
from roost.flows.errors import Refused, Stopped
from roost.flows.scheduler import Branch, current
from roost.flows.steps import work

PAUSE = 0.1  # seconds
Unless = Callable[[], object]


@overload
def perform(request: Operation[R]) -> R: ...
@overload
def perform(request: Operation[R], *, unless: Unless) -> R | None: ...


def perform(request: Operation[Any], *, unless: Unless | None = None) -> Any:
    """Have the daemon do one of Roost's operations, exactly once. A refusal raises Refused.

    A read that waits is given up, and returns None, once another branch has made `unless` true.
    """
    reply = ask(request, f"`{request.verb}`", unless=unless)
    return reply and msgspec.convert(reply, reply_type(type(request)))


def ask(
    request: Operation[Any],
    about: str,
    keep: Callable[[Any], Any] = lambda reply: reply,
    key: str = "",
    unless: Unless | None = None,
) -> Any:
    """The record gets what `keep` takes from the reply."""
    branch = current(about)

    def do() -> Any:
        stand_in = branch.scheduler.stand_in(type(request)) or branch.scheduler.requests
        try:
            reply = stand_in(request) if stand_in else _call(branch, request, unless)
        except RoostError as error:
            refused = Refused(f"{error.message}\n{error.recover}".rstrip())
            refused.code, refused.details = error.code.value, error.details
            raise refused from None
        return msgspec.to_builtins(keep(reply))

    # Fields at their defaults are left out, so that a replay can cross an upgrade that adds one.
    fields = msgspec.structs.fields(request)
    given = {
        f.name: value for f in fields if (value := getattr(request, f.name)) and value != f.default
    }
    return work(branch, about, [request.verb, given], True, do, key)


def _call(branch: Branch, request: Operation[Any], unless: Unless | None) -> Any:
    from roost.core.paths import Home
    from roost.sdk.blocking import finish
    from roost.sdk.client import Client
    from roost.sdk.io import Blocking

    class Impatient(Blocking):
        async def receive(self, link: socket.socket, size: int, timeout: float | None) -> bytes:
            while not branch.scheduler.halt:
                if unless and unless():
                    raise _Unwanted
                with suppress(TimeoutError):
                    return await super().receive(link, size, PAUSE)
            raise Stopped

    io = Impatient() if request.waits and not request.mutates else Blocking()
    with closing(Client(Home(), io)) as client, suppress(_Unwanted):
        while True:
            try:
                return finish(client.call(request, branch.once, start=False))
            except RoostError as error:
                if error.code != Code.UNAVAILABLE:
                    raise
            time.sleep(PAUSE)  # as every other step does, it waits for a daemon to be there


class _Unwanted(Exception):
    pass
