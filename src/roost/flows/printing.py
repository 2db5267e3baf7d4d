"""What a flow prints: sent in batches, in order with its steps, and never twice.

The lines of the flow's own code are counted, since a replay prints those again. Those of a step's
function, of another thread or of a program are not. An edit spoils the count, so after one a line
is left out if it has been shown.
"""

import codecs
import io
import os
import select
import sys
import threading
import time
from collections import Counter, defaultdict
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
        self._pipes: list[Pipe] = []
        self._shown = None if brief.shown is None else Counter(brief.shown)
        self._stream = 1  # that of the lines which wait
        self._printed = brief.printed  # by earlier executions
        self._mark = (0, 0)
        self._lines: list[str] = []
        self._size = 0
        self._held = True  # until the run is admitted, and so has a history
        self._lock = threading.RLock()
        self._pending = threading.Event()
        self._sources = defaultdict[tuple[int, object], Lines](Lines)  # begun, by stream and writer

    def capture(self) -> None:
        """Take over this process's stdout and stderr, and so those of its children."""
        self._pipes = [Pipe(1), Pipe(2)]
        sys.stdout, sys.stderr = Stream(1, self.write), Stream(2, self.write)
        os.register_at_fork(after_in_child=_restore_streams)
        for work in (self._read_pipe, self._flush_soon):
            threading.Thread(target=work, name="printing", daemon=True).start()

    def send(self, said: Said) -> None:
        with self._lock:
            if not isinstance(said, Declared):
                self._drain()
                for (stream, _), begun in [*self._sources.items()] if isinstance(said, End) else ():
                    self._add([begun.finish()] if begun.start else [], stream, own=False)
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
            self._add(lines, descriptor, own)

    def _add(self, lines: list[str], stream: int, own: bool) -> None:
        with self._lock:
            given, before = self._position()
            if own and not self.scheduler.halt:
                self._mark = given, before + len(lines)
                if given <= self._printed[0]:
                    lines = self._unshown(lines, (given, before))
            elif given < self._printed[0]:
                return
            if not lines:
                return
            if stream != self._stream:
                self._flush()
                self._stream = stream
            if not self._lines:
                self._pending.set()
            self._lines += lines
            self._size += sum(map(len, lines)) + LINE_COST * len(lines)
            if self._size > BATCH:
                self._flush()

    def _unshown(self, lines: list[str], at: Mark) -> list[str]:
        if self._shown is None:
            return lines[max(self._printed[1] - at[1], 0) :] if at[0] == self._printed[0] else []
        fresh = []
        for line in lines:
            self._shown[line] -= 1
            if self._shown[line] < 0:
                fresh.append(line)
        return fresh

    def _position(self) -> Mark:
        return max(self._mark, (self.scheduler.given, 0))

    def _flush(self) -> None:
        lines, self._lines, self._size = self._lines, [], 0
        if lines:
            mark, stderr = max(self._position(), self._printed), self._stream == 2
            try:
                self._channel.send(Print(lines, mark, stderr))
            except UnicodeEncodeError:
                self._channel.send(Print(list(map(values.text, lines)), mark, stderr))

    def _flush_soon(self) -> None:
        while self._pending.wait():
            time.sleep(PAUSE)
            with self._lock:
                self._pending.clear()
                if not self._held:
                    self._flush()

    def _read_pipe(self) -> None:
        while select.select(self._pipes, [], []):
            with self._lock:
                self._drain()

    def _drain(self) -> None:
        for pipe in self._pipes:
            if text := pipe.read():
                self._add(self._sources[pipe.stream, None].feed(text), pipe.stream, own=False)


class Pipe:
    """Takes the place of descriptor 1 or 2."""

    def __init__(self, stream: int) -> None:
        self.stream = stream
        self._outlet, inlet = os.pipe()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        os.set_blocking(self._outlet, False)
        os.dup2(inlet, stream)

    def fileno(self) -> int:
        return self._outlet

    def read(self) -> str:
        with suppress(BlockingIOError):
            return self._decode(os.read(self._outlet, PIPE))
        return ""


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
