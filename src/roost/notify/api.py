"""Targets and notification hours. They are the owner's alone."""

from typing import Annotated, Literal

from msgspec import Struct

from roost.core.operations import Argument, Operation, Option

DESKTOP = "desktop"

# `failed` certainly did not arrive, and `unknown` may have.
Outcome = Literal["sent", "failed", "unknown"]


class Target(Struct, kw_only=True):
    """`outcome` is that of its last message, and `waiting` counts what it has yet to be told."""

    name: str
    service: str
    text: bool
    finished: bool
    limits: bool
    waiting: int
    outcome: Outcome | None
    why: str
    tried_at: float | None


class Hours(Struct):
    """`timezone` is null for the machine's. `held_until` is set outside the hours."""

    hours: str
    timezone: str | None
    held_until: float | None


class One(Struct):
    target: Target


class Targets(Struct):
    targets: list[Target]
    hours: Hours


class Add(Operation[One]):
    """Add somewhere to be told: an Apprise URL, or `desktop`.

    A URL holds secrets, so give it as `-`: it is read from stdin, or at a terminal without echo.
    Adding the same URL again changes its options.

    Example: roost notify add ntfys://ntfy.sh/my-topic --name phone
    """

    verb = "notify.add"
    names = ("notify add",)
    mutates = launches = True
    private = ("url",)

    url: Annotated[str, Argument("URL", "secret")]
    name: Annotated[str | None, Option("What to call it; its scheme by default.", "NAME")] = None
    text: Annotated[bool, Option("Include commands, questions and errors, redacted.")] = False
    finished: Annotated[bool, Option("Also tell of finished work.")] = False
    limits: Annotated[bool, Option("Also tell of pauses at a usage limit.")] = False


class List(Operation[Targets]):
    """List the targets, with how the last message to each went. Shows no URL.

    Example: roost notify list
    """

    verb = "notify.list"
    names = ("notify list",)


class Test(Operation[Targets]):
    """Send a message now, to one target or to all, whatever the hour.

    Example: roost notify test phone
    """

    verb = "notify.test"
    names = ("notify test",)
    mutates = slow = True

    name: Annotated[str | None, Argument("NAME")] = None


class SetHours(Operation[Hours]):
    """Show or set the hours in which you are notified. `always` lifts them.

    What comes outside them is held, and sent when they begin if it still waits.

    Example: roost notify hours 08:00-22:00 --timezone Europe/Berlin
    """

    verb = "notify.hours"
    names = ("notify hours",)
    mutates = launches = True

    hours: Annotated[str | None, Argument("FROM-UNTIL")] = None
    timezone: Annotated[str | None, Option("Set `timezone` too.", "ZONE")] = None


class Remove(Operation[One]):
    """Remove a target, and delete its URL.

    Example: roost notify rm phone
    """

    verb = "notify.remove"
    names = ("notify rm",)
    mutates = True

    name: Annotated[str, Argument("NAME")]
