"""Which branch of a flow runs when. This is what makes a replay take the path of the original.

Each branch is a thread, and only the one that holds the *baton* runs the flow's code. It gives the
baton up when it takes a step or waits for other branches. The scheduler's own thread then passes it
to a branch that is ready or, if none is, to the one whose step finished next: by the record while
that lasts, and then by the daemon. The function of a `step` runs without the baton.
"""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol

import msgspec

from roost.core.style import line
from roost.flows.errors import Stopped, failed_steps
from roost.flows.record import Record
from roost.runs import protocol
from roost.runs.protocol import Begin, Brief, Halt, Outcome, Proceed, Recorded, Said, Told, Wanted

ABOUT = 120  # cells in which a step is described


class Channel(Protocol):
    """The way to the daemon. Any thread may send."""

    def send(self, said: Said) -> None: ...
    def receive(self) -> Told: ...


@dataclass
class Frame:
    """Where a branch draws its keys, with what it inherits from the code around it."""

    file: str  # of the innermost flow
    call: str = ""  # its key
    hooks: tuple[object, ...] = ()  # those that are running
    path: str = ""
    drawn: int = 0


@dataclass(eq=False)
class Branch:
    scheduler: "Scheduler"
    frame: Frame
    after: list[str] = field(default_factory=list)  # the roles whose turns led here
    working: bool = False  # in the function of a step
    once: str = ""  # that step's idempotency key
    inbox: SimpleQueue[Outcome | Proceed | Halt | None] = field(default_factory=SimpleQueue)

    def draw(self) -> str:
        self.frame.drawn += 1
        return f"{self.frame.path}{self.frame.drawn}"

    @contextmanager
    def inside(self, key: str, **changes: Any) -> Iterator[None]:
        """Draw keys under this one, so that however many are drawn, those after it stay put."""
        outer = self.frame
        self.frame = replace(outer, path=f"{key}/", drawn=0, **changes)
        try:
            yield
        finally:
            self.frame = outer


class _Here(threading.local):
    branch: Branch | None = None
    flows = 0  # that are being executed, in any thread


here = _Here()


def current(what: str) -> Branch:
    """The calling thread's branch, which must be free to take a step."""
    if (branch := here.branch) is None or not branch.scheduler.started:
        raise RuntimeError(
            f"{what} works only in the function of a running flow. "
            "Use `parallel` in place of threads, and `roost.testing.play` in tests."
        )
    if branch.working:
        raise RuntimeError(f"{what} cannot be used inside `step`, which a resumed run skips")
    return branch


