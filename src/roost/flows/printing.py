"""What a flow prints: sent in batches, in order with its steps, and never twice.

The lines of the flow's own code are counted, since a replay prints those again. Those of a step's
function, of another thread or of a program are not.
"""

import codecs
import io
import os
import select
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from roost.flows import values
from roost.flows.scheduler import Channel, Scheduler, here
from roost.runs.protocol import (
    MAX_PRINTED,
    Brief,
    Declared,
    End,
    Forget,
    Go,
    Mark,
    Print,
    Said,
    Told,
)

PAUSE = 0.005  # seconds for which a line waits for others
BATCH = 1 << 17  # characters
LINE_COST = 32  # what each line adds to those, so that empty ones count too
PIPE = 1 << 16


class Lines:
    """Cuts a stream into lines, keeping only the start of a long one."""

    start = ""
    over = 0

    def feed(self, text: str) -> list[str]:
        if text == "\n":
            return [self.finish()]
        *whole, rest = text.split("\n")
        for number, line in enumerate(whole):
            self._add(line)
            whole[number] = self.finish()
        self._add(rest)
        return whole

    def finish(self) -> str:
        line, over, self.start, self.over = self.start, self.over, "", 0
        return f"{line}… ({over} more characters)" if over else line

    def _add(self, text: str) -> None:
        if (over := len(self.start) + len(text) - MAX_PRINTED) > 0:
            self.over += over
            text = text[:-over]
        self.start += text


class Printing:
    """A channel that sends what has been printed ahead of whatever else is said."""

    def __init__(self, brief: Brief, channel: Channel) -> None:
        self.scheduler = Scheduler(brief, self)
        self._channel = channel
        self._pipe: int | None = None
        self._printed = brief.printed  # by earlier executions
        self._mark = (0, 0)
        self._lines: list[str] = []
        self._size = 0
        self._held = True  # until the run is admitted, and so has a history
        self._lock = threading.RLock()
        self._pending = threading.Event()
        self._sources = defaultdict[object, Lines](Lines)  # lines that have been begun

    def capture(self) -> None:
        """Take over this process's stdout and stderr, and so those of its children."""
        self._pipe, inlet = os.pipe()
        os.set_blocking(self._pipe, False)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        for descriptor in (1, 2):
            os.dup2(inlet, descriptor)
        sys.stdout, sys.stderr = Stream(1, self.write), Stream(2, self.write)
        os.register_at_fork(after_in_child=_restore_streams)
        for work in (self._read_pipe, self._flush_soon):
            threading.Thread(target=work, name="printing", daemon=True).start()

    def send(self, said: Said) -> None:
        with self._lock:
            if not isinstance(said, Declared):
                self._drain()
                if isinstance(said, End):
                    self._add(
                        [one.finish() for one in [*self._sources.values()] if one.start], False
                    )
                self._flush()
            if isinstance(said, Forget):
                self._printed = min(self._printed, self._position())
            self._channel.send(said)

    def receive(self) -> Told:
        if isinstance(told := self._channel.receive(), Go):
            self._held = False
            self._pending.set()
        return told

    def write(self, descriptor: int, text: str) -> None:
        own = bool(here.branch and not here.branch.working)
        source = descriptor, here.branch if own else threading.get_ident()
        lines = self._sources[source].feed(text)
        if not self._sources[source].start:
            del self._sources[source]
        if lines:
            self._add(lines, own)

    def _add(self, lines: list[str], own: bool) -> None:
        with self._lock:
            given, before = self._position()
            if own and not self.scheduler.halt:
                self._mark = given, before + len(lines)
                if given == self._printed[0]:
                    lines = lines[max(self._printed[1] - before, 0) :]
            if given < self._printed[0] or not lines:
                return
            if not self._lines:
                self._pending.set()
            self._lines += lines
            self._size += sum(map(len, lines)) + LINE_COST * len(lines)
            if self._size > BATCH:
                self._flush()

    def _position(self) -> Mark:
        return max(self._mark, (self.scheduler.given, 0))

    def _flush(self) -> None:
        lines, self._lines, self._size = self._lines, [], 0
        if lines:
            mark = max(self._position(), self._printed)
            try:
                self._channel.send(Print(lines, mark))
            except UnicodeEncodeError:
                self._channel.send(Print(list(map(values.text, lines)), mark))

    def _flush_soon(self) -> None:
        while self._pending.wait():
            time.sleep(PAUSE)
            with self._lock:
                self._pending.clear()
                if not self._held:
                    self._flush()

    def _read_pipe(self) -> None:
        while self._pipe is not None and select.select([self._pipe], [], []):
            with self._lock:
                self._drain()

    def _drain(self) -> None:
        if self._pipe is None:
            return
        with suppress(BlockingIOError):
            text = self._decode(os.read(self._pipe, PIPE))
            self._add(self._sources[None].feed(text), own=False)


class Stream(io.TextIOWrapper):
    """Its `buffer` and `fileno` lead to the pipe."""

    def __init__(self, descriptor: int, write: Callable[[int, str], None]) -> None:
        super().__init__(io.FileIO(descriptor, "w", closefd=False), "utf-8")
        self._write = partial(write, descriptor)

    def write(self, text: str) -> int:
        self._write(text)
        return len(text)


def _restore_streams() -> None:
    """A forked child has none of the threads that would send its lines."""
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
