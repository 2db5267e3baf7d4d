"""The `roost` command: a thin client that hands its arguments to the daemon and prints the answer.

Start-up time is nearly all imports, so this imports next to nothing. Whatever is not one quick
exchange (help, prompts, stdin, a daemon dying in mid-request) is left to the full client. That gets
the same idempotency key, so a command cut off here is finished there, once.
"""

import os
import sys
import time

from roost import __version__
from roost.core import barejson, dial, origin, wire
from roost.core.paths import Home

# These surely need a daemon, so one is started without first loading the full client to find out.
DAILY = ("new", "send", "ls", "show", "wait", "inbox", "approve", "deny", "answer", "resume")
PATIENCE = 25.0  # seconds; the full client knows which commands may take longer


def main() -> None:
    argv, key, began = sys.argv[1:], os.urandom(16).hex(), time.monotonic()
    try:
        output = None if "_ROOST_COMPLETE" in os.environ else _ask_daemon(argv, key)
    except (OSError, ValueError):
        output = None
    except KeyboardInterrupt:
        sys.exit(130)
    if output is None:
        from roost.cli.main import run

        sys.exit(run(argv, key, time.monotonic() - began))
    origin.write(output[0], output[1])
    os._exit(output[2])  # tearing the interpreter down would add a tenth to the run


def _ask_daemon(argv: list[str], key: str) -> tuple[str, str, int] | None:
    home = Home()
    link = dial.connect(home, PATIENCE)
    if link is None and argv and argv[0] in DAILY and not {"--help", "-h"} & set(argv):
        dial.start(home)
        link = dial.connect(home, PATIENCE)
    if link is None:
        return None
    request = {
        "do": "command",
        "argv": argv,
        "idempotency_key": key,
        "version": __version__,
        "origin": origin.origin(),
        "screen": origin.screen(),
    }
    frames = wire.Frames(join_parts=True)
    try:
        link.sendall(wire.frame(wire.MESSAGE, barejson.encode(request)))
        while data := link.recv(1 << 18):
            for kind, payload in frames.feed(data):
                reply = barejson.decode(payload) if kind == wire.MESSAGE else {}
                if "status" not in reply:
                    return None
                return reply["stdout"], reply["stderr"], reply["status"]
    finally:
        link.close()
    return None
