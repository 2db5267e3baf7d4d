"""The notifications that Codex streams, as events."""

from typing import Literal

import msgspec

from roost.agents.adapter import Unknown
from roost.agents.api import Compacted, Json, Notice, Plan, PlanStep, Reasoning, Spent, Text
from roost.agents.codex import asks, items, limits
from roost.agents.codex.state import Thread, Tokens
from roost.agents.codex.turns import Turns, explain
from roost.agents.signals import Ask, Windows, Withdraw

DELTAS: dict[str, type[Text | Reasoning]] = {
    "item/agentMessage/delta": Text,
    "item/plan/delta": Text,
    "item/reasoning/summaryTextDelta": Reasoning,
    "item/reasoning/textDelta": Reasoning,
}
STEP_STATUS: dict[str, Literal["running", "done"]] = {
    "inProgress": "running",
    "in_progress": "running",
    "completed": "done",
}
# Codex is asked not to send these. They repeat what items say, or serve a screen of its own.
UNWANTED = (
    "account/updated",
    "app/list/updated",
    "hook/started",
    "item/autoApprovalReview/completed",
    "item/autoApprovalReview/started",
    "item/commandExecution/outputDelta",
    "item/commandExecution/terminalInteraction",
    "item/fileChange/outputDelta",
    "item/fileChange/patchUpdated",
    "item/mcpToolCall/progress",
    "model/safetyBuffering/updated",
    "remoteControl/status/changed",
    "thread/compacted",
    "thread/goal/cleared",
    "thread/goal/updated",
    "thread/name/updated",
    "thread/queue/changed",
    "thread/readState/changed",
    "thread/settings/updated",
    "thread/started",
    "turn/diff/updated",
    "turn/moderationMetadata",
)
SILENT_ITEMS = ("enteredReviewMode", "exitedReviewMode", "functionCallOutput", "hookPrompt")
OTHER_ITEMS = ("userMessage", "agentMessage", "plan", "reasoning", "contextCompaction")


