"""The people who are attached.

A viewer is *live* while it gets the program's output as it comes. One that falls behind is passed
over, so that it holds nobody up, and is repainted when it has caught up. The terminal has the size
of whoever last typed, attached or resized; a viewer of any other size gets frames instead.
"""

from __future__ import annotations

import os
import time

from roost.core import barejson, wire
from roost.core.viewing import MAX_CELLS, RESET
from roost.keeper.loop import Loop, Outlet, Peer, read
from roost.keeper.terminal import repaint
from roost.keeper.terminal.emulator import Emulator, Mark
from roost.keeper.terminal.keyboard import Keyboard
from roost.keeper.terminal.keystrokes import Keystrokes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TICKET_LIFE = 60.0
BACKLOG = 256 << 10  # the most that is queued for a live viewer
FOCUS = (b"\x1b[I", b"\x1b[O")
NOT_TEXT = (*FOCUS, b"\x1b[<", b"\x1b[M")  # and the mouse
LAST_OUTPUT = 5.0  # seconds for a slow viewer to see how the program ended
FRAME = 0.03  # seconds between frames


class Viewer:
    def __init__(self, peer: Peer, window: Outlet, read_only: bool) -> None:
        self.peer = peer
        self.window = window
        self.keystrokes = Keystrokes(read_only)
        self.read_only = read_only
        self.size = (0, 0)
        self.live = False
        self.stale = True  # whether there is output that it has not been shown
        self.mark: Mark | None = None  # the top of the screen when it was last live
        self.modes: bytes | None = None  # those that it has, while it gets frames


