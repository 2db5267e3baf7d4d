"""Items, for people. What is to be approved is always shown whole."""

import math
import os
import re

import msgspec

from roost.agents.api import Answer, Field, Request
from roost.core import clock
from roost.core.errors import Code, RoostError
from roost.core.style import Style, age, indent, line, safe, some, span
from roost.inbox.api import Dismissed, Item, Items

SUMMARY_CELLS = 200
_DONE = {"allow": "allowed", "always": "always allowed", "deny": "denied", "answer": "answered"}
# What takes no room, or passes for a space. A joiner stays where it can shape an emoji or a script.
_INVISIBLE = re.compile(
    r"[\xa0\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2000-\u200b\u200e\u200f"
    r"\u2028-\u202f\u205f-\u206f\u2800\u3164\ufe00-\ufe0e\ufeff\uffa0\ufff9-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
    r"|(?<![^\0-\x7f])[\u200c\u200d\ufe0f]+"
)


def spelled(text: str) -> str:
    """As `safe`, and with nothing in it that cannot be seen."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], safe(text))


def summary(request: Request) -> str:
    """One line that tells an item from others. Not what to approve it by: that is `card`."""
    if request.format == "diff" and request.paths:
        return line(f"Edit {some([*map(os.path.basename, request.paths)])}", SUMMARY_CELLS)
    quoted = request.format in ("command", "text")
    return line(f"{request.title}: {request.text}" if quoted else request.title, SUMMARY_CELLS)


def card(item: Item, style: Style) -> str:
    waited = f"{age(clock.now() - item.asked_at)} ago"
    title = line(item.title, style.columns)
    head = f"{style.paint('yellow', item.id)}  {style.bold(item.session_name)}  {title}"
    if item.deadline:
        waited += f", denied in {left(item.deadline)}"
    why = f"\n{style.dim(f'Left for you: {safe(item.why)}')}" if item.why else ""
    return f"{head}  {style.dim(waited)}\n{indent(body(item, style) + why, '    ')}"


def left(until: float) -> str:
    """In whole minutes, unless it is less than one."""
    seconds = max(math.ceil(until - clock.now()), 0)
    return span(seconds if seconds < 60 else math.ceil(seconds / 60) * 60)


def body(request: Request, style: Style) -> str:
    match request.format:
        case "command":
            parts = [style.dim("$ ") + style.bold(spelled(request.text))]
        case "diff":
            parts = [style.diff(spelled(request.text))]
        case "markdown":
            parts = [style.markdown(request.text)]
        case _:
            parts = [spelled(request.text)]
    if request.note:
        parts.append(style.dim(spelled(request.note)))
    if request.kind == "question" and len(request.fields) == 1:
        return "\n".join([*parts, *choices(request.fields[0], style)])
    if request.kind == "question":
        parts = parts[1:]  # its text is the questions, which follow
    for number, field in enumerate(request.fields, 1):
        parts.append(f"{style.paint('cyan', f'{number}:')} {label(field, style)}")
        parts += (f"  {row}" for row in choices(field, style))
    return "\n".join(parts)


def label(field: Field, style: Style) -> str:
    notes = [
        "" if field.key in field.label else field.key,
        {"string": "", "array": "any number of these"}.get(field.type, field.type),
        "" if field.required else "optional",
        "" if field.default is None else f"default {field.default}",
    ]
    about = safe(", ".join(filter(None, notes)))
    return safe(field.label) + (style.dim(f" ({about})") if about else "")


def choices(field: Field, style: Style) -> list[str]:
    return [
        f"  {number}. {safe(choice.value)}"
        + (
            style.dim(f"  {safe(choice.description)}")
            if choice.description not in ("", choice.value)
            else ""
        )
        for number, choice in enumerate(field.choices, 1)
    ]


def next_step(item: Item) -> str:
    if item.kind == "approval":
        verb = f"approve {item.id}{' [--always]' if item.always else ''}"
    elif len(item.fields) == 1:
        verb = f"answer {item.id} {'-' if item.fields[0].secret else 'TEXT'}"
    else:
        keys = (
            field.key if field.key.isidentifier() else n for n, field in enumerate(item.fields, 1)
        )
        verb = " ".join([f"answer {item.id}", *(f"--field {key}=…" for key in keys)])
    return f"roost {verb}  or  roost deny {item.id}"


def verdict(answer: Answer, by: str, style: Style) -> str:
    words = answer.reason or ", ".join(map(str, answer.values.values()))
    done = style.paint("red" if answer.decision == "deny" else "green", _DONE[answer.decision])
    return f"{done} by {safe(by)}" + (f": {line(words, style.columns // 2)}" if words else "")


def closed(item: Item, style: Style) -> str:
    outcome = verdict(item.answer, item.by or "", style) if item.answer else style.dim("withdrawn")
    about = item.text if item.format == "command" else summary(item)
    id = "" if item.id == item.session else f"{item.id}  "  # else it was asked in prose
    if item.why and not id:
        return f"{item.session_name}  {style.paint('yellow', safe(item.why))}"
    return f"{id}{item.session_name}  {line(about, style.columns // 2)}  {outcome}"


def dismissed(reply: Dismissed, style: Style) -> str:
    return f"Dismissed {some(reply.sessions)}" if reply.sessions else "Nothing finished unseen."


def answered(reply: Items, style: Style) -> str:
    return "\n".join(closed(item, style) for item in reply.items)


def required(waiting: list[Item], **details: object) -> RoostError:
    """What a wait ends with when nobody is at hand to answer."""
    first = waiting[0]
    return RoostError(
        Code.INTERACTION_REQUIRED,
        f"{first.session_name} needs you: {summary(first)}",
        f"See it whole with `roost inbox`, then: {next_step(first)}",
        items=msgspec.to_builtins(waiting),
        **details,
    )
