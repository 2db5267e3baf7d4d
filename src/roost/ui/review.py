"""The changes of a session or a run: all of them or one turn's, and what can be done with them."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from roost.core.errors import RoostError
from roost.core.style import count
from roost.history.api import ListTurns, TurnRecord
from roost.overview.api import Size
from roost.projects.api import Change
from roost.review import api
from roost.review.api import Comment
from roost.runs.api import Run, Show
from roost.sessions.api import Inspect, Session
from roost.ui import comments, diffs, marking, runs, sessions
from roost.ui.actions import Action, Control
from roost.ui.desk import Desk
from roost.ui.diffs import Line
from roost.ui.places import Link, Place
from roost.ui.sessions import Heading

BLOCK = 100  # lines that are marked at a time
LONGEST = 2000  # characters of a line
BOM = "\ufeff"  # which editors add and drop, and which has no width
LETTERS = {"added": "A", "deleted": "D", "modified": "M", "renamed": "R"}

_MESSAGE = Control("message", "Commit message", hint="The first line of its first prompt")
_MERGING = (
    _MESSAGE,
    Control("squash", "Squash it into one commit", "switch"),
    Control("remove", "Then remove it, with its worktree", "switch"),
    Control("no_check", "Leave out the project's check", "switch", rare=True),
    Control("into", "Into another branch", rare=True),
)
_PROPOSING = (
    Control("title", "Title", hint="The first line of its first prompt"),
    Control("body", "Description", "text", hint="Its last answer"),
    Control("draft", "As a draft", "switch"),
)


class File(Struct):
    """With `left_out`, its lines come only when it is asked for. `remarks` are by line's index."""

    change: Change
    lines: list[Line]
    left_out: bool = False
    remarks: dict[int, list[Comment]] = {}

    @property
    def title(self) -> str:
        return diffs.File(self.change.path, renamed_from=self.change.renamed_from).title

    @property
    def size(self) -> Size:
        return Size.of([self.change])

    @property
    def remarked(self) -> int:
        return sum(map(len, self.remarks.values()))

    def marked(self, at: int) -> marking.Marked:
        start = at - at % BLOCK
        return _marked(self.change.path, tuple(self.lines[start : start + BLOCK]))[at - start]


class Found(Struct):
    """`empty` says why there are no files."""

    files: list[File] = []
    notes: list[str] = []
    empty: str = ""


class Review(Struct, kw_only=True):
    """`turns` begin with all changes. `astray` comments are on lines that this diff lacks."""

    id: str
    heading: Heading
    turns: list[Link]
    shown: Link
    size: Size
    files: list[File]
    notes: list[str]
    empty: str
    takes_comments: bool
    astray: list[Comment]
    actions: list[Action]


async def followed(desk: Desk, place: Place, wanted: Collection[str] = ()) -> AsyncIterator[Review]:
    """Now, and after each change. `wanted` are paths to read even if they are long."""
    given = place.query.get("turn", "")
    turn = int(given[:9]) if given.isdecimal() else None
    id, listed, read = (await _subject(desk, place.id))[0].id, None, None
    async for _ in desk.changes(id):
        subject, heading = await _subject(desk, id)
        last = subject.last_turn if isinstance(subject, Session) else None
        drafts = (await desk.call(api.ListComments(id))).comments if last else []
        if listed != (listed := (subject.updated_at, last and (last.id, last.status))):
            turns = (await desk.call(ListTurns(id))).turns if last else []
        if read != (read := (listed, desk.sizes.get(id))):
            remarked = (one.spot.path for one in drafts)
            found = await _found(desk, api.Diff(id, turn=turn), {*wanted, *remarked})
        yield _review(subject, heading, turn, turns, found, drafts)


async def _subject(desk: Desk, given: str) -> tuple[Session | Run, Heading]:
    try:
        session = desk.sessions.get(given) or (await desk.call(Inspect(given))).session
    except RoostError as error:
        with suppress(RoostError):
            shown = await desk.call(Show(given))
            return shown.run, runs.heading(desk, shown)
        raise error
    return session, sessions.heading(desk, session)


