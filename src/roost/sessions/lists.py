"""`ls` and `inbox`, for people."""

from itertools import chain, groupby

from roost.core import clock
from roost.core.style import Style, age, cells, count, indent, line, safe
from roost.inbox import render as inbox
from roost.inbox.api import Item
from roost.sessions import api
from roost.sessions.api import NEEDS_YOU, Session
from roost.sessions.render import cost, latest, next_step, state, warnings, why

BRANCH_WIDTH = 28
HEADER = ("NAME", "AGENT", "STATE", "FOR", "COST", "IN", "LATEST")
ROOMY, CRAMPED = 40, 16  # cells for the last column


def is_news(session: Session) -> bool:
    """Whether it is in the inbox only to be read."""
    return session.unseen and session.state not in NEEDS_YOU


def waited_for(session: Session) -> str:
    return age(clock.now() - (session.waiting_since or session.updated_at))


def table(sessions: list[Session], style: Style) -> str:
    """Those that need you, then the rest by project; under a heading wherever that changes."""
    needy, groups = list[Session](), dict[str | None, list[Session]]()
    for one in sessions:
        urgent = one.waiting_since and one.state in NEEDS_YOU
        (needy if urgent else groups.setdefault(one.project, [])).append(one)
    ordered = [*needy, *chain.from_iterable(groups.values())]
    rows = [
        (
            style.bold(one.name),
            safe(one.login),
            state(one, style) + " (new)" * is_news(one),
            waited_for(one),
            cost(one.usage),
            line(one.branch or one.cwd.rpartition("/")[2] or "/", BRANCH_WIDTH),
            why(one, style),
        )
        for one in ordered
    ]
    header, *fitted = _fitted([HEADER, *rows], style)
    head, *drawn = style.table(header, fitted).split("\n")
    lines, next_row = [head], iter(drawn).__next__
    # With one project and no branch, the column IN has said it.
    headed = len({one.project for one in ordered}) > 1 or any(one.branch for one in ordered[:1])
    for project, group in groupby(ordered, lambda one: one.project):
        if headed:
            lines.append(style.paint("blue", f"{safe(project or 'no project')}:"))
        for one in group:
            lines.append(next_row())
            lines += (style.paint("yellow", f"  ! {warning}") for warning in warnings(one))
    return "\n".join(lines)


def _fitted(rows: list[tuple[str, ...]], style: Style) -> list[tuple[str, ...]]:
    """A narrow terminal loses first the columns that are alike in every row, and then others."""
    if not style.terminal:
        return rows
    columns = {column[0]: column for column in zip(*rows, strict=True)}
    widths = {name: max(map(cells, columns[name])) + 2 for name in HEADER[:-1]}
    alike = [name for name in ("IN", "AGENT") if len(set(columns[name][1:])) == 1]
    alike += ["COST"] * (not any(columns["COST"][1:]))
    for wanted, spare in ((ROOMY, alike), (CRAMPED, ["IN", "AGENT", "COST"])):
        for name in spare:
            if name in widths and style.columns - sum(widths.values()) < wanted:
                del widths[name], columns[name]
    return list(zip(*columns.values(), strict=True))


def listed(reply: api.Many, style: Style) -> str:
    if not reply.sessions:
        return 'No sessions. Start one with `roost new "a task"`; `--all` lists stopped ones.'
    return table(reply.sessions, style)


def card(session: Session, style: Style) -> str:
    """A session in the inbox."""
    ago = style.dim(f"{waited_for(session)} ago")
    text = safe(latest(session)) if session.reason else line(latest(session), style.columns * 2)
    return f"{style.bold(session.name)}  {state(session, style)}  {ago}\n{indent(text, '    ')}"


def work_card(work: api.WorkNote, style: Style) -> str:
    head = f"{style.bold(work.id)}  {safe(work.title)}  {style.paint('yellow', work.kind)}"
    ago = style.dim(f"{age(clock.now() - work.since)} ago")
    why = f"{work.why}\nand {work.more:,} more" if work.more else work.why
    return f"{head}  {ago}\n{indent(safe(why), '    ')}\n  {style.dim(work.next)}"


def in_turn(reply: api.Waiting) -> list[Item | Session]:
    """What needs you, longest wait first."""
    waiting: list[tuple[float, Item | Session]] = [
        *((item.asked_at, item) for item in reply.items if item.state == "pending"),
        *((one.waiting_since or one.updated_at, one) for one in reply.sessions if not is_news(one)),
    ]
    return [one for _, one in sorted(waiting, key=lambda pair: pair[0])]


def waiting(reply: api.Waiting, style: Style) -> str:
    closed = "\n".join(inbox.closed(item, style) for item in reply.items if item.state != "pending")
    blocks = [
        f"{inbox.card(one, style)}\n  {style.dim(inbox.next_step(one))}"
        if isinstance(one, Item)
        else f"{card(one, style)}\n  {style.dim(next_step(one))}"
        for one in in_turn(reply)
    ]
    blocks += (work_card(work, style) for work in reply.works)
    blocks += (
        f"{style.bold(run.name)}  {style.paint('yellow', 'interrupted')}\n"
        f"{indent(safe(run.note), '    ')}\n  {style.dim(f'roost runs resume {run.name}')}"
        for run in reply.runs
    )
    if len(reply.runs) + sum(one.runtime.state == "lost" for one in reply.sessions) > 1:
        blocks.append(style.dim("`roost resume --all` resumes all that are lost or interrupted."))
    blocks = blocks or ["Nothing needs you."]
    if news := list(filter(is_news, reply.sessions)):
        rows = [
            (style.bold(one.name), state(one, style), waited_for(one), latest(one)) for one in news
        ]
        hint = style.dim("  roost show S  or  roost answer S TEXT  or  roost dismiss --finished")
        blocks.append(f"{style.table(('FINISHED', 'STATE', 'AGO', 'LATEST'), rows)}\n{hint}")
    if reply.more:
        blocks.append(style.dim(f"{count(reply.more, 'more session')}: roost inbox --all"))
    return "\n\n".join(filter(None, [closed, *blocks]))