class Scheduler:
    def __init__(self, brief: Brief, channel: Channel) -> None:
        self.brief = brief
        self.channel = channel
        self.workspace = os.getcwd()
        self.loaded: dict[str, Any] = {}  # flows, by path
        self.root = Branch(self, Frame(brief.path))
        self.started = False
        self.given = 0  # results
        self.halt: Halt | None = None
        self.changed = False  # whether it halted because the flow left its record
        self.on_stop: set[Callable[[], object]] = set()  # ways to cut short a step's function
        # From a step's function or a command's words, to what a test has put in its place.
        self.stand_in: Callable[[Any], Callable[..., Any] | None] = lambda _: None
        # What a test has put in the daemon's place, for the operations that have no script.
        self.requests: Callable[[Any], Any] | None = None
        self._record = Record(brief.record)
        self._replaying = True
        self._waiting: dict[str, tuple[Branch, Begin]] = {}
        self._ready: deque[Branch] = deque()
        self._unstarted: dict[str, Callable[[], None]] = {}  # branches over a limit, by path
        self._closed: deque[str] = deque()
        self._baton: SimpleQueue[bool] = SimpleQueue()  # False once the flow has ended

    @property
    def stopped(self) -> bool:
        """Whether a person has ended the run."""
        return bool(self.halt and self.halt.how == "stopped")

    def obey(self, halt: Halt) -> None:
        self.halt = halt
        for cut in list(self.on_stop) if self.stopped else ():
            cut()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the flow's function, in the thread of the root branch."""
        self.started = True
        _Here.flows += 1
        self._end_replay()
        threading.Thread(target=self._schedule, name="scheduler", daemon=True).start()
        try:
            yield
            self._leave_record("now returns before it")
        except Exception as error:
            if failed_steps(error):  # which a resumed run would forget, with all that follows it
                self._leave_record("now fails before it")
            raise
        finally:
            self.started = False
            _Here.flows -= 1
            self._baton.put(False)

    def _leave_record(self, instead: str) -> None:
        while self._record and not self.halt:
            self._diverge(self._record.due(), instead)

    # For the branch that holds the baton.

    def take(
        self,
        branch: Branch,
        key: str,
        wanted: Wanted,
        about: str,
        identity: object = None,
        work: Callable[[], Outcome] | None = None,
    ) -> Outcome:
        """A step is the same as a recorded one if its `identity` is, which is `wanted` if None."""
        digest = hashlib.sha256(msgspec.json.encode(identity or wanted)).hexdigest()[:32]
        begin = Begin(key, digest, line(about, ABOUT), wanted, branch.frame.call, branch.after)
        begin.hook = bool(branch.frame.hooks)
        if not self.halt and (recorded := self._record.ask(key)):
            self._closed.clear()  # the daemon heard of those before it heard of this
            if recorded.digest != digest:
                alike = recorded.about == begin.about
                self._diverge(
                    recorded, f"now asks for {'it differently' if alike else begin.about}"
                )
        if self.halt:
            raise Stopped(self.halt.why)
        self._end_replay()
        self._waiting[key] = branch, begin
        if not self._replaying:
            self.note(begin)
        self._baton.put(True)
        while isinstance(told := branch.inbox.get(), Proceed) and work:
            branch.once = told.once
            self._work(branch, key, work)
        if not isinstance(told, Outcome):
            raise Stopped(self.halt.why if self.halt else "")
        return told

    def _work(self, branch: Branch, key: str, work: Callable[[], Outcome]) -> None:
        try:
            self.channel.send(protocol.Worked(key, work()))
        except Stopped:
            pass  # it was cut short, so it stays open in the record
        finally:
            branch.working = False

    def together(
        self, parent: Branch, tasks: Sequence[Callable[[], object]], limit: int | None
    ) -> None:
        """Run each task as a branch, and return when all have ended. A task must not raise."""
        key, running = parent.draw(), 0
        branches = [
            Branch(self, replace(parent.frame, path=f"{key}.{n}/", drawn=0), parent.after)
            for n in range(1, len(tasks) + 1)
        ]
        paths = deque(branch.frame.path for branch in branches)

        def start(branch: Branch, task: Callable[[], object]) -> None:
            nonlocal running
            running += 1
            name = f"branch {branch.frame.path[:-1]}"
            threading.Thread(target=live, args=(branch, task), name=name, daemon=True).start()
            self._ready.append(branch)

        def fill() -> None:
            while paths and running < (limit or len(tasks)):
                if starter := self._unstarted.pop(paths.popleft(), None):
                    starter()

        def live(branch: Branch, task: Callable[[], object]) -> None:
            nonlocal running
            branch.inbox.get()
            here.branch = branch
            task()
            running -= 1
            fill()
            if not running:
                self._ready.append(parent)
            self._baton.put(True)

        for branch, task in zip(branches, tasks, strict=True):
            self._unstarted[branch.frame.path] = partial(start, branch, task)
        fill()
        self._baton.put(True)
        parent.inbox.get()
        spoke = [role for one in branches if one.after is not parent.after for role in one.after]
        parent.after = list(dict.fromkeys(spoke)) or parent.after

    def close(self, conversation: str) -> None:
        """Any thread may call this at any time, as the garbage collector does."""
        self._closed.append(conversation)

    def note(self, said: Said | None = None) -> None:
        """Say something that is no step, and what has been closed."""
        if not self.halt and not self._replaying:
            while self._closed:
                self.channel.send(protocol.Close(self._closed.popleft()))
        if said and not self.halt:
            self.channel.send(said)

    def _diverge(self, recorded: Recorded, instead: str) -> None:
        if self.brief.accept_changes:
            self.channel.send(protocol.Forget(self._record.forget(recorded.key)))
            return self._end_replay()
        why = f"the flow has changed at step {recorded.key}: it asked for {recorded.about}"
        self.halt, self.changed = Halt("interrupted", f"{why}, and {instead}"), True
        self.channel.send(protocol.End("changed", self.halt.why))

    def _end_replay(self) -> None:
        if self._replaying and not self._record:
            self._replaying = False
            self.channel.send(protocol.Replayed())
            for _, begin in self._waiting.values():
                self.note(begin)

    # The scheduler's thread.

    def _schedule(self) -> None:
        while self._baton.get():
            while not self._pass_baton():
                pass

    def _pass_baton(self) -> bool:
        """False when something else had to be done first."""
        if self._ready:
            self._ready.popleft().inbox.put(None)
        elif self.halt:
            key = min(self._waiting, key=lambda key: self._waiting[key][0].working)
            self._waiting.pop(key)[0].inbox.put(self.halt)
        elif self._record:
            if not (due := self._record.due()).outcome or due.key not in self._waiting:
                self._miss(due)
                return False
            self._record.give(due.key)
            self._give(due.key, due.outcome)
        else:
            return self._hear(self.channel.receive())
        return True

    def _miss(self, due: Recorded) -> None:
        """Nobody waits for the step that is due.

        A branch whose failed step is taken again keeps its place under a limit for longer than it
        did, and those that had that place after it must still replay.
        """
        if path := next((path for path in self._unstarted if due.key.startswith(path)), None):
            return self._unstarted.pop(path)()
        new = [begin for key, (_, begin) in self._waiting.items() if not self._record.had(key)]
        self._diverge(due, f"now asks for {new[0].about}" if new else "no longer does")

    def _hear(self, told: Told) -> bool:
        match told:
            case protocol.Finished() if told.key in self._waiting:
                self._give(told.key, told.outcome)
                return True
            case Proceed():
                (branch := self._waiting[told.key][0]).working = True
                branch.inbox.put(told)
            case Halt():
                self.obey(told)
        return False

    def _give(self, key: str, outcome: Outcome) -> None:
        branch, _ = self._waiting.pop(key)
        self.given += 1
        self._end_replay()
        branch.inbox.put(outcome)
