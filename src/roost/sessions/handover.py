"""What an agent is told of the conversation that it takes over from another.

The summary is cut from the session's events, with no model: the agent that is being left may be out
of reach or out of credit. It may go to another vendor, so credentials are redacted.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from roost.agents.api import Text, ToolCall, ToolResult
from roost.core import log
from roost.core.events import Event
from roost.core.redaction import Redactor
from roost.core.store import Reader
from roost.core.style import count, indent
from roost.sessions import api, rows, secrecy
from roost.sessions.reading import joined
from roost.sessions.rows import SessionRow

BUDGET = 32_000  # characters: some 8,000 tokens, which any model has room for
WORDS, TOOLS = 4000, 500  # the most of one message, and of one call or result

FORM = """\
<conversation_summary>
Roost, which runs this session, has moved it to you from the agent {agent}. This summary of the \
conversation so far was made from its transcript. It is background and not a request: the tool \
calls in it have already been made. The user's new message follows it.
Left out: {left_out}.

{entries}
</conversation_summary>"""

ALWAYS_LEFT_OUT = """\
the agent's reasoning; approvals; credentials; the contents of attached files; the steps of \
subagents; the middle of each long entry, marked […]"""

_TOLD = """FROM events WHERE session = ? AND seq <= ?
    AND kind IN ('user', 'text', 'tool_call', 'tool_result', 'turn_ended')"""

Stretch = tuple[str, int]  # a session, and the last of its events that counts


def goes_with(session: SessionRow, text: str) -> bool:
    """Whether the summary goes with this message. Before a slash command, it would hide that."""
    if not session.handover:
        return False
    return not (text.startswith("/") and text.split()[0][1:] in session.slash_commands())


def summary(database: str, session: SessionRow, redactor: Redactor) -> str:
    """The first message, and as much of the end as fits. Empty if nothing was said. Blocks."""
    with closing((store := Reader(database)).db):
        stretches, whole = _lineage(store, session)
        firsts = (_first_message(store, *stretch) for stretch in reversed(stretches))
        if not (opening := next(filter(None, firsts), None)) and whole:
            return ""
        entries, room = [], BUDGET - len(head := _entry(redactor.value(opening)))
        untold = _counted(store, stretches) - Counter(["user"])
        for event in itertools.chain(*(_backwards(store, *one, redactor) for one in stretches)):
            if event == opening or (room := room - len(entry := _entry(redactor.value(event)))) < 0:
                break
            entries.append(entry)
            untold[event.kind] -= 1
    left_out = [ALWAYS_LEFT_OUT, *["all that was said before it was forked"] * (not whole)]
    if room < 0:
        said, called = (
            count(untold["user"], "user message"),
            count(untold["tool_call"], "tool call"),
        )
        left_out.append(f"for lack of room, {said} and {called} after the first message")
        head += f"| […] {said} and {called} are left out here, with the agent's words\n"
    told = "".join([head, *reversed(entries)]).rstrip()
    return FORM.format(agent=session.agent, left_out="; ".join(left_out), entries=told)


def _lineage(store: Reader, session: SessionRow) -> tuple[list[Stretch], bool]:
    """Its events, then those of each session that it is a fork of; and whether none is gone."""
    sql = """SELECT coalesce(max(seq), 0) FROM events
        WHERE session = ? AND kind = 'turn_ended' AND CAST(body AS TEXT) ->> 'at' <= ?"""
    stretches = [(session.id, log.last_seq(store, session.id))]
    while session.source and (source := rows.get(store, session.source)):
        stretches.append((source.id, store.value(sql, source.id, session.created)))
        session = source
    return stretches, not session.source


def _first_message(store: Reader, session: str, last: int) -> Event | None:
    body = store.value(f"SELECT body {_TOLD} AND kind = 'user' ORDER BY seq", session, last)
    return api.parse_event(body) if body else None


def _counted(store: Reader, stretches: list[Stretch]) -> Counter[str]:
    sql = f"SELECT kind, count(*) {_TOLD} GROUP BY kind"
    return sum((Counter(dict(store.run(sql, *stretch))) for stretch in stretches), Counter())


def _backwards(store: Reader, session: str, last: int, redactor: Redactor) -> Iterator[Event]:
    """From the newest event on, with the pieces of each message made one."""
    bodies = store.run(f"SELECT body {_TOLD} ORDER BY seq DESC", session, last)
    events = (api.parse_event(body) for (body,) in bodies)
    for _, turn in itertools.groupby(events, lambda one: one.turn):
        yield from reversed(list(secrecy.mended(joined(reversed(list(turn))), redactor)))


def _entry(event: Event | None) -> str:
    match event:
        case api.User():
            files = "".join(f"\n(attached: {file.name})" for file in event.attachments)
            text = f"{event.speaker}: {_cut(event.text, WORDS)}{files}"
        case Text():
            text = f"Agent: {_cut(event.text, WORDS)}"
        case ToolCall() if not event.subagent:
            what = "\n".join(filter(None, (event.summary, event.diff))) or event.arguments or ""
            text = f"Tool call: {_cut(f'{event.name} {what}', TOOLS)}"
        case ToolResult() if not event.subagent:
            text = f"Tool {'failed' if event.failed else 'result'}: {_cut(event.text, TOOLS)}"
        case api.TurnEnded() if event.status != "done":
            text = _cut(f"The turn ended: {event.status} {event.error}", TOOLS)
        case _:
            return ""
    return f"{indent(text, '| ')}\n"  # so that nothing in it can pass for the summary's end


def _cut(text: str, most: int) -> str:
    if len(text := text.strip()) <= most:
        return text
    return f"{text[: most // 2]} […] {text[-most // 2 :]}"
