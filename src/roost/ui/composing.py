"""What stands under a conversation: its queue, and the ways to say something."""

from msgspec import Struct
from msgspec.structs import replace

from roost.asides.api import Aside
from roost.asides.render import UNFORKED
from roost.core.errors import RoostError
from roost.core.style import Style, count, line
from roost.sessions import api
from roost.sessions.transcript import paused
from roost.ui.actions import Action, Control
from roost.ui.blocks import Block
from roost.ui.desk import Desk

MOST_QUEUED = 50  # that are listed; the rest come up as these go
MOST_ANSWERED = 30_000  # characters
QUESTION = Control(
    "text", "Question", required=True, hint="A read-only fork answers; the session is not disturbed"
)


class Waiting(Struct, frozen=True):
    """A message that the agent has not taken. If it is `own`, withdrawing returns it to you."""

    id: str
    state: str
    preview: str
    own: bool
    withdraw: Action | None


class Composer(Struct, frozen=True, kw_only=True):
    """`send` lacks only the text and files. `halted` says why nothing runs until `resume`."""

    session: str
    cwd: str
    send: Action
    steers: bool
    placeholder: str
    queue: list[Waiting]
    unlisted: str
    halted: str
    resume: Action | None
    aside: Action


def composer(now: api.Inspected, style: Style) -> Composer:
    session, runtime, turn = now.session, now.session.runtime, now.session.last_turn
    busy = bool(turn and turn.status in ("queued", "running"))
    over, halted = runtime.state in ("ended", "lost"), ""
    if runtime.state == "ended":
        halted = line(f"Not running: {runtime.reason or 'stopped'}", 200)
    elif session.pauses and session.state not in api.NEEDS_YOU:  # or else it has a card
        halted = f"Paused {paused(session.pauses[0], style)}"
    unlisted = max(len(now.queue) - MOST_QUEUED, 0)
    return Composer(
        session=session.id,
        cwd=session.cwd,
        send=Action("Queue" if busy else "Send", api.Send(session.id, ""), tone="primary"),
        steers=bool(turn and turn.status == "running"),
        placeholder="Resume it to go on" if over else f"Message {session.name}",
        queue=[_waiting(session, one) for one in now.queue[:MOST_QUEUED]],
        unlisted=f"and {count(unlisted, 'more message')}" * bool(unlisted),
        halted=halted,
        resume=Action("Resume", api.Resume(session.id), "o", tone="primary") if halted else None,
        aside=Action("Side question", Aside(session.id, ""), "s", (QUESTION,)),
    )


def asking(question: str) -> list[Block]:
    """A side question, while its answer is on the way."""
    return [
        Block(id="aside-question", seq=0, kind="user", text=question),
        Block(id="aside-answer", seq=0, kind="notice", tone="working", text="Asking…"),
    ]


async def answered(desk: Desk, aside: Aside, key: str | None = None) -> list[Block]:
    """The question with its answer, or with why there is none."""
    question, answer = asking(aside.text)
    try:
        reply = await desk.call(aside, key)
    except RoostError as error:
        return [question, replace(answer, tone="failed", text=error.message, cut=error.recover)]
    text, notes = reply.answer[:MOST_ANSWERED], [] if reply.forked else [UNFORKED]
    notes += ["The rest is cut: `roost aside` prints it all."] * (text != reply.answer)
    return [question, replace(answer, kind="prose", text=text, cut=" ".join(notes))]


def _waiting(session: api.Session, turn: api.QueuedTurn) -> Waiting:
    own = not turn.by.startswith(api.RELAYED)
    preview = turn.preview if own else f"{turn.by}: {turn.preview}"
    if turn.delivery == "waiting":
        withdraw = Action("Withdraw", api.Withdraw(session.id, turn.id))
        return Waiting(turn.id, "queued", preview, own, withdraw)
    state = "in doubt" if turn.delivery == "unknown" else "steering" if turn.steer else "sent"
    return Waiting(turn.id, state, preview, own, None)
