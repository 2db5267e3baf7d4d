"""Cards: what waits for a person, with what answers it or leads on."""

import re
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from roost.core.style import Style, plain, some
from roost.inbox import render as inbox
from roost.inbox.api import Approve, AwaitItem, Deny, Item
from roost.inbox.render import spelled
from roost.sessions import api
from roost.sessions import render as sessions
from roost.sessions.api import NEEDS_YOU, Session
from roost.ui import answers, markdown
from roost.ui.actions import Action, Control
from roost.ui.answers import Pick
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.sessions import heading
from roost.ui.triage import Tone
from roost.usage.api import Cap

# Seconds in which a key was meant for what was there earlier. A held key repeats sooner.
SETTLING = 0.7
# As much as is quick to draw. A longer text comes in parts.
_PART = re.compile(r"(?:.{0,200}\n|.{1,200}){1,500}")
MOST_NAMED = 10  # files, in a note that must leave room for their diff
_WORD = re.compile(r"[^\W\d_]+")
_REASON = Control("reason", "Reason", hint="Optional: tell the agent why, or what to do instead")
_GO_ON = "Go on where you left off."
_GRANTS = {
    "wider": "Allowing this may grant more than is shown here.",
    "lasting": "What this grants lasts beyond this turn.",
}


class Note(Struct, frozen=True):
    text: str
    tone: Tone = "quiet"


class Card(Struct, frozen=True, kw_only=True):
    """`id` changes with what is asked. `asker` is a session or a run.

    It is answered by one of its `picks`, by its `form`, which is always open, or by an action.
    """

    id: str
    title: str
    asker: Link
    place: Place | None = None  # where it is shown alone
    since: float
    text: str
    format: Literal["command", "diff", "markdown", "text"] = "text"
    cwd: str = ""  # from where a diff's files are named
    tone: Tone = "needs"
    notes: list[Note] = []
    picks: list[Pick] = []
    form: Action | None = None
    actions: list[Action] = []
    links: list[Link] = []


async def waiting(desk: Desk, id: str) -> AsyncIterator[list[Card]]:
    """The cards of a session or run: now, and whenever they have changed."""
    shown = None
    async for _ in desk.changes(id):
        if (found := cards(desk, id)) != shown:
            yield (shown := found)


def cards(desk: Desk, id: str) -> list[Card]:
    """Oldest first, so that a new one takes no other's place. A run has its sessions' too."""
    found = [
        of_item(desk, item)
        for asked in desk.items.values()
        for item in asked
        if id in (item.session, item.run)
    ]
    found += (
        of_session(desk, one)
        for one in desk.sessions.values()
        if id in (one.id, one.run) and _needs_you(one) and one.id not in desk.items
    )
    return sorted(found, key=lambda card: card.since)


async def followed(desk: Desk, place: Place) -> AsyncIterator[Card]:
    """One item, and in the end what became of it."""
    part = place.query.get("part", "")
    [item] = (await desk.call(AwaitItem(place.id, now=True))).items
    async for _ in desk.changes(item.session):
        [item] = (await desk.call(AwaitItem(item.id, now=True))).items
        yield of_item(desk, item, int(part[:9]) if part.isdecimal() else 1)
        if item.state != "pending":
            return


def of_item(desk: Desk, item: Item, part: int = 1) -> Card:
    cwd = session.cwd if (session := desk.sessions.get(item.session)) else ""
    item = _seen_from(item, cwd)
    parts = [found.span() for found in _PART.finditer(item.text)] or [(0, 0)]
    part = min(max(part, 1), len(parts))
    text = spelled(item.text[slice(*parts[part - 1])])
    notes, links, here = _notes(item, desk.style), [], Place("item", item.id)
    if len(parts) > 1:
        notes.insert(0, Note(f"This is only part {part} of {len(parts):,}.", "needs"))
        links += [Link("Previous part", here.having(part=part - 1), "[")] * (part > 1)
        links += [Link("Next part", here.having(part=part + 1), "]")] * (part < len(parts))
    pending = item.state == "pending"
    picks, form = (answers.picks(item), answers.form(item)) if pending else ([], None)
    if picks and (label := item.fields[0].label) not in (item.text, "Answer"):
        notes.append(Note(spelled(label)))
    view: Literal["run", "session"] = "run" if item.session == item.run else "session"
    return Card(
        id=item.id,
        title=spelled(item.title).replace("\n", "\\n"),
        asker=Link(item.session_name, Place(view, item.session)),
        place=here,
        since=item.asked_at,
        text="" if form and answers.labels_say_it(item) else text,
        format="text" if item.format == "markdown" and _loses_words(text) else item.format,
        cwd=cwd,
        tone="needs" if pending else "quiet",
        notes=notes,
        picks=picks,
        form=form,
        actions=_decisions(item) if pending else [],
        links=links,
    )


