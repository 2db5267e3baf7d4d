"""A terminal's files, which stay when it ends so that its last screen can be read."""

import ctypes
import importlib.util
import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.keeper.terminal import ring
from roost.sessions.rows import SessionRow

if TYPE_CHECKING:
    from roost.keeper.terminal.emulator import Emulator

ALL_OUTPUT = 1 << 30


@cache
def library() -> str:
    """The path of libghostty-vt. Importing the package that holds it would take far longer."""
    package = importlib.util.find_spec("pyghostty")
    assert package and package.origin, "it is one of Roost's dependencies"
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return str(Path(package.origin).with_name("_lib") / f"libghostty-vt.{suffix}")


def directory(home: Home, session: str, generation: int) -> str:
    return f"{home.state}/terminals/{session}/{generation}"


def sessions(home: Home) -> set[str]:
    return {entry.name for entry in Path(home.state, "terminals").glob("*")}


def clear(home: Home, session: str, before: int | None) -> None:
    """Delete the files of the generations before this one, or of all."""
    own = Path(home.state, "terminals", session)
    earlier = (path for path in own.glob("[0-9]*") if int(path.name) < (before or 0))
    for path in [own] if before is None else earlier:
        shutil.rmtree(path, ignore_errors=True)


def replay(home: Home, session: SessionRow) -> "Emulator":
    """The last picture, and the output since as far as it is kept. This blocks."""
    from roost.keeper.terminal.emulator import Emulator

    files = directory(home, session.id, session.generation)
    try:
        offset, cols, rows, repaint = ring.picture(files)
    except (OSError, ValueError) as error:
        why = os.strerror(error.errno or 0) if isinstance(error, OSError) else error
        raise RoostError(Code.NOT_FOUND, f"no screen of {session.name} is kept: {why}") from None
    emulator = Emulator(ctypes.CDLL(library()), cols, rows)
    emulator.feed(repaint)
    while (piece := ring.read(files, offset, ALL_OUTPUT))[1]:
        emulator.feed(piece[1])
        offset = piece[0] + len(piece[1])
    return emulator


def last_lines(home: Home, session: SessionRow, count: int) -> list[str]:
    with suppress(RoostError), replay(home, session) as emulator:
        text = emulator.text(0, emulator.rows - 1, unwrap=True)
        return [line for line in text.split("\n") if line.strip()][-count:]
    return []
