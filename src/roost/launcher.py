"""The `roost` command: a thin client that hands its arguments to the daemon and prints the answer.

Start-up time is nearly all imports, so this imports next to nothing. Whatever is not one quick
exchange (help, prompts, stdin, a daemon dying in mid-request) is left to the full client. That gets
the same idempotency key, so a command cut off here is finished there, once.
"""

import gc
import os
import sys
import time

from roost import __version__
from roost.core import barejson, dial, origin, wire
from roost.core.paths import Home

# These surely need a daemon, so one is started without first loading the full client to find out.
DAILY = "new send ls show wait inbox approve deny answer resume run api"
NO_ANSWER = (b"", b"")
PATIENCE = 25.0  # seconds; the full client knows which commands may take longer


def main() -> None:
    argv, key, began = sys.argv[1:], os.urandom(16).hex(), time.monotonic()
    if not argv and _at_terminal():
        sys.exit(_open_tui())
    try:
        kind, payload = NO_ANSWER if "_ROOST_COMPLETE" in os.environ else _ask_daemon(argv, key)
    except (OSError, ValueError):
        kind, payload = NO_ANSWER
    except KeyboardInterrupt:
        sys.exit(130)
    reply = barejson.decode(payload) if kind == wire.MESSAGE else {}
    if "viewing" in reply:
        from roost.cli.attaching import attach

        sys.exit(attach(*reply["viewing"]))
    if "status" in reply:
        origin.write(reply["stdout"], reply["stderr"], reply.get("spill", ""))
        os._exit(reply["status"])  # tearing the interpreter down would add a tenth to the run
    gc.disable()  # what is imported is never garbage, and looking for some takes a sixth of the run
    from roost.cli.main import run

    gc.freeze()
    gc.enable()
    sys.exit(run(argv, key, time.monotonic() - began, stopped=payload == wire.STOPPED.encode()))


def _at_terminal() -> bool:
    drawable = os.environ.get("TERM") != "dumb" and "_ROOST_COMPLETE" not in os.environ
    return drawable and all(map(os.isatty, (0, 1, 2)))


def _open_tui() -> int:
    """A daemon is started first, to come up while Textual is being imported."""
    try:
        if link := dial.connect(home := Home(), PATIENCE):
            link.close()
        else:
            dial.start(home)
    except OSError:
        pass  # the TUI's own first request meets the same, and explains it
    gc.disable()
    from roost.tui.main import run

    return run()


def _ask_daemon(argv: list[str], key: str) -> tuple[bytes, bytes]:
    """The frame that the daemon answers with."""
    home = Home()
    link = dial.connect(home, PATIENCE)
    if link is None and argv and argv[0] in DAILY.split() and not {"--help", "-h"} & set(argv):
        dial.start(home)
        link = dial.connect(home, PATIENCE)
    if link is None:
        return NO_ANSWER
    if argv[:1] == ["api"]:
        link.settimeout(None)  # a service has a timeout of its own, and asking again is not free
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
            if complete := frames.feed(data):
                return complete[0]
    finally:
        link.close()
    return NO_ANSWER