def _seen_from(item: Item, cwd: str) -> Item:
    """Its files are named from the session's directory: first those that its text leaves out."""
    title, paths = item.title, []
    for path in sorted(item.paths, key=lambda path: f" {path}\n" in item.text):
        short = path.removeprefix(f"{cwd}/") if cwd and "/../" not in path else path
        if title.endswith(f" {path}"):
            title = title.removesuffix(path) + short
        elif len(item.paths) > 1 or f" {path}\n" not in item.text:
            paths.append(short)
    return replace(item, title=title, paths=paths)


@lru_cache(16)
def _loses_words(text: str) -> bool:
    """Whether drawing it as Markdown would hide any, as it does those of a link's definition."""
    shown = set[str]()
    for token in (one for block in markdown.parse(text) for one in block.children or [block]):
        language = token.info.strip().partition(" ")[0]
        shown.update(_WORD.findall(f"{token.content} {token.attrs.get('href', '')} {language}"))
    return not shown.issuperset(_WORD.findall(text))


def _notes(item: Item, style: Style) -> list[Note]:
    notes = [Note(spelled(item.note))] if item.note else []
    if item.paths:
        notes.append(Note(spelled(f"Touches {some([*map(style.path, item.paths)], MOST_NAMED)}")))
    if item.state != "pending":
        return [*notes, *[Note(item.why)] * bool(item.why), _ending(item, style)]
    if item.grant in _GRANTS:
        notes.append(Note(_GRANTS[item.grant], "needs"))
    if item.why:
        notes.append(Note(f"Left for you: {item.why}"))
    if item.deadline:
        notes.append(Note(f"Denied at {style.time(item.deadline)} unless you answer.", "needs"))
    return notes


def _ending(item: Item, style: Style) -> Note:
    when = style.time(item.closed_at or item.asked_at)
    if not item.answer:
        return Note(f"Withdrawn, {when}: the agent no longer waits for it.", "failed")
    verdict = plain(inbox.verdict(item.answer, item.by or "", style))
    tone: Tone = "failed" if item.answer.decision == "deny" else "done"
    return Note(f"{verdict[0].upper()}{verdict[1:]} · {when}", tone)


def _decisions(item: Item) -> list[Action]:
    if item.kind != "approval":
        return [*answers.others(item), Action("Decline", Deny([item.id]), "d", (_REASON,))]
    always = Action("Always, in this session", Approve([item.id], always=True), "a")
    return [
        Action("Allow", Approve([item.id]), "y", tone="primary"),
        *[always] * item.always,
        Action("Deny", Deny([item.id]), "d", (_REASON,)),
    ]


def _needs_you(session: Session) -> bool:
    return session.state in NEEDS_YOU and bool(session.waiting_since)


def of_session(desk: Desk, session: Session) -> Card:
    """One that needs a person, and has no item."""
    id, turn = session.id, session.last_turn
    usual = [
        one for one in heading(desk, session).actions if one.request.verb != api.Interrupt.verb
    ]
    title, failed = "It needs you", False
    actions, links, notes = list[Action](), list[Link](), list[Note]()
    if session.reason == api.IN_DOUBT:
        title = "A message is in doubt"
        usual = [replace(one, key=key) for one, key in zip(usual, "yd", strict=True)]
    elif session.runtime.state == "lost":
        title = "Its process is gone"
    elif session.runtime.state not in ("live", "parked"):
        notes = [Note(f"Next: {sessions.next_step(session)}")]
    elif session.pauses:
        title, actions = "Paused", [_past(pause, id) for pause in session.pauses]
    elif session.in_prose and session.state == "needs_approval" and turn:
        title = "It asks for your consent"
        actions = [
            Action("Yes", Approve([id], turn=turn.id), "y", tone="primary"),
            Action("No", Deny([id], turn=turn.id), "d", (_REASON,)),
        ]
    elif session.in_prose:
        title = "It waits for your reply"
    elif session.mode == "terminal":
        title, links = "Its terminal waits", [Link("Open it", Place("terminal", id), "t")]
    elif turn and turn.error:
        title, failed = "Its turn failed", True
        actions = [Action("Try again", api.Send(id, _GO_ON), "y", tone="primary")]
    return Card(
        id=f"{id}-{turn.id if turn else ''}-{session.state}",
        title=title,
        asker=Link(session.name, Place("session", id)),
        since=session.waiting_since or session.updated_at,
        text=spelled(sessions.why(session, desk.style)),
        tone="failed" if failed else "needs",
        notes=notes,
        actions=actions + usual,
        links=links,
    )


def _past(pause: api.Pause, id: str) -> Action:
    if pause.cause == "limit":
        agent = Control("agent", "Agent", required=True, hint="AGENT, or AGENT@ACCOUNT")
        return Action("Switch agent", api.Switch(id, ""), "a", (agent,))
    # The cap may be that of the session that started this one, which only `next` says.
    holder = pause.next.format(name=id).split()[-2]
    if "DOLLARS" not in pause.next:  # no cap could be enforced
        return Action("Remove the cap", Cap(holder, "off"), "y", tone="primary")
    cap = Control("dollars", "New cap", required=True, hint="In dollars, or off")
    return Action("Raise the cap", Cap(holder), "y", (cap,), tone="primary")
