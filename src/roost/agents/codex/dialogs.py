"""The TUI's dialogs: the request that a hook announces, whether the screen shows it, and its keys.

A hook has the exact command or patch, but also runs for requests that no person is ever shown. The
screen knows which request is waiting, but cuts long ones short. An item needs the two to agree.
"""

import json
import os
import re
from typing import Literal

from msgspec import Struct, structs

from roost.agents.api import Answer, Json, Request
from roost.agents.codex import asks

Kind = Literal["command", "patch", "tool", "question"]
ESCAPE, UP = "\x1b", "\x1b[A"
HEADINGS: dict[Kind, str] = {
    "command": r"Would you like to run the following",
    "patch": r"Would you like to make the following",
    "tool": r"Field 1/1",
    "question": r"Question \d+/\d+",
}
_HEADING = re.compile("|".join(f"^  (?P<{k}>{v})" for k, v in HEADINGS.items()), re.MULTILINE)
_FIRST_CHOICE = re.compile(r"^ *[› ] 1\. ", re.MULTILINE)
_CUT = re.compile(r"\[… \d+ lines\].*\s*\Z")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
# Codex's other ways to say "always" write to the user's rules.
CHOICES = {
    "allow": r"Yes, proceed|Allow  ",
    "always": r"Yes, and don't ask again for these files|Allow for this session",
}


class Wanted(Struct):
    """A request, as its hook told it."""

    kind: Kind
    request: Request


class Dialog(Struct):
    """What is at the bottom of the screen: `text`, which is `subject` and then `choices`."""

    kind: str
    subject: str
    choices: str

    @property
    def text(self) -> str:
        return self.subject + self.choices

    def number(self, decision: str) -> str | None:
        found = re.search(rf"^ *[› ] (\d)\. ({CHOICES[decision]})", self.choices, re.MULTILINE)
        return found[1] if found else None


class Press(Struct, omit_defaults=True):
    """A step of an answer. It is taken while the dialog is `showing` all of these."""

    keys: list[str] = []
    text: str = ""
    showing: list[str] = []
    choice: str = ""  # a decision, in place of `keys`

    def keys_in(self, dialog: Dialog) -> list[str]:
        """None if the dialog is not ready. Choices go by number, as users rebind the letters."""
        if self.choice == "deny":
            return [ESCAPE]
        if self.choice:
            return list(dialog.number(self.choice) or "")
        return self.keys if all(part in dialog.text for part in self.showing) else []


def wanted(hook: Json) -> Wanted | None:
    tool, given = hook["tool_name"], hook["tool_input"]
    if tool == "request_user_input":
        asked = [question | {"isOther": True} for question in given["questions"]]
        return Wanted("question", asks.questions(asked))
    if tool == "Bash":
        where = f"In {hook['cwd']}." if hook.get("cwd") else ""  # the dialog does not say
        note = f"{where} {given.get('description') or ''}".strip()
        return Wanted("command", _approval("Run a command", given["command"], "command", note))
    if tool == "apply_patch":
        paths = patched(given["command"])
        title = "Edit files" if len(paths) > 1 else "Edit a file"
        request = _approval(title, given["command"], "diff", given.get("description") or "")
        return Wanted("patch", structs.replace(request, paths=paths))
    if tool.startswith("mcp__"):
        text = f"{tool_name(tool)} {json.dumps(given, indent=2, ensure_ascii=False)}"
        return Wanted("tool", _approval("Call an MCP tool", text, "text", ""))
    return None


def _approval(
    title: str, text: str, format: Literal["command", "diff", "text"], note: str
) -> Request:
    return Request(kind="approval", title=title, text=text, format=format, note=note)


def patched(patch: str) -> list[str]:
    return [path.strip() for path in _FILE.findall(patch)]


def tool_name(tool: str) -> str:
    """The name that a structured session gives the same tool."""
    return "shell" if tool == "Bash" else tool.removeprefix("mcp__").replace("__", ".", 1)


def read(screen: str) -> Dialog | None:
    """The dialog on a screen that is known to show one."""
    choices = list(_FIRST_CHOICE.finditer(screen))
    middle = choices[-1].start() if choices else 0
    if not (headings := list(_HEADING.finditer(screen, 0, middle))):
        return None
    heading = headings[-1]
    return Dialog(heading.lastgroup or "", screen[heading.start() : middle], screen[middle:])


def shows(dialog: Dialog, one: Wanted) -> bool:
    """Whether the dialog could be this request's, as far as it is to be seen."""
    request, whole = one.request, _CUT.sub("", dialog.subject)
    cut, seen = whole != dialog.subject, squeezed(whole)
    match one.kind if one.kind == dialog.kind else None:
        case "command":
            command = squeezed(request.text)
            parts = (squeezed(whole[found.end() :]) for found in re.finditer(r"\n  \$ ", whole))
            return any(command.startswith(part) if cut else command == part for part in parts)
        case "patch":
            return cut or any(squeezed(os.path.basename(path)) in seen for path in request.paths)
        case "tool":
            return dialog.number("allow") is not None
        case "question":
            return any(squeezed(field.label) in seen for field in request.fields)
    return False


def completed(request: Request, dialog: Dialog) -> Request:
    """Add what only the dialog tells. A hook does not say which directory a patch is for."""
    rules = [f"with permission: {' '.join(rule)}" for rule in _entries("Permission rule", dialog)]
    paths = ["".join(lines) for lines in _entries("Destination", dialog)]
    # The screen may have lost a space where it broke a line, or have cut the list short.
    whole = all(any(f"/{path}".endswith(f"/{one}") for path in paths) for one in request.paths)
    return structs.replace(
        request,
        grant="exact" if whole and not rules else "wider",
        note="; ".join(filter(None, [request.note, *rules])),
        paths=paths if len(paths) >= len(request.paths) > 0 else request.paths,
        always=request.kind == "approval" and dialog.number("always") is not None,
    )


def _entries(label: str, dialog: Dialog) -> list[list[str]]:
    """The lines of each "label: value"."""
    found = re.findall(rf"^  {label}:\s(.+(?:\n(?!  {label}:).+)*)", dialog.subject, re.MULTILINE)
    return [[line.strip() for line in entry.splitlines()] for entry in found]


def presses(request: Request, answer: Answer) -> list[Press]:
    if request.kind == "approval" or answer.decision == "deny":
        return [Press(choice=answer.decision)]
    steps = []
    for position, field in enumerate(request.fields, 1):
        here, value = f"Question {position}/", str(answer.values[field.key])
        labels = [choice.value for choice in field.choices]
        if value in labels:
            steps.append(Press([str(labels.index(value) + 1)], showing=[here, "tab to add notes"]))
        else:  # the choice that takes words is the last, and so the one above the first
            steps.append(Press([UP, "\t"], showing=[here, "› 1. ", "tab to add notes"]))
            steps.append(Press(["\r"], as_text(value), [here, "› Add notes"]))
    return steps


def as_text(text: str) -> str:
    """What to paste so that no word is taken for a command or a mention. Codex trims it."""
    return f" {_CONTROL.sub(' ', text)} "


def squeezed(text: str) -> str:
    """Only what is printed, which is the same however the lines were broken."""
    return "".join(filter(str.isprintable, "".join(text.split())))
