"""The PTY, and the path of the program's output: to viewers, the emulator and the ring."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import sys
import termios
import time

from roost.core import barejson
from roost.keeper import child
from roost.keeper.loop import Peer, read
from roost.keeper.relay import Relay
from roost.keeper.terminal import repaint
from roost.keeper.terminal.emulator import Emulator
from roost.keeper.terminal.keyboard import Keyboard
from roost.keeper.terminal.orders import Orders
from roost.keeper.terminal.questions import Questions
from roost.keeper.terminal.ring import Ring
from roost.keeper.terminal.rules import Rules
from roost.keeper.terminal.viewers import Viewers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LOOK = 0.03  # seconds from output to a look at the screen, which bounds how often that happens
SETTLE = 2.0  # seconds of silence before housekeeping
SUSPENDING = (0.2, 2.0)  # seconds after Ctrl-Z at which the program is continued
LAST_READS = 256  # of a few kilobytes each, for what is left when the program exits
IUTF8 = 0x4000  # so that erasing in a line removes a whole character; termios lacks it before 3.13


class Terminal(Relay):
    def __init__(
        self,
        directory: str,
        listener: _socket.socket,
        launch: dict[str, Any],
        terminal: dict[str, Any],
    ) -> None:
        super().__init__(directory, listener)
        # The keeper holds both ends, so that it can tell whether input has been read.
        self._master, slave = os.openpty()
        settings = termios.tcgetattr(slave)
        termios.tcsetattr(slave, termios.TCSANOW, [settings[0] | IUTF8, *settings[1:]])
        termios.tcsetwinsize(slave, (terminal["rows"], terminal["cols"]))
        library = ctypes.CDLL(terminal["library"])
        self.emulator = emulator = Emulator(library, terminal["cols"], terminal["rows"])
        self.ring = Ring(terminal["directory"])
        self.rules = Rules(emulator, terminal["rules"])
        self.keyboard = keyboard = Keyboard(self.loop, self._master, slave, emulator)
        self.viewers = Viewers(self.loop, emulator, keyboard, self.resize, self._count_viewers)
        self.followers: dict[Peer, Callable[[], None]] = {}
        self._orders = Orders(self.loop, self.spool, emulator, keyboard, self.rules, self._silence)
        self._questions = Questions(self)
        self._last_output = time.monotonic()
        self._resized = self._hung_up = False
        emulator.on_reply, keyboard.on_suspend = keyboard.press, self._continue
        self._take_picture()
        self.pid = child.spawn(slave, **launch)
        self.loop.readers[self._master] = self._read_output
        self._orders.record("started")

    def greet(self, peer: Peer, hello: dict[str, Any]) -> None:
        roles = {
            "viewer": self.viewers.admit,
            "hook": self._orders.hear_hook,
            "ask": self._questions.answer,
        }
        roles.get(hello["role"], super().greet)(peer, hello)

    def take(self, data: bytes) -> None:
        for line in data.splitlines():
            self._orders.obey(barejson.decode(line))

    def close(self) -> None:
        """As when a terminal's window is closed."""
        self._hung_up = True
        for signal in (_signal.SIGHUP, _signal.SIGCONT):
            os.kill(self.pid, signal)

    def on_exit(self) -> None:
        for _ in range(LAST_READS):
            self._read_output()
        self._tell_followers()
        self._take_picture()
        assert self.exit is not None
        how = f"exited with status {self.exit}" if self.exit >= 0 else f"got signal {-self.exit}"
        self.viewers.dismiss(
            "it was stopped, or changed its mode" if self._hung_up else f"it {how}"
        )
        if not self._hung_up:
            self._orders.exited(self.exit)

    def lingers(self) -> bool:
        return bool(self.viewers.all)

    def resize(self, cols: int, rows: int) -> None:
        if (cols, rows) != (self.emulator.cols, self.emulator.rows):
            self.emulator.resize(cols, rows)
            termios.tcsetwinsize(self._master, (rows, cols))
            self.viewers.resized()
            self._resized = True
            self.stir()

    def stir(self) -> None:
        """The screen has changed, or the scrollback was read."""
        timers = self.loop.timers
        if (self.rules.rules or self.followers) and "look" not in timers:
            self.loop.later("look", LOOK, self._look)
        if "settle" not in timers:
            self.loop.later("settle", SETTLE, self._settle)

    def _read_output(self) -> None:
        if (data := read(self._master)) is None:
            self.loop.readers.pop(self._master, None)
        if not data:
            return
        self.viewers.show(data)
        self.emulator.feed(data)
        self.ring.append(data)
        self._last_output = time.monotonic()
        self.stir()

    def _look(self) -> None:
        if self.exit is None:
            self._orders.look()
        self._tell_followers()

    def _tell_followers(self) -> None:
        followers, self.followers = self.followers, {}
        for tell in followers.values():
            tell()

    def _settle(self) -> None:
        if (left := self._last_output + SETTLE - time.monotonic()) > 0:
            return self.loop.later("settle", left, self._settle)
        if self._resized:
            self._take_picture()
        self.emulator.compress()
        if sys.platform == "linux":
            getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # glibc alone has it

    def _take_picture(self) -> None:
        """With the output after it, this gives the screen once the keeper is gone."""
        emulator, self._resized = self.emulator, False
        self.ring.save_picture(emulator.cols, emulator.rows, repaint.whole(emulator))

    def _silence(self) -> float:
        return time.monotonic() - self._last_output if self.keyboard.awaited(self.pid) else 0

    def _continue(self) -> None:
        """A TUI that suspends itself waits for a shell's `fg`, and here there is no shell."""

        def wake() -> None:
            if self.exit is None:
                os.killpg(self.pid, _signal.SIGCONT)

        for seconds in SUSPENDING:
            self.loop.later(("continue", seconds), seconds, wake)

    def _count_viewers(self, count: int) -> None:
        self._orders.record("viewers", count=count)
