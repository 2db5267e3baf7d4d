"""Turns, items and subagents from hooks in Claude Code's format, which other agents have adopted.

Until a hook has been heard, the screen alone counts. From then on a turn begins with
UserPromptSubmit and has its outcome from Stop, and the screen tells what no hook does: that Esc
ended a turn, that a slash command is over, that a person answered a dialog. Hooks and the screen
race each other, so such a conclusion is drawn only once both have been still for a moment, which is
called *settling*.
"""

import json
import re
import zlib
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from roost.agents import signals
from roost.agents.adapter import Message, Reply, Unknown, parse
from roost.agents.api import Json, Request, Subagent, Text, ToolCall, ToolResult
from roost.agents.signals import Activity, Ask, Ended
from roost.agents.terminal import records
from roost.agents.terminal.adapter import UPTAKE, Terminal, TerminalState
from roost.agents.terminal.roster import Roster

SETTLE = 1.0  # seconds
PATIENCE = 6  # times UPTAKE, for the hook that proves a message taken
INTERRUPTS = 4  # presses: one may only leave vi's insert mode, or start a message that was queued
MISSES = 4  # until a dialog that was never seen counts as answered in a blink, rather than slow
MARK = 64  # letters and digits by which a message is known again, whatever was done to the rest
RESTING = ("idle", "draft")
DIALOGS = ("needs_approval", "needs_answer")
COMMAND = re.compile(r"/[\w:.-]+(\s|\Z)")


class Call(Struct):
    """A tool call without a result yet. A permission prompt names one only by its arguments."""

    checksum: int
    subagent: str | None


class Prompt(Struct):
    """A permission prompt that is in the inbox."""

    call: str | None
    subagent: str | None
    misses: int = 0  # how often things have settled without a dialog on the screen
    shown: bool = False  # whether the screen has had a dialog since it was asked


class HookedState(TerminalState, kw_only=True):
    heard: bool = False  # whether any hook has run
    conversation: str | None = None
    mark: str | None = None  # of the last message, until its hook has come
    command: bool = False  # whether that message is a slash command, which may have no hook
    touched: bool = True  # whether a person had typed since then, at the last hook
    waits: int = 0
    worked: bool = False  # whether the screen has shown work since that message
    run: str | None = None  # the agent's id for what it works on; None if no hook told of this turn
    joined: bool = False  # whether a prompt came in mid-run, and so may get a run of its own
    outcome: Ended | None = None  # from Stop, until the screen shows that the agent has stopped
    interrupts: int = 0
    changes: int = 0  # names the timer for settling, so that an overtaken one is known
    settled: bool = True
    calls: dict[str, Call] = {}
    prompts: dict[int, Prompt] = {}  # by the id of their hook
    roster: Roster = field(default_factory=Roster)


S = TypeVar("S", bound=HookedState)


