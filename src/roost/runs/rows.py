"""Runs and their parts as they are stored, and finding them."""

import time
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from roost.agents.api import Json
from roost.core.config import Approvals
from roost.core.errors import Code, RoostError
from roost.core.machine import Machine
from roost.core.naming import fold
from roost.core.store import Reader
from roost.runs.api import ANYONE, GivenLine, How, QuestionMode, QueuedLine
from roost.runs.protocol import Budget, Profiled, Role, Wanted
from roost.sessions.names import ambiguous
from roost.usage.prices import Rates

State = Literal["starting", "running", "stopping", "interrupted", "ended"]

# A run is `starting` until its flow has loaded and every role has an agent that can fill it.
RUN = Machine(
    "run",
    {
        "starting": {"admit": "running", "interrupt": "interrupted", "end": "ended"},
        "running": {"stop": "stopping", "interrupt": "interrupted", "end": "ended"},
        "stopping": {"end": "ended"},
        "interrupted": {"resume": "starting", "end": "ended"},
        "ended": {"resume": "starting"},
    },
)
GOING = ("starting", "running", "stopping")

_wanted = msgspec.json.Decoder(Wanted).decode


class Terms(Struct, kw_only=True):
    """What an execution is started with. Admission turns `given` into `agents`."""

    given: list[str] = []
    agents: dict[str, str] = {}
    group: list[str] = []  # those of `agents` that fill the role which is a list
    params: Json = {}  # as they were given
    all_params: Json = {}  # as the flow read them, with its defaults
    budget: Budget = Budget()
    approvals: Approvals = "ask"
    profile: list[Profiled] = []
    unattended: bool = False
    by: str = ""
    client: str = ""
    resume: str = ""
    saved: float = 0.0  # when the flow's file was
    in_worktree: bool = False  # whether its process began in the run's worktree


class Earlier(Struct):
    terms: Terms
    how: How | None
    why: str


class RunRow(Struct):
    id: str
    name: str
    flow: str
    path: str
    workspace: str
    task: str
    created: float
    host: str = ""
    terms: bytes = b"{}"
    earlier: bytes | None = None
    state: State = "starting"
    execution: int = 1
    number: int = 0
    roles: bytes | None = None
    started: bytes | None = None
    replayed: bool = False
    halt: bytes | None = None
    deadline: float | None = None
    how: How | None = None
    why: str = ""
    error: bytes | None = None
    result: bytes | None = None
    failed_steps: str = ""
    finished: int = 0
    printed: bytes = b"[0,0]"
    trimmed: int = 0
    elapsed: float = 0.0
    began: float = 0.0
    updated: float = 0.0
    prices: bytes = b"{}"
    has_board: bool = False
    source: str = ""
    by_name: bool = False
    sprout: bytes | None = None

    @property
    def going(self) -> bool:
        return self.state in GOING

    @property
    def caller(self) -> str:
        """Who is recorded as sending its messages."""
        return f"flow:{self.name}"

    def rates(self) -> dict[str, Rates | None]:
        return msgspec.json.decode(self.prices, type=dict[str, Rates | None])

    def agreed(self) -> Terms:
        return msgspec.json.decode(self.terms, type=Terms)

    def declared(self) -> list[Role]:
        return msgspec.json.decode(self.roles or b"[]", type=list[Role])

    def people(self) -> list[str]:
        return [role.name for role in self.declared() if role.person] + [ANYONE]

    def clock(self) -> float:
        """Seconds that it has run, over all its executions."""
        return self.elapsed + (max(time.time() - self.began, 0) if self.going else 0)


class StepRow(Struct):
    """A `decide` step takes over the `wanted` of the turn that it goes on with."""

    id: int | None
    run: str
    key: str
    kind: str
    digest: str
    about: str
    call: str
    after: bytes
    began: float
    asked: int
    hook: bool
    role: str | None = None
    session: str | None = None
    turn: str | None = None
    item: str | None = None
    lines: bytes = b"[]"
    cut: int | None = None
    position: int | None = None
    ended: float | None = None
    wanted: bytes = b""
    outcome: bytes | None = None

    def wants(self) -> Wanted:
        wanted: Wanted = _wanted(self.wanted)
        return wanted


class CallRow(Struct):
    run: str
    key: str
    parent: str
    name: str
    ref: str
    budget: bytes | None
    clock: float
    began: float
    ended: float | None = None


class MemberRow(Struct):
    id: str
    run: str
    conversation: str | None
    role: str
    number: int
    opened: int = 0
    seq: int = 0
    closing: bool = False

    @property
    def key(self) -> str:
        return f"{self.role}/{self.number}"


class QuestionRow(Struct):
    id: int | None
    host: str
    number: int
    run: str
    item: str
    role: str
    mode: QuestionMode
    key: str
    open: bool = True
    client: str = ""

    @property
    def name(self) -> str:
        return f"q{self.number}"


class LineRow(Struct):
    id: int | None
    run: str
    text: str
    by: str
    client: str
    addressee: str
    step: str | None = None
    member: str | None = None
    turn: str | None = None
    refused_in: str | None = None


def get(store: Reader, id: str | None) -> RunRow | None:
    return store.first(RunRow, "SELECT * FROM runs WHERE id = ?", id)


def run(store: Reader, id: str) -> RunRow:
    if row := get(store, id):
        return row
    raise RoostError(Code.NOT_FOUND, f"the run {id} has been removed")


