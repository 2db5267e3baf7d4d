"""Sampling a flow's own code, and the programs under it and its agents, for `roost runs trace`."""

import itertools
import os
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FrameType

import msgspec

from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.runs.api import Span
from roost.runs.protocol import Brief, Profiled
from roost.sdk.blocking import finish
from roost.sdk.client import Client
from roost.sdk.io import Blocking
from roost.sessions import api as sessions

PERIODS = {"flow": 0.005, "programs": 0.05}  # seconds between samples, at the least
REST = 20  # times a sample's own CPU time, between samples: a busy machine is sampled less often
SAVE = 0.25  # seconds of a profile that a kill can lose
ASK = 0.25  # seconds between asking the daemon for the run's agents
REVISE = 5.0  # seconds between saving the figures of a program that goes on
MAX_BYTES = 16 << 20  # of a run's profile of one kind, over all its executions
MAX_DEPTH = 64

Facts = dict[str, str | float]
# What is going on at one instant: by identity, its owner, name, parent and facts. Parents first.
Sample = dict[Hashable, tuple[str, str, Hashable, Facts]]


@contextmanager
def profiled(brief: Brief) -> Iterator[None]:
    """Record what the brief asks for. A profile that cannot be written does the flow no harm."""
    over = threading.Event()
    with ExitStack() as threads:
        for kind in set(brief.profile):
            sample = Frames(brief).sample if kind == "flow" else Programs(brief, over).sample
            thread = _start(Profile(brief.directory, kind).record, sample, over)
            threads.callback(thread.join)
        threads.callback(over.set)
        yield


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="profile", daemon=True)
    thread.start()
    return thread


class Profile:
    """Turns samples into spans, and appends those to a file as it goes."""

    def __init__(self, directory: str, kind: Profiled) -> None:
        self._path = Path(directory, f"{kind}-{time.time_ns()}.jsonl")
        self._kind = kind
        self._ids = itertools.count()
        self._open: dict[Hashable, Span] = {}
        self._unsaved: dict[int, Span] = {}

    def record(self, sample: Callable[[], Sample], over: threading.Event) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._path.touch(0o600)
            earlier = self._path.parent.glob(f"{self._kind}-*.jsonl")
            room = MAX_BYTES - sum(path.stat().st_size for path in earlier)
            pause = saved = revised = 0.0
            while room > 0 and not over.wait(pause):
                cpu, now = time.thread_time(), time.monotonic()
                self._note(sample(), revise := now > revised + REVISE)
                revised = now if revise else revised
                if now > saved + SAVE:
                    room, saved = room - self._save(), now
                pause = max(PERIODS[self._kind], REST * (time.thread_time() - cpu))
            self._note({} if room > 0 else {"": ("flow", "the profile is full", None, {})}, False)
            self._save()

    def _note(self, sample: Sample, revise: bool) -> None:
        now = time.time()
        for key in self._open.keys() - sample.keys():
            (ended := self._open.pop(key)).ended = now
            self._unsaved[ended.id] = ended
        for key, (owner, name, parent, facts) in sample.items():
            if not (span := self._open.get(key)):
                under = self._open[parent].id if parent in self._open else None
                span = self._open[key] = Span(next(self._ids), owner, "", under, now)
            if span.name != name or (revise and "cpu_seconds" in facts):
                self._unsaved[span.id] = span
            peak = {"peak_rss": span.facts["peak_rss"]} if "peak_rss" in span.facts else {}
            span.name = name
            span.facts = facts | {one: max(was, facts[one]) for one, was in peak.items()}

    def _save(self) -> int:
        spans, self._unsaved = list(self._unsaved.values()), {}
        with self._path.open("ab") as file:
            written = file.write(msgspec.json.Encoder().encode_lines(spans))
        os.utime(self._path)
        return written


class Frames:
    """The calls that are under way in each thread, leaving out Python's, Roost's and libraries'."""

    def __init__(self, brief: Brief) -> None:
        self._flows = {os.path.dirname(brief.path), *brief.places}
        libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
        self._others = ("<", *(f"{path}/" for path in (*libraries, Path(__file__).parents[1])))
        self._is_users = cache(self._users)

    def _users(self, path: str) -> bool:
        return os.path.dirname(path) in self._flows or not path.startswith(self._others)

    def sample(self) -> Sample:
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        found: Sample = {}
        for thread, frame in sys._current_frames().items():
            caller: Hashable = thread
            for identity, code in self._stack(frame)[:MAX_DEPTH]:
                call = hash((caller, identity, code))
                facts: Facts = {"at": _text(f"{code.co_filename}:{code.co_firstlineno}")}
                found[call] = (_text(names.get(thread, "")), code.co_qualname, caller, facts)
                caller = call
        return found

    def _stack(self, frame: FrameType | None) -> list[tuple[int, CodeType]]:
        """Outermost first. Keeping a frame itself would keep the flow's variables alive."""
        stack = []
        while frame:
            if self._is_users(frame.f_code.co_filename):
                stack.append((id(frame), frame.f_code))
            frame = frame.f_back
        return stack[::-1]


class Programs:
    """Never their arguments or environment, which may hold secrets."""

    def __init__(self, brief: Brief, over: threading.Event) -> None:
        import psutil

        self._run = brief.run
        self._keepers: dict[str, psutil.Process] = {}
        _start(self._follow, over)  # apart, because a request can wait long for a daemon

    def _follow(self, over: threading.Event) -> None:
        import psutil

        client = Client(Home(), Blocking(), kind="profile")
        while not over.is_set():
            with suppress(RoostError, psutil.Error):  # then those already known will do
                listed = finish(client.call(sessions.List(), start=False)).sessions
                self._keepers = {
                    session.id: psutil.Process(session.runtime.keeper_pid)
                    for session in listed
                    if session.run == self._run and session.runtime.keeper_pid
                }
            over.wait(ASK)
        client.close()

    def sample(self) -> Sample:
        import psutil

        children = defaultdict(list)
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                children[process.ppid()].append(process)
        # A keeper adopts the programs that its agent leaves running.
        todo: list[tuple[str, Hashable, psutil.Process]] = [("flow", None, psutil.Process())]
        todo += [
            (session, None, child)
            for session, keeper in self._keepers.items()
            for child in (children[keeper.pid] if keeper.is_running() else ())
        ]
        found: Sample = {}
        while todo:
            owner, parent, process = todo.pop()
            todo += [(owner, process, child) for child in children.pop(process.pid, ())]
            with suppress(psutil.Error), process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE:
                    cpu, rss = round(sum(process.cpu_times()[:2]), 2), process.memory_info().rss
                    facts: Facts = {"pid": process.pid, "cpu_seconds": cpu, "peak_rss": rss}
                    found[process] = (owner, _text(process.name()), parent, facts)
        return found


def _text(name: str) -> str:
    """The names of files and programs need not be UTF-8."""
    return name.encode(errors="replace").decode()
