"""Run as `python -IS mover.py NAME COMMAND...`: runs COMMAND once, in a scope if it can get one.

The command waits in a pipe, the *ticket*, and only the process that reads it runs it. That is this
script under `systemd-run`, or else the first one, when `systemd-run` has failed or taken too long.
This is a process of its own so that the launch goes on if the daemon dies meanwhile. Descriptors
pass through, and the command's arguments never meet systemd's expansion of `$`.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys

PATIENCE = 3.0
TICKET_BYTES = 1 << 16


def take(ticket: int) -> list[bytes]:
    command = os.read(ticket, TICKET_BYTES)
    os.close(ticket)
    return command.split(b"\0") if command else []


def ask_for_scope(name: str, ticket: int) -> int:
    argv = [
        *("systemd-run", "--user", "--scope", "--quiet", "--collect"),
        *(f"--unit={name}-{os.getpid()}", "--description=Roost session"),
        # Otherwise, the kernel's killing one process for want of memory stops the whole scope.
        # Older managers refuse OOMPolicy on a scope, and all take this.
        "--property=Delegate=yes",
        *("--", sys.executable, "-IS", __file__, str(ticket)),
    ]
    return os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigmask=())


def move(name: str, argv: list[str]) -> list[bytes]:
    """The command, if it is still to be run."""
    ticket, writer = os.pipe()
    os.write(writer, b"\0".join(map(os.fsencode, argv)))
    os.close(writer)
    os.set_inheritable(ticket, True)
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
    try:
        pid = ask_for_scope(name, ticket)
    except OSError:
        command = take(ticket)
    else:
        _signal.sigtimedwait([_signal.SIGCHLD], PATIENCE)
        if command := take(ticket):
            os.killpg(pid, _signal.SIGKILL)  # it holds the keeper's lock and socket
        os.waitpid(pid, 0)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    if command:
        try:  # noqa: SIM105 (contextlib would cost each launch 3 ms, twice)
            os.write(2, f"systemd-run gave {name} no scope, so it runs without one\n".encode())
        except OSError:
            pass
    return command


if __name__ == "__main__":
    first, *rest = sys.argv[1:]
    if command := move(first, rest) if rest else take(int(first)):
        os.execv(command[0], command)
