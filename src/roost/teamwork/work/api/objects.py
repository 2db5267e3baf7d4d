"""What work is made of, and its limits.

Ids say where they belong: the work `3f9c01` has the task `3f9c01-7`, whose second attempt is
`3f9c01-7.2`, and the signal `3f9c01-s4`.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roost.teamwork.api import Delivery

ID_BYTES = 3
MAX_OPEN = 1_000  # works of one project
MAX_TASKS = 50_000  # in one work
MAX_BATCH = 1_000  # tasks added at once, which is one transaction on the daemon's loop
MAX_BATCH_BYTES = 8 << 20
MAX_AFTER, MAX_BATCH_AFTER = 200, 10_000  # dependencies of one task, and of a whole batch
MAX_CLAIMS = 100  # that one session holds
MAX_REVIEWS, MAX_ATTEMPTS = 5, 100  # that a task may ask for
MAX_TITLE = 200  # characters
MAX_TEXT = 32 << 10  # bytes, of a task's body or of a submission
MAX_NOTE = 16 << 10  # of a review's notes, a signal, a reason or a report of progress
MAX_ROUTE = 1 << 10  # of the names of a task's agent, account and preset
MAX_DEPTH = 64  # of the JSON in a result
MAX_SIGNALS = 120  # that one agent sends in an hour
MAX_REPLY = 512 << 10  # bytes, of any read
LEASE, MAX_LEASE = 1800.0, 86400.0  # seconds
CHECK_SECONDS = 1800.0
TOMBSTONE_DAYS = 30
# The `reason` of an uncertain attempt, and of its task.
IN_DOUBT = "its agent died, and may or may not have been given the brief"

WorkState = Literal["open", "completed", "failed", "cancelled"]
TaskState = Literal["waiting", "ready", "claimed", "submitted", "accepted", "failed", "cancelled"]
# The first four are live. An `uncertain` one waits for `attempt.reconcile`.
AttemptState = Literal[
    "working", "checking", "submitted", "uncertain",
    "accepted", "rejected", "failed", "released", "expired", "cancelled",
]  # fmt: skip
SubmissionState = Literal["checking", "pending", "accepted", "returned", "rejected", "withdrawn"]
Decision = Literal["accept", "revise", "reject"]


class NewTask(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A task to add.

    `after` names tasks by id, key or number; #2 is the second of the same batch.
    `agent`, `account` and `preset` say which sessions may claim it. A time is ISO 8601, or a
    duration from now such as 2h. Only the owner can give a `check`.
    """

    title: str
    key: str | None = None
    body: str = ""
    after: list[str] = []
    agent: str | None = None
    account: str | None = None
    preset: str | None = None
    not_before: str | None = None
    deadline: str | None = None
    check: str | None = None
    reviews: Annotated[int, Meta(ge=1, le=MAX_REVIEWS)] = 1  # sessions that must accept it
    attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = 3  # that may fail or be rejected


class Work(Struct, kw_only=True):
    """`coordinator` is a session's id, or null for the owner's. `counts` is of tasks, by state."""

    id: str
    title: str
    project: str
    state: WorkState
    reason: str
    coordinator: str | None
    check: str | None
    revision: int
    created_at: float
    counts: dict[TaskState, int]


class Route(Struct, omit_defaults=True):
    """What a session must run to claim a task, with a preset as it was when the task was added."""

    agent: str | None = None
    account: str | None = None
    model: str | None = None
    effort: str | None = None
    preset: str | None = None


class Task(Struct, kw_only=True):
    """`key` is its number unless it was given one. `holder` names the session of `attempt`."""

    id: str
    key: str
    title: str
    after: list[str]
    state: TaskState
    reason: str
    attempt: str | None  # the live one, or the one that was accepted
    holder: str | None
    route: Route | None = None  # if only some sessions may claim it
    not_before: float | None = None


class Attempt(Struct, kw_only=True):
    """Its lease runs out at `expires_at`, but never while its session is in a turn."""

    id: str
    task: str
    work: str
    fence: int
    session: str
    session_name: str
    state: AttemptState
    reason: str
    expires_at: float | None
    progress: str  # its holder's last report of that
    dispatch: Delivery | None


class Review(Struct):
    by: str
    session: str | None
    decision: Decision
    notes: str
    at: float


class Submission(Struct, kw_only=True):
    """`revision` rises through all of a task's attempts. `check` is what a failed one printed."""

    task: str
    revision: int
    attempt: str
    state: SubmissionState
    summary: str
    evidence: list[str]
    result: Any
    check: str
    reviews: list[Review]
    at: float


class Signal(Struct, kw_only=True):
    """`delivery` is whether the agent was given it, and is null for one that is only to be polled.

    `acknowledged_at` is whether the recipient says that it has dealt with it.
    """

    id: str
    task: str | None
    by: str
    to: str | None  # a session's id, or null for the owner
    to_name: str
    text: str
    at: float
    delivery: Delivery | None
    reason: str  # why the delivery failed
    acknowledged_at: float | None


class WorkEvent(Struct, kw_only=True, omit_defaults=True):
    """One change. If it is to a task, `state`, `reason`, `attempt` and `holder` are as it left it.

    `work_ended` also stands for the cancelling of every task that was waiting or ready.

    Its kinds: work_created, joined, led, work_ended; task_added, task_ready, task_ended,
    task_retried; claimed, renewed, dispatched, delivery, progress, uncertain, reconciled,
    attempt_ended; submitted, checked, reviewed, merged; signal_sent, signal_acknowledged;
    check_changed.
    """

    type: Literal["event"]
    work: str
    seq: int
    at: float
    kind: str
    by: str
    text: str = ""  # a title, a summary, notes, or why
    task: str | None = None
    state: TaskState | None = None
    reason: str = ""
    attempt: str | None = None
    holder: str | None = None
    data: dict[str, Any] = {}


class Tombstone(Struct, kw_only=True):
    """All that is left of a released work. `discarded` counts what went, by kind."""

    id: str
    title: str
    state: WorkState
    revision: int
    released_at: float
    released_by: str
    discarded: dict[str, int]
