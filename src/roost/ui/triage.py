"""The one list: what needs you, what is working, and what is done."""

import re
from typing import Literal

from msgspec import Struct

from roost.core.style import dollars, line
from roost.inbox import render as inbox
from roost.inbox.api import Item
from roost.overview.api import Size
from roost.runs import render as runs
from roost.runs.api import Run
from roost.sessions import render as sessions
from roost.sessions.api import NEEDS_YOU, Session, WorkNote
from roost.ui.desk import Desk
from roost.ui.places import Place

WHY_CELLS = 200
CALM = "Nothing needs you."
EMPHASIS = re.compile(r"`|\*\*|^#+ ", re.M)  # of an answer, whose Markdown is not drawn here

Group = Literal["needs", "working", "done", "stopped"]
Tone = Literal["needs", "working", "done", "failed", "quiet"]
TITLES: dict[Group, str] = {
    "needs": "Needs you",
    "working": "Working",
    "done": "Done",
    "stopped": "Stopped",
}


class Row(Struct, frozen=True, kw_only=True):
    """`what` is its agent, or says that it is a run or a work. It has been so `since`."""

    id: str
    place: Place
    name: str
    what: str
    group: Group
    tone: Tone
    state: str
    why: str
    since: float
    began: float = 0
    unseen: bool = False
    project: str = ""
    branch: str = ""
    size: Size | None = None
    cost: str = ""
    warnings: tuple[str, ...] = ()


def grouped(desk: Desk) -> dict[Group, list[Row]]:
    """Those groups that have any. The longest wait comes first, and what works keeps its place."""
    rows = [of_session(desk, one) for one in desk.sessions.values()]
    rows += (of_run(desk, one) for one in desk.runs.values())
    rows += map(_of_work, {work.id: work for work in reversed(desk.stalled)}.values())
    listed = desk.sessions.keys() | desk.runs.keys()
    rows += (_of_item(one) for id in desk.items.keys() - listed for one in desk.items[id])
    groups: dict[Group, list[Row]] = {group: [] for group in TITLES}
    for row in sorted(rows, key=_order):
        groups[row.group].append(row)
    return {group: members for group, members in groups.items() if members}


def next_needing(groups: dict[Group, list[Row]], current: str) -> Row | None:
    """The one after the id `current`, round and round; or else the first that finished unseen."""
    waiting = groups.get("needs") or [row for row in groups.get("done", []) if row.unseen]
    ids = [row.id for row in waiting]
    after = ids.index(current) + 1 if current in ids else 0
    return waiting[after % len(waiting)] if waiting else None


def title(groups: dict[Group, list[Row]]) -> str:
    """For a tab or a window."""
    return f"({len(groups['needs'])}) Roost" if "needs" in groups else "Roost"


def of_session(desk: Desk, session: Session) -> Row:
    group: Group = "working" if session.state == "working" else "done"
    if session.id in desk.items or (session.state in NEEDS_YOU and session.waiting_since):
        group = "needs"
    elif session.runtime.state == "ended":
        group = "stopped"
    elif session.state == "unknown":
        group = "working"  # its program runs, which is all that is known
    failed = session.state == "needs_action" and session.last_turn and session.last_turn.error
    quiet = group == "stopped" or session.state in ("idle", "aborted", "unknown")
    usage = session.usage
    return Row(
        id=session.id,
        place=Place("terminal" if session.mode == "terminal" else "session", session.id),
        name=session.name,
        what=session.login,
        group=group,
        tone="quiet" if quiet else "failed" if failed else _tone(group),
        state=sessions.state(session, desk.style),
        why=line(_why(desk, session), WHY_CELLS),
        since=session.waiting_since or session.updated_at,
        began=session.created_at,
        unseen=session.unseen,
        project=session.project or "",
        branch=session.branch or "",
        size=desk.sizes.get(session.id),
        cost=dollars(usage.cost, usage.estimated, usage.unpriced),
        warnings=tuple(sessions.warnings(session)),
    )


def of_run(desk: Desk, run: Run) -> Row:
    """What one of its sessions asks is on that session's row."""
    asked = desk.items.get(run.id, [])
    group: Group = "done" if run.state == "ended" else "working"
    if asked or run.state == "interrupted":
        group = "needs"
    elif run.how == "stopped":
        group = "stopped"
    failed = run.how not in (None, "done", "stopped")
    since = run.created_at if group == "working" else run.updated_at
    return Row(
        id=run.id,
        place=Place("run", run.id),
        name=run.name,
        what=f"flow {run.flow}",
        group=group,
        tone="failed" if failed else _tone(group),
        state="running" if run.waiting and group == "working" else runs.state(run, desk.style),
        why=line(asked[0].wording if asked else runs.cause(run) or run.task, WHY_CELLS),
        since=asked[0].asked_at if asked else since,
        began=run.created_at,
        branch=run.worktree.branch if run.worktree else "",
        size=desk.sizes.get(run.id),
        cost=runs.cost(run.usage),
    )


def _why(desk: Desk, session: Session) -> str:
    why = sessions.why(session, desk.style)
    if prompt := desk.prompts.get(session.id):
        return f"{why} · {prompt}" if why else prompt
    return why if session.id in desk.items else EMPHASIS.sub("", why)


def _of_work(work: WorkNote) -> Row:
    return Row(
        id=work.id,
        place=Place("work", work.id),
        name=work.title,
        what="work",
        group="needs",
        tone="needs",
        state=work.kind,
        why=line(work.why, WHY_CELLS),
        since=work.since,
    )


def _of_item(item: Item) -> Row:
    """One whose session no list shows."""
    return Row(
        id=item.id,
        place=Place("item", item.id),
        name=item.session_name,
        what="item",
        group="needs",
        tone="needs",
        state=item.kind,
        why=inbox.summary(item),
        since=item.asked_at,
    )


def _tone(group: Group) -> Tone:
    return "quiet" if group == "stopped" else group


def _order(row: Row) -> tuple[bool, float, str]:
    at = {"needs": row.since, "working": -row.began}.get(row.group, -row.since)
    return row.group == "done" and not row.unseen, at, row.id
