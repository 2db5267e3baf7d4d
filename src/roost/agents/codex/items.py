"""Codex's tool items, as calls and results."""

import json
import re
import shlex

from roost.agents import diffs
from roost.agents.api import Json, ToolCall, ToolResult
from roost.agents.codex.state import Edit

# Tools with nothing special about them: the name to show, and the field that sums a call up.
SIMPLE = {
    "webSearch": ("web_search", "query"),
    "imageView": ("view_image", "path"),
    "imageGeneration": ("generate_image", "revisedPrompt"),
    "sleep": ("sleep", "durationMs"),
}
TOOLS = ("commandExecution", "fileChange", "mcpToolCall", "collabAgentToolCall", *SIMPLE)
FAILURES = ("failed", "declined", "interrupted")
SUMMARY_LENGTH = 200  # more than a terminal's line; the arguments hold the whole
# Any other program is the model's own choice, which a person must see.
SYSTEM_SHELL = re.compile(r"(/usr|/usr/local|/opt/homebrew)?/bin/(ba|z)?sh -l?c ")


def call(item: Json, subagent: str | None) -> ToolCall:
    arguments: Json | None
    diff = ""
    match item["type"]:
        case "commandExecution":
            name, about = "shell", script(item["command"])
            arguments = {"command": about, "cwd": item["cwd"]}
        case "fileChange":
            change = edit(item["changes"])
            name, about, diff = "apply_patch", ", ".join(change.paths), change.diff
            arguments = {"paths": change.paths}
        case "mcpToolCall":
            name, arguments = f"{item['server']}.{item['tool']}", item.get("arguments")
            about = worded(arguments)
        case "collabAgentToolCall":
            name, about = item["tool"], item.get("prompt") or ""
            arguments = {"prompt": about, "agents": item["receiverThreadIds"]}
        case kind:
            name, key = SIMPLE[kind]
            about, arguments = str(item.get(key) or ""), {key: item.get(key)}
    return ToolCall(item["id"], name, arguments, summary(about), diff, subagent)


def result(item: Json, subagent: str | None) -> ToolResult:
    status = item.get("status")
    match item["type"]:
        case "commandExecution":
            text = item.get("aggregatedOutput") or ""
        case "mcpToolCall" if item.get("error"):
            text = item["error"]["message"]
        case "mcpToolCall":
            text = content((item.get("result") or {}).get("content") or [])
        case _:
            text = item.get("savedPath") or item.get("query") or ""
    if status in FAILURES and not text:
        text = f"exit status {item['exitCode']}" if item.get("exitCode") else status
    return ToolResult(item["id"], text, status in FAILURES, subagent)


def content(parts: list[Json]) -> str:
    """An MCP tool's result."""
    return "\n".join(part.get("text", f"[{part.get('type')}]") for part in parts)


def worded(arguments: object) -> str:
    """A tool's arguments as text. One that takes a command line, as Roost's does, shows that."""
    if isinstance(arguments, dict) and list(arguments) == ["command"]:
        arguments = arguments["command"]
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


def summary(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= SUMMARY_LENGTH else line[: SUMMARY_LENGTH - 1] + "…"


def script(command: str) -> str:
    """What the model wrote, without the shell and the quoting that Codex put around it."""
    if not SYSTEM_SHELL.match(command):
        return command
    try:
        _, _, inner = shlex.split(command)
    except ValueError:
        return command
    return inner


def edit(changes: list[Json]) -> Edit:
    """Codex gives the content of a file that is added or deleted, and bare hunks for the rest."""
    parts, paths = [], []
    for change in changes:
        path, text, moved = change["path"], change["diff"], change["kind"].get("move_path")
        paths += [path, moved] if moved else [path]
        match change["kind"]["type"]:
            case "add":
                parts.append(diffs.unified(path, None, text))
            case "delete":
                parts.append(diffs.unified(path, text, None))
            case _:
                hunks = text.removesuffix(f"\n\nMoved to: {moved}")
                parts.append(diffs.header(path, moved or path) + hunks)
    return Edit("".join(parts), paths)
