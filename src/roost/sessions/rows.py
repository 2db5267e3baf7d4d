"""Sessions, generations and turns as they are stored, and finding them."""

from typing import Literal

import msgspec
from msgspec import Struct

from roost.agents import accounts
from roost.agents.api import Attachment, Mode, Options, Task
from roost.agents.catalog import FLOW, PROGRAM
from roost.core.config import Approvals, PeerPolicy
from roost.core.errors import Code, RoostError
from roost.core.naming import fold
from roost.core.store import Reader
from roost.core.style import count
from roost.projects import rows as projects
from roost.projects.rows import CheckoutRow
from roost.sessions.api import Leftover, Pause, RuntimeState, State
from roost.sessions.names import ambiguous

# Why a generation is being ended on purpose; a later one overrules an earlier. After `switch` the
# session goes on in its other mode, and after `park` when it next has something to do. `abandon`
# removes it even if some process is left over.
Ending = Literal["park", "broken", "switch", "stop", "remove", "abandon"]

_options = msgspec.json.Decoder(Options).decode
_words = msgspec.json.Decoder(list[str]).decode
_tasks = msgspec.json.Decoder(list[Task]).decode
_pauses = msgspec.json.Decoder(list[Pause]).decode
_leftovers = msgspec.json.Decoder(list[Leftover]).decode


class SessionRow(Struct):
    id: str
    name: str
    folded: str
    agent: str
    kind: str
    mode: Mode
    cwd: str
    options: bytes
    approvals: Approvals
    parent: str | None
    created: float
    updated: float
    conversation: str | None = None
    fork_of: str | None = None
    carried: bytes = b"{}"
    clean_exit: bool = False
    model: str | None = None
    commands: bytes = b"[]"
    runtime: RuntimeState = "ended"
    runtime_reason: str = ""
    runtime_next: str = ""
    exit_status: int | None = None
    leftovers: bytes = b"[]"
    generation: int = 0
    ready: bool = False
    last_turn: str | None = None
    tasks: bytes = b"[]"
    usage: bytes = b"{}"
    activity: State | None = None
    activity_reason: str = ""
    accepts: bool = True
    settings: bytes = b"{}"
    terminal: bytes = b"{}"
    run: str | None = None
    hold: str = ""
    wanted: bool = False
    change: bytes | None = None
    handover: str = ""
    former: bytes | None = None
    source: str | None = None
    named: bool = False
    note: str = ""
    archived: bool = False
    project: str | None = None
    checkout: str | None = None
    checkpoints: bool = False
    account: str | None = None
    moved_from: str | None = None
    cap: float | None = None
    pauses: bytes = b"[]"
    follows: bool = False
    deadline: float | None = None
    seen: str | None = None
    asking: str | None = None
    peers: PeerPolicy = "inspect"
    peers_revision: int = 1
    hidden: bool = False

    @property
    def is_flow(self) -> bool:
        return self.kind == FLOW

    @property
    def is_program(self) -> bool:
        return self.kind == PROGRAM

    @property
    def writes(self) -> bool:
        """Whether it is an agent that may change files."""
        return not (self.is_program or self.is_flow or self.chosen().read_only)

    @property
    def login(self) -> str:
        return accounts.label(self.agent, accounts.used(self.kind, self.account))

    @property
    def model_name(self) -> str:
        return self.model or self.chosen().model or ""

    def chosen(self) -> Options:
        return _options(self.options)

    def planning(self) -> bool:
        """Whether it is in plan mode: as its adapter last said, or else as it was begun."""
        return bool(msgspec.json.decode(self.carried).get("planning", self.chosen().plan))

    def running_tasks(self) -> list[Task]:
        return _tasks(self.tasks)

    def running_subagents(self) -> list[str]:
        return [task.id for task in self.running_tasks() if task.kind == "subagent"]

    def left_over(self) -> list[Leftover]:
        return _leftovers(self.leftovers)

    def paused(self) -> list[Pause]:
        return _pauses(self.pauses)

    def slash_commands(self) -> list[str]:
        return _words(self.commands)


class GenerationRow(Struct):
    id: str
    session: str
    adapter: bytes = b""
    offset: int = 0
    skipping: bool = False
    inputs: int = 0
    ending: Ending | None = None
    why: str = ""
    pinned: str = ""
    withheld: bytes | None = None
    keeper_pid: int | None = None
    keeper_started: float | None = None
    agent_pid: int | None = None
    agent_started: float | None = None
    boot: str | None = None


