"""From a launch file to a running keeper."""

import _socket
import os

from roost.core import barejson
from roost.keeper import child
from roost.keeper.relay import Relay, journal


def keep(directory: str, launch_file: str, listener: _socket.socket) -> None:
    with open(launch_file, "rb") as file:
        launch = barejson.decode(file.read())
    # From here on the daemon knows that a child may have run, and never starts this one again.
    program = os.path.basename(launch["child"]["argv"][0])
    journal(directory, keeper_pid=os.getpid(), session=launch["session"], program=program)
    os.unlink(launch_file)
    child.adopt_orphans()
    relay: Relay
    if launch["terminal"]:
        from roost.keeper.terminal.holder import Terminal

        relay = Terminal(directory, listener, launch["child"], launch["terminal"])
    else:
        from roost.keeper.pipes import Pipes

        relay = Pipes(directory, listener, launch["child"])
    del launch
    relay.run()
