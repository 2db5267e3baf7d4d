"""The operations that shape a work and its tasks. A verb is also a `kind` of `work apply`."""

from typing import Annotated

from msgspec import Meta, Struct

from roost.core.operations import Access, Argument, Operation, Option, R
from roost.teamwork.work.api.objects import (
    MAX_ATTEMPTS,
    MAX_REVIEWS,
    NewTask,
    Task,
    Tombstone,
    Work,
)

W = Annotated[str, Argument("WORK", "work")]
T = Annotated[str, Argument("TASK")]
For = Annotated[str | None, Option("The session to do it for.", "S", "session")]
Project = Annotated[str | None, Option("In this project, and not here.", "PROJECT", "project")]
Check = Annotated[str | None, Option("A command that must pass before a review.", "COMMAND")]
Reason = Annotated[str, Option("Why, for the record.", "TEXT", "text")]


class OneWork(Struct):
    work: Work


class Added(Struct):
    work: Work
    tasks: list[Task]
    notes: list[str] = []


class Led(Struct):
    """`run` is the caller's id, and `earlier` that of the run which led the work until now."""

    work: Work
    run: str
    earlier: str | None


class OneTask(Struct):
    task: Task
    notes: list[str] = []


class CheckInForce(Struct):
    """`of` is the id of a work or a task."""

    of: str
    check: str | None
    notes: list[str] = []


class Released(Struct):
    tombstone: Tombstone


class Change(Operation[R]):
    access = Access.ANYONE
    mutates = True


class Create(Change[Added]):
    """Begin a work: a graph of tasks. An agent that makes one is its coordinator.

    Example: roost work create "Port the parser" --check "make test"
    """

    verb = "work.create"
    names = ("work create",)
    launches = True

    title: Annotated[str, Argument("TITLE")]
    tasks: list[NewTask] = []
    check: Check = None
    project: Project = None


class Load(Operation[Added]):
    """Make a work of a plan, which is a TOML file or a Markdown list.

    Example: roost work load plan.md
    """

    verb = "work.load"
    names = ("work load",)
    mutates = launches = True

    plan: Annotated[str, Argument("FILE", "file")]
    into: Annotated[str | None, Option("Add its tasks to this work.", "WORK", "work")] = None
    title: Annotated[str | None, Option("In place of the plan's own.", "TITLE")] = None
    check: Check = None
    project: Project = None
    reuse: bool = False  # reply with the open work that was made of this file, if there is one


class Add(Change[OneTask]):
    """Add a task. TEXT says more than its title does.

    A TIME is such as 2027-03-01T09:00, or 2h for two hours from now.

    Example: roost work add 3f9c01 "Write the tests" --after 1
    """

    verb = "task.add"
    names = ("work add",)
    launches = True

    work: W
    title: Annotated[str, Argument("TITLE")]
    body: Annotated[str, Argument("TEXT", "text")] = ""
    after: Annotated[list[str], Option("It waits for this task, or for these: 1,2.", "TASK")] = []
    key: Annotated[str | None, Option("A name for it within the work.", "KEY")] = None
    agent: Annotated[
        str | None, Option("Only this agent may claim it.", "AGENT", "agent", ("-a", "--agent"))
    ] = None
    account: Annotated[str | None, Option("Only on this account.", "NAME", "account")] = None
    preset: Annotated[str | None, Option("Only as this preset has it.", "NAME")] = None
    not_before: Annotated[str | None, Option("It is not ready until then.", "TIME")] = None
    deadline: Annotated[str | None, Option("It fails unless submitted by then.", "TIME")] = None
    check: Check = None
    reviews: Annotated[
        int, Meta(ge=1, le=MAX_REVIEWS), Option("How many sessions must accept it.", "N")
    ] = 1
    attempts: Annotated[
        int, Meta(ge=1, le=MAX_ATTEMPTS), Option("It fails when this many have.", "N")
    ] = 3


class AddBatch(Change[Added]):
    """Add tasks, all or none."""

    verb = "task.addBatch"
    launches = True

    work: str
    tasks: list[NewTask]


class Join(Change[OneWork]):
    """Make a session a member, which can claim, review and be signalled.

    An agent can join a work of its project, and a coordinator can enrol the sessions it started.

    Example: roost work join 3f9c01 --session reviewer
    """

    verb = "work.join"
    names = ("work join",)

    work: W
    session: For = None


class SetCheck(Operation[CheckInForce]):
    """Change the check of a work, or of one task, for the submissions to come.

    An empty COMMAND removes it. A task with no check of its own has the work's.

    Example: roost work check 3f9c01 "pytest -q"
    """

    verb = "work.check"
    names = ("work check",)
    mutates = True

    of: Annotated[str, Argument("WORK_OR_TASK", "work")]
    command: Annotated[str, Argument("COMMAND")]


class Retry(Change[OneTask]):
    """Give a failed task its attempts again. A deadline that has passed is lifted.

    Example: roost work retry 3f9c01-7
    """

    verb = "task.retry"
    names = ("work retry",)

    task: T


class Drop(Change[OneTask]):
    """Cancel one task, which no other may still wait for.

    Example: roost work drop 3f9c01-7 --reason "not needed"
    """

    verb = "task.cancel"
    names = ("work drop",)

    task: T
    reason: Reason = ""


class Lead(Operation[Led]):
    """For a flow: take charge of a work. It is refused while the last run to do so is going."""

    verb = "work.lead"
    mutates = True

    work: str


class MarkMerged(Operation[OneTask]):
    """Record that an accepted task's change has been merged, other than by `roost merge`.

    The flow `team` builds a task only once all that it comes after has been merged.

    Example: roost work merged 3f9c01-7
    """

    verb = "task.merged"
    names = ("work merged",)
    mutates = True

    task: T


class Ending(Change[OneWork]):
    work: W
    reason: Reason = ""


class Complete(Ending):
    """End a work whose tasks have all been accepted or cancelled.

    Example: roost work complete 3f9c01
    """

    verb = "work.complete"
    names = ("work complete",)


class Fail(Ending):
    """End a work as failed. What was accepted stays so, and the other tasks are cancelled.

    Example: roost work fail 3f9c01 --reason "the approach is wrong"
    """

    verb = "work.fail"
    names = ("work fail",)


class Cancel(Ending):
    """End a work that is no longer wanted. What was accepted stays so.

    Example: roost work cancel 3f9c01
    """

    verb = "work.cancel"
    names = ("work cancel",)


class Release(Change[Released]):
    """Delete an ended work with its whole history, leaving a tombstone.

    Example: roost work release 3f9c01 --acknowledge-data-loss
    """

    verb = "work.release"
    names = ("work release",)

    work: W
    acknowledge_data_loss: Annotated[bool, Option("Yes, none of it can be had back.")] = False
    revision: Annotated[int | None, Option("Only if it is still at this revision.", "N")] = None


SHAPING = (Create, Join, Complete, Fail, Cancel, Release, AddBatch, Retry, Drop)
