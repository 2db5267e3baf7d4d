"""Claude's approvals, questions and forms, and the responses that answer them."""

import json

from roost.agents import forms
from roost.agents.api import Answer, Choice, Field, Json, Request
from roost.agents.claude import tools
from roost.agents.signals import Ask, Overwrite

QUESTION_TOOL = "AskUserQuestion"
DENIED = "The user denied this."


def form(key: str, request: Json) -> Ask:
    server, schema = request.get("mcp_server_name", ""), request.get("requested_schema")
    return Ask(key, forms.form(server, request["message"], schema, request.get("url")))


def permission(key: str, request: Json) -> Ask:
    """`can_use_tool`, which is also how Claude asks questions and puts a plan forward."""
    name, arguments = request["tool_name"], request["input"]
    if name == QUESTION_TOOL:
        return Ask(key, _question(arguments["questions"]), {"input": arguments})
    approval, grants = _approval(name, arguments), _grants(request)
    notes = [approval.note, request.get("title"), request.get("decision_reason")]
    if request.get("agent_id"):
        notes.append("Asked by a subagent.")
    if grants:
        approval.always = True
        notes.append(f"Always allows {', '.join(map(_covered, grants))}.")
    approval.note = "\n".join(filter(None, notes))
    writes = name == "Write" and approval.format == "diff"
    overwrite = Overwrite(arguments["file_path"], arguments["content"]) if writes else None
    return Ask(key, approval, {"input": arguments, "grants": grants}, overwrite)


def response(handle: Json | None, answer: Answer) -> Json:
    """The answer to an `Ask` made here. Only a form has no handle."""
    if handle is None:
        return forms.outcome(answer)
    if answer.decision == "deny":
        reason = f" Their reason: {answer.reason}" if answer.reason else ""
        return {"behavior": "deny", "message": DENIED + reason}
    allowed = {"behavior": "allow", "updatedInput": handle["input"]}
    if answer.decision == "always" and handle.get("grants"):
        allowed["updatedPermissions"] = handle["grants"]
    elif answer.decision == "answer":
        answers = {}
        for number, question in enumerate(handle["input"]["questions"], 1):
            value = answer.values.get(f"q{number}", "")
            answers[question["question"]] = ", ".join(value) if isinstance(value, list) else value
        allowed["updatedInput"] = handle["input"] | {"answers": answers}
    return allowed


def _question(questions: list[Json]) -> Request:
    fields = [
        Field(
            key=f"q{number}",
            label=question["question"],
            type="array" if question.get("multiSelect") else "string",
            choices=[
                Choice(option["label"], option.get("description") or "")
                for option in question.get("options") or []
            ],
            other=True,
        )
        for number, question in enumerate(questions, 1)
    ]
    title = ", ".join(filter(None, (question.get("header") for question in questions)))
    text = "\n".join(field.label for field in fields)
    return Request(kind="question", title=title or "Question", text=text, fields=fields)


def _approval(name: str, arguments: Json) -> Request:
    path = arguments.get("file_path") or arguments.get("notebook_path")
    approval = Request(kind="approval", title=f"Use {name}", text="")
    if name in tools.SHELLS:
        approval.title, approval.format = "Run a command", "command"
        approval.text, approval.note = arguments["command"], arguments.get("description") or ""
        if arguments.get("dangerouslyDisableSandbox"):
            approval.title += " outside the sandbox"
        if arguments.get("dangerouslyDisableSandbox") or name != "Bash":  # whose syntax rules know
            approval.grant = "wider"
    elif name == "ExitPlanMode":
        approval.title, approval.format = "Carry out this plan", "markdown"
        approval.text = arguments.get("plan") or "(Claude has written no plan.)"
    elif diff := tools.diff(name, arguments):
        approval.title, approval.format, approval.text = f"{name} {path}", "diff", diff
        if arguments.get("replace_all"):
            approval.note = "Replaces every occurrence."
    else:
        approval.text = json.dumps(arguments, indent=2, ensure_ascii=False)
    if name in ("Write", "Edit", "NotebookEdit") and path:
        approval.paths = [path]
    return approval


def _grants(request: Json) -> list[Json]:
    """What "always" grants: Claude's suggestions, kept in its memory and out of settings files."""
    if request.get("suppress_always_allow_rule") or request.get("auto_mode_unchecked"):
        return []
    offered = request.get("permission_suggestions") or []
    rules = [one for one in offered if one["type"] == "addRules" and one["behavior"] == "allow"]
    places = [one for one in offered if one["type"] == "addDirectories"]
    # Claude offers to accept all edits beside a rule for one command, which is far more than that.
    edits = [] if rules else [one for one in offered if one.get("mode") == "acceptEdits"]
    return [grant | {"destination": "session"} for grant in rules + places + edits]


def _covered(grant: Json) -> str:
    if grant["type"] == "addRules":
        return ", ".join(
            rule["toolName"] + (f"({rule['ruleContent']})" if rule.get("ruleContent") else "")
            for rule in grant["rules"]
        )
    if grant["type"] == "addDirectories":
        return f"access to {', '.join(grant['directories'])}"
    return "all edits and file commands in the working directories"
