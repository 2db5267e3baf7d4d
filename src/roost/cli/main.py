"""Parses a command line, and hands it to whichever part of the client carries it out."""

import os
from contextlib import suppress

from roost.accounts import api as accounts
from roost.commands import execute, local, tree
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import api as daemon
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.core.paths import Home
from roost.core.style import Style
from roost.gateway import api as gateway
from roost.history import api as history
from roost.review import api as review
from roost.runs import api as runs
from roost.sdk.blocking import finish
from roost.sdk.client import Client
from roost.sdk.io import Blocking
from roost.terminals import api as terminals
from roost.tools import api as tools

INTERRUPTED = 130


def run(argv: list[str], key: str, waited: float, stopped: bool) -> int:
    """`key` is the thin client's, which tried for `waited` seconds, perhaps until `stopped`."""
    style = Style(**origin.screen())  # type: ignore[arg-type]
    if "_ROOST_COMPLETE" in os.environ:
        from roost.cli.completion import complete

        return complete()
    invocation: Invocation | str = ""
    try:
        _require_text(argv)
        invocation = tree.parse(tree.Branch(), argv, in_client=True)
        if isinstance(invocation, str):
            output = execute.printed(invocation)
        else:
            invocation.key = invocation.key or key
            client = Client(Home(), Blocking(), kind="cli")
            if isinstance(request := invocation.command, Operation):
                invocation.command = request.waited(waited)
                client.stopped = stopped and (request.waits or "wait" in invocation.switches)
            output = _carry_out(client, invocation, style)
    except RoostError as error:
        output = execute.failure(error, argv, style)
    except KeyboardInterrupt:
        output = Output(stderr="\n" if style.terminal else "", status=INTERRUPTED)
        if isinstance(invocation, Invocation) and execute.is_watched(invocation, style):
            output.stderr += (
                "The work goes on: `roost ls` shows it, and `roost interrupt` ends it.\n"
            )
    origin.write(output.stdout, output.stderr, output.spill)
    return output.status


def _carry_out(client: Client, invocation: Invocation, style: Style) -> Output:
    """Each part is imported only when it is wanted; some take a quarter of a second."""
    match command := invocation.command:
        case local.Completion():
            from roost.cli.completion import script

            return execute.result({"script": (text := script(command.shell))}, text, invocation)
        case gateway.Call(words=[]):
            from roost.cli.prompting import prompt

            return prompt(client, style)
        case _ if command.names[0].startswith("services "):
            from roost.cli.services import carry_out

            return carry_out(client, invocation, style)
        case _ if command.names[0] in ("work apply", "work protocol", "work watch"):
            from roost.cli.teamwork import carry_out as carry_out_work

            return finish(carry_out_work(client, invocation, style))
        case tools.Serve():
            from roost.cli.tools import serve

            serve(client.home)
        case local.Web():
            from roost.cli.web import web

            return web(client, command, invocation, style)
        case local.Demo():
            from roost.cli.demo import demo

            return demo(invocation, style)
        case runs.Trace():
            from roost.commands.trace import write

            return write(client.home, command, invocation)
        case history.Export():
            from roost.commands.export import export

            return export(client.home, command, invocation)
        case local.Watch() | runs.Watch() if invocation.json:
            raise RoostError(Code.INVALID_INPUT, "a stream is not one object", "Use --jsonl.")
        case local.Watch() if command.jsonl or not style.terminal:
            from roost.cli.following import watch_plainly

            return finish(watch_plainly(client, command, style))
        case runs.Watch() if command.jsonl or not style.terminal:
            from roost.cli.running import watch

            return finish(watch(client, command, style))
        case runs.Launch() if "detach" not in invocation.switches:
            if not invocation.json and not style.terminal and _person_at_stderr():
                from roost.cli.attending import attend_beside_stdout

                return attend_beside_stdout(invocation)
            if invocation.json or not style.terminal:
                from roost.cli.running import in_foreground

                return finish(in_foreground(client, invocation, style))
        case terminals.Attach() if not invocation.json:
            attached = finish(client.call(command))
            if (viewing := attached.viewing()) and style.interactive:
                from roost.cli.attaching import attach

                client.close()
                return Output(status=attach(*viewing))
            if viewing:
                raise RoostError(
                    Code.INTERACTION_REQUIRED,
                    f"attaching to {attached.session.name} takes a terminal",
                    "From a script, use `roost session screen`, `read`, `output` and `input`.",
                )
        case local.Watch() | runs.Watch() | terminals.Attach():
            pass
        case local.Exec() | review.Diff() if not invocation.json:
            from roost.cli import files

            return finish(files.carry_out(client, invocation, style))
        case accounts.Signing() if not invocation.json:
            from roost.cli.files import become

            program = finish(client.call(command))
            become(program.argv, os.getcwd(), program.environment)
        case local.Exec() | accounts.Signing():
            raise RoostError(Code.INVALID_INPUT, "a command's output is its own, and not JSON")
        case review.Diff():
            return finish(execute.execute(invocation, client.call, style))
        case _ if execute.is_watched(invocation, style):
            pass
        case _ if isinstance(command, daemon.Describe) or not isinstance(command, Operation):
            from roost.cli.upkeep import upkeep

            return upkeep(client, invocation, style)
        case _ if not execute.needs_client(invocation, style):
            return finish(execute.execute(invocation, client.call, style))
    from roost.cli.terminal import at_terminal

    return at_terminal(invocation, style)


def _person_at_stderr() -> bool:
    """As in `roost run F | tee log`, but not in a job that is in the background."""
    with suppress(OSError):
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    return False


def _require_text(argv: list[str]) -> None:
    try:
        " ".join(argv).encode()
    except UnicodeEncodeError as error:
        raise RoostError(Code.INVALID_INPUT, f"an argument is not UTF-8 text: {error}") from None
