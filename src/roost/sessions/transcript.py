"""Events as a transcript for people. Pure, so `show`, `watch` and `attach` all read alike."""

from collections.abc import Iterable

from msgspec import Raw

from roost.agents import api as agent
from roost.core import clock
from roost.core.events import Event
from roost.core.style import Style, count, indent, line, safe
from roost.inbox import render as inbox
from roost.inbox.api import Answered, Asked, Withdrawn
from roost.sessions import api

RESULT_LINES = 3  # of a tool's output; --json has all of it
DIFF_LINES = 40
_DOING: dict[str, str | None] = {
    **dict.fromkeys(("turn_started", "text", "tool_result", "answered", "withdrawn"), "working"),
    "reasoning": "thinking",
    "tool_call": "running a tool",
    "asked": "waiting for you",
    "turn_ended": None,
}
_MARKS = {"pending": "○", "running": "◐", "done": "●"}
_REMARKS: dict[type[Event], tuple[str, str]] = {
    agent.Compacted: ("dim", " "),
    agent.Unread: ("dim", " "),
    agent.Notice: ("yellow", "!"),
    api.ActivityChanged: ("yellow", "?"),
}


class Paragraphs:
    """Markdown that is still arriving, parted where one of its blocks ends."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence = ""  # the line that opened it

    @property
    def tail(self) -> list[str]:
        return [*self._lines, self._partial]

    def feed(self, text: str) -> list[str]:
        """The blocks that are now complete."""
        blocks = []
        *complete, self._partial = (self._partial + text).split("\n")
        for row in complete:
            # An unindented line after a blank one begins a new block, except inside a code fence.
            if not self._fence and row[:1].strip() and self._lines and not self._lines[-1].strip():
                blocks.append("\n".join(self._lines))
                self._lines = []
            self._lines.append(row)
            self._fence = _fence_after(self._fence, row.strip())
        return blocks

    def cut(self) -> str:
        """End a block early, after a line if it has one. Its code goes on as code."""
        if len(self._lines) <= bool(self._fence):
            self._lines, self._partial = self.tail, ""
        block, self._lines = "\n".join(self._lines), [self._fence[:80]] * bool(self._fence)
        return block


class Transcript:
    """Feed it events, and print what comes back.

    Prose is held until a Markdown block is complete, since it cannot be drawn before that; `tail`
    is what is being held.
    """

    def __init__(self, style: Style, asking: bool = False) -> None:
        self._style = style
        self._asking = asking  # whether someone else shows each item, in order to ask about it
        self._message: tuple[str, str] | None = None
        self._prose = Paragraphs()
        self._diff = ""  # a call's, held back in case an approval shows a truer one
        self.asked: set[str] = set()  # the items seen so far
        self.doing: str | None = None  # a word for a spinner, while a turn runs

    @property
    def tail(self) -> list[str]:
        return self._prose.tail

    def page(self, events: Iterable[Raw]) -> str:
        blocks = (block for event in events for block in self._feed(api.parse_event(event)))
        return "".join(f"{block}\n" for block in blocks)

    def flushed(self) -> str:
        """The tail, drawn as it stands."""
        return "".join(f"{block}\n" for block in self._flush())

    def _feed(self, event: Event) -> list[str]:
        self.doing = _DOING.get(event.kind, self.doing) if event.turn else self.doing
        if isinstance(event, Asked):
            self.asked.add(event.item)
            self._diff = "" if event.request.format == "diff" else self._diff
        if isinstance(event, agent.Text | agent.Reasoning):
            shown = self._flush() if self._message != (event.kind, event.message) else []
            self._message = (event.kind, event.message)
            return shown + [row for one in self._prose.feed(event.text) for row in self._drawn(one)]
        block = self._block(event)
        if not block and not isinstance(event, api.TurnEnded | Asked | agent.ToolResult):
            return []
        shown = self._flush()
        self._diff = event.diff if isinstance(event, agent.ToolCall) else ""
        return [*shown, block] if block else shown

    def _flush(self) -> list[str]:
        text = "\n".join(self.tail)
        self._prose = Paragraphs()
        return self._held_diff() + self._drawn(text)

    def _drawn(self, text: str) -> list[str]:
        if not text.strip():
            return []
        if self._message and self._message[0] == "reasoning":
            return [self._style.dim(indent(safe(text.strip()), "┊ "))]
        return [self._style.markdown(text) + "\n"]

    def _block(self, event: Event) -> str:
        style, room = self._style, max(self._style.columns - 6, 20)
        match event:
            case api.User():
                files = (f"[{one.name}, {one.size:,} bytes]" for one in event.attachments)
                said = safe("\n".join([event.text.rstrip(), *files]))
                if event.by.startswith(api.RELAYED):
                    return style.paint("blue", f"{safe(event.by)}\n{indent(said, '> ')}") + "\n"
                return style.paint("cyan", indent(said, "> ")) + "\n"
            case api.Queued():
                about = f"from {event.by}" if event.by.startswith(api.RELAYED) else event.preview
                return style.dim(f"  queued: {line(about, room - 8)}")
            case agent.ToolCall():
                return self._call(event, room)
            case agent.ToolResult():
                return self._result(event, room)
            case Asked() if not self._asking:
                return self._asked(event, room)
            case Answered():
                repeats = event.why in ("", event.answer.reason)
                why = "" if repeats else style.dim(f"  {line(event.why, room // 2)}")
                return f"  {inbox.verdict(event.answer, event.by, style)}{why}"
            case Withdrawn():
                return style.dim(f"  {event.item} withdrawn: {line(event.why, room - 16)}")
            case agent.Subagent():
                about = line(event.title or event.text, room - 20)
                return f"{style.paint('blue', '◆')} subagent {event.status}  {style.dim(about)}"
            case agent.Plan():
                rows = (f"  {_MARKS[step.status]} {line(step.text, room)}" for step in event.steps)
                return "\n".join(rows)
            case api.TurnEnded() if event.status != "done":
                why = f": {safe(event.error)}" if event.error else ""
                return style.paint("red", f"✗ {event.status}{why}") + "\n"
        if not (words := remark(event, style, room)):
            return ""
        colour, mark = _REMARKS.get(type(event), ("yellow", "—"))
        return style.paint(colour, f"{mark} {words}") + "\n" * isinstance(event, api.Switched)

    def _call(self, call: agent.ToolCall, room: int) -> str:
        style, name = self._style, line(call.name, room // 2)
        mark = style.paint("blue", "  ◇") if call.subagent else style.paint("green", "●")
        return f"{mark} {style.bold(name)}  {line(call.summary, room - len(name))}".rstrip()

    def _held_diff(self) -> list[str]:
        rows, self._diff = self._diff.rstrip("\n").split("\n"), ""
        shown = self._style.diff("\n".join(rows[:DIFF_LINES]))
        if len(rows) > DIFF_LINES:
            shown += self._style.dim(f"\n… {count(len(rows) - DIFF_LINES, 'more line')}")
        return [indent(shown, "    ")] if shown else []

    def _result(self, result: agent.ToolResult, room: int) -> str:
        text = result.text.strip() or ("failed" if result.failed else "")
        if not text:
            return ""
        rows = [line(row, room) for row in text.split("\n", RESULT_LINES)[:RESULT_LINES]]
        if (more := text.count("\n") + 1 - RESULT_LINES) > 0:
            rows.append(f"… {count(more, 'more line')}")
        return self._style.paint("red" if result.failed else "dim", indent("\n".join(rows), "    "))

    def _asked(self, asked: Asked, room: int) -> str:
        request = asked.request
        head = f"{self._style.paint('yellow', f'? {asked.item}')}  {line(request.title, room - 8)}"
        return f"{head}\n{indent(inbox.body(request, self._style), '    ')}"


def remark(event: Event, style: Style, room: int) -> str:
    """The words for an event that is neither side's speech, if it is worth any."""
    match event:
        case api.Switched():
            return safe(f"switched from {event.previous} to {event.agent}")
        case api.Consented():
            what = "Roost replied for you" if event.given else "Left for you"
            return f"{what}: {line(event.why, room - 20)}"
        case agent.Compacted():
            return "the conversation was compacted"
        case agent.Notice():
            return safe(event.text)
        case agent.Unread():
            return line(f"not understood ({event.why}): {event.text[:room]}", room)
        case api.ActivityChanged() if event.state in api.NEEDS_YOU:
            return f"in its terminal: {line(event.reason, room - 14)}"
        case api.Paused():
            return f"paused: {safe(paused(event.pause, style))}"
        case api.Unpaused():
            return f"no longer paused by its {safe(event.cause)}"
        case api.RuntimeChanged() if _is_news(event):
            return event.state + (f": {safe(event.reason)}" if event.reason else "")
    return ""


def paused(pause: api.Pause, style: Style) -> str:
    """The time comes first, where a narrow column cannot cut it off."""
    if pause.until is None:
        return pause.reason
    soon = f" (in {inbox.left(pause.until)})" if pause.until > clock.now() else ""
    return f"until {style.time(pause.until)}{soon}: {pause.reason}"


def _is_news(event: api.RuntimeChanged) -> bool:
    """A first launch is not, and neither is parking."""
    if event.state == "live":
        return event.generation > 1 and event.previous != "parked"
    return event.state != "parked"


def _fence_after(fence: str, row: str) -> str:
    """The line that opened the code fence that is open after this one."""
    if fence:
        marks = fence[: len(fence) - len(fence.lstrip(fence[0]))]
        return "" if row.startswith(marks) and not row.strip(fence[0]) else fence
    return row if row.startswith(("```", "~~~")) else ""
