"""What the calls of Claude's own tools mean to a person."""

import json
from typing import Any

from roost.agents import diffs
from roost.agents.api import Json

SHELLS = ("Bash", "PowerShell")
# The argument that says most about a call, in order of preference.
SUMMARY_KEYS = (
    *("command", "pattern", "file_path", "notebook_path", "url", "query", "skill", "subject"),
    *("description", "path"),
)


def summary(arguments: Json) -> str:
    match arguments:
        case {"questions": [{"question": str(first)}, *_]}:
            return first
    found = (arguments.get(key) for key in SUMMARY_KEYS)
    return next((value for value in found if isinstance(value, str)), "")


def diff(name: str, arguments: Json) -> str:
    """The change that a call makes, as far as its arguments show: an edit has no line numbers."""
    match name, arguments:
        case "Write", {"file_path": str(path), "content": str(content)}:
            return diffs.unified(path, "", content)
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            if old and not (old.endswith("\n") and new.endswith("\n")):
                old, new = old + "\n", new + "\n"  # these end in mid-file, not at its end
            return diffs.unified(path, old, new)
    return ""


def text_of(content: str | list[Json] | None) -> str:
    """A message's or result's content as text, with a mark in place of anything else."""
    if isinstance(content, list):
        return "\n".join(block.get("text", f"[{block.get('type')}]") for block in content)
    return content or ""


def result_text(response: Any) -> str:
    """A tool's result as a hook is given it: data, rather than the words that the model reads."""
    match response:
        case {"stdout": str(out), "stderr": str(error)}:
            return "\n".join(filter(None, (out, error)))
        case {"structuredPatch": _} | {"isAsync": True} | {"plan": _} | None:
            return ""  # the call says it all
        case {"file": {"content": str(text)}} | {"result": str(text)} | str(text):
            return text
        case {"file": _}:
            return "[file]"
        case {"content": str() | list() as content} | ([{"type": _}, *_] as content):
            return text_of(content)
        case {"answers": dict(answers)}:
            return "\n".join(f"{question} {answer}" for question, answer in answers.items())
        case {"filenames": list(names)}:
            return "\n".join(names)
    return json.dumps(response, ensure_ascii=False)
