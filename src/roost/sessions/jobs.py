"""Jobs: work on a session's checkout, committed here and carried out by a worker.

A job holds its session, so no turn begins meanwhile. Its end commits together with all that follows
from it, whether or not its client still waits.
"""

import asyncio
import fcntl
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from roost.core import crash, scopes
from roost.core.calls import KEY_LIFETIME, Call, Origin
from roost.core.errors import Code, RoostError
from roost.core.setbacks import Setbacks
from roost.projects.work.base import Files, Work
from roost.projects.work.kinds import Finished, decode
from roost.sessions import origins, rows
from roost.sessions.conversation import Conversation
from roost.sessions.launches import GENERATION

if TYPE_CHECKING:
    from roost.sessions.engine import Engine


WORKER = "roost.projects.work.worker"
TRIES = 3  # workers that may die on one job
# A worker is no child of the daemon, which looks at its lock: often at first, then less.
FIRST_LOOK, LAST_LOOK = 0.005, 0.1
PROGRESS_BYTES = 64 << 10

# The agents in a session's checkout that are being ended, and may be writing still.
_LEAVING = """SELECT session FROM generations CROSS JOIN sessions ON sessions.id = session
    WHERE ending NOT NULL AND checkout = (SELECT checkout FROM sessions WHERE id = ?)"""
# A request's jobs go in order: one worktree may be measured against the branch of the next.
_EARLIER = """SELECT session FROM jobs WHERE key = ? AND outcome IS NULL
    AND rowid < (SELECT rowid FROM jobs WHERE id = ?) ORDER BY rowid DESC"""


class JobRow(Struct):
    id: str
    key: str
    session: str
    began: float
    work: bytes
    outcome: bytes | None = None


class Ended(Struct):
    """What a job's ending is given, inside the transaction."""

    conversation: Conversation
    job: JobRow
    finished: Finished
    origin: Origin | None