class Stream(Turns):
    def on_notification(self, method: str, params: Json) -> None:
        state = self.state
        thread = params.get("threadId") or state.thread
        ours = thread == state.thread
        match method:
            case _ if method in DELTAS:
                if ours:
                    self._write(DELTAS[method], params["itemId"], params["delta"])
            case "item/reasoning/summaryPartAdded":
                if ours and params["itemId"] in state.streamed:
                    self._write(Reasoning, params["itemId"], "\n\n")
            case "item/started" | "item/completed":
                self._item(thread, params["item"], done=method == "item/completed")
            case "turn/started":
                self.turn_started(thread, params["turn"]["id"])
            case "turn/completed":
                self.turn_completed(thread, params["turn"])
            case "turn/plan/updated":
                if ours:
                    self.report(Plan([plan_step(step) for step in params["plan"]]))
            case "thread/tokenUsage/updated":
                self._count(self._thread(thread), params["tokenUsage"], ours)
            case "account/rateLimits/updated":
                windows = limits.of_snapshot(params["rateLimits"])
                full = (one.resets for one in windows if one.used >= 100 and one.resets)
                state.full_until = max(full, default=None)
                self.report(Windows(windows))
            case "serverRequest/resolved":
                self.report(Withdraw(str(params["requestId"])))
            case "thread/closed":
                self.subagent_ended(thread, "interrupted")
            case "thread/status/changed":
                if params["status"]["type"] == "notLoaded":
                    self.subagent_ended(thread, "interrupted")
            case "skills/changed":
                self.call("skills/list", {})
            case "warning":
                if params["message"] != state.warning:
                    state.warning = params["message"]
                    self.report(Notice(state.warning))
            case _ if method not in UNWANTED and (text := _notice(method, params)):
                self.report(Notice(text))

    def _thread(self, id: str) -> Thread:
        state = self.state
        return state.main if id == state.thread else state.subagents.get(id, Thread())

    def _write(self, kind: type[Text | Reasoning], item: str, text: str) -> None:
        state = self.state
        if text and (state.running or state.main.turn):
            self.ensure_running()
            state.streamed[item] = state.streamed.get(item, 0) + len(text)
            self.report(kind(text, item))

    def _item(self, thread: str, item: Json, done: bool) -> None:
        state, kind = self.state, item["type"]
        ours = thread == state.thread
        if ours and kind == "userMessage":
            self.take(item.get("clientId"))
            state.unkept = None if item.get("clientId") == state.unkept else state.unkept
        if ours and state.main.turn:
            self.ensure_running()
        if ours and done:  # the first item of a thread is what makes Codex write its transcript
            self.ensure_saved()
        if kind in items.TOOLS:
            self._tool(thread, item, done)
        elif kind == "subAgentActivity":
            if item["kind"] == "started":
                name = item["agentPath"].rpartition("/")[2]
                self.subagent_spawned(item["agentThreadId"], name, self._thread(thread))
        elif kind not in (*OTHER_ITEMS, *SILENT_ITEMS):
            raise Unknown(f"unknown item {kind}")
        elif ours and done:
            self._finished(item)

    def _tool(self, thread: str, item: Json, done: bool) -> None:
        subagent = None if thread == self.state.thread else thread
        if not done:
            self.report(items.call(item, subagent))
            if item["type"] == "fileChange":
                self.state.edits[item["id"]] = items.edit(item["changes"])
            return
        self.state.edits.pop(item["id"], None)
        self.report(items.result(item, subagent))
        if item["type"] == "collabAgentToolCall" and item["tool"] == "spawnAgent":
            title = items.summary(item.get("prompt") or "")
            for id in item["receiverThreadIds"] if item["status"] == "completed" else []:
                self.subagent_spawned(id, title, self._thread(thread))

    def _finished(self, item: Json) -> None:
        state, id = self.state, item["id"]
        match item["type"]:
            case "agentMessage" | "plan":
                self._write(Text, id, item["text"][state.streamed.get(id, 0) :])
            case "reasoning" if id not in state.streamed:
                parts = item.get("summary") or item.get("content") or []
                self._write(Reasoning, id, "\n\n".join(parts))
            case "contextCompaction":
                self.report(Compacted())
        state.streamed.pop(id, None)
        if item["type"] == "plan" and state.running:
            state.plan = item["text"]
        if item.get("questions") and state.running:
            request = asks.open_questions(item["questions"])
            labels = {field.key: field.label for field in request.fields}
            handle = asks.Handle("open question", thread=state.thread, subject=labels)
            state.questions.append(id)
            self.report(Ask(id, request, msgspec.to_builtins(handle)))

    def _count(self, thread: Thread, usage: Json, ours: bool) -> None:
        """Totals run over a thread's whole life, earlier processes and its source included."""
        total, before = _tokens(usage["total"]), thread.tokens
        thread.tokens = total
        if before and total.input >= before.input:
            new = Tokens(
                total.input - before.input,
                max(total.output - before.output, 0),
                max(total.cached - before.cached, 0),
            )
        elif not thread.turn or (ours and total == self.state.inherited):
            new = Tokens()  # a replay
        else:
            new = _tokens(usage["last"])
        spent = Spent(new.input, new.output, new.cached)
        if ours:
            spent.context_used = usage["last"]["totalTokens"]
            spent.context_window = usage.get("modelContextWindow")
        self.report(spent)


def _tokens(counts: Json) -> Tokens:
    return Tokens(counts["inputTokens"], counts["outputTokens"], counts["cachedInputTokens"])


def plan_step(step: Json) -> PlanStep:
    return PlanStep(step["step"], STEP_STATUS.get(step["status"], "pending"))


def _notice(method: str, params: Json) -> str:
    """The line that a notification is worth, if any."""
    match method:
        case "error":  # one that is not retried comes again as the end of its turn
            return explain(params["error"]) if params["willRetry"] else ""
        case "guardianWarning":
            return str(params["message"])
        case "configWarning" | "deprecationNotice":
            return " ".join(filter(None, (params["summary"], params.get("details"))))
        case "model/rerouted":
            return f"Codex switched from {params['fromModel']} to {params['toModel']}."
        case "mcpServer/startupStatus/updated":
            return params.get("error") or ""
        case "hook/completed":
            said = [entry for entry in params["run"]["entries"] if entry["kind"] != "context"]
            return "\n".join(f"Hook: {entry['text']}" for entry in said)
    raise Unknown(f"unknown notification {method}")