class Viewers:
    def __init__(
        self,
        loop: Loop,
        emulator: Emulator,
        keyboard: Keyboard,
        resize: Callable[[int, int], None],
        counted: Callable[[int], None],
    ) -> None:
        self._loop = loop
        self._emulator = emulator
        self._keyboard = keyboard
        self._resize = resize
        self._counted = counted
        self._tickets: dict[str, tuple[float, bool]] = {}
        self._farewell = ""
        self.all: list[Viewer] = []

    def ticket(self, read_only: bool) -> str:
        """Good for one attach. Only the daemon asks, for a caller whom it has checked."""
        now, ticket = time.monotonic(), os.urandom(16).hex()
        self._tickets = {key: held for key, held in self._tickets.items() if held[0] > now}
        self._tickets[ticket] = (now + TICKET_LIFE, read_only)
        return ticket

    def admit(self, peer: Peer, hello: dict[str, Any]) -> None:
        expires, read_only = self._tickets.pop(hello["ticket"], (0, True))
        if expires < time.monotonic() or peer.passed is None:
            peer.send(wire.GONE, b"the ticket is not valid")
            return peer.close()
        window, peer.passed = Outlet(self._loop, peer.passed), None
        self.all.append(viewer := Viewer(peer, window, read_only))
        self._loop.readers[window.fd] = lambda: self._read_keys(viewer)
        window.on_drained = lambda: self._catch_up(viewer)
        peer.on_frame = lambda _, payload: self._hear(viewer, barejson.decode(payload))
        peer.on_closed = lambda: self._leave(viewer)
        self._count(viewer)
        self._fit(viewer, hello)

    def show(self, data: bytes) -> None:
        """Call this before the emulator is fed the same bytes."""
        for viewer in self.all:
            if viewer.live and len(viewer.window.unsent) < BACKLOG:
                viewer.window.write(data)
            else:
                self._pass_over(viewer)

    def resized(self) -> None:
        for viewer in self.all:
            if not viewer.live or not self._fits(viewer):
                self._pass_over(viewer)

    def dismiss(self, why: str) -> None:
        """Each is told once it has seen the last of the output, or has had the time to."""
        self._farewell = why
        for viewer in list(self.all):
            self._catch_up(viewer)
        self._loop.later(self, LAST_OUTPUT, self._let_all_go)

    def _let_all_go(self) -> None:
        for viewer in list(self.all):
            self._let_go(viewer, self._farewell)

    def _read_keys(self, viewer: Viewer) -> None:
        if (data := read(viewer.window.fd)) is None:
            return viewer.peer.close()
        keys, colours, leaving = viewer.keystrokes.feed(data)
        if keys and not viewer.read_only:
            # A repaint makes some terminals report focus: two would take the size in turns.
            if not self._fits(viewer) and not keys.startswith(FOCUS):
                self._resize(*viewer.size)
            self._keyboard.press(keys)
            if not keys.startswith(NOT_TEXT):
                self._keyboard.touch(keys)
        for which, rgb in () if viewer.read_only else colours.items():
            self._emulator.set_colour(which, rgb)
        if leaving:
            self._let_go(viewer, "")

    def _hear(self, viewer: Viewer, message: dict[str, int]) -> None:
        viewer.peer.tell({})
        if "cols" in message:
            self._fit(viewer, message)

    def _let_go(self, viewer: Viewer, why: str) -> None:
        viewer.peer.send(wire.GONE, why.encode())
        viewer.peer.close()

    def _fit(self, viewer: Viewer, size: dict[str, int]) -> None:
        """A terminal that does not know its size is taken to have the program's."""
        cols, rows = size["cols"] or self._emulator.cols, size["rows"] or self._emulator.rows
        viewer.size = (max(min(cols, MAX_CELLS), 2), max(min(rows, MAX_CELLS), 2))
        if not viewer.read_only:
            self._resize(*viewer.size)
        self.resized()
        self._catch_up(viewer)

    def _fits(self, viewer: Viewer) -> bool:
        return viewer.size == (self._emulator.cols, self._emulator.rows)

    def _pass_over(self, viewer: Viewer) -> None:
        if viewer.live:
            viewer.live, viewer.mark = False, self._emulator.mark(0)
        viewer.stale = True
        if viewer not in self._loop.timers and not viewer.window.unsent:
            self._loop.later(viewer, FRAME, lambda: self._catch_up(viewer))

    def _catch_up(self, viewer: Viewer) -> None:
        if viewer.stale and not viewer.window.unsent:
            viewer.stale = False
            viewer.window.write(
                self._repaint(viewer) if self._fits(viewer) else self._frame(viewer)
            )
        if self._farewell and not viewer.stale and not viewer.window.unsent:
            self._let_go(viewer, self._farewell)

    def _repaint(self, viewer: Viewer) -> bytes:
        emulator, mark = self._emulator, viewer.mark
        # One that left the main screen from the alternate one has missed none of its scrollback.
        seen = 0 if mark is None else 1 << 30 if mark[0] else emulator.find(mark)
        drawn = repaint.whole(emulator, seen)
        self._unmark(viewer)
        viewer.live, viewer.modes = True, None
        return drawn

    def _frame(self, viewer: Viewer) -> bytes:
        emulator, before = self._emulator, b""
        if viewer.mark is None:
            before, viewer.mark = repaint.history(emulator, viewer.size[1]), emulator.mark(0)
        if (modes := repaint.modes(emulator)) != viewer.modes:
            before, viewer.modes = before + RESET + modes, modes
        return before + repaint.frame(emulator, *viewer.size)

    def _leave(self, viewer: Viewer) -> None:
        self.all.remove(viewer)
        viewer.window.release()
        self._loop.timers.pop(viewer, None)
        self._unmark(viewer)
        self._count(viewer)
        typing = [other for other in self.all if not other.read_only]
        if typing and not any(map(self._fits, typing)):
            self._resize(*typing[-1].size)

    def _unmark(self, viewer: Viewer) -> None:
        if viewer.mark:
            self._emulator.forget(viewer.mark)
        viewer.mark = None

    def _count(self, changed: Viewer) -> None:
        if not changed.read_only:
            self._counted(sum(not viewer.read_only for viewer in self.all))
