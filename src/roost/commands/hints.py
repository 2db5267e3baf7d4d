"""What to tell someone who typed a command or an option that Roost does not have."""

import difflib
from collections.abc import Container

from roost.commands.registry import COMMANDS

HABITS = {"kill": "stop", "logs": "show", "log": "show", "list": "ls", "ps": "ls"}
HABITS |= {"redo": "undo", "worktree": "ls", "race": "run", "notifications": "notify"}
# For `memory`, `peers` and `work`: what people type, and the commands that they may mean by it.
SYNONYMS = {
    "new make init": "create",
    "set add put save write": "remember",
    "show read cat": "get",
    "status tree graph tasks": "snapshot",
    "rm delete remove": "release forget",
    "submit done finish": "report",
    "accept approve reject revise": "review",
    "send queue steer tell": "message signal",
}
# Options of `new` that another command changes later.
ELSEWHERE = {
    "--cap": "roost session cap S DOLLARS",
    "--approvals": "roost approvals set MODE --session S",
    "--deadline": "roost approvals set --deadline DURATION --session S",
    "--name": "roost session rename S NAME",
}


def for_command(name: str, known: list[str], path: str) -> str:
    if name == "detach":
        return "Press Ctrl-] in an attached terminal."
    if name == "peer-policy":
        return "Did you mean `roost peers policy`?"
    close = [HABITS[name]] if HABITS.get(name) in known else []
    if path in ("roost work", "roost memory", "roost peers"):
        meant = next((to for words, to in SYNONYMS.items() if name in words.split()), "")
        close = [one for one in meant.split() if one in known] or close
    if name not in HABITS and path == "roost":
        close = [one for declared in COMMANDS for one in declared.names if one.endswith(f" {name}")]
    close = close or difflib.get_close_matches(name, known, 1)
    return f"Did you mean `{path} {close[0]}`?" if close else _see(path)


def for_arguments(message: str, option: str, path: str, fields: Container[str], rest: bool) -> str:
    """`option` is the unknown one, if any. With `rest`, the command takes all after `--`."""
    extra = "extra argument" in message
    if option in ELSEWHERE and path.endswith(" set"):
        return f"Run `{ELSEWHERE[option]}`."
    if extra and path.endswith("services add"):
        return "Give --openapi FILE_OR_URL or --mcp URL, or put a server's command after --."
    if (rest or (option and "command" in fields)) and "text" not in fields:
        return "Put the command after --."
    wordy = extra and "text" in fields
    hint = "Put a TEXT of several words in quotes." if wordy else _see(path)
    return hint + " Put a command after --." * (extra and rest)


def _see(path: str) -> str:
    return f"See `{path} --help`."
