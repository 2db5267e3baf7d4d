"""Turns and states from the screen alone.

With rules, a turn lasts from `working` until the screen is `idle` again. Without any, nothing is
known of the program's state, and a message's turn lasts until the terminal is quiet. A `draft` rule
that is named "working" means both: the turn goes on, and nothing may be typed.
"""

import inspect
import re
from collections.abc import Mapping
from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from roost.agents import signals
from roost.agents.adapter import Adapter, Launch, Message, Process, Reply, Unknown, unsupported
from roost.agents.api import NO_RULE, Json
from roost.agents.signals import Activity
from roost.agents.terminal import arguments, records
from roost.core.errors import Code, RoostError
from roost.core.profiles import Input, ScreenState

STARTING = 10.0  # seconds until a program that no rule has matched yet counts as started
UNMATCHED = 3.0  # seconds until a screen that no rule matches is more than a passing one
UPTAKE = 1.5  # seconds for the screen to show that a message was taken
QUIET = 0.3  # seconds of silence that end the turn of a program without rules
HEED = 0.5  # and seconds after which an interrupt does, whatever the program makes of it
PRESSES = 3  # of the submit key, which a program may swallow as it starts or ends a paste
BUSY: list[ScreenState] = ["working", "needs_approval", "needs_answer"]
TAKEN_OVER = "a dialog came up before the message was submitted, and a person took it over"

# These would act as keys, or end a paste early.
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# After these, the submit key would complete a file's name or continue the line.
_UNFINISHED = re.compile(r"(@\S{0,1000}|\\)\Z")
# How Claude Code and Codex word a usage limit. Their hooks tell it from no other 429.
_AT_LIMIT = re.compile(r"You.ve (hit|reached) your [^.·]{0,40}limit")


class TerminalState(Struct, kw_only=True):
    input: Input
    answer: str
    watched: bool  # whether there are rules
    unsaved: str | None  # the conversation's id, until it has a turn and so a transcript
    ready: bool = False
    screen: ScreenState | None = None
    rule: str = ""
    drafted: bool = False  # whether the composer holds text, be the screen `draft` or `working`
    unmatched: bool = False  # whether no rule has matched for a while
    prompted: bool = False  # whether it has ever been idle: before that, it is only starting
    message: str | None = None  # the one that is being typed, or was and is not yet taken
    presses: int = 0  # how often that has been submitted
    cut: bool = False  # whether a dialog came before its submit key, which a person may then press
    running: bool = False
    interrupting: bool = False
    viewers: int = 0
    told: Activity | None = None


S = TypeVar("S", bound=TerminalState)