class Hooked(Terminal[S], Generic[S]):
    State: type[S] = HookedState  # type: ignore[assignment]
    # The sources of a SessionStart whose conversation has a transcript before its first turn.
    RESUMABLE: ClassVar[tuple[str, ...]] = ("resume",)

    def deliver(self, message: Message) -> None:
        state = self.state
        if not state.message:
            state.mark, state.waits = _letters(message.text)[:MARK], 0
            state.command, state.worked = bool(COMMAND.match(message.text)), False
        super().deliver(message)

    def interrupt(self) -> None:
        self.state.interrupts = 1
        super().interrupt()
        self.stir()
        self.tell()

    def reply(self, reply: Reply) -> None:
        if self.state.prompts.pop(int(reply.key), None):
            output = {"hookEventName": "PermissionRequest", "decision": self.decision(reply)}
            answer = json.dumps({"hookSpecificOutput": output})
            self.order(records.AnswerHook(int(reply.key), answer))
            self.stir()
            self.tell()

    def on_record(self, record: records.AnyRecord) -> None:
        state = self.state
        match record:
            case records.Hook():
                self._hear(record)
            case records.HookGone() if record.id in state.prompts:
                self.withdraw([record.id])
            case records.Timeout() if record.id == f"settle {state.changes}":
                state.settled = True
                self.on_settled(record.text)
            case _:
                super().on_record(record)
                if isinstance(record, records.Screen | records.Viewers):
                    self.stir()

    def _hear(self, record: records.Hook) -> None:
        """A hook that waits gets an item or an answer, or a subagent would wait for ever."""
        state = self.state
        try:
            hook = parse(record.input.encode())
            state.heard, state.touched = True, record.touched
            self.on_hook(hook["hook_event_name"], hook, record)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            if record.waits:
                raise Unknown(f"malformed request: {error!r}") from error
            raise
        finally:
            if record.waits and record.id not in state.prompts:
                self.order(records.AnswerHook(record.id))
        if record.id in state.prompts or not hook.get("agent_id"):
            self.stir()

    def on_hook(self, event: str, hook: Json, record: records.Hook) -> None:
        state, subagent = self.state, hook.get("agent_id") or None
        answer = hook.get("last_assistant_message") or ""
        match event:
            case "SessionStart" if hook.get("source") in self.RESUMABLE and hook.get("session_id"):
                state.conversation, state.unsaved = hook["session_id"], None
                self.report(signals.Saved(hook["session_id"]))
            case "UserPromptSubmit" if not subagent:
                self.on_prompt(hook)
            case "PreToolUse":
                self.at_work(hook)
                state.calls[hook["tool_use_id"]] = Call(_checksum(hook), subagent)
                self.on_call(hook["tool_use_id"], hook, subagent)
            case "PostToolUse":
                self.close_call(hook.get("tool_use_id", ""), hook.get("tool_response"))
            case "PostToolUseFailure":
                self.close_call(hook.get("tool_use_id", ""), hook.get("error"), failed=True)
            case "PermissionRequest" if record.waits:
                self.at_work(hook)
                self._ask(hook, record.id, subagent)
            case "Stop" if not subagent:
                self.at_work(hook)
                self.report(*([Text(answer, f"hook {record.id}")] if answer else []))
                self.conclude(Ended("done", answer))
            case "StopFailure" if not subagent:
                self.at_work(hook)
                self.conclude(Ended("failed", error=answer or hook.get("error") or "no reason"))
            case "SubagentStart" if subagent:
                self.note(Subagent(subagent, "running", self.title(hook)), record.at)
            case "SubagentStop" if subagent:
                self.note(Subagent(subagent, "done", text=answer), record.at)

    def on_prompt(self, hook: Json) -> None:
        state, prompt = self.state, hook.get("prompt") or ""
        if state.running and state.run is not None:
            run = _run(hook)
            if run != state.run or (not run and state.outcome):
                self.finish("")
            else:
                state.joined = True
        typed = state.presses or state.cut
        expected = typed and (state.message or (state.running and state.run is None))
        if expected and state.mark is not None and self.is_message(prompt):
            state.mark = None
            if state.message:  # or else the screen showed it first
                self.take()
        else:
            self.begin(self.typed(prompt))
            state.worked = False  # whatever the screen showed was this turn's
        state.run, state.outcome = _run(hook), None
        self._name(hook)

    def at_work(self, hook: Json) -> None:
        """A hook shows the agent at work, perhaps after a Stop that another hook overruled."""
        if not hook.get("agent_id"):
            self.begin()
            self.state.run, self.state.outcome = _run(hook), None
            self._name(hook)
            super().save()

    def conclude(self, outcome: Ended) -> None:
        """The agent says that it is done. While the screen says otherwise, it may yet go on."""
        self.state.outcome = outcome
        if self._over():
            self.finish("")

    def _over(self) -> bool:
        """Beside a draft, the screen cannot tell the agent's work from its subagents'."""
        state = self.state
        busy = state.screen == "working" and not state.drafted
        return bool(state.outcome) and not state.joined and not busy

    def finish(self, screen: str) -> None:
        state = self.state
        outcome = state.outcome or self.unheard(screen)
        self._close(None)
        self.end(outcome.status, outcome.text, outcome.error)
        state.run, state.outcome, state.joined = None, None, False

    def unheard(self, screen: str) -> Ended:
        """How a turn ended for which no Stop came."""
        if self.state.run is None:
            return Ended("done", self.answer_in(screen))
        return Ended("interrupted")

    def on_screen(self, screen: records.Screen) -> None:
        self.state.worked |= screen.state == "working" and not self.state.running
        if not self.state.heard:
            super().on_screen(screen)
        elif self._over():
            self.finish(screen.text)

    def on_no_uptake(self, timeout: records.Timeout) -> None:
        state = self.state
        if not state.heard or self.holds_message(timeout):
            return super().on_no_uptake(timeout)
        state.waits += state.screen not in DIALOGS  # one may have come up in front of the composer
        overdue = state.waits >= PATIENCE and (state.screen == "working" or state.worked)
        if state.presses and (state.command or overdue):
            self.take()
            if state.run is None and state.screen != "working":
                self.finish(timeout.text)
        elif state.waits < PATIENCE:
            self.order(records.SetTimer(timeout.id, UPTAKE))
        else:
            state.message, state.interrupting = None, False
            why = "the message was typed, but the agent reported no such prompt"
            self.report(signals.Doubted(timeout.id, why))

    def stir(self) -> None:
        """Something changed. If a conclusion may follow, wait for things to settle."""
        state = self.state
        state.changes, state.settled = state.changes + 1, False
        for prompt in state.prompts.values():
            prompt.shown |= state.screen in DIALOGS
        if state.heard and (state.running or state.prompts or state.screen in DIALOGS):
            self.order(records.SetTimer(f"settle {state.changes}", SETTLE))

    def on_settled(self, screen: str) -> None:
        state = self.state
        if state.run is not None:
            super().save()
        if state.screen in ("idle", "working") and not state.drafted:
            self._miss_dialogs()
        if not state.running:
            return
        if state.screen in RESTING or (state.run is None and state.screen != "working"):
            self.finish(screen)
        elif state.interrupting and state.interrupts < INTERRUPTS:
            state.interrupts += 1
            super().interrupt()
            self.stir()

    def _miss_dialogs(self) -> None:
        """Yes in a dialog leaves its hook running. A background subagent's dialog does not come up
        at all until the hook has ended, which it must for a person who is there."""
        for id, prompt in list(self.state.prompts.items()):
            prompt.misses += 1
            if self.state.viewers if prompt.subagent else prompt.shown or prompt.misses >= MISSES:
                self.withdraw([id])
            elif not prompt.subagent:
                self.stir()

    def activity(self) -> Activity:
        state, seen = self.state, super().activity()
        if not state.heard:
            return seen
        if state.screen in DIALOGS and (state.prompts or not state.settled):
            # The item speaks for a dialog, be it on its way, open, or just answered.
            if state.running or state.roster.titles:
                return Activity("working", "", False)
        elif state.running and seen.state in ("idle", "unknown"):
            return Activity("working", "", False)
        return seen

    def save(self) -> None:
        """With hooks, that waits for a sign that the prompt has reached the transcript."""
        if not self.state.heard:
            super().save()

    def note(self, change: Subagent, at: int) -> None:
        for news in self.state.roster.note(change, at):
            self.announce(news)

    def announce(self, change: Subagent) -> None:
        if change.status != "running":
            self._close(change.id)
        self.report(change)

    def close_call(self, id: str, response: Any, failed: bool = False) -> None:
        if call := self.state.calls.pop(id, None):
            self.withdraw([hook for hook, one in self.state.prompts.items() if one.call == id])
            self.on_result(id, response, failed, call.subagent)

    def withdraw(self, hooks: list[int]) -> None:
        for id in hooks:
            del self.state.prompts[id]
            self.order(records.AnswerHook(id))
            self.report(signals.Withdraw(str(id)))
            self.stir()

    # What differs from agent to agent.

    def is_message(self, prompt: str) -> bool:
        """Whether this prompt is the message that Roost typed.

        A TUI may rewrite it, as by making an image of a path; but it can be nobody else's, if
        nobody else has typed and the agent has no prompts waiting.
        """
        state = self.state
        alone = bool(prompt) and not state.touched and state.run is None
        return alone or (state.mark or "") in _letters(prompt)

    def typed(self, prompt: str) -> str | None:
        """What a person typed to make this prompt, or None if the agent prompted itself."""
        return prompt

    def title(self, hook: Json) -> str:
        """A subagent's, as it starts."""
        return str(hook.get("agent_type") or "")

    def on_call(self, id: str, hook: Json, subagent: str | None) -> None:
        given = hook.get("tool_input")
        self.report(ToolCall(id, hook["tool_name"], given, _command(hook), subagent=subagent))

    def on_result(self, id: str, response: Any, failed: bool, subagent: str | None) -> None:
        self.report(ToolResult(id, as_text(response), failed, subagent))

    def ask(self, key: str, hook: Json) -> Ask:
        if hook["tool_name"].lower() == "bash" and (command := _command(hook)):
            request = Request(
                kind="approval", title="Run a command", text=command, format="command"
            )
            if directory := hook["tool_input"].get("workdir"):
                request.note = f"In {directory}."
        else:
            title, text = f"Use {hook['tool_name']}", as_text(hook.get("tool_input"))
            request = Request(kind="approval", title=title, text=text)
        return Ask(key, request)

    def decision(self, reply: Reply) -> Json:
        if reply.answer.decision == "deny":
            return {"behavior": "deny", "message": reply.answer.reason}
        return {"behavior": "allow"}

    def _ask(self, hook: Json, id: int, subagent: str | None) -> None:
        state, wanted = self.state, Call(_checksum(hook), subagent)
        asked = {prompt.call for prompt in state.prompts.values()}
        calls = (id for id, call in state.calls.items() if call == wanted and id not in asked)
        self.report(self.ask(str(id), hook))
        state.prompts[id] = Prompt(next(calls, None), subagent)

    def _close(self, subagent: str | None) -> None:
        """The agent, or that subagent, has stopped: nothing of its is still going on."""
        state = self.state
        for id in [id for id, call in state.calls.items() if call.subagent == subagent]:
            self.close_call(id, "It did not finish.", failed=True)
        self.withdraw([id for id, one in state.prompts.items() if one.subagent == subagent])

    def _name(self, hook: Json) -> None:
        """The id is read from every turn, because `/clear` changes it."""
        state, id = self.state, hook.get("session_id")
        if id and id != state.conversation:
            state.conversation = state.unsaved = id


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)


def _command(hook: Json) -> str:
    match hook.get("tool_input"):
        case {"command": str(command)}:
            return command
    return ""


def _run(hook: Json) -> str:
    return str(hook.get("prompt_id") or hook.get("turn_id") or "")


def _checksum(hook: Json) -> int:
    call = [hook.get("tool_name"), hook.get("tool_input")]
    return zlib.crc32(msgspec.json.encode(call, order="sorted"))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)
