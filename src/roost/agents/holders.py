"""Which processes have a conversation of Claude Code or Codex. This blocks: call it in a thread.

Nothing here takes a lock, since the agent could be refused it meanwhile.
"""

import itertools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from msgspec import Struct

from roost.core import processes
from roost.core.errors import Code, RoostError
from roost.core.style import line

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SLACK = 2.0  # seconds by which the kernel's start time may be off from the wall clock's
SHARED = (
    "That is the server which all of Codex's TUIs share. "
    "Quit the one that shows this conversation, and try again in ten seconds."
)

_WRITTEN = re.compile(rf"/(?:thread-writer-locks/|rollout-[\dT-]{{20}})({UUID})")


class _Entry(Struct, rename="camel"):
    """What each Claude Code process writes about itself. One that is killed leaves it behind."""

    pid: int
    session_id: str
    started_at: float
    proc_start: str | None = None


def of(kind: str, directory: Path) -> list[tuple[str, psutil.Process]]:
    """Each conversation that is open, with a process that has it. The best evidence comes first."""
    running = list(_running(kind))
    held = list(_registered(directory) if kind == "claude" else _writing(running))
    # A command line stays as it was when its process moves on to another conversation. So it counts
    # only for one that has left no other trace: an old version, or one that is just starting.
    known = {process.pid for _, process in held}
    return held + [
        (id, process)
        for process, argv in running
        if process.pid not in known
        for id in _resumed(argv)
    ]


def require_free(kind: str, directory: Path, conversation: str, session: str = "") -> None:
    """Refuse a conversation that any process has, other than those of Roost's `session`."""
    for id, process in of(kind, directory):
        with suppress(psutil.NoSuchProcess):
            if id == conversation and not (session and _session_of(process) == session):
                raise RoostError(
                    Code.CONFLICT,
                    f"process {process.pid} ({line(process.name(), 30)}) "
                    f"has the conversation {conversation}",
                    SHARED
                    if "--managed-daemon" in process.cmdline()
                    else f"Quit it, or end it with `kill {process.pid}`, and try again.",
                    pid=process.pid,
                )


def _session_of(process: psutil.Process) -> str | None:
    with suppress(psutil.AccessDenied):
        return process.environ().get("ROOST_SESSION")
    return None


def _running(kind: str) -> Iterator[tuple[psutil.Process, list[str]]]:
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name().startswith(kind) and not _is_fork(process, argv := process.cmdline()):
                yield process, argv


def _is_fork(process: psutil.Process, argv: list[str]) -> bool:
    """Until it execs, a command that an agent starts has the agent's name, arguments and files."""
    with suppress(psutil.Error):
        return (parent := process.parent()) is not None and parent.cmdline() == argv
    return False


def _registered(directory: Path) -> Iterator[tuple[str, psutil.Process]]:
    for path in directory.glob("sessions/*.json"):
        with suppress(OSError, ValueError, psutil.Error):
            entry = msgspec.json.decode(path.read_bytes(), type=_Entry)
            process = psutil.Process(entry.pid)
            if sys.platform == "linux" and (ticks := entry.proc_start or "").isdecimal():
                same = processes.find(entry.pid, int(ticks) / os.sysconf("SC_CLK_TCK")) is not None
            else:  # a process that began after the entry was written has only inherited its pid
                same = process.create_time() < entry.started_at / 1000 + SLACK
            if same and processes.alive(process):
                yield entry.session_id, process


def _writing(
    running: list[tuple[psutil.Process, list[str]]],
) -> Iterator[tuple[str, psutil.Process]]:
    """Codex keeps a thread's writer lock open, and its transcript, for as long as it has it."""
    for process, _ in running:
        with suppress(psutil.Error, OSError):
            for file in process.open_files():
                if found := _WRITTEN.search(file.path):
                    yield found[1], process


def _resumed(argv: list[str]) -> list[str]:
    words = [part for word in argv for part in word.split("=", 1)]
    naming = () if "--fork-session" in words else ("resume", "--resume", "-r")
    return [id for flag, id in itertools.pairwise(words) if flag in (*naming, "--session-id")]
