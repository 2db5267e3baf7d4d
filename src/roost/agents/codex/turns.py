"""Turns: beginning, steering, interrupting and ending them, for the thread and its subagents."""

import contextlib
from collections.abc import Sequence
from typing import Literal

import msgspec

from roost.agents import attachments
from roost.agents.adapter import Message
from roost.agents.api import Answer, Attachment, Json, Notice, Subagent
from roost.agents.codex import asks, limits, slash
from roost.agents.codex.state import CodexState, Thread
from roost.agents.jsonrpc import Call, RpcAdapter
from roost.agents.signals import (
    Ask,
    Began,
    Carry,
    Ended,
    Limit,
    Rejected,
    Returned,
    Saved,
    Taken,
    Withdraw,
)

Outcome = Literal["done", "interrupted", "failed"]
Files = Sequence[Attachment]
OUTCOMES: dict[str, Outcome] = {"completed": "done", "interrupted": "interrupted"}
OPENERS = ("turn/start", "review/start", "thread/compact/start")
# A subagent that has finished can be given more work, and news of its start can trail its end.
REMEMBERED_SUBAGENTS = 16


class Turns(RpcAdapter[CodexState]):
    def deliver(self, message: Message) -> None:
        state = self.state
        name, rest = slash.split(message.text)
        text = slash.prompt(message.text, state.skills)
        if state.running or state.opening:
            self._join(message, text, is_command=name in slash.COMMANDS)
            return
        state.opening, state.unkept, state.schema = message.id, message.id, message.schema
        if name == "compact":
            self.call("thread/compact/start", {"threadId": state.thread}, message.id)
        elif name == "review":
            review = {"threadId": state.thread, "target": slash.review_target(rest)}
            self.call("review/start", review, message.id)
        elif name == "plan" and rest:
            self._switch(planning=True)
            self._start(rest, message.id, message.attachments)
        elif name == "plan":
            self._switch(planning=not state.planning)
            self.take(message.id)
            self.report(Notice(f"Plan mode is {'on' if state.planning else 'off'}."))
            self._end("done")
        else:
            self._start(text, message.id, message.attachments)

    def _join(self, message: Message, text: str, is_command: bool) -> None:
        """Only plain text can join a turn, and it cannot change the turn's schema."""
        state = self.state
        fits = message.steer and not is_command and message.schema in (None, state.schema)
        if fits and state.plan_key:
            self._withdraw_plan()
            state.opening, state.plan = message.id, ""
            self._start(text, message.id, message.attachments)
        elif fits and state.steerable and not state.main.stopping:
            state.steers.append(message.id)
            self._steer(state.thread, state.steerable, text, message.id, message.attachments)
        else:
            self.report(Returned(message.id))

    def _start(self, text: str, message: str = "", files: Files = ()) -> None:
        """Begin a Codex turn. With no `message`, it continues the Roost turn."""
        state = self.state
        params = {**_input(state.thread, text, message, files), "outputSchema": state.schema}
        if state.planning is not None:
            params["collaborationMode"] = {
                "mode": "plan" if state.planning else "default",
                "settings": {"model": state.model, "reasoning_effort": state.effort},
            }
        self.call("turn/start", params, message)

    def _steer(self, thread: str, turn: str, text: str, id: str = "", files: Files = ()) -> None:
        self.call("turn/steer", {**_input(thread, text, id, files), "expectedTurnId": turn}, id)

    def remark(self, thread: str, key: str, text: str) -> None:
        """Tell the model something that is part of an answer, and no message of its own."""
        state = self.state
        if thread == state.thread and state.steerable:
            state.remarks[f"remark-{key}"] = text
            self._steer(thread, state.steerable, text, f"remark-{key}")
        elif thread in state.subagents and (turn := state.subagents[thread].turn):
            self._steer(thread, turn, text)
        else:
            self.report(_unheard(text))

    def take(self, id: str | None) -> None:
        """Codex has shown that it has this input.

        Accepting a steer shows nothing: it is dropped if the turn is interrupted first.
        """
        state = self.state
        state.remarks.pop(id or "", None)
        if id in state.steers:
            state.steers.remove(id)
        elif id and id == state.opening:
            state.opening = None
        else:
            return
        state.running = True
        self.report(Taken(id))

    def opened(self, call: Call, result: Json) -> None:
        state, turn = self.state, (result.get("turn") or {}).get("id")
        self.take(call.about)
        if turn and turn == state.ended:
            if state.running and not (state.main.turn or state.plan_key or self._starting()):
                # The message joined a turn whose end overtook this response.
                self._end("interrupted" if state.main.stopping else "done")
        elif state.running:
            state.steerable = turn or state.steerable

    def not_opened(self, call: Call, why: str) -> None:
        state = self.state
        if call.about == state.opening:
            state.opening = None
            self.report(Rejected(call.about, why))
        if state.running and not (state.main.turn or state.plan_key):
            self._end("failed", why)
        state.main.stopping &= state.running

    def not_steered(self, call: Call, why: str) -> None:
        if call.about in self.state.steers:
            self.state.steers.remove(call.about)
            self.report(Returned(call.about))
        elif not call.about:
            self.report(Notice(f"The subagent was not told your reason: {why}"))

    def _starting(self) -> bool:
        """Whether a further Codex turn has been asked for."""
        return any(call.method in OPENERS for call in self.state.calls.values())

    def ensure_running(self) -> None:
        if not self.state.running:
            self.state.running = True
            self.report(Began())

    def ensure_saved(self) -> None:
        if not self.state.saved:
            self.state.saved = True
            self.report(Saved(self.state.thread))

    def turn_started(self, id: str, turn: str) -> None:
        state = self.state
        if id == state.thread:
            thread = state.main
            state.steerable = turn
            self._withdraw_plan()  # asked again when this turn is over
            if not state.opening:  # otherwise, the next lines say whose turn this is
                self.ensure_running()
        else:
            thread = self.subagent_working(id)
        thread.turn = turn
        if thread.stopping:
            self._stop(id, thread)

    def turn_completed(self, id: str, turn: Json) -> None:
        state = self.state
        thread = state.main if id == state.thread else state.subagents.get(id, Thread())
        outcome = OUTCOMES.get(turn["status"], "failed")
        error = explain(turn["error"]) if turn.get("error") else ""
        thread.turn = None
        if thread.stopping:  # an interrupt leaves the running command alive
            self.call("thread/backgroundTerminals/clean", {"threadId": id})
        if id != state.thread:
            said = [item["text"] for item in turn["items"] if item["type"] == "agentMessage"]
            self.subagent_ended(id, outcome, error or "".join(said[-1:]))
            return
        self.ensure_running()
        state.steerable, state.ended, state.streamed = None, turn["id"], {}
        if outcome == "interrupted" and state.steers:
            self.report(*map(Taken, state.steers))
            self.report(Notice("Codex was interrupted before it read what you steered in."))
        else:
            self.report(*map(Returned, state.steers))
        state.steers = []
        if (turn.get("error") or {}).get(
            "codexErrorInfo"
        ) == limits.REACHED and not thread.stopping:
            # A review or a compaction leaves no message, nor does a turn that had to compact first.
            self._end("failed", error, Limit(state.full_until, kept=not state.unkept))
        elif outcome != "done" or thread.stopping:
            self._end(outcome, error)
        elif state.remarks:
            self._start("\n\n".join(state.remarks.values()))
            state.remarks = {}
        elif state.plan and not state.read_only and not self._starting():
            state.plan_key = f"plan-{turn['id']}"
            handle = msgspec.to_builtins(asks.Handle("plan"))
            self.report(Ask(state.plan_key, asks.plan(state.plan), handle))
        else:
            self._end("done")

    def _end(self, outcome: Outcome, error: str = "", limit: Limit | None = None) -> None:
        state = self.state
        self._withdraw_plan()
        self.report(*map(_unheard, state.remarks.values()), *map(Withdraw, state.questions))
        if state.questions and outcome == "done":
            self.report(Notice("Codex did not wait for an answer. Send one as a message."))
        self.report(*map(Returned, state.steers))
        self._carry()
        self.report(Ended(outcome, error=error, limit=limit))
        state.running, state.steerable, state.plan = False, None, ""
        state.remarks, state.questions, state.steers = {}, [], []
        if not state.opening:
            state.main.stopping, state.schema, state.unkept = False, None, None
        if not any(thread.working for thread in state.subagents.values()):
            state.edits = {}

    def decide_plan(self, key: str, answer: Answer) -> None:
        if key != self.state.plan_key:
            return
        self.state.plan_key, self.state.plan = None, ""
        if answer.decision != "deny":
            self._switch(planning=False)
            self._start("I approve the plan. Carry it out.")
        elif answer.reason:
            self._start(f"I declined the plan: {answer.reason}")
        else:
            self._end("done")

    def _withdraw_plan(self) -> None:
        if self.state.plan_key:
            self.report(Withdraw(self.state.plan_key))
            self.state.plan_key = None

    def _switch(self, planning: bool) -> None:
        self.state.planning, self.state.switched = planning, True
        self._carry()

    def _carry(self) -> None:
        state = self.state
        facts = {"tokens": msgspec.to_builtins(state.main.tokens or state.inherited)}
        self.report(Carry(facts | ({"planning": state.planning} if state.switched else {})))

    def interrupt(self) -> None:
        state = self.state
        if state.plan_key:
            self._end("interrupted")
        elif state.running or state.opening:
            self._stop(state.thread, state.main)
        for id, thread in state.subagents.items():
            if thread.working:
                self._stop(id, thread)

    def _stop(self, id: str, thread: Thread) -> None:
        thread.stopping = True
        if thread.turn:
            self.call("turn/interrupt", {"threadId": id, "turnId": thread.turn})

    def subagent_spawned(self, id: str, title: str, parent: Thread) -> None:
        """Reported now, or the parent's turn could end before its subagent's had begun."""
        known = id in self.state.subagents
        thread = self.state.subagents.setdefault(id, Thread())
        thread.title = title
        if not known:
            self.subagent_working(id)
        if parent.stopping and thread.working and not thread.stopping:
            self._stop(id, thread)

    def subagent_working(self, id: str) -> Thread:
        thread = self.state.subagents.setdefault(id, Thread())
        if not thread.working:
            thread.working, thread.stopping = True, self.state.main.stopping
            self.report(Subagent(id, "running", thread.title))
        return thread

    def subagent_ended(self, id: str, outcome: Outcome, text: str = "") -> None:
        subagents = self.state.subagents
        if id in subagents and (thread := subagents[id]).working:
            thread.working, thread.stopping, thread.turn = False, False, None
            subagents[id] = subagents.pop(id)  # the last to end is the last to be forgotten
            self.report(Subagent(id, outcome, thread.title, text))
        finished = [id for id, thread in subagents.items() if not thread.working]
        for old in finished[:-REMEMBERED_SUBAGENTS]:
            del subagents[old]


def explain(error: Json) -> str:
    """An error in words. Codex passes on a provider's JSON body as it came."""
    message: str = error["message"]
    with contextlib.suppress(msgspec.DecodeError, LookupError, TypeError):
        message = msgspec.json.decode(message)["error"]["message"] or message
    details = error.get("additionalDetails")
    return f"{message} ({details})" if details else message


def _input(thread: str, text: str, id: str, files: Files) -> Json:
    content: list[Json] = [
        {"type": "localImage", "path": file.path}
        if file.is_image
        else {"type": "text", "text": attachments.labelled(file)}
        for file in files
    ]
    content.append({"type": "text", "text": text})
    return {"threadId": thread, "input": content, "clientUserMessageId": id or None}


def _unheard(text: str) -> Notice:
    return Notice(f"The turn ended before Codex was told: {text}")