class Terminal(Adapter[S], Generic[S]):
    State: type[S] = TerminalState  # type: ignore[assignment]

    @classmethod
    def process(cls, launch: Launch, command: list[str], environment: Mapping[str, str]) -> Process:
        return Process([*command, *arguments.for_launch(launch)])

    @classmethod
    def initial(cls, launch: Launch) -> S:
        profile = launch.terminal
        return cls.State(
            input=profile.input,
            answer=profile.answer,
            watched=bool(profile.rules),
            unsaved=arguments.conversation(launch),
        )

    @classmethod
    def check(cls, launch: Launch, message: Message) -> None:
        if message.schema is not None:
            raise unsupported(launch.agent, "a schema in its terminal")
        if message.attachments:
            instead = "Give the file's path in the message, or use a structured session."
            raise unsupported(launch.agent, "attachments in its terminal", instead)
        if message.steer and not launch.terminal.input.steer:
            raise unsupported(launch.agent, "steering in its terminal", "Leave out --steer.")
        if found := _CONTROL.search(message.text):
            raise RoostError(
                Code.INVALID_INPUT,
                f"the message holds the control character {found[0]!a}, which a terminal would "
                "take for a key",
                "Remove it, or press keys with `roost session input`.",
            )

    def start(self) -> None:
        self.tell()

    def deliver(self, message: Message) -> None:
        state, how = self.state, self.state.input
        if state.message:
            return self.report(signals.Returned(message.id))
        state.message, state.presses, state.cut = message.id, 0, False
        text, keys = self.as_typed(message.text), [self.submit_key(message.text)]
        order = records.Type(message.id, text, keys, paste=how.paste)
        order.pause, order.newline = how.pause, how.newline or ("" if state.watched else how.submit)
        if state.watched:
            order.when = ["idle", "working"] if message.steer else ["idle"]
        self.order(order)
        self.tell()

    def as_typed(self, text: str) -> str:
        """What to type, so that the program reads `text`."""
        return f"{text} " if self.state.watched and _UNFINISHED.search(text) else text

    def submit_key(self, text: str) -> str:
        return self.state.input.submit

    def interrupt(self) -> None:
        """An agent's message is interrupted once it is taken; before that, the key could quit."""
        state = self.state
        state.interrupting = state.running or state.message is not None
        order = records.Type("interrupt", keys=[state.input.interrupt])
        if state.watched and state.running:
            beside_draft = state.drafted and state.screen == "working"
            order.when = [*BUSY, "draft"] if beside_draft else BUSY
            self.order(order)
        elif not state.watched and state.interrupting:
            self.order(order)
            self.order(records.SetTimer("quiet", HEED))

    def reply(self, reply: Reply) -> None:
        """The screen raises no items."""

    def receive(self, line: Json) -> None:
        try:
            record = msgspec.convert(line, records.AnyRecord)
        except msgspec.ValidationError as error:
            raise Unknown(str(error)) from error
        self.on_record(record)
        self.tell()

    def on_record(self, record: records.AnyRecord) -> None:
        state = self.state
        match record:
            case records.Started() if state.watched:
                self.order(records.SetTimer("start", STARTING))
            case records.Started() | records.Timeout("start" | "unmatched"):
                state.unmatched = state.watched and state.screen is None
                self.be_ready()
            case records.Screen():
                state.drafted = record.state == "draft"
                if state.drafted and record.rule == "working":
                    record.state = "working"
                state.screen, state.rule = record.state, record.rule
                state.prompted |= record.state in ("idle", "draft")
                state.unmatched = False
                if record.state:
                    self.be_ready()
                else:
                    self.order(records.SetTimer("unmatched", UNMATCHED))
                self.on_screen(record)
            case records.Typed() if record.id == state.message:
                state.presses, state.cut = state.presses + record.whole, not record.whole
                self.on_typed(record.id)
            case records.Untyped() if record.id == state.message:
                state.message, state.interrupting = None, state.interrupting and state.running
                why = record.why
                self.report(
                    signals.Rejected(record.id, why) if why else signals.Returned(record.id)
                )
            case records.Timeout("quiet"):
                self.end("done", record.text)
            case records.Timeout() if record.id == state.message:
                self.on_no_uptake(record)
            case records.Exited(status=0):
                if state.message and state.presses:  # such as /exit
                    self.take()
                self.end("done", "" if state.watched else record.text)
            case records.Viewers():
                state.viewers = record.count

    def on_screen(self, screen: records.Screen) -> None:
        state = self.state
        submitted = state.presses or (state.cut and screen.state == "working")
        if screen.state in BUSY and state.message and submitted and not state.drafted:
            self.take()
        elif screen.state == "working" and state.prompted:
            self.begin()
        elif screen.state in ("idle", "draft"):
            self.end("done", self.answer_in(screen.text))

    def on_typed(self, message: str) -> None:
        if self.state.watched:
            return self.order(records.SetTimer(message, UPTAKE))
        self.order(records.SetTimer("quiet", QUIET, quiet=True))
        self.take()

    def on_no_uptake(self, timeout: records.Timeout) -> None:
        """A message was typed a while ago, and nothing has shown since that it was taken."""
        state, held = self.state, self.holds_message(timeout)
        if held and state.presses >= PRESSES:
            self.give_up(timeout.id, "the message was typed, but the program would not submit it")
        elif held:
            state.presses += 1
            self.order(records.Type("submit", keys=[state.input.submit], when=["draft"]))
        elif state.screen in ("idle", "draft", "working") and state.presses:
            self.take()
            if state.screen != "working":  # the turn was too quick to be seen
                self.end("done", self.answer_in(timeout.text))
        elif state.screen in ("idle", "draft"):
            self.give_up(timeout.id, TAKEN_OVER)
        if state.message:
            self.order(records.SetTimer(timeout.id, UPTAKE))

    def give_up(self, message: str, why: str) -> None:
        self.state.message, self.state.interrupting = None, False
        self.report(signals.Rejected(message, why))

    def holds_message(self, timeout: records.Timeout) -> bool:
        """Whether the composer still holds the message that was typed, and not a person's draft."""
        return self.state.drafted and not timeout.touched

    def activity(self) -> Activity:
        state = self.state
        free = state.message is None
        match state.screen:
            case "idle":
                return Activity("idle", "", free)
            case "draft":
                return Activity("idle", "there is a draft in its terminal", False)
            case "working":
                return Activity("working", "", free and state.running and not state.drafted)
            case None if state.watched:
                return Activity("unknown", NO_RULE if state.unmatched else "", False)
            case None:
                return Activity("unknown", "", free)
        return Activity(state.screen, state.rule, False)

    def order(self, order: records.Order) -> None:
        self.send(msgspec.to_builtins(order))

    def tell(self) -> None:
        if (activity := self.activity()) != self.state.told:
            self.state.told = activity
            self.report(activity)

    def be_ready(self) -> None:
        if not self.state.ready:
            self.state.ready = True
            self.report(signals.Ready())

    def take(self) -> None:
        """The message that was typed has been taken."""
        state = self.state
        assert state.message
        self._run(signals.Taken(state.message))
        state.message = None
        if state.interrupting:
            self.interrupt()

    def begin(self, typed: str | None = None) -> None:
        """The program is at work without a message from Roost, perhaps on what a person typed."""
        if typed or not self.state.running:
            self._run(signals.Began(typed))

    def end(
        self, status: Literal["done", "interrupted", "failed"], text: str | None, error: str = ""
    ) -> None:
        state = self.state
        if state.running:
            status = "interrupted" if state.interrupting else status
            limit = signals.Limit() if status == "failed" and _AT_LIMIT.match(error) else None
            self.report(signals.Ended(status, text, error, limit=limit, seen=bool(state.viewers)))
            state.running, state.interrupting = False, False

    def answer_in(self, text: str) -> str:
        if not self.state.answer:
            return text
        found = list(re.finditer(self.state.answer, text, re.MULTILINE))
        # A TUI indents the later lines of an answer, to go under its bullet.
        return inspect.cleandoc(found[-1][bool(found[-1].lastindex)] or "").strip() if found else ""

    def save(self) -> None:
        if self.state.unsaved:
            self.report(signals.Saved(self.state.unsaved))
            self.state.unsaved = None

    def _run(self, signal: signals.Signal) -> None:
        self.report(signal)
        self.state.running = True
        self.save()