class Jobs:
    def __init__(self, engine: "Engine", tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._tasks = tasks
        self._directory = Path(engine.home.state, "jobs")
        self.endings: dict[type[Work], Callable[[Any, Ended], None]] = {}
        self.listeners: list[Callable[[Work, Ended], None]] = []  # for every job, after its ending

    def take_over(self) -> set[str]:
        """Returns the ids of the jobs that go on."""
        going = self._store.all(JobRow, "SELECT * FROM jobs WHERE outcome IS NULL")
        for job in going:
            self._tasks.create_task(self._see_through(job))
        for directory in set(self._directory.glob("*")) - {self._files(j).directory for j in going}:
            shutil.rmtree(directory, ignore_errors=True)
        return {job.id for job in going}

    def begin(
        self, conversation: Conversation, work: Work, key: str, origin: Origin | None
    ) -> None:
        """Inside a transaction. `key` is its request's, by which a retry finds it."""
        session = conversation.session
        if session.hold:
            raise RoostError(
                Code.CONFLICT,
                f"{session.name} is busy: {session.hold}",
                f"Wait for that, or end it with `roost interrupt {shlex.quote(session.name)}`.",
            )
        sql = "DELETE FROM jobs WHERE began < ? AND outcome IS NOT NULL"
        self._store.run(sql, time.time() - KEY_LIFETIME)
        job = JobRow(secrets.token_hex(8), key, session.id, time.time(), msgspec.json.encode(work))
        self._store.insert("jobs", job)
        if origin:
            origins.keep(self._engine.home, job.id, origin)
        conversation.hold(work.doing)
        self._store.after_commit(lambda: self._start(job))

    async def outcomes(self, key: str, session: str) -> list[Finished]:
        """Of a request's jobs for one session, once they have all ended."""
        sql = "SELECT outcome FROM jobs WHERE key = ? AND session = ? ORDER BY rowid"
        while (None,) in (found := self._store.run(sql, key, session).fetchall()):
            await self._engine.log.changed([session])
        return [msgspec.json.decode(outcome, type=Finished) for (outcome,) in found]

    async def cancel(self, session: str) -> None:
        """End the command that a session's job is running, if any, and wait for the job."""
        if job := self.call_off(session):
            await self.outcomes(job.key, session)

    def call_off(self, session: str) -> JobRow | None:
        sql = "SELECT * FROM jobs WHERE session = ? AND outcome IS NULL"
        if job := self._store.first(JobRow, sql, session):
            (files := self._files(job)).directory.mkdir(parents=True, exist_ok=True)
            files.cancel.touch()
        return job

    def progress(self, key: str, place: str) -> tuple[str, str]:
        """What a request's job has said since `place`, in whole lines, and the place after that."""
        sql = "SELECT * FROM jobs WHERE key = ? AND outcome IS NULL"
        if not (job := self._store.first(JobRow, sql, key)):
            return "", place
        id, _, given = place.partition(":")
        offset = int(given) if id == job.id and given.isdecimal() else 0
        said = b""
        with suppress(OSError), self._files(job).log.open("rb") as log:
            offset = log.seek(max(offset, log.seek(0, os.SEEK_END) - PROGRESS_BYTES))
            said = log.read(PROGRESS_BYTES)
        said = said[: said.rfind(b"\n") + 1]
        return said.decode(errors="replace"), f"{job.id}:{offset + len(said)}"

    def _start(self, job: JobRow) -> None:
        self._tasks.create_task(self._see_through(job))

    async def _see_through(self, job: JobRow) -> None:
        setbacks = Setbacks("a job", session=job.session)
        while True:
            try:
                self._end(job, await self._worked(job))
                break
            except Exception as error:
                await setbacks.bear(error)
        self._engine.parking.rouse(job.session)  # which also finds out if a reboot has stranded it
        await self._store.synced()
        origins.drop(self._engine.home, job.id)
        await asyncio.to_thread(shutil.rmtree, self._files(job).directory, True)

    async def _worked(self, job: JobRow) -> Finished:
        await self._store.synced()
        while leaving := self._store.value(_LEAVING, job.session):
            await self._engine.log.changed([leaving])
        while earlier := self._store.value(_EARLIER, job.key, job.id):
            await self._engine.log.changed([earlier])
        files, pause, tries = self._files(job), FIRST_LOOK, 0
        files.directory.mkdir(parents=True, exist_ok=True)
        lock = os.open(files.directory, os.O_RDONLY)
        try:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    await asyncio.sleep(pause := min(pause * 1.2, LAST_LOOK))
                    continue
                with suppress(OSError, msgspec.DecodeError):
                    return msgspec.json.decode(files.finished.read_bytes(), type=Finished)
                if (tries := tries + 1) > TRIES:
                    said = self.progress(job.key, "")[0][-2000:]
                    died = RoostError(Code.FAILED, f"its worker died {TRIES} times:\n{said}")
                    return Finished(error=died.to_json())
                crash.point("job.before-spawn")
                await asyncio.to_thread(self._spawn, job, lock)
                crash.point("job.after-spawn")
                os.close(lock)  # which leaves it to the worker
                lock = os.open(files.directory, os.O_RDONLY)
        finally:
            os.close(lock)

    def _spawn(self, job: JobRow, lock: int) -> None:
        files, origin = self._files(job), origins.kept(self._engine.home, job.id)
        if origin:  # its commands outlive the agent or the flow that asked for it
            kept = (f"{k}={v}" for k, v in origin.variables().items() if k != GENERATION)
            origin = msgspec.structs.replace(origin, environment=os.fsencode("\0".join(kept)))
        files.work.write_bytes(job.work)
        argv = [sys.executable, "-P", "-m", WORKER, str(files.directory), str(lock)]
        with files.log.open("ab") as log:
            subprocess.run(
                scopes.apart(argv, job.id),
                input=msgspec.json.encode(origin),
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                cwd="/",
            )

    def _end(self, job: JobRow, finished: Finished) -> None:
        work, origin = decode(job.work), origins.kept(self._engine.home, job.id)
        with self._store.transaction("job.end"):
            self._store.update("jobs", job, outcome=msgspec.json.encode(finished))
            self._engine.log.touch(job.session)
            if row := rows.get(self._store, job.session):
                with self._engine.conversation(row) as conversation:
                    conversation.hold("")
                    for hear in filter(None, (self.endings.get(type(work)), *self.listeners)):
                        hear(work, Ended(conversation, job, finished, origin))
                    if rows.get(self._store, row.id):
                        conversation.advance()

    def _files(self, job: JobRow) -> Files:
        return Files(f"{self._directory}/{job.id}")


def key_of(call: Call) -> str:
    """A request that came with no key cannot be retried, but its job still has to be found."""
    call.key = call.key or secrets.token_hex(16)
    return call.key
