"""The board: named lines that a flow and its people both write, and that neither waits at."""

import time
from typing import Literal

from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.runs.protocol import BoardLine, WriteBoard
from roost.runs.scene import Scene

# Every frontend is sent the whole of it at each change, in one frame.
MAX_LINES = 1000
MAX_CHARACTERS = 1 << 19

_SELECT = "SELECT key, value, about, whose, by, at FROM board WHERE run = ?"


def read(store: Reader, run: str) -> list[BoardLine]:
    return store.all(BoardLine, f"{_SELECT} ORDER BY rowid", run)


def write(scene: Scene, change: WriteBoard, by: Literal["user", "flow"]) -> None:
    """A refusal changes nothing."""
    store, run, key = scene.store, scene.run.id, change.key.strip()
    if not key:
        raise RoostError(Code.INVALID_INPUT, "a line on the board is named")
    old = store.first(BoardLine, f"{_SELECT} AND key = ?", run, key)
    if old and old.whose not in ("both", by):
        raise RoostError(Code.FORBIDDEN, f"{key} is {old.whose}'s to change, not {by}'s")
    if not change.value and not old and by == "user":
        raise RoostError(Code.NOT_FOUND, f"{key} is not on the board")
    if change.value:
        about = (old.about if old else "") if change.about is None else change.about
        _require_room(store, run, key, len(key) + len(change.value) + len(about))
        store.run(
            """INSERT INTO board VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT DO UPDATE SET value = ?3, about = ?4, whose = ?5, by = ?6, at = ?7""",
            *(run, key, change.value, about),
            *(change.whose or (old.whose if old else "both"), by, time.time()),
        )
    else:
        store.run("DELETE FROM board WHERE run = ? AND key = ?", run, key)
    scene.update(has_board=True)
    scene.changed()


def _require_room(store: Reader, run: str, key: str, characters: int) -> None:
    sql = """SELECT count(*), total(length(key) + length(value) + length(about))
        FROM board WHERE run = ? AND key != ?"""
    others, used = store.run(sql, run, key).fetchone()
    if others >= MAX_LINES or used + characters > MAX_CHARACTERS:
        raise RoostError(
            Code.INVALID_INPUT,
            f"a board holds {MAX_LINES:,} lines and {MAX_CHARACTERS:,} characters at most",
        )
