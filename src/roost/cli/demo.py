"""`roost demo`: the real commands, on the demo agent, in a home that is thrown away."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from roost.agents.api import Text
from roost.cli import upkeep
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core.api import Describe
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import Style
from roost.inbox.api import Asked
from roost.sdk import Roost
from roost.sdk.client import Client
from roost.sdk.io import Blocking

CHUNKS = 30
TASK = f"run: echo hello >> hello.txt\nslow: {CHUNKS}"
NEXT = """\
Now with a real agent, in a repository of yours:

  {roost} doctor                   which agents are installed
  {roost} new --name fix "fix the failing test"
  {roost} inbox -i                 answer what it asks
  {roost} wait fix
"""


def demo(invocation: Invocation, style: Style) -> Output:
    if invocation.json:
        raise RoostError(Code.INVALID_INPUT, "the demo is for watching, and has no JSON form")
    with tempfile.TemporaryDirectory(prefix="roost-demo-") as scratch:
        home, work = Path(scratch, "home"), Path(scratch, "work")
        work.mkdir()
        with Roost(home) as roost:
            try:
                Tour(roost, home, work, style).run()
            finally:
                with suppress(RoostError):
                    roost.session("hello").remove(force=True)
                upkeep.stop(Client(Home(str(home)), Blocking()))
    return Output(NEXT.format(roost=os.environ.get("ROOST_COMMAND", "roost")))


class Tour:
    def __init__(self, roost: Roost, home: Path, work: Path, style: Style) -> None:
        self._roost = roost
        self._environment = os.environ | {"ROOST_HOME": str(home)}
        self._work = work
        self._style = style

    def run(self) -> None:
        self._tell(
            "A session, on the demo agent. It has no model: it follows the lines it is sent."
        )
        self._type("new", "-a", "demo", "--name", "hello", TASK)
        session = self._roost.session("hello")
        events = session.events(follow=True)
        item = next(event.item for event in events if isinstance(event, Asked))
        agent = session.inspect().runtime.agent_pid

        self._tell("It asks before it runs anything. Every session's requests come to one inbox.")
        self._type("inbox")
        if self._style.interactive:
            with suppress(EOFError):
                input(self._style.dim("Press Enter to approve it. "))
        self._type("approve", item)

        next(event for event in events if isinstance(event, Text))
        self._tell("It is writing its answer now. We kill the daemon in mid-turn.")
        daemon = self._roost.call(Describe()).pid
        self._show(f"kill -9 {daemon}")
        os.kill(daemon, signal.SIGKILL)
        self._type("wait", "hello")

        written = "".join(event.text for event in session.events() if isinstance(event, Text))
        runs = len((self._work / "hello.txt").read_text().splitlines())
        after = session.inspect().runtime.agent_pid
        if (after, runs, written.split()) != (agent, 1, [str(n) for n in range(CHUNKS)]):
            raise RoostError(
                Code.FAILED, f"agent {agent} → {after}, {runs} runs, wrote {written!r}"
            )
        self._tell(
            f"The daemon is now process {self._roost.call(Describe()).pid}, and the agent is still "
            f"{agent}.\nThe command ran once, and all {CHUNKS} pieces of the answer came once, "
            "in order.\n"
        )

    def _tell(self, text: str) -> None:
        print(f"\n{self._style.paint('cyan', text)}", flush=True)

    def _show(self, command: str) -> None:
        print(self._style.bold(f"$ {command}"), flush=True)

    def _type(self, *argv: str) -> None:
        self._show(shlex.join(["roost", *argv]))
        command = [sys.executable, "-P", "-m", "roost", *argv]
        if status := subprocess.run(command, cwd=self._work, env=self._environment).returncode:
            raise RoostError(Code.FAILED, f"`roost {argv[0]}` exited with status {status}")
