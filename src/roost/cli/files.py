"""Commands that hand the terminal to another program: exec, and a diff's pager or git."""

import os
import signal
import subprocess
from typing import NoReturn

from roost.commands import execute, local
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.style import Style
from roost.review import api
from roost.sdk.client import Client

NOT_FOUND = 127  # a shell's status
EXACT = ("git", "--literal-pathspecs", "diff-tree", "-r", "--patch", "--binary", "-M")


async def carry_out(client: Client, invocation: Invocation, style: Style) -> Output:
    if isinstance(command := invocation.command, local.Exec):
        directory = (await client.call(api.Locate(command.session))).path
        become(command.command or [os.environ.get("SHELL") or "/bin/sh"], directory)
    assert isinstance(command, api.Diff)
    if "patch" in invocation.switches and not style.terminal:
        command.stat = True
        diffed = await client.call(command)
        origin.write("", execute.noted(diffed.notes, style))
        become([*EXACT, diffed.old, diffed.new, "--", *diffed.paths], diffed.path)
    output = await execute.execute(invocation, client.call, style)
    if style.interactive and output.stdout.count("\n") >= os.get_terminal_size(1).lines:
        output.stdout = _paged(output.stdout)
    return output


def _paged(text: str) -> str:
    """Through the user's pager for git. Returns the text if that could not be run."""
    pager = subprocess.run(["git", "var", "GIT_PAGER"], capture_output=True).stdout.strip()
    coloured = {"LESS": os.environ.get("LESS", "-FX") + " -R"}
    signal.signal(signal.SIGINT, lambda *_: None)  # it is the pager's
    shown = subprocess.run(
        pager or "cat", shell=True, input=text.encode(), env=os.environ | coloured
    )
    return text if shown.returncode == NOT_FOUND else ""


def become(argv: list[str], directory: str, environment: dict[str, str] | None = None) -> NoReturn:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and a program would inherit that
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.chdir(directory)
        os.execvpe(argv[0], argv, (environment or dict(os.environ)) | {"PWD": directory})
    except OSError as error:
        why = f"cannot run {argv[0]} in {directory}: {error.strerror}"
        raise RoostError(Code.NOT_FOUND, why) from None
