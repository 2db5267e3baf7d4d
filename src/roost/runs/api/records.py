"""The records of a host's history, in the shapes that frontends get."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from roost.agents.api import Json
from roost.runs.protocol import Budget

ANYONE = "outworlder"  # the role that an agent's own questions are put to

How = Literal["done", "stopped", "refused", "budget", "failed", "crashed"]
QuestionMode = Literal["ask", "listen"]
Withdrawal = Literal["away", "over"]
HeardKind = Literal[
    "begins", "text", "reasoning", "tool", "subagent", "subagent-ends", "notice", "asks",
    "result", "failed", "ends",
]  # fmt: skip


class Printed(Struct, tag="printed", omit_defaults=True):
    seq: int
    text: str
    stderr: bool = False


class Record(Struct, kw_only=True):
    """The history fills these in. `run` is the run's number in its host."""

    seq: int = 0
    run: int = 0


class Started(Record, kw_only=True, tag="started"):
    flow: str
    ref: str
    task: str
    by: str
    client: str
    roles: list[str]
    names: dict[str, str]
    outworlders: list[str]
    agents: dict[str, str]
    envs: dict[str, str] = {}
    params: Json
    budget: Budget
    profile_flow: bool
    profile_environment: bool
    resume: str
    began: float
    at: float


class Opened(Record, kw_only=True, tag="opened"):
    """`id` and `name` are those of the session."""

    role: str
    key: str
    agent: str
    cli: str
    model: str
    counts: list[str]
    forks: bool
    person: bool = False
    kept: str = ""
    env: Json
    harness: str = ""
    mono: float
    wall: float
    id: str
    name: str


class Heard(Record, kw_only=True, tag="event"):
    """Something that an agent said or did. A message comes whole."""

    key: str
    session: str
    agent: str
    cli: str
    model: str
    ident: str
    kind: HeardKind
    text: str = ""
    whose: str = ""
    tokens: dict[str, int] = {}
    spent: dict[str, int] = {}
    at: float
    mono: float


class Asked(Record, tag="asked"):
    question: str
    role: str
    text: str
    options: list[str]
    mode: QuestionMode
    key: str
    item: str


class Answered(Record, tag="answered"):
    question: str
    role: str
    by: str
    client: str
    text: str


class Withdrawn(Record, tag="withdrawn"):
    question: str
    why: Withdrawal


class Said(Record, tag="said"):
    text: str
    key: str
    by: str
    client: str


class Refused(Record, tag="refused"):
    agent: str
    text: str
    because: str


class Unheld(Record, tag="unheld"):
    agent: str
    texts: list[str]


class QueuedLine(Struct):
    text: str
    by: str
    client: str
    to: str


class GivenLine(Struct):
    agent: str
    text: str
    by: str
    client: str


class Dropped(Record, tag="dropped"):
    given: list[GivenLine]
    queued: list[QueuedLine]
    because: Literal["stopped", "ended"]


class Notice(Record, tag="notice"):
    text: str


class Stopping(Record, tag="stopping"):
    by: str
    client: str


class Ended(Record, tag="ended"):
    """Frontends know no `interrupted`, so such a run has `crashed`."""

    how: How
    why: str
    mono: float
    interrupted: bool = False


_RECORDS = msgspec.json.Decoder(
    Printed | Started | Opened | Heard | Asked | Answered | Withdrawn | Said | Refused | Unheld
    | Dropped | Notice | Stopping | Ended
)  # fmt: skip


def parse_record(encoded: Raw | bytes) -> Any:
    """None for a type that only a newer daemon knows."""
    try:
        return _RECORDS.decode(encoded)
    except msgspec.ValidationError:
        return None
