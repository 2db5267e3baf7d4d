"""Comments on the lines of a diff: where they belong now, and the message that they make."""

from collections.abc import Sequence

from roost.core.style import count, line, safe
from roost.review.api import Comment, SendComments, SetComment, Spot
from roost.ui.actions import Action, Control
from roost.ui.diffs import SIGNS, Line

QUOTED = 200  # characters of a line
NEAR = 10  # lines; further off and with other neighbours, it is another line that reads the same

INTRODUCTION = "I have reviewed your changes. Please address my comments on these lines."


def spot(path: str, lines: Sequence[Line], at: int) -> Spot:
    here = lines[at]
    removed = here.kind == "removed"
    other_side = "added" if removed else "removed"

    def beside(onward: range) -> str:
        found = next((lines[n] for n in onward if lines[n].kind != other_side), None)
        return found.text[:QUOTED] if found and found.kind in SIGNS else ""

    above, below = beside(range(at - 1, -1, -1)), beside(range(at + 1, len(lines)))
    return Spot(path, here.new or here.old, removed, here.text[:QUOTED], above, below)


def located(wanted: Spot, lines: Sequence[Line]) -> int | None:
    """Of the lines that read the same, the nearest of those that have most of its neighbours."""

    def distance(at: int) -> tuple[int, int]:
        found = spot(wanted.path, lines, at)
        strangers = (found.above != wanted.above) + (found.below != wanted.below)
        return strangers, abs(found.line - wanted.line)

    kinds = ("removed",) if wanted.removed else ("added", "context")
    alike = (
        at
        for at, one in enumerate(lines)
        if one.kind in kinds and one.text[:QUOTED] == wanted.quote
    )
    best = min(alike, key=distance, default=None)
    return best if best is not None and distance(best) <= (2, NEAR) else None


def where(spot: Spot) -> str:
    return f"{spot.path}:{spot.line}" + " (removed)" * spot.removed


def message(comments: list[Comment]) -> str:
    ordered = sorted(comments, key=lambda one: (one.spot.path, one.spot.line))
    parts = (
        safe(f"{where(one.spot)}\n> {one.spot.quote}".rstrip()) + f"\n\n{one.text}"
        for one in ordered
    )
    return "\n\n".join([INTRODUCTION, *parts])


def adding(session: str, spot: Spot) -> Action:
    return Action("Comment", SetComment(session, spot), "", (_text(spot),), tone="primary")


def editing(session: str, comment: Comment) -> Action:
    request = SetComment(session, comment.spot, replaces=comment.id)
    return Action("Save comment", request, "", (_text(comment.spot, comment.text),), tone="primary")


def deleting(session: str, comment: Comment) -> Action:
    return Action("Delete", SetComment(session, comment.spot, replaces=comment.id))


def sending(session: str, comments: list[Comment]) -> Action:
    request = SendComments(session, [one.id for one in comments], message(comments))
    remark = Control("remark", "Anything else?", "text", hint="Optional")
    what = count(len(comments), "comment")
    return Action(f"Send {what}", request, "C", (remark,), tone="primary", done=f"Sent {what}")


def _text(spot: Spot, default: str = "") -> Control:
    label = f"{where(spot)}  {line(spot.quote, 60)}"
    return Control(
        "text", label, "text", required=True, default=default, hint="What should change?"
    )
