"""The commands of work that the client carries out."""

from typing import Annotated

from roost.core.operations import Argument, Command, Option
from roost.teamwork.work.api.changes import W
from roost.teamwork.work.api.reads import After


class Apply(Command):
    """Perform one operation, given as JSON in FILE or on stdin. The answer is always JSON.

    A request is such as {"kind": "task.claimNext", "work": "3f9c01", "idempotency_key": "a1"}.
    `roost work protocol` lists the kinds.

    Example: roost work apply request.json
    """

    names = ("work apply",)

    file: Annotated[str, Argument("FILE", "file")] = "-"
    idempotency_key: Annotated[str | None, Option("For a request that has none.", "KEY")] = None


class Protocol(Command):
    """Describe every kind, or one operation, type or topic.

    Example: roost work protocol --operation attempt.report
    """

    verb = "protocol"
    names = ("work protocol",)

    operation: Annotated[str | None, Option("Its fields and its reply.", "KIND")] = None
    type: Annotated[str | None, Option("An object that those name.", "NAME")] = None
    topic: Annotated[str | None, Option("Such as limits, or errors.", "TOPIC")] = None


class Watch(Command):
    """Follow a work's events until it ends.

    Example: roost work watch 3f9c01 --jsonl
    """

    names = ("work watch",)

    work: W
    cursor: After = None
    jsonl: Annotated[bool, Option("Print events and checkpoints as JSON lines.")] = False