async def _found(desk: Desk, request: api.Diff, wanted: Collection[str]) -> Found:
    try:
        diffed = await desk.call(request)
        lines = await asyncio.to_thread(_read, diffed.patch)
        for one in diffed.files:
            if one.path in wanted and one.path not in lines:
                paths = list(filter(None, [one.path, one.renamed_from]))
                alone = await desk.call(replace(request, paths=paths))
                too_long = [Line("note", "This is too long to show. `roost diff --patch` has it.")]
                lines |= {one.path: too_long} | await asyncio.to_thread(_read, alone.patch)
    except RoostError as error:
        return Found(empty=f"{error.message}\n{error.recover}".strip())
    files = [File(one, lines.get(one.path, []), one.path not in lines) for one in diffed.files]
    notes = [note for note in diffed.notes if note != api.CUT_SHORT]
    if left_out := sum(file.left_out for file in files):
        notes.append(f"Left out for length: {count(left_out, 'file')}. Open one to read it.")
    empty = "They appear here as files are edited, until they have been merged."
    if request.turn:
        empty = f"Turn {request.turn} changed no file."
    return Found(files, notes, "" if files else empty)


def _read(patch: str) -> dict[str, list[Line]]:
    """This blocks. A file that has become a link is in a patch twice."""
    found: dict[str, list[Line]] = {}
    for file in diffs.parse(patch):
        found.setdefault(file.path, []).extend(map(_shown, file.lines))
    return found


def _shown(line: Line) -> Line:
    if line.text.startswith(BOM):
        line = replace(line, text=line.text.replace(BOM, r"\ufeff"))
    if (more := len(line.text) - LONGEST) <= 0:
        return line
    return replace(line, text=f"{line.text[:LONGEST]}… and {count(more, 'more character')}")


_marked = lru_cache(256)(marking.marked)


def _review(
    subject: Session | Run,
    heading: Heading,
    turn: int | None,
    turns: list[TurnRecord],
    found: Found,
    drafts: list[Comment],
) -> Review:
    files = {file.change.path: replace(file, remarks={}) for file in found.files}
    renamed = {file.change.renamed_from: path for path, file in files.items()}
    astray, current = [], []
    for comment in drafts:
        path = renamed.get(comment.spot.path, comment.spot.path)
        if path not in files or (at := comments.located(comment.spot, files[path].lines)) is None:
            astray.append(comment)
        else:
            files[path].remarks.setdefault(at, []).append(comment)
            if turn is None:  # a turn's numbers are those of its time
                comment = replace(comment, spot=comments.spot(path, files[path].lines, at))
        current.append(comment)
    whole = Place("changes", subject.id)
    links = {None: Link("All changes", whole)} | {
        one.number: Link(_title(one), whole.having(turn=one.number)) for one in turns
    }
    actions = [comments.sending(subject.id, current)] if current else []
    if not _is_busy(subject):
        undoable = [one for one in turns if one.files and one.files_from == "git"]
        undoing = [_undoing(subject.id, one) for one in undoable if turn in (None, one.number)][-1:]
        landing = _landing(subject, changed=bool(files or heading.row.size))
        actions += [*landing[:1], *undoing, *landing[1:]]
    actions[1:] = [replace(action, tone="plain") for action in actions[1:]]
    return Review(
        id=subject.id,
        heading=heading,
        turns=list(links.values()),
        shown=links.get(turn) or Link(f"Turn {turn}", whole.having(turn=turn)),
        size=Size.of([file.change for file in found.files]),
        files=list(files.values()),
        notes=found.notes,
        empty=found.empty,
        takes_comments=bool(turns),
        astray=astray,
        actions=actions,
    )


def _title(turn: TurnRecord) -> str:
    return f"Turn {turn.number}{' (undone)' * turn.undone}: {turn.prompt}"


def _is_busy(subject: Session | Run) -> bool:
    if isinstance(subject, Run):
        return subject.state in ("running", "stopping")
    turn = subject.last_turn
    return subject.state == "working" or bool(turn and turn.status in ("queued", "running"))


def _landing(subject: Session | Run, changed: bool) -> list[Action]:
    if not subject.worktree:
        return []
    id, base = subject.id, subject.worktree.base or "its base"
    found = [
        Action(f"Merge into {base}", api.Merge(id), "m", _MERGING, tone="primary"),
        Action("Pull request", api.Propose(id), "p", _PROPOSING),
    ] * changed
    warning = f"Commit the pending work of {subject.name}, and catch up with {base}?"
    return [*found, Action("Rebase", api.Rebase(id), "b", warning=warning)]


def _undoing(id: str, turn: TurnRecord) -> Action:
    label, warning = "Undo turn {}", "Take the changes of turn {} back out of the files?"
    if turn.undone:
        label, warning = "Redo turn {}", "Put the changes of turn {} back into the files?"
    number = turn.number
    return Action(label.format(number), api.Undo(id, number), "u", warning=warning.format(number))
