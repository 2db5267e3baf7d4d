"""The client's side of `roost services login`: secrets, the browser, and the wait for it."""

import os
import threading
from contextlib import suppress

from roost.cli import browsers
from roost.commands import execute, values
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.style import Style, safe
from roost.gateway.signing import api, render
from roost.sdk.blocking import finish
from roost.sdk.client import Client

PASTE = (
    "If the browser is on another machine, it ends at a page that does not load. "
    "Paste that page's address here.\n"
)


def login(client: Client, invocation: Invocation, style: Style) -> Output:
    request, switches = invocation.command, invocation.switches
    assert isinstance(request, api.Login)
    person = _person_at_stdin() and not invocation.json
    if {"token_stdin", "client_secret"} <= switches:
        raise RoostError(Code.INVALID_INPUT, "a token and a client secret do not go together")
    if "token_stdin" in switches:
        request.token = _secret(f"Token for {request.name}", person)
    if "client_secret" in switches:
        request.secret = _secret("Client secret", person)
    try:
        reply = finish(client.call(request, invocation.key))
    except RoostError as error:
        if error.code != Code.INTERACTION_REQUIRED or not person:
            raise
        origin.write("", execute.noted(error.details.get("notes", []), style))
        request.token = _secret(f"Token for {request.name}", person)
        reply = finish(client.call(request, f"{invocation.key} token"))
    if reply.how == "pending":
        reply = _through_browser(client, reply, invocation, person)
    output = execute.result(reply, render.signed(reply, style), invocation)
    output.stderr += "" if invocation.json else execute.noted(reply.notes, style)
    return output


def _person_at_stdin() -> bool:
    """A job in the background would be stopped for reading."""
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return os.isatty(0)


def _secret(label: str, person: bool) -> str:
    if os.isatty(0) and not person:
        why = "nothing is asked for with --json, or in the background"
        raise RoostError(Code.INTERACTION_REQUIRED, why, "Pipe it in.")
    return values.secret("-", True, safe(label))


def _through_browser(
    client: Client, pending: api.Signed, invocation: Invocation, person: bool
) -> api.Signed:
    by_hand, url = "no_browser" in invocation.switches, f"{safe(pending.url)}\n"
    minutes = api.PATIENCE // 60
    origin.write("", f"To sign in to {pending.service}, open this within {minutes} minutes:\n")
    origin.write(*(("", url) if invocation.json else (url, "")))
    if not by_hand:
        browsers.show(pending.url)
    if person or by_hand:
        origin.write("", PASTE)
        threading.Thread(target=_pass_on_pasted, args=(client, pending), daemon=True).start()
    return finish(client.call(api.Finish(pending.service, pending.attempt)))


def _pass_on_pasted(client: Client, pending: api.Signed) -> None:
    """Unbuffered, since Python cannot exit while a thread holds the lock of stdin's buffer."""
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
        for pasted in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            try:
                finish(client.call(api.Finish(pending.service, pending.attempt, pasted)))
                return
            except RoostError as error:
                if error.code != Code.INVALID_INPUT:
                    return  # the main thread is told too
                os.write(2, f"{safe(error.message)}; paste the whole of it\n".encode())
