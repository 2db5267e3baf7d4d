"""What the agent asks of a person: permission for a tool call, or a form.

An agent's own "always" is never chosen. Some agents write it to the user's settings, and opencode
lets it override the user's deny rules. The adapter remembers instead, and allows once each time.
"""

import hashlib

import msgspec

from roost.agents import forms
from roost.agents.acp import dialects, tools
from roost.agents.acp.state import Tool, Waiting
from roost.agents.adapter import SERVER
from roost.agents.api import Json, Notice, Request
from roost.agents.signals import Ask, Withdraw

READING_KINDS = ("read", "search", "fetch")
CANCELLED: Json = {"outcome": {"outcome": "cancelled"}}
ALLOWED_REMEMBERED = 256  # past this, the oldest is asked about again


class Approvals(tools.Tools):
    def ask_permission(self, id: int | str, params: Json) -> None:
        state, call = self.state, params["toolCall"]
        options = {option["kind"]: option for option in reversed(params["options"])}
        allow = options.get("allow_once") or options.get("allow_always")
        handle = {"allow": _choose(allow), "deny": _choose(options.get("reject_once"))}
        # opencode asks one at a time, even about calls that a rejection has since ended.
        if not state.running or state.interrupting or call["toolCallId"] in state.finished:
            return self.respond(id, CANCELLED)
        tool = self.track(call, asking=True)
        kind = call.get("kind") or tool.kind
        request = _request(kind, tool, dialects.of(state.agent))
        digest = _digest(kind, tool)
        if state.read_only and tool.kind not in READING_KINDS:
            self.report(Notice(f"Refused, because this session is read-only: {tool.title}"))
            return self.respond(id, handle["deny"])
        unasked = digest in state.allowed or dialects.server_of(call) == SERVER
        if unasked and "allow_once" in options:
            return self.respond(id, handle["allow"])
        if allow and "allow_once" not in options:
            request.always, request.note = False, f"The only way to allow it is: {allow['name']}"
            request.grant = "lasting"
        waiting = Waiting(id, call=call["toolCallId"])
        return self._ask(waiting, request, {**handle, "digest": digest, "parent": tool.parent})

    def ask_form(self, id: int | str, params: Json) -> None:
        if self.state.interrupting or not self.state.running:
            return self.respond(id, {"action": "cancel"})
        schema, url = params.get("requestedSchema"), params.get("url")
        request = forms.form(self.state.agent, params["message"], schema, url)
        return self._ask(Waiting(id, form=True), request, None)

    def _ask(self, waiting: Waiting, request: Request, handle: Json | None) -> None:
        self.state.waiting[key(waiting.id)] = waiting
        self.report(Ask(key(waiting.id), request, handle))

    def allow_always(self, digest: str) -> None:
        self.state.allowed = [*self.state.allowed, digest][-ALLOWED_REMEMBERED:]

    def withdraw(self, *keys: str) -> None:
        """Take requests out of the inbox. Each still needs its response."""
        for name in keys:
            if waiting := self.state.waiting.pop(name, None):
                self.respond(waiting.id, {"action": "cancel"} if waiting.form else CANCELLED)
                self.report(Withdraw(name))

    def finish(self, id: str, output: str, failed: bool) -> None:
        self.withdraw(*(name for name, each in self.state.waiting.items() if each.call == id))
        super().finish(id, output, failed)


def key(id: int | str) -> str:
    """Request 1 and request "1" are not the same."""
    return msgspec.json.encode(id).decode() if isinstance(id, str) else str(id)


def _choose(option: Json | None) -> Json:
    if option is None:
        return CANCELLED
    return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}


def _request(kind: str, tool: Tool, dialect: dialects.Dialect) -> Request:
    given, prose = tools.arguments(tool.details), tools.prose(tool.details)
    request = Request(kind="approval", title=f"Use {tool.name}", text=tool.title, always=True)
    if diff := tools.diff(tool.details):
        request.title, request.text, request.format = "Edit files", diff, "diff"
        request.paths = tools.paths(tool.details)
        request.grant = "exact" if kind == "edit" else "wider"  # a command may come with a diff
        request.note = "Always allows every edit." * (kind == "edit")
    elif kind == "execute" and isinstance(command := given.get("command", tool.title), str):
        request.title, request.text, request.format = "Run a command", command, "command"
        request.note = str(given.get("description") or prose)
        request.grant = "exact" if "command" in given or dialect.titles_commands else "wider"
        if directory := given.get("workdir") or given.get("directory"):
            request.note = f"In {directory}. {request.note}".strip()
    elif kind == "switch_mode":
        request.title, request.format, request.always = "Leave plan mode", "markdown", False
        request.text = prose or str(given.get("plan") or tool.title)
    else:
        if given.keys() & {"directories", "parentDir"}:  # opencode asks this before the call itself
            request.title = "Reach outside the workspace"
        raw = tool.details.get("rawInput")
        request.text = "\n".join(filter(None, (tool.title, prose, raw and tools.pretty(raw))))
    return request


def _digest(kind: str, tool: Tool) -> str:
    """What an "always" covers: every edit, or else this same command or call."""
    if kind == "edit":
        return kind
    given = tools.arguments(tool.details)
    if kind == "execute" and "command" in given:
        subject = [kind, given["command"], given.get("workdir"), given.get("directory")]
    else:
        subject = [kind, tool.name, tool.title, tool.details]
    return hashlib.sha256(msgspec.json.encode(subject, order="sorted")).hexdigest()[:24]