def find(store: Reader, given: str) -> RunRow:
    """The run with this id or name, or else the only one whose id starts so."""
    folded = fold(given)
    if row := store.first(RunRow, "SELECT * FROM runs WHERE ?1 IN (id, name)", folded):
        return row
    sql = "SELECT * FROM runs WHERE id > ?1 AND id < ?1 || 'z' AND ?1 != '' LIMIT 20"
    match store.all(RunRow, sql, folded):
        case [row]:
            return row
        case []:
            raise RoostError(
                Code.NOT_FOUND, f"there is no run {given}", "Run `roost runs list` to see them."
            )
        case several:
            raise ambiguous(given, {row.id: row.name for row in several})


def unended(store: Reader, host: str | None = None) -> list[RunRow]:
    """Of one host or of all, oldest first."""
    where, values = ("AND host = ?", [host]) if host else ("", [])
    sql = f"SELECT * FROM runs INDEXED BY runs_unended WHERE state != 'ended' {where}"
    return store.all(RunRow, f"{sql} ORDER BY created", *values)


def step(store: Reader, run: str, key: str) -> StepRow | None:
    return store.first(StepRow, "SELECT * FROM steps WHERE run = ? AND key = ?", run, key)


def open_steps(store: Reader, run: str, *kinds: str) -> list[StepRow]:
    """Of these kinds, or of all."""
    sql = "SELECT * FROM steps INDEXED BY steps_open WHERE run = ? AND position IS NULL"
    chosen = f"AND kind IN ({','.join('?' * len(kinds))})" if kinds else ""
    return store.all(StepRow, f"{sql} {chosen} ORDER BY id", run, *kinds)


def steps_about(store: Reader, run: str, names: Iterable[str]) -> list[StepRow]:
    """The open steps that have one of these for their key or their session."""
    sql = """SELECT * FROM steps WHERE position IS NULL AND id IN (
        SELECT id FROM steps WHERE run = ?1 AND key IN (SELECT value FROM json_each(?2))
        UNION SELECT id FROM steps INDEXED BY steps_open_of_session
        WHERE session IN (SELECT value FROM json_each(?2)) AND position IS NULL) ORDER BY id"""
    return store.all(StepRow, sql, run, msgspec.json.encode(list(names)).decode())


def last_step(store: Reader, session: str) -> StepRow | None:
    sql = "SELECT * FROM steps WHERE session = ? ORDER BY id DESC LIMIT 1"
    return store.first(StepRow, sql, session)


def calls(store: Reader, run: str, where: str = "1") -> list[CallRow]:
    return store.all(CallRow, f"SELECT * FROM calls WHERE run = ? AND {where} ORDER BY rowid", run)


def open_calls(store: Reader, run: str) -> list[CallRow]:
    sql = "SELECT * FROM calls INDEXED BY calls_open WHERE run = ? AND ended IS NULL"
    return store.all(CallRow, sql, run)


def member(store: Reader, session: str | None) -> MemberRow | None:
    return store.first(MemberRow, "SELECT * FROM members WHERE id = ?", session)


def member_for(store: Reader, run: str, conversation: str) -> MemberRow | None:
    sql = "SELECT * FROM members WHERE run = ? AND conversation = ?"
    return store.first(MemberRow, sql, run, conversation)


def members(store: Reader, run: str) -> list[MemberRow]:
    """In the order in which they were opened, as are the live and the working ones."""
    return store.all(MemberRow, "SELECT * FROM members WHERE run = ? ORDER BY rowid", run)


def live_members(store: Reader, run: str) -> list[MemberRow]:
    """Parked ones too, since nobody is to notice that."""
    sql = """SELECT members.* FROM sessions INDEXED BY sessions_unended
        CROSS JOIN members USING (id) LEFT JOIN generations ON session = sessions.id
        WHERE runtime != 'ended' AND runtime != 'lost' AND members.run = ?
        AND coalesce(ending, 'park') = 'park' ORDER BY members.rowid"""
    return store.all(MemberRow, sql, run)


def unended_members(store: Reader, run: str) -> list[MemberRow]:
    """Those whose sessions are live or lost."""
    sql = """SELECT members.* FROM sessions INDEXED BY sessions_unended
        CROSS JOIN members USING (id) WHERE runtime != 'ended' AND members.run = ?"""
    return store.all(MemberRow, sql, run)


def working_members(store: Reader, run: str) -> list[MemberRow]:
    """Those that have a turn open. The list of states is there for its partial index."""
    sql = """SELECT members.* FROM generations CROSS JOIN members ON members.id = session
        WHERE run = ? AND EXISTS (SELECT 1 FROM turns WHERE session = members.id
            AND state IN ('queued', 'sent', 'running', 'unknown') AND state = 'running')
        ORDER BY members.rowid"""
    return store.all(MemberRow, sql, run)


def held(store: Reader, run: str) -> list[str]:
    """Those of its sessions, its own included, that have a job."""
    sql = """SELECT session FROM jobs INDEXED BY jobs_open CROSS JOIN sessions
        ON sessions.id = session WHERE outcome IS NULL AND run = ?"""
    return [id for (id,) in store.run(sql, run)]


def open_questions(store: Reader, run: str) -> list[QuestionRow]:
    sql = "SELECT * FROM questions WHERE run = ? AND open = 1 ORDER BY id"
    return store.all(QuestionRow, sql, run)


def lines(store: Reader, run: str) -> list[LineRow]:
    return store.all(LineRow, "SELECT * FROM lines WHERE run = ? ORDER BY id", run)


def waiting_lines(store: Reader, run: str) -> tuple[list[GivenLine], list[QueuedLine]]:
    return sort_lines(store, lines(store, run))


def sort_lines(store: Reader, found: list[LineRow]) -> tuple[list[GivenLine], list[QueuedLine]]:
    given, queued = [], []
    for line in found:
        if taker := member(store, line.member):
            given.append(GivenLine(taker.role, line.text, line.by, line.client))
        else:
            queued.append(QueuedLine(line.text, line.by, line.client, line.addressee))
    return given, queued
