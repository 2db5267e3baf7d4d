"""The operations by which members get tasks done: claims, reports, reviews and signals."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from roost.core.operations import Argument, Option, R
from roost.teamwork.work.api.changes import Change, For, Reason, T, W
from roost.teamwork.work.api.objects import (
    LEASE,
    Attempt,
    Decision,
    Signal,
    Submission,
    Task,
)

A = Annotated[str, Argument("ATTEMPT")]
Lease = Annotated[
    float, Option("How long it is held while its session is idle.", "DURATION", "duration")
]


class Claimed(Struct):
    """`attempt` is null when no task is ready. `brief` is what its holder is to do."""

    attempt: Attempt | None
    brief: str = ""
    notes: list[str] = []


class ClaimedBatch(Struct):
    attempts: list[Attempt]


class OneAttempt(Struct):
    attempt: Attempt
    notes: list[str] = []


class Judged(Struct):
    task: Task
    attempt: Attempt
    submission: Submission | None


class OneSignal(Struct):
    signal: Signal
    notes: list[str] = []


class Claiming(Change[R], kw_only=True):
    session: For = None
    lease: Lease = LEASE
    dispatch: Annotated[bool, Option("Also send the session its brief.")] = False


class Claim(Claiming[Claimed]):
    """Claim a task for a session: the one named, or else the first that is ready for it.

    Example: roost work claim 3f9c01 --session builder --dispatch
    """

    verb = "task.claim"
    names = ("work claim",)

    work: W
    task: Annotated[str | None, Argument("TASK")] = None


class ClaimNext(Claiming[Claimed]):
    """Claim the first task that is ready for the session. With none, the attempt is null."""

    verb = "task.claimNext"

    work: str


class ClaimBatch(Claiming[ClaimedBatch]):
    """Claim several tasks, all or none."""

    verb = "task.claimBatch"

    work: str
    ids: list[str]


class Renew(Change[OneAttempt]):
    """Begin an attempt's lease again.

    Example: roost work renew 3f9c01-7.1 --lease 2h
    """

    verb = "attempt.renew"
    names = ("work renew",)

    attempt: A
    lease: Annotated[float | None, Option("Its new length.", "DURATION", "duration")] = None


class Unclaim(Change[OneAttempt]):
    """Give a task back, for another to claim. That does not count as a failure.

    Example: roost work unclaim 3f9c01-7.1
    """

    verb = "attempt.release"
    names = ("work unclaim",)

    attempt: A
    reason: Reason = ""


class Dispatch(Change[OneAttempt]):
    """Send an attempt's brief to its holder S, as a new turn. That happens once.

    Example: roost work dispatch 3f9c01-7.1 builder
    """

    verb = "attempt.dispatch"
    names = ("work dispatch",)

    attempt: A
    session: Annotated[str, Argument("S", "session")]


class Report(Change[Judged]):
    """Submit an attempt's result with evidence, and wait for its check; or report short of that.

    If the check fails, so does this, and the attempt goes on.

    Example: roost work report 3f9c01-7.1 "Ported." --evidence "pytest: 41 passed"
    """

    verb = "attempt.report"
    names = ("work report",)
    waits = slow = True

    attempt: A
    summary: Annotated[str, Argument("TEXT", "text")]
    evidence: Annotated[
        list[str], Option("What shows it: a file, a commit, a command's result.", "TEXT")
    ] = []
    result: Annotated[
        dict[str, Any] | None, Option("For programs, and later tasks.", "JSON", "json")
    ] = None
    outcome: Annotated[
        Literal["done", "progress", "failed"], Option("Only `done` submits it.", "OUTCOME")
    ] = "done"


class Reconcile(Change[OneAttempt]):
    """Settle an attempt whose agent died, and may or may not have been given its brief.

    With `resume` it goes on in the same session. With `release` its task is ready again.

    Example: roost work reconcile 3f9c01-7.1 release
    """

    verb = "attempt.reconcile"
    names = ("work reconcile",)

    attempt: A
    outcome: Annotated[Literal["resume", "release", "fail"], Argument("resume|release|fail")]


class Judge(Change[Judged]):
    """Review one exact revision of another session's submission.

    `revise` sends it back to its holder, and `reject` ends that attempt. Both need notes as TEXT.

    Example: roost work review 3f9c01-7 1 revise "The empty file has no test."
    """

    verb = "submission.review"
    names = ("work review",)

    task: T
    revision: Annotated[int, Meta(ge=1), Argument("REVISION")]
    decision: Annotated[Decision, Argument("accept|revise|reject")]
    notes: Annotated[str, Argument("TEXT", "text")] = ""


class Send(Change[OneSignal]):
    """Signal a member, or by default the coordinator. It shows in `poll` until it is acknowledged.

    Example: roost work signal 3f9c01 "The schema has changed." --to builder --mode steer
    """

    verb = "signal.send"
    names = ("work signal",)

    work: W
    text: Annotated[str, Argument("TEXT", "text")]
    to: Annotated[
        str | None, Option("Whom it is for. Yours makes that session a member.", "S", "session")
    ] = None
    task: Annotated[str | None, Option("The task that it is about.", "TASK")] = None
    mode: Annotated[
        Literal["queue", "steer", "poll"],
        Option("As a turn of its own, into the running one, or only for `poll`.", "MODE"),
    ] = "queue"


class Acknowledge(Change[OneSignal]):
    """Say that a signal to you has been dealt with.

    Example: roost work ack 3f9c01-s4
    """

    verb = "signal.ack"
    names = ("work ack",)

    signal: Annotated[str, Argument("SIGNAL")]


DOING = (
    *(Claim, ClaimNext, ClaimBatch, Renew, Unclaim, Dispatch),
    *(Report, Reconcile, Judge, Send, Acknowledge),
)
