"""What every view of one session has: its heading, its tabs, and what can be done to it."""

from collections.abc import AsyncIterator

from msgspec import Struct

from roost.inbox.api import Dismiss
from roost.sessions import api
from roost.sessions.api import IN_DOUBT, Inspected, Session
from roost.ui import triage
from roost.ui.actions import Action, Control, Option
from roost.ui.desk import Desk
from roost.ui.places import Link, Place

FORCE = Control(
    "force", "Even if it is busy or has unmerged work, which is saved to a ref", "switch"
)


class Heading(Struct, frozen=True):
    """`actions` are for now, and belong on the screen. `more` belong in a menu."""

    row: triage.Row
    facts: list[str]
    tabs: list[Link]
    actions: list[Action]
    more: list[Action]


async def followed(desk: Desk, given: str) -> AsyncIterator[Inspected]:
    """A session by id or name: now, and after each change. Raises once it has been removed."""
    id = given if given in desk.sessions else (await desk.call(api.Inspect(given))).session.id
    async for _ in desk.changes(id):
        yield await desk.call(api.Inspect(id))


def heading(desk: Desk, session: Session) -> Heading:
    row, usage = triage.of_session(desk, session), session.usage
    facts = ["/".join(filter(None, [session.login, session.model]))]
    facts += [row.project or desk.style.path(session.cwd), row.branch, row.cost]
    if usage.context_used and usage.context_window:
        facts.append(f"context {usage.context_used / usage.context_window:.0%}")
    facts.append("read-only" * session.read_only)
    tabs = [Link("Terminal", Place("terminal", session.id), "t")] * (session.mode == "terminal")
    tabs.append(Link("Conversation", Place("session", session.id), "g"))
    tabs += [Link("Changes", Place("changes", session.id), "v")] * bool(session.branch or row.size)
    tabs += [Link("Run", Place("run", session.run))] if session.run else []
    return Heading(row, list(filter(None, facts)), tabs, _for_now(session), _more(session))


def removal(session: Session) -> Action:
    loses = "its history and its worktree" if session.worktree else "its history"
    warning = f"Remove {session.name}, with {loses}?"
    request = api.Remove(session.id)
    return Action("Remove", request, "", (FORCE,), warning, "danger", f"Removed {session.name}")


def _for_now(session: Session) -> list[Action]:
    id, found = session.id, []
    if session.reason == IN_DOUBT:
        return [
            Action("Send it again", api.Recover(id, resend=True), tone="primary"),
            Action("Go on without it", api.Recover(id, abandon=True)),
        ]
    limited = any(pause.cause == "limit" for pause in session.pauses)  # resuming lifts no cap
    if session.runtime.state in ("ended", "lost") or limited:
        found.append(Action("Resume", api.Resume(id), "o", tone="primary"))
    elif session.last_turn and session.last_turn.status in ("queued", "running"):
        found.append(Action("Interrupt", api.Interrupt(id), "x"))
    if session.in_prose and session.state in api.NEEDS_YOU:
        found.append(Action("Dismiss", Dismiss([id]), "e"))
    return found


def _more(session: Session) -> list[Action]:
    id = session.id
    name = Control("name", "Name", hint="Optional")
    worktree = Control("worktree", "In a worktree, with a copy of its files", "switch")
    renamed = Control("name", "Name", required=True, default=session.name)
    model = Control("model", "Model", default=session.model or "")
    effort = Control("effort", "Effort", options=tuple(map(Option, ("low", "medium", "high"))))
    rename = Action("Rename", api.Rename(id, session.name), controls=(renamed,))
    found = [
        Action("Fork", api.Fork(id), "f", (name, worktree) if session.branch else (name,)),
        rename,
        Action("Change model", api.Set(id), controls=(model, effort), done="From its next turn on"),
    ]
    if session.mode == "terminal" and not session.conversation:
        found = [rename]  # a plain program has neither a model nor anything to fork
    if session.runtime.state != "ended":
        warning = f"End the processes of {session.name}? You can resume it."
        found.append(Action("Stop", api.Stop(id), "S", warning=warning))
    if session.archived:
        found.append(Action("Unarchive", api.Unarchive(id)))
    else:
        warning = f"Stop {session.name}, and put it out of sight? Search still finds it."
        found.append(Action("Archive", api.Archive(id), warning=warning))
    return [*found, removal(session)]
