"""Codex in its own TUI: starting it, typing into it, and what its hooks add to the usual ones."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import structs

from roost.agents.adapter import Launch, Message, Process, parse, unsupported
from roost.agents.api import Compacted, Json, Notice, Spent, Subagent, ToolCall, ToolResult
from roost.agents.codex import command_line, dialogs, items, screen, settings, slash
from roost.agents.codex.answering import Answering, TuiState
from roost.agents.codex.state import Tokens
from roost.agents.codex.turns import explain
from roost.agents.signals import Activity, Carry, Ended, Ready, Returned
from roost.agents.terminal import arguments, records
from roost.agents.terminal.adapter import TAKEN_OVER, UPTAKE
from roost.agents.terminal.hooked import PATIENCE, RESTING, as_text

CLEAR = "\x03"  # empties the composer, and would begin to quit if it were empty
# Submits a command. Enter would have it refused while MCP servers start, which nothing shows.
QUEUE = "\t"
QUESTION = ("PreToolUse", "request_user_input")
SIGNS_OF_WORK = ("UserPromptSubmit", "PreToolUse", "PostModelRequest")


class CodexTerminal(Answering):
    @classmethod
    def process(cls, launch: Launch, command: list[str], environment: Mapping[str, str]) -> Process:
        options = launch.options
        rest = structs.replace(options, plan=False, fast=None)
        words = arguments.for_launch(structs.replace(launch, options=rest))
        opens = command_line.opens_tui(words)
        if options.plan and (not opens or command_line.has_prompt(words)):
            instead = "Codex has no option for it, so Roost types /plan first. Use `roost send`."
            raise unsupported(launch.agent, "--plan with a prompt or a subcommand", instead)
        if not opens:
            return Process([*command, *words])
        command_line.require_fit(launch.agent, words, "terminal")
        tier = (
            [] if options.fast is None else ["-c", f"service_tier={settings.TIERS[options.fast]}"]
        )
        server = command_line.server_settings(launch.tools)
        return Process(command_line.with_hooks(command, words, launch.denied, *tier, *server))

    @classmethod
    def initial(cls, launch: Launch) -> TuiState:
        state, carried = super().initial(launch), launch.carried
        state.unsaved = state.unsaved or command_line.resumed(launch.options.arguments)
        state.conversation = state.unsaved
        state.model, state.planning = launch.options.model, carried.get("planning")
        state.to_plan = carried.get("planning", launch.options.plan)
        if launch.conversation:
            state.tokens = msgspec.convert(carried.get("tokens"), Tokens | None)
        return state

    def be_ready(self) -> None:
        if not self.state.ready:
            self.state.ready = True
            self.report(Ready(self.state.model))

    def activity(self) -> Activity:
        state, seen = self.state, super().activity()
        typing = state.message or state.to_plan
        return Activity("working", "", False) if typing and seen.state == "idle" else seen

    # Typing.

    def deliver(self, message: Message) -> None:
        state, command = self.state, slash.is_command(message.text)
        if state.message or state.remark or (command and state.running):
            return self.report(Returned(message.id))
        super().deliver(message)
        state.command, state.composed = command, screen.composed(self.as_typed(message.text))

    def as_typed(self, text: str) -> str:
        return dialogs.as_text(text)[slash.is_command(text) :]

    def submit_key(self, text: str) -> str:
        return QUEUE if slash.is_command(text) else super().submit_key(text)

    def is_message(self, prompt: str) -> bool:
        """A command such as /init makes a prompt of its own."""
        return self.state.running if self.state.command else super().is_message(prompt)

    def on_typed(self, message: str) -> None:
        """Most commands run no hook, and some end the process."""
        if self.state.command and self.state.presses:
            self.take()
            self.order(records.SetTimer("command", UPTAKE))
        else:
            super().on_typed(message)

    def holds_message(self, timeout: records.Timeout) -> bool:
        return self.state.drafted and screen.composer(timeout.text) == self.state.composed

    def on_no_uptake(self, timeout: records.Timeout) -> None:
        state, ours = self.state, self.holds_message(timeout)
        # A steer waits for the running tool to finish, and a first prompt for Codex to start.
        queued = state.heard and state.running
        echoed = state.screen == "idle" and screen.last_words(timeout.text)[0] == "›"
        if state.presses and not ours and (queued or (echoed and state.waits < PATIENCE)):
            state.waits += not queued
            return self.order(records.SetTimer(timeout.id, UPTAKE))
        if not state.presses and not ours and state.screen in RESTING:
            return self.give_up(timeout.id, TAKEN_OVER)
        if state.screen == "idle" and not state.heard:
            self.take()  # the turn was too quick to be seen
            return self.finish(timeout.text)
        super().on_no_uptake(timeout)

    def interrupt(self) -> None:
        if self.state.roster.titles and not self.state.running and not self.state.message:
            self.report(Notice("Codex's TUI has no key that stops subagents. Ask Codex to."))
        super().interrupt()

    def on_record(self, record: records.AnyRecord) -> None:
        state = self.state
        match record:
            case records.Typed("plan"):
                state.to_plan = False
                self._carry(planning=True)
            case records.Timeout("command"):
                over = state.run is None and state.screen != "working"
                if over and state.command and state.running and not state.message:
                    self.finish(record.text)
            case records.Untyped("remark"):
                state.remarking = False
                self.stir()
            case records.Timeout("remark"):
                if state.remarking:
                    self._forget_remark()
                    self.stir()
            case _:
                super().on_record(record)

    def on_screen(self, seen: records.Screen) -> None:
        state = self.state
        if seen.state == "idle":
            self._on_idle(screen.planning(seen.text))
        elif state.drafted and not state.running:
            return  # Codex also offers to queue a draft while its MCP servers start
        if state.heard or not state.running or seen.state not in RESTING:
            super().on_screen(seen)
        elif not state.command:
            self.finish(seen.text)
        else:
            self.order(records.SetTimer("command", UPTAKE))

    def _on_idle(self, planning: bool) -> None:
        state = self.state
        self.save()  # hooks name a resumed conversation only with its next prompt
        if state.to_plan and not planning:
            self.order(records.Type("plan", "/plan ", [QUEUE], ["idle"], pause=state.input.pause))
        elif planning or state.planning:
            state.to_plan = False
            self._carry(planning)

    # Turns.

    def on_hook(self, event: str, hook: Json, record: records.Hook) -> None:
        state, subagent = self.state, hook.get("agent_id")
        # One TUI can run several conversations. The session's is the one that was last prompted.
        aside = state.conversation not in (None, hook.get("session_id"))
        over = hook.get("turn_id") == state.aborted
        if subagent in state.roster.starts and event in SIGNS_OF_WORK:
            state.doubts.pop(subagent, None)
            if hook.get("status") != "cancelled":
                self.note(Subagent(subagent, "running"), record.at)
        if event == "PermissionRequest" or (event, hook.get("tool_name")) == QUESTION:
            self.expect(hook, record.id)
        match event:
            case "SessionStart":
                if hook.get("source") in ("startup", "clear"):
                    state.tokens = Tokens()
                elif aside:
                    state.tokens = None
            case "PostModelRequest":
                self._on_response(hook, subagent, main=not (subagent or aside))
            case "PostCompact" if not (subagent or aside):
                self.report(Compacted())
            case "Interrupt" if not aside and state.run in (None, hook["turn_id"]):
                state.aborted = hook["turn_id"]
                if state.running:
                    self.at_work(hook)
                    self.conclude(Ended("interrupted"))
            case "PostToolUse":
                self.went_ahead(hook)
                self._after_tool(hook, record.at)
            case "PreToolUse" | "Stop" if aside or over or "parent_tool_use_id" in hook:
                pass
            case _:
                super().on_hook(event, hook, record)

    def on_prompt(self, hook: Json) -> None:
        state = self.state
        state.error = ""
        if state.remarking and dialogs.squeezed(state.remark) in dialogs.squeezed(hook["prompt"]):
            state.remark, state.remarking = "", False
            self.at_work(hook)
            return self.interrupt() if state.interrupting else None
        if hook.get("turn_id") != state.run:
            self._forget_remark()
        super().on_prompt(hook)
        state.joined = False  # a prompt that joins a turn never gets one of its own
        if hook.get("model") not in (None, state.model) and not state.command:
            state.model = hook["model"]
            self.report(Ready(state.model))

    def _on_response(self, hook: Json, subagent: str | None, main: bool) -> None:
        """Codex tries a failed request again, and runs no hook when it gives up."""
        state, usage = self.state, hook.get("token_usage")
        error = explain({"message": hook["error"]}) if hook.get("error") else ""
        main &= hook["thread_id"] == hook["session_id"]
        answering = main and hook["kind"] == "sampling"
        if subagent and error:
            self.doubt(Subagent(subagent, "failed", text=error))
        elif answering and state.running and hook["status"] != "cancelled":
            state.error = error
            self.at_work(hook)
        if not usage:
            return
        new = [usage[key] for key in ("input_tokens", "output_tokens", "cached_input_tokens")]
        spent = Spent(*new)
        spent.context_used = usage["total_tokens"] if answering else None
        self.report(spent)
        if main and state.tokens:
            state.tokens = Tokens(*map(sum, zip(structs.astuple(state.tokens), new, strict=True)))
            self._carry(state.planning)

    def _carry(self, planning: bool | None) -> None:
        """The facts that a structured session goes on from."""
        state = self.state
        state.planning = planning
        facts = {"tokens": msgspec.to_builtins(state.tokens)}
        self.report(Carry(facts | ({} if planning is None else {"planning": planning})))

    def finish(self, shown: str) -> None:
        state = self.state
        self.drop_all(None)
        if state.remark and not state.interrupting and not (state.drafted and not state.remarking):
            return self._say_remark()
        self._forget_remark()
        # Esc makes Codex begin a turn with a steer that it had not read. That is to end too.
        again = state.interrupting and state.message is not None
        super().finish(shown)
        state.interrupting, state.error = again, ""
        if state.command and not state.message:
            state.command, state.mark = False, None

    def _say_remark(self) -> None:
        state = self.state
        if state.screen == "idle" and not state.remarking:
            state.remarking, keys = True, [state.input.submit]
            text = dialogs.as_text(state.remark)
            self.order(records.Type("remark", text, keys, ["idle"], pause=state.input.pause))
            self.order(records.SetTimer("remark", PATIENCE * UPTAKE))

    def _forget_remark(self) -> None:
        state = self.state
        if state.remark:
            self.report(Notice(f"The turn ended before Codex was told: {state.remark}"))
        state.remark, state.remarking = "", False

    def unheard(self, shown: str) -> Ended:
        state = self.state
        if state.error:
            return Ended("failed", error=state.error)
        if state.command and not state.message:
            if screen.composer(shown) == state.composed:
                return self._refused(shown)
            if said := screen.unrecognized(shown, state.composed):  # it was queued first
                return Ended("failed", error=said)
        if state.screen not in RESTING or (state.command and state.run is None):
            return Ended("done", "")  # the last words on the screen are not this turn's
        return screen.outcome(shown)

    def _refused(self, shown: str) -> Ended:
        """A command is still in the composer, where it would hold up every message."""
        said = screen.last_words(shown)[1]
        if slash.split(screen.bottom(shown)[2:])[0] not in re.findall(r"'/([\w:-]+)", said):
            return Ended("failed", error="Codex did not take the command; look at its screen")
        self.order(records.Type("clear", "", [CLEAR], ["draft"], screen.bottom(shown)))
        return Ended("failed", error=said)

    def answer_in(self, text: str) -> str:
        return screen.outcome(text).text or ""

    # Tools.

    def on_call(self, id: str, hook: Json, subagent: str | None) -> None:
        tool, given = hook["tool_name"], hook["tool_input"]
        about = given["command"] if tool in ("Bash", "apply_patch") else items.worded(given)
        diff = about if tool == "apply_patch" else ""
        about = ", ".join(dialogs.patched(diff)) or about
        name = dialogs.tool_name(tool)
        self.report(ToolCall(id, name, given, items.summary(about), diff, subagent))

    def on_result(self, id: str, response: Any, failed: bool, subagent: str | None) -> None:
        match response:
            case {"content": list(parts)}:
                failed, response = bool(response.get("isError")), items.content(parts)
        self.report(ToolResult(id, as_text(response), failed, subagent))

    def _after_tool(self, hook: Json, at: int) -> None:
        """A patch in a shell command has hooks of its own, and ends that command."""
        roster, given, response = self.state.roster, hook["tool_input"], hook.get("tool_response")
        self.close_call(hook.get("parent_tool_use_id") or hook["tool_use_id"], response)
        if hook["tool_name"].endswith("close_agent") and given.get("target") in roster.titles:
            self.note(Subagent(given["target"], "interrupted"), at)
        elif hook["tool_name"].endswith("spawn_agent"):
            # Reported now, or the parent's turn could end before its subagent's had begun.
            with contextlib.suppress(ValueError, KeyError):
                id = parse(as_text(response).encode())["agent_id"]
                if id not in roster.starts | roster.stops:
                    self.note(Subagent(id, "running", items.summary(given["message"])), at)
