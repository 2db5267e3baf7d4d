"""What Codex asks of a person, and the answers that it takes."""

import json
from typing import Literal

from msgspec import Struct

from roost.agents import forms
from roost.agents.adapter import Unknown
from roost.agents.api import Answer, Choice, Field, Json, Request
from roost.agents.codex import items
from roost.agents.codex.state import CodexState

Kind = Literal["decision", "grant", "tool", "form", "question", "open question", "plan"]
# Codex's other ways to say "always" write to the user's rules.
DECISIONS = {"allow": "accept", "always": "acceptForSession", "deny": "decline"}


class Handle(Struct, omit_defaults=True):
    """What it takes to answer. Codex sends no request for an open question or a plan."""

    kind: Kind
    id: int | str = ""
    thread: str = ""
    subject: Json = {}  # the permissions to grant, or the open questions by key


def read(state: CodexState, method: str, params: Json) -> tuple[Kind, Request]:
    match method:
        case "item/commandExecution/requestApproval":
            return "decision", _command(params, state.cwd)
        case "item/fileChange/requestApproval":
            edit = state.edits.pop(params["itemId"])
            root = params.get("grantRoot")
            return "decision", Request(
                kind="approval",
                title="Edit files" if len(edit.paths) > 1 else "Edit a file",
                text=edit.diff,
                format="diff",
                note=_note(params.get("reason"), root and f"also allows writing under {root}"),
                paths=edit.paths,
                grant="lasting" if root else "exact",
                always=True,
            )
        case "item/permissions/requestApproval":
            return "grant", Request(
                kind="approval",
                title="Grant permissions for this turn",
                text="\n".join(_permissions(params["permissions"])),
                note=_note(params.get("reason")),
                always=True,
            )
        case "item/tool/requestUserInput":
            asked, limit = questions(params["questions"]), params.get("autoResolutionMs")
            asked.patience = None if limit is None else limit / 1000
            return "question", asked
        case "mcpServer/elicitation/request":
            return _elicitation(params)
    raise Unknown(f"unknown request {method}")


def questions(asked: list[Json]) -> Request:
    return _question([_field(one) for one in asked])


def open_questions(unawaited: list[Json]) -> Request:
    """Questions that the model asked without waiting for the answer."""
    fields = []
    for number, asked in enumerate(unawaited, 1):
        choices = [Choice(option) for option in asked.get("options") or []]
        fields.append(Field(key=f"q{number}", label=asked["title"], choices=choices, other=True))
    return _question(fields, "Codex works on meanwhile")


def plan(text: str) -> Request:
    return Request(kind="approval", title="Carry out this plan", text=text, format="markdown")


def result(handle: Handle, answer: Answer) -> Json:
    denied, always = answer.decision == "deny", answer.decision == "always"
    match handle.kind:
        case "decision":
            return {"decision": DECISIONS[answer.decision]}
        case "grant":
            scope = "session" if always else "turn"
            return {"permissions": {} if denied else handle.subject, "scope": scope}
        case "question":
            given = answer.values.items()
            return {"answers": {key: {"answers": [str(value)]} for key, value in given}}
        case _:
            return forms.outcome(answer) | ({"_meta": {"persist": "session"}} if always else {})


def remark(handle: Handle, answer: Answer) -> str:
    """The part of an answer that only a message can carry."""
    if answer.decision == "deny":
        return answer.reason and declined(answer.reason)
    if handle.kind == "open question":
        given = answer.values.items()
        return "\n\n".join(f"You asked: {handle.subject[k]}\nMy answer: {v}" for k, v in given)
    return ""


def declined(reason: str) -> str:
    return f"I declined your request: {reason}" if reason else "I declined your request."


def _command(params: Json, cwd: str) -> Request:
    text = items.script(params.get("command") or "")
    title = "Type into a running command" if params.get("kind") == "writeStdin" else "Run a command"
    if network := params.get("networkApprovalContext"):
        title = f"Connect to {network['host']} ({network['protocol']})"
    where = params.get("cwd")
    extra = ", ".join(_permissions(params.get("additionalPermissions") or {}))
    return Request(
        kind="approval",
        title=title,
        text=text or title,
        format="command" if text else "text",
        note=_note(
            params.get("reason"),
            f"in {where}" if where and where != cwd else "",
            extra and f"with permission to {extra}",
        ),
        always=(is_command := params.get("kind", "command") == "command"),
        grant="exact" if is_command and not (network or extra) else "wider",
    )


def _permissions(wanted: Json) -> list[str]:
    lines = ["use the network"] if (wanted.get("network") or {}).get("enabled") else []
    files = wanted.get("fileSystem") or {}
    lines += (f"{verb} {path}" for verb in ("read", "write") for path in files.get(verb) or [])
    for entry in files.get("entries") or []:
        place = entry["path"]
        name = place.get("path") or place.get("pattern") or json.dumps(place["value"])
        lines.append(f"{entry['access']} {name}")
    return list(dict.fromkeys(lines))  # Codex lists plain paths in both ways


def _elicitation(params: Json) -> tuple[Kind, Request]:
    """Codex asks whether an MCP tool may run by means of a form with nothing to fill in."""
    server, schema = params["serverName"], params.get("requestedSchema")
    meta = params.get("_meta") or {}
    if meta.get("codex_approval_kind") != "mcp_tool_call" or (schema or {}).get("properties"):
        return "form", forms.form(server, params["message"], schema, params.get("url"))
    arguments = json.dumps(meta.get("tool_params") or {}, indent=2, ensure_ascii=False)
    return "tool", Request(
        kind="approval",
        title="Call an MCP tool",
        text=f"{server}.{meta.get('tool_name') or meta.get('tool_title') or ''} {arguments}",
        note=params["message"],
        always="session" in (meta.get("persist") or ()),
    )


def _field(asked: Json) -> Field:
    choices = [Choice(one["label"], one["description"]) for one in asked.get("options") or []]
    return Field(
        key=asked["id"],
        label=asked["question"],
        choices=choices,
        other=asked.get("isOther", False) or not choices,
        secret=asked.get("isSecret", False),
    )


def _question(fields: list[Field], note: str = "") -> Request:
    text = "\n".join(field.label for field in fields)
    return Request(kind="question", title="Question", text=text, note=note, fields=fields)


def _note(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))
