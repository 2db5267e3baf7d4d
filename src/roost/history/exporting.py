"""A transcript as Markdown, JSON or a trajectory, in chunks, so that no size is too much."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

import msgspec
from markdown_it import MarkdownIt

from roost.agents import api as agent
from roost.core.events import Event
from roost.core.style import indent, line, safe
from roost.history import api, calls
from roost.history.messages import told, words_of
from roost.inbox.api import Answered, Asked
from roost.sessions.api import Session, Switched, TurnEnded, TurnStarted, User

JSON_VERSION = 1
TITLE = 100  # cells of a tool's name or a sender's
_VERDICTS = {"allow": "Allowed", "always": "Always allowed", "deny": "Denied", "answer": "Answered"}
_PARSER = MarkdownIt("commonmark").enable("table")  # a cell's edge ends a code span


def markdown(session: Session, events: Iterable[Event]) -> Iterator[str]:
    facts = {
        "Session": session.id,
        "Agent": "/".join(filter(None, [session.agent, session.model])),
        "Directory": session.cwd,
        "Started": _time(session.created_at),
    }
    yield f"# {_title(session.name)}\n\n"
    yield "".join(f"- {name}: {_inline(value)}\n" for name, value in facts.items())
    for block in filter(None, map(_block, events)):
        yield "\n" + safe(block.replace("\r\n", "\n").strip("\n")) + "\n"


def _block(event: Event) -> str:
    match event:
        case TurnStarted():
            return f"## Turn {event.number}\n\n{_time(event.at)}"
        case User():
            return f"**{event.speaker}** ({_title(event.by)})\n\n{_quoted(told(event))}"
        case Switched():
            return f"**Switched** from {event.previous} to {event.agent}"
        case agent.Text():
            return f"**Agent**\n\n{_quoted(event.text)}"
        case agent.Reasoning():
            return f"**Reasoning**\n\n{_quoted(event.text)}"
        case agent.ToolCall():
            given = calls.subject(event) or (_json(event.arguments) if event.arguments else "")
            whose = "Subagent's tool" if event.subagent else "Tool"
            shown = _fenced(given) + _fenced(event.diff, "diff")
            return f"**{whose}** {_title(event.name)}{shown}"
        case agent.ToolResult() if event.text.strip() or event.failed:
            return f"**{'Failed' if event.failed else 'Result'}**{_fenced(event.text)}"
        case Asked():
            return f"**Asked**{_fenced(event.request.wording)}"
        case Answered():
            verdict, words = _VERDICTS[event.answer.decision], words_of(event.answer)
            return f"**{verdict}** ({_title(event.by)})\n\n{_quoted(words)}"
        case agent.Subagent():
            return f"**Subagent {event.status}** {_title(event.title)}\n\n{_quoted(event.text)}"
        case agent.Plan():
            steps = (
                f"- [{'x' if step.status == 'done' else ' '}] {_inline(step.text)}"
                for step in event.steps
            )
            return "\n".join(["**Plan**\n", *steps])
        case agent.Notice():
            return f"**Notice**\n\n{_quoted(event.text)}"
        case agent.Unread():
            return f"**Not understood** ({_title(event.why)}){_fenced(event.text)}"
        case agent.Compacted():
            return "**The conversation was compacted**"
        case TurnEnded() if event.status != "done":
            return f"**Turn {event.status}**\n\n{_quoted(event.error)}"
    return ""


def _quoted(text: str) -> str:
    """Inside a quote, no text can pass for another speaker's, and a fence left open ends.

    HTML could hide what follows, and an image is fetched unasked. So text with either is fenced.
    """
    if not (text := safe(text.replace("\r\n", "\n")).strip()):
        return ""
    quoted = indent(text, "> ")
    return _fenced(text).lstrip() if _is_active(quoted) else quoted


def _is_active(markdown: str) -> bool:
    """Whether it has HTML or an image outside code. Another message may define an image's URL."""
    if "<" not in markdown and "![" not in markdown:
        return False
    return any(
        token.type in ("html_block", "html_inline", "image")
        or (token.type == "text" and "![" in token.content)
        for block in _PARSER.parse(markdown)
        for token in block.children or [block]
    )


def _inline(text: str) -> str:
    return re.sub(r"[\\`*<\[]", r"\\\g<0>", safe(" ".join(text.split())))


def _title(text: str) -> str:
    return _inline(line(text, TITLE))


def _fenced(text: str, language: str = "") -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)
    return f"\n\n{fence}{language}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def json(session: Session, events: Iterable[Event]) -> Iterator[str]:
    yield f'{{"version": {JSON_VERSION}, "session": {_json(session)}, "events": '
    yield from _array(events)
    yield "}\n"


def trajectory(session: Session, events: Iterable[Event]) -> Iterator[str]:
    """As in https://letta.ai/schemas/trajectory/v1.json, which allows no further fields."""
    known = {"cwd": session.cwd, "git_branch": session.branch, "model": session.model}
    meta = {"role": "meta", "source": "roost"} | {k: v for k, v in known.items() if v}
    yield from _array(itertools.chain([meta], _records(events)))
    yield "\n"


def _records(events: Iterable[Event]) -> Iterator[agent.Json]:
    """A call's id is used once, and a result follows its call. A subagent's calls are not here:
    a trajectory is one agent's context."""
    used: set[str] = set()
    unanswered: dict[str, str] = {}  # the ids given out, by the agent's own
    for event in events:
        record: agent.Json
        match event:
            case User():
                record = {"role": "user", "content": told(event)}
            case agent.Reasoning():
                record = {"role": "reasoning", "content": event.text}
            case agent.Text() if event.text.strip():
                record = {"role": "assistant", "content": event.text}
            case agent.ToolCall(subagent=None):
                fresh = event.call and event.call not in used
                id = unanswered[event.call] = event.call if fresh else f"{event.call}#{event.seq}"
                used.add(id)
                arguments = event.arguments
                arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
                call = {"id": id, "name": event.name or "tool", "args": _json(arguments)}
                record = {"role": "assistant", "content": None, "tool_calls": [call]}
            case agent.ToolResult(subagent=None) if event.call in unanswered:
                record = {"role": "tool", "tool_call_id": unanswered.pop(event.call)}
                record |= {"content": event.text, "ok": not event.failed}
            case _:
                continue
        yield record | {"timestamp": _time(event.at, "milliseconds")}


def _array(values: Iterable[object]) -> Iterator[str]:
    """One value to a line."""
    yield "["
    for number, value in enumerate(values):
        yield f"{',' if number else ''}\n{_json(value)}"
    yield "\n]"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _time(at: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


FORMATS: dict[api.Format, Callable[[Session, Iterable[Event]], Iterator[str]]] = {
    "markdown": markdown,
    "json": json,
    "trajectory": trajectory,
}
