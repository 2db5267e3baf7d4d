"""`roost web`: what is said at the terminal, and opening the browser."""

import os

from roost.cli import browsers
from roost.commands import execute, local
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import api, origin, websites
from roost.core.errors import Code, RoostError
from roost.core.style import Style
from roost.sdk.blocking import finish
from roost.sdk.client import Client
from roost.web import passes


def web(client: Client, command: local.Web, invocation: Invocation, style: Style) -> Output:
    home = client.home
    try:
        finish(client.call(api.Vouch(os.getpid())))
    except RoostError as error:
        if error.code == Code.FORBIDDEN:
            raise RoostError(
                error.code, "an agent or a flow cannot use `web`", error.recover
            ) from None
        raise
    client.close()
    if command.sign_out:
        out = passes.sign_out(home)
        text = "Every browser is signed out." + " `roost web` was stopped too." * bool(out.stopped)
        return execute.result(out, text, invocation)

    def ready(url: str, keys: passes.Passes) -> None:
        own = f"{url}/?token={keys.token}"
        remote = (elsewhere := websites.configured(home)) and f"{elsewhere}/?token={keys.token}"
        origin.write(execute.result({"url": own, "web_url": remote}, own, invocation).stdout)
        if style.terminal and not invocation.json:
            hint = "Ctrl-C stops the page. Your sessions go on.\n"
            origin.write("", f"From elsewhere: {remote}\n{hint}" if remote else hint)
        if not command.no_open:
            browsers.show(f"{url}/?token={keys.ticket()}")

    from roost.web.server import serve

    serve(home, command.port, Style(home=style.home, zone=style.zone), ready)
    return Output()
