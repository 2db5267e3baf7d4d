"""Everything that is typed into the program, in one order.

A *job* is a generator that writes, and yields the seconds to wait before it goes on. Nothing else
gets in while one is under way, so no keystroke lands between a paste and its Enter.
"""

from __future__ import annotations

import fcntl
import os
import sys
import termios
from termios import ICANON, ISIG

from roost.keeper.loop import Loop, Outlet
from roost.keeper.terminal.emulator import Emulator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

CURSOR_KEYS, BRACKETED_PASTE = 1, 2004
INTERRUPT = b"\x03"
LINE_ENDS = (b"\r", b"\n", INTERRUPT, b"\x04")
SUSPEND = (b"\x1a", b"\x1b[122;5", b"\x1b[27;5;122~")  # Ctrl-Z, in each protocol
MAX_WAITING = 16 << 20  # bytes that the program has not read
# The kernel drops the rest of a longer line, unless the program reads keys one by one.
MAX_LINE = 4095 if sys.platform == "linux" else 1023
READING, READING_LOOKS = 0.01, 200  # how often, and how long, to look whether a paste was read


class Refused(Exception):
    """The text cannot be typed as it is. The message says why."""


class Keyboard:
    def __init__(self, loop: Loop, master: int, slave: int, emulator: Emulator) -> None:
        self.touched = False  # whether a person has written anything since Roost last did
        self.on_suspend: Callable[[], None] = lambda: None
        self._reader = 0  # the process group that was in the foreground for the last text
        self._line: tuple[int, int] | None = None  # the cursor when a person began a line
        self._loop = loop
        self._slave = slave
        self._emulator = emulator
        self._jobs: list[Iterator[float] | bytearray] = []
        self._outlet = Outlet(loop, master)
        self._outlet.on_drained = self._work

    def press(self, keys: bytes) -> None:
        self._heed(keys)
        if not self._jobs:
            if len(self._outlet.unsent) < MAX_WAITING:
                self._outlet.write(keys)
        elif not isinstance(last := self._jobs[-1], bytearray):
            self._jobs.append(bytearray(keys))
        elif len(last) < MAX_WAITING:
            last += keys

    def start(self, job: Iterator[float], keys: list[str]) -> None:
        """`keys` are those that the job will press."""
        for key in keys:
            self._heed(key.encode())
        self._jobs.append(job)
        self._work()

    def encode(self, text: str, paste: bool, newline: str) -> bytes:
        """The text as a terminal would send it."""
        if len(self._outlet.unsent) >= MAX_WAITING:
            raise Refused(f"the program has left {MAX_WAITING >> 20} MiB of input unread")
        if self._has(ICANON) and max(map(len, text.encode().splitlines()), default=0) > MAX_LINE:
            raise Refused(f"the program reads whole lines, which can be {MAX_LINE} bytes at most")
        lines = text.replace("\r\n", "\n")
        if text and paste and self._emulator.mode(BRACKETED_PASTE):
            return b"\x1b[200~%s\x1b[201~" % lines.replace("\r", "\n").encode()
        if not newline and ("\n" in lines or "\r" in lines):
            raise Refused("the program takes no pastes now, so each line would be sent by itself")
        return lines.replace("\r", "\n").replace("\n", newline).encode()

    def type(
        self, data: bytes, keys: list[str], pause: float, may: Callable[[], bool] = lambda: True
    ) -> Iterator[float]:
        """A job's steps: the data, then each key if it still `may` be pressed."""
        self._outlet.write(data)
        self._reader = os.tcgetpgrp(self._outlet.fd) if data else self._reader
        for number, key in enumerate(keys):
            if data or number:
                yield from self._until_read()
                yield pause
            if not may():
                return
            arrow = len(key) == 3 and key[:2] == "\x1b[" and key[2] in "ABCDHF"
            key = f"\x1bO{key[2]}" if arrow and self._emulator.mode(CURSOR_KEYS) else key
            self._outlet.write(key.encode())

    def touch(self, keys: bytes) -> None:
        """Note what a person has typed, before its echo can have come."""
        self.touched = True
        if keys.endswith(LINE_ENDS):
            self._line = None
        elif not self._line or self._line[0] != self._emulator.cursor[0]:
            self._line = self._emulator.cursor

    def in_mid_line(self) -> bool:
        """Whether what a person typed last is still in front of the cursor."""
        y, x = self._emulator.cursor
        return self._line is not None and self._line[0] == y and self._line[1] < x

    def awaited(self, leader: int) -> bool:
        """False while a shell's job has the terminal, and shows no sign of reading keys."""
        return os.tcgetpgrp(self._outlet.fd) in (leader, self._reader) or not self._has(ICANON)

    def _heed(self, keys: bytes) -> None:
        if keys.startswith(SUSPEND):
            self.on_suspend()
        elif keys == INTERRUPT and self._outlet.unsent and self._has(ISIG):
            # The kernel would discard unread input at this key, if the key could get past it.
            self._outlet.unsent.clear()
            termios.tcflush(self._slave, termios.TCIFLUSH)

    def _until_read(self) -> Iterator[float]:
        """A key that a TUI reads together with a paste is taken for a part of it."""
        for _ in range(0 if self._has(ICANON) else READING_LOOKS):
            yield READING
            if not any(fcntl.ioctl(self._slave, termios.FIONREAD, bytes(4))):
                return

    def _has(self, flag: int) -> bool:
        return bool(termios.tcgetattr(self._outlet.fd)[3] & flag)

    def _work(self) -> None:
        while self._jobs and not self._outlet.unsent and self not in self._loop.timers:
            if isinstance(job := self._jobs[0], bytearray):
                self._outlet.write(bytes(job))
            else:
                try:
                    self._loop.later(self, next(job), self._work)
                    return
                except (StopIteration, OSError, termios.error):
                    pass  # it is done, or the terminal has been hung up
            del self._jobs[0]
