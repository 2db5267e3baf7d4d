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
        text = "Every browser is signed out. To sign in again, run `roost web`."
        return execute.result(passes.sign_out(home), text, invocation)

    def invite(server: websites.Serving) -> None:
        keys = passes.Passes(home, server.pid)
        query = f"/?token={keys.token()}"
        url, proxy = server.url + query, websites.configured(home)
        remote = proxy and proxy + query
        data = {"url": url, "web_url": remote, "pid": server.pid}
        origin.write(execute.result(data, url, invocation).stdout)
        if style.terminal and not invocation.json:
            hint = "Ctrl-C stops the page. Your sessions go on.\n"
            if server.pid != os.getpid():
                hint = f"Process {server.pid} is serving the page already.\n"
            origin.write("", f"From elsewhere: {remote}\n{hint}" if remote else hint)
        if not command.no_open:
            browsers.show(f"{server.url}/?token={keys.ticket()}")

    # A script that says --port or --no-open counts on this process to serve.
    if command.port is None and not command.no_open and (servers := websites.serving(home)):
        invite(servers[0])
    else:
        from roost.web.server import serve

        serve(home, command.port, Style(home=style.home, zone=style.zone), invite)
    return Output()