class TurnRow(Struct):
    id: str
    session: str
    position: int
    number: int | None = None
    state: str = "queued"
    steer: bool = False
    sender: str | None = None
    input: int | None = None
    joined: str | None = None
    first_seq: int | None = None
    last_seq: int | None = None
    error: str = ""
    text: str = ""
    output: bytes | None = None
    schema: bytes | None = None
    attachments: bytes | None = None
    ended: float | None = None
    verdict: State | None = None
    verdict_reason: str = ""

    def files(self) -> tuple[Attachment, ...]:
        return msgspec.json.decode(self.attachments or b"[]", type=tuple[Attachment, ...])


def get(store: Reader, id: str) -> SessionRow | None:
    return store.first(SessionRow, "SELECT * FROM sessions WHERE id = ?", id)


def session(store: Reader, id: str) -> SessionRow:
    if row := get(store, id):
        return row
    raise RoostError(Code.NOT_FOUND, f"the session {id} has been removed")


def find(store: Reader, given: str) -> SessionRow:
    """The session with this id or name, or else the only one whose id starts so."""
    folded = fold(given)
    listed = "SELECT * FROM sessions WHERE NOT hidden"
    if row := store.first(SessionRow, f"{listed} AND (id = ?1 OR folded = ?1)", folded):
        return row
    sql = f"{listed} AND id > ?1 AND id < ?1 || 'z' AND ?1 != '' LIMIT 20"
    match store.all(SessionRow, sql, folded):
        case [row]:
            return row
        case [] if store.value("SELECT 1 FROM runs WHERE id = ?1 OR name = ?1", folded):
            raise RoostError(
                Code.NOT_FOUND, f"{given} is a run, not a session", "See `roost runs --help`."
            )
        case []:
            raise RoostError(
                Code.NOT_FOUND, f"there is no session {given}", "Run `roost ls --all` to list them."
            )
        case several:
            raise ambiguous(given, {row.id: row.name for row in several})


def sessions(store: Reader, ended: bool = False) -> list[SessionRow]:
    where = "WHERE NOT hidden" if ended else "WHERE NOT hidden AND runtime != 'ended'"
    return store.all(SessionRow, f"SELECT * FROM sessions {where} ORDER BY created")


def sharing(store: Reader, row: SessionRow, live: bool = False) -> list[SessionRow]:
    """The other sessions, and the runs, that work in its checkout and are not being removed."""
    sql = """SELECT sessions.* FROM sessions LEFT JOIN generations ON session = sessions.id
        WHERE checkout = ? AND sessions.id != ? AND (NOT hidden OR kind = ?)
        AND coalesce(ending, '') NOT IN ('remove', 'abandon')"""
    return store.all(SessionRow, sql + " AND runtime = 'live'" * live, row.checkout, row.id, FLOW)


def sole_worktree(store: Reader, row: SessionRow) -> CheckoutRow | None:
    """Its worktree, if it has one that no other session uses."""
    checkout = projects.checkout(store, row.checkout)
    return checkout if checkout and checkout.own and not sharing(store, row) else None


def generation(store: Reader, session: str) -> GenerationRow | None:
    return store.first(GenerationRow, "SELECT * FROM generations WHERE session = ?", session)


def generations(store: Reader) -> list[GenerationRow]:
    return store.all(GenerationRow, "SELECT * FROM generations")


def turn(store: Reader, id: str) -> TurnRow:
    if row := store.first(TurnRow, "SELECT * FROM turns WHERE id = ?", id):
        return row
    raise RoostError(Code.NOT_FOUND, f"there is no turn {id}; its session may have been removed")


def message(store: Reader, turn: TurnRow) -> str:
    text: str = store.value("SELECT text FROM messages WHERE turn = ?", turn.id)
    return text


def open_turns(store: Reader, session: str) -> list[TurnRow]:
    """The turns that are not over, in the queue's order."""
    return store.all(
        TurnRow,
        """SELECT * FROM turns
        WHERE session = ? AND state IN ('queued', 'sent', 'running', 'unknown')
        ORDER BY position""",
        session,
    )


def awaits_launch(store: Reader, session: SessionRow) -> bool:
    """Whether it is parked, with a reason not to stay so."""
    if session.runtime != "parked":
        return False
    queued = (turn.state == "queued" for turn in open_turns(store, session.id))
    return session.wanted or (not session.paused() and any(queued))


def require_turn(store: Reader, session: SessionRow, number: int) -> None:
    if not 1 <= number <= (begun := turns_begun(store, session.id)):
        why = f"{session.name} has no turn {number}; it has had {count(begun, 'turn')}"
        raise RoostError(Code.NOT_FOUND, why)


def numbered_turns(store: Reader, session: str, first: int, last: int) -> list[TurnRow]:
    sql = "SELECT * FROM turns WHERE session = ? AND number BETWEEN ? AND ? ORDER BY number"
    return store.all(TurnRow, sql, session, first, last)


def turns_begun(store: Reader, session: str) -> int:
    begun: int = store.value("SELECT max(number) FROM turns WHERE session = ?", session) or 0
    return begun
