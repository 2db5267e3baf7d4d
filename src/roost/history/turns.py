"""What each turn took, changed and ran, by its events."""

import os

from roost.agents.api import Spent, ToolCall, ToolResult
from roost.core import clock
from roost.core.events import Event
from roost.core.store import Reader
from roost.core.style import line
from roost.history import api, calls
from roost.history.messages import parsed
from roost.projects.api import Change
from roost.review import rows as checkpoints
from roost.sessions import rows
from roost.sessions.api import TurnEnded, TurnStarted, User
from roost.sessions.rows import SessionRow
from roost.sessions.states import SHOWN

PROMPT = 200  # cells of a turn's message; `show` has all of it

_EVENTS = """SELECT seq, body FROM events WHERE session = ? AND seq >= ? AND kind IN
    ('turn_started', 'turn_ended', 'user', 'usage', 'tool_call', 'tool_result') ORDER BY seq"""


def records(store: Reader, request: api.ListTurns) -> api.TurnRecords:
    session = rows.find(store, request.session)
    begun = rows.turns_begun(store, session.id)
    first, last = (1, begun) if request.turn is None else (request.turn, request.turn)
    if request.turn is not None:
        rows.require_turn(store, session, request.turn)
    turns = rows.numbered_turns(store, session.id, first, last)
    made = {
        turn.id: api.TurnRecord(
            id=turn.id, number=turn.number or 0, status=SHOWN[turn.state][0], error=turn.error
        )
        for turn in turns
    }
    tally, stored = None, store.run(_EVENTS, session.id, turns[0].first_seq if turns else None)
    # As in `show`, a turn's stretch runs up to the next turn, which takes in its subagents.
    for event in parsed(session.id, stored):
        if isinstance(event, TurnStarted):
            if event.turn not in made:
                break
            tally = _Tally(session, made[event.turn])
        if tally:
            tally.take(event)
    for record in made.values():
        if (taken := checkpoints.get(store, record.id)) and taken.before and taken.after:
            record.files, record.files_from = [one.change for one in taken.touched()], "git"
            record.undone = bool(taken.undone)
    return api.TurnRecords(session.id, session.name, list(made.values()))


class _Tally:
    def __init__(self, session: SessionRow, record: api.TurnRecord) -> None:
        self._cwd = session.cwd
        self._record = record
        self._commands: dict[str, api.Ran] = {}  # both by call, until its result
        self._edits: dict[str, list[str]] = {}

    def take(self, event: Event) -> None:
        record = self._record
        match event:
            case TurnStarted():
                record.started_at, record.duration = event.at, round(clock.now() - event.at, 3)
            case TurnEnded() if event.turn == record.id:  # a queued turn can be dropped meanwhile
                record.ended_at, record.duration = event.at, round(event.at - record.started_at, 3)
            case User() if not event.steered:
                record.prompt = line(event.text, PROMPT)
            case Spent():
                record.input_tokens += event.input_tokens
                record.output_tokens += event.output_tokens
                record.cached_tokens += event.cached_tokens
                if event.cost is not None:
                    record.cost = round((record.cost or 0) + event.cost, 9)
            case ToolCall() if (command := calls.command(event)) is not None:
                self._commands[event.call] = api.Ran(command, subagent=event.subagent)
                record.commands.append(self._commands[event.call])
            case ToolCall():
                self._edits[event.call] = calls.edited(event)
            case ToolResult() if ran := self._commands.pop(event.call, None):
                ran.failed = event.failed
            case ToolResult() if not event.failed:
                for path in map(self._relative, self._edits.pop(event.call, [])):
                    if (change := Change(path, "edited")) not in record.files:
                        record.files.append(change)

    def _relative(self, path: str) -> str:
        return os.path.normpath(path).removeprefix(f"{self._cwd}/")
