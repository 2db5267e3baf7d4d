"""What every piece of work has: a way to run, a way to recover, and somewhere to report."""

import fcntl
import math
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.core.style import indent, span
from roost.projects.api import Outcome
from roost.projects.git import Git

T = TypeVar("T")

HEED = 0.1  # seconds between looks at whether a command is to be cancelled
LAST_BYTES, LAST_LINES = 8000, 30  # of a failed command's output


class Files:
    """The directory that a worker shares with the daemon. It is locked while the worker lives."""

    def __init__(self, directory: str) -> None:
        self.directory = Path(directory)
        self.work = self.directory / "work.json"
        self.started = self.directory / "started"
        self.log = self.directory / "log"
        self.command = self.directory / "command.json"  # the process that it waits for
        self.note = self.directory / "note.json"  # what another worker would have to finish
        self.cancel = self.directory / "cancel"
        self.finished = self.directory / "finished.json"


class Worker:
    """Its stdout is the log, which clients show as progress."""

    def __init__(self, files: Files, environment: dict[str, str]) -> None:
        self._files = files
        self._environment = environment
        self.committed: str | None = None  # the commit that it has made of pending work

    def git(self, directory: str) -> Git:
        return Git(directory, self._environment)

    def say(self, doing: str) -> None:
        os.write(1, os.fsencode(f"{doing}\n"))

    @property
    def cancelled(self) -> bool:
        return self._files.cancel.exists()

    def note(self, fact: object) -> None:
        """For a worker that may have to recover from this one's death. It replaces the last."""
        with self._files.note.open("wb", buffering=0) as file:
            file.write(msgspec.json.encode(fact))
            os.fsync(file)

    def noted(self, kind: type[T]) -> T | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._files.note.read_bytes(), type=kind)
        return None

    def shell(
        self, what: str, command: str, cwd: str, seconds: float = math.inf, /, **variables: str
    ) -> None:
        self.say(f"$ {command}")
        self.run(what, ["/bin/sh", "-c", command], cwd, self.git(cwd).user | variables, seconds)

    def run(
        self,
        what: str,
        argv: list[str],
        cwd: str,
        environment: dict[str, str],
        seconds: float = math.inf,
    ) -> str:
        """Run something that may take long, and can be cancelled. Returns its last lines."""
        from roost.core import processes

        began, until = self._files.log.stat().st_size, time.monotonic() + seconds
        process = subprocess.Popen(
            argv, cwd=cwd, env=environment | {"PWD": cwd}, start_new_session=True
        )
        identity = (process.pid, processes.start_of(process.pid), processes.boot())
        self._files.command.write_bytes(msgspec.json.encode(identity))
        while process.poll() is None:
            if (late := time.monotonic() > until) or self.cancelled:
                self.end_command()
                how = f"took over {span(seconds)}" if late else "was interrupted"
                raise RoostError(Code.FAILED, f"{what} {how}")
            with suppress(subprocess.TimeoutExpired):
                process.wait(HEED)
        with self._files.log.open("rb") as log:
            log.seek(max(began, log.seek(0, os.SEEK_END) - LAST_BYTES))
            said = "\n".join(log.read().decode(errors="replace").splitlines()[-LAST_LINES:])
        if status := process.returncode:
            shown = f":\n{indent(said, '  ')}" if said.strip() else ""
            raise RoostError(
                Code.FAILED, f"{what} failed with status {status}{shown}", exit_status=status
            )
        return said

    def end_command(self) -> None:
        """End what this worker waits for, or what the last one did when it died."""
        import psutil

        from roost.core import processes

        with suppress(OSError, msgspec.DecodeError, psutil.Error):
            pid, start, boot = msgspec.json.decode(self._files.command.read_bytes())
            if boot == processes.boot() and (leader := processes.find(pid, start)):
                family = [leader, *leader.children(recursive=True)]
                processes.end(lambda: list(filter(processes.alive, family)))


@contextmanager
def turn_at(git: Git) -> Iterator[None]:
    """Workers take turns at what all of a repository's checkouts share, such as its branches."""
    common = os.open(os.path.join(git.directory, git("rev-parse", "--git-common-dir")), os.O_RDONLY)
    try:
        fcntl.flock(common, fcntl.LOCK_EX)
        yield
    finally:
        os.close(common)


class Work(Struct, kw_only=True, tag=True):
    doing: ClassVar[str]  # the reason that its session shows meanwhile

    name: str  # its session's, for messages
    path: str  # the checkout

    def run(self, worker: Worker) -> Outcome:
        raise NotImplementedError

    def recover(self, worker: Worker) -> Outcome:
        """By default, running it again is safe and finishes it."""
        return self.run(worker)
