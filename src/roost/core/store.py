"""The SQLite file that is Roost's only authority.

Transactions run on the loop and commit without waiting for the disk. One thread then syncs the
write-ahead log for all of them at once. Whoever lets the outside world learn of a commit (a reply,
bytes for an agent, freeing a spool) first awaits `synced`, so the effect is that of
`synchronous=FULL` with no disk wait on the loop.
"""

import asyncio
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from msgspec import Struct, structs

from roost.core import crash
from roost.core.errors import Code, RoostError
from roost.core.schema import MIGRATIONS

logger = logging.getLogger(__name__)

A = TypeVar("A")
R = TypeVar("R", bound=Struct)

# The syncing thread checkpoints past this size. SQLite's own checkpoint, which would stall the
# loop, is left as a backstop for writers that never pause.
WAL_BYTES = 4 << 20
BACKSTOP_PAGES = 16_000
NEARLY_FULL = 1 << 20
SHRINK_SECONDS = 0.005

_sync_file = getattr(os, "fdatasync", os.fsync)


class Reader:
    """Queries whose rows are structs, with fields in the order of the columns."""

    def __init__(self, path: str, mode: str = "ro") -> None:
        self.path = path
        escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        self.db = sqlite3.connect(f"file:{escaped}?mode={mode}", uri=True, isolation_level=None)
        self.version: int = self.value("PRAGMA user_version")
        if self.version > len(MIGRATIONS):
            raise RoostError(
                Code.CONFLICT, f"{path} was written by a newer Roost", "Upgrade Roost to open it."
            )

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.db.execute(sql, values)

    def value(self, sql: str, *values: object) -> Any:
        row = self.db.execute(sql, values).fetchone()
        return row[0] if row else None

    def first(self, kind: type[R], sql: str, *values: object) -> R | None:
        row = self.db.execute(sql, values).fetchone()
        return kind(*row) if row else None

    def all(self, kind: type[R], sql: str, *values: object) -> list[R]:
        return [kind(*row) for row in self.db.execute(sql, values)]

    def size(self) -> int:
        """In bytes, once the write-ahead log has been moved into the file."""
        return int(self.value("PRAGMA page_count") * self.value("PRAGMA page_size"))


class Store(Reader):
    def __init__(self, path: str) -> None:
        super().__init__(path, "rwc")
        if not self.version:
            self.run("PRAGMA auto_vacuum = INCREMENTAL")  # for `shrink`; only a new file takes it
        self.run("PRAGMA journal_mode = WAL")
        for version, script in enumerate(MIGRATIONS[self.version :], self.version + 1):
            with self.db:
                self.db.executescript(f"BEGIN; {script}; PRAGMA user_version = {version}")
        self.db.executescript(
            f"""PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
            PRAGMA journal_size_limit = {WAL_BYTES}; PRAGMA wal_autocheckpoint = {BACKSTOP_PAGES};
            SELECT count(*) FROM sqlite_schema"""
        )
        self._wal = os.open(f"{path}-wal", os.O_RDONLY)
        self._checkpointer = sqlite3.connect(path, check_same_thread=False)
        self._syncer = ThreadPoolExecutor(1, "sync")
        self._syncing = asyncio.Lock()
        # The daemon before this one may have died between a commit and its sync.
        self._commits, self._synced = 1, 0
        self._before: list[tuple[Callable[..., None], tuple[object, ...]]] = []
        self._after: list[Callable[[], object]] = []

    @contextmanager
    def transaction(self, name: str) -> Iterator[None]:
        """All or nothing. The body must not await; `name` names its two crash points."""
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            while self._before:
                change, arguments = self._before.pop(0)
                change(*arguments)
            crash.point(f"{name}.before-commit")
            self.run("COMMIT")
        except BaseException as error:
            self._before.clear()
            self._after.clear()
            self.db.rollback()
            if isinstance(error, OSError | sqlite3.OperationalError):
                raise self._unwritable(error) from error
            raise
        crash.point(f"{name}.after-commit")
        self._commits += 1
        after, self._after = self._after, []
        for callback in after:
            callback()

    def before_commit(self, change: Callable[..., None], *arguments: object) -> None:
        """Make a further change in this transaction, after its body and those already waiting.

        An equal one that is still waiting gives up its place.
        """
        with suppress(ValueError):
            self._before.remove((change, arguments))
        self._before.append((change, arguments))

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._after.append(callback)

    def insert(self, table: str, row: Struct) -> int | None:
        """Returns its rowid."""
        values = structs.astuple(row)
        sql = f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})"
        return self.run(sql, *values).lastrowid

    def update(self, table: str, row: Any, **columns: object) -> None:
        """Change columns of a row, both in the store and in the struct that was read from it."""
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self.run(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), row.id)
        for column, value in columns.items():
            setattr(row, column, value)

    async def read(self, query: Callable[[Reader], A]) -> A:
        """Run a long query off the loop. All that it sees is of one instant."""

        def read() -> A:
            store = Reader(self.path)
            with closing(store.db):
                store.run("BEGIN")
                return query(store)

        return await asyncio.to_thread(read)

    async def synced(self) -> None:
        """Return once every commit so far would survive a power cut."""
        wanted = self._commits
        if self._synced >= wanted:
            return
        async with self._syncing:
            if self._synced < wanted:  # else the sync that we queued behind took ours along
                commits = self._commits
                await asyncio.get_running_loop().run_in_executor(self._syncer, self._sync)
                self._synced = commits
                crash.point("store.after-sync")

    async def shrink(self) -> None:
        """Give the file's free pages back to the disk, a few milliseconds' worth at a time."""
        while self.value("PRAGMA auto_vacuum") and self.value("PRAGMA freelist_count"):
            with self.transaction("store.shrink"):
                until = time.monotonic() + SHRINK_SECONDS
                while time.monotonic() < until and self.value("PRAGMA freelist_count"):
                    self.run("PRAGMA incremental_vacuum(1)").close()
            await self.synced()
        await asyncio.get_running_loop().run_in_executor(self._syncer, self._checkpoint)

    def _sync(self) -> None:
        try:
            _sync_file(self._wal)
        except OSError:
            # The kernel may have dropped the pages. Only a fresh start knows what is on the disk.
            logger.exception("could not sync %s", self.path)
            os._exit(1)
        if os.fstat(self._wal).st_size > WAL_BYTES:
            self._checkpoint()

    def _checkpoint(self) -> None:
        with suppress(sqlite3.OperationalError):  # on a full disk, the log keeps it all
            self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _unwritable(self, error: Exception) -> RoostError:
        directory = os.path.dirname(self.path)
        full = os.path.isdir(directory) and shutil.disk_usage(directory).free < NEARLY_FULL
        return RoostError(
            Code.UNAVAILABLE,
            f"the disk that holds {directory} is full" if full else f"cannot save: {error}",
            "Free some space and try again. Nothing was changed, and running agents lose nothing."
            if full
            else "Nothing was changed. Run `roost doctor` to check Roost's files.",
        )
