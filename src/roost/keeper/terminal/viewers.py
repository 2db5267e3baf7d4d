"""The people who are attached.

A viewer is *live* while it gets the program's output as it comes. One that falls behind is passed
over, so that it holds nobody up, and is repainted when it has caught up. The terminal has the size
of whoever last typed, attached or resized; a viewer of any other size gets frames instead.
"""

from __future__ import annotations

import os
import time

from roost.core import barejson, wire
from roost.core.viewing import KEYS, MAX_CELLS, OUTPUT, RESET
from roost.keeper.loop import Loop, Peer
from roost.keeper.terminal import repaint
from roost.keeper.terminal.emulator import Emulator, Mark
from roost.keeper.terminal.keyboard import Keyboard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

TICKET_LIFE = 60.0
BACKLOG = 256 << 10  # the most that is queued for a live viewer
FRAME = 0.03  # seconds between frames


class Viewer:
    def __init__(self, peer: Peer, read_only: bool) -> None:
        self.peer = peer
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
        if expires < time.monotonic():
            peer.send(wire.GONE, b"the ticket is not valid")
            return peer.close()
        self.all.append(viewer := Viewer(peer, read_only))
        peer.on_frame = lambda kind, payload: self._hear(viewer, kind, payload)
        peer.on_drained = lambda: self._catch_up(viewer)
        peer.on_closed = lambda: self._leave(viewer)
        self._count(viewer)
        self._fit(viewer, hello)

    def show(self, data: bytes) -> None:
        """Call this before the emulator is fed the same bytes."""
        for viewer in self.all:
            if viewer.live and len(viewer.peer.unsent) < BACKLOG:
                viewer.peer.send(OUTPUT, data)
            else:
                self._pass_over(viewer)

    def resized(self) -> None:
        for viewer in self.all:
            if not viewer.live or not self._fits(viewer):
                self._pass_over(viewer)

    def dismiss(self, why: str) -> None:
        """Each is told once it has seen the last of the output."""
        self._farewell = why
        for viewer in self.all:
            self._catch_up(viewer)

    def _hear(self, viewer: Viewer, kind: bytes, payload: bytes) -> None:
        if kind == KEYS and not viewer.read_only:
            if not self._fits(viewer):
                self._resize(*viewer.size)
            self._keyboard.press(payload)
        elif kind == wire.MESSAGE:
            message = barejson.decode(payload)
            if "cols" in message:
                self._fit(viewer, message)
            if "colour" in message and not viewer.read_only:
                self._emulator.set_colour(message["colour"], message["rgb"])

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
        if viewer not in self._loop.timers and not viewer.peer.unsent:
            self._loop.later(viewer, FRAME, lambda: self._catch_up(viewer))

    def _catch_up(self, viewer: Viewer) -> None:
        if viewer.stale and not viewer.peer.unsent:
            try:
                drawn = self._repaint(viewer) if self._fits(viewer) else self._frame(viewer)
            except ValueError:
                return  # inside an endless escape sequence: the next output brings another try
            viewer.stale = False
            viewer.peer.send(OUTPUT, drawn)
        if self._farewell and not viewer.stale:
            viewer.peer.send(wire.GONE, self._farewell.encode())

    def _repaint(self, viewer: Viewer) -> bytes:
        emulator, mark = self._emulator, viewer.mark
        # One that left the main screen from the alternate one has missed none of its scrollback.
        seen = 0 if mark is None else 1 << 30 if mark[0] else emulator.find(mark, False)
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
