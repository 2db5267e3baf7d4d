"""What a person can do: a request, the controls that complete it, and what comes of it."""

import shlex
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from roost.commands.registry import COMMANDS
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.review import api as review
from roost.runs import api as runs
from roost.sessions import api as sessions
from roost.ui.desk import Desk
from roost.ui.places import Place

Entry = str | bool | list[str]


class Option(Struct, frozen=True):
    value: str
    label: str = ""  # the value, unless given
    about: str = ""


class Control(Struct, frozen=True):
    """One thing to fill in. `name` is the request's field, or FIELD.KEY for one entry of it.

    `text` has several lines. `one` and `many` show all their options, and `menu` folds them away.
    A `line` offers its options as suggestions.
    """

    name: str
    label: str
    kind: Literal["line", "text", "secret", "number", "switch", "one", "many", "menu"] = "line"
    options: tuple[Option, ...] = ()
    other: bool = False  # whether `one` and `many` also take words of your own
    required: bool = False
    default: Entry = ""
    hint: str = ""
    rare: bool = False  # folded away until it is asked for


class Action(Struct, frozen=True):
    """With `controls` or a `warning`, it is done only after a form or a yes."""

    label: str
    request: Operation[Any]
    key: str = ""
    controls: tuple[Control, ...] = ()
    warning: str = ""
    tone: Literal["plain", "primary", "danger"] = "plain"
    done: str = ""  # what to say afterwards, if the reply has no words of its own

    @property
    def asks(self) -> bool:
        return bool(self.controls or self.warning)


class Outcome(Struct, frozen=True):
    """With a `question`, nothing was done: on a yes, perform it again as `agreed` to that."""

    said: str = ""
    place: Place | None = None
    question: str = ""


def filled(request: Operation[Any], entries: Mapping[str, Entry]) -> Operation[Any]:
    """The request with what was entered, by the controls' names. A blank changes nothing."""
    fields = msgspec.to_builtins(request)
    for name, entry in entries.items():
        field, _, key = name.partition(".")
        if entry in ("", []):
            continue
        whole = fields.get(field)
        if not key:
            wordy = isinstance(whole, list) and isinstance(entry, str)
            fields[field] = _words(str(entry)) if wordy else entry
            if entry is False and f"no_{field}" in fields:
                fields[f"no_{field}"] = True  # or a setting could turn it on again
        elif isinstance(whole, dict):
            whole[key] = entry
        else:
            several = entry if isinstance(entry, list) else [entry]
            fields[field] = [*(whole or []), *(f"{key}={one}" for one in several)]
    try:
        complete: Operation[Any] = msgspec.convert(fields, type(request), strict=False)
    except msgspec.ValidationError as error:
        raise RoostError(Code.INVALID_INPUT, str(error)) from None
    return complete


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise RoostError(Code.INVALID_INPUT, f"that is no command line: {error}") from None


async def perform(desk: Desk, request: Operation[Any], key: str, agreed: str = "") -> Outcome:
    """Use one `key` for all the tries of one request, and it happens once."""
    try:
        reply = await desk.call(request, key)
    except RoostError as error:
        if not (offer := error.details.get("offer")):
            raise
        if agreed != (question := f"{error.message}\n\n{offer['question']}"):
            return Outcome(question=question)
        way_on = COMMANDS.request(offer["do"], offer["fields"])
        if isinstance(way_on, type(request)):
            return await perform(desk, way_on, f"{key}+")
        await desk.call(way_on)  # it only clears the way
        return await perform(desk, request, key)
    words = [getattr(reply, "summary", ""), *getattr(reply, "notes", [])]
    if isinstance(reply, review.Worked) and reply.handed:
        words.append(f"{reply.session.name} has been asked to resolve that. Merge when it is done.")
    return Outcome("\n".join(filter(None, words)), _leads_to(request, reply))


def _leads_to(request: Operation[Any], reply: Any) -> Place | None:
    match request:
        case sessions.New() | sessions.Fork() | sessions.SetMode():
            view = "terminal" if reply.session.mode == "terminal" else "session"
            return Place.at(f"/{view}/{reply.session.id}")
        case runs.Start():
            return Place("run", reply.run.id)
        case sessions.Remove() | sessions.Archive() | runs.Remove():
            return Place()
        case review.Merge() if reply.session.runtime.reason == "removed":
            return Place()
    return None
