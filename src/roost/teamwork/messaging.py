"""Giving one session another's words, for peers and for work alike."""

from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.sessions import authority, messages
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow
from roost.teamwork.api import Delivery

_DELIVERY: dict[str, Delivery] = {
    "queued": "pending",
    "sent": "pending",
    "unknown": "unknown",
    "rejected": "failed",
    "dropped": "failed",
}


def excess(store: Reader, sender: SessionRow, target: SessionRow) -> str | None:
    """What the target may do that the sender may not, as in "can write files"."""
    if sender.chosen().read_only and not target.chosen().read_only:
        return "can write files"
    if not authority.may_start(sender.approvals, target.approvals):
        return f"has approvals set to {target.approvals}"
    return None


def quoted(text: str) -> str:
    """No line of an agent's can then pass for one of Roost's, or of the user's."""
    return "\n".join(f"| {line}" for line in text.splitlines())


def deliver(
    engine: Engine, target: SessionRow, text: str, sender: str, steer: bool = False
) -> TurnRow:
    """Queue a message inside the transaction, or raise before changing anything."""
    messages.check(target, text, steer)
    with engine.conversation(target) as conversation:
        messages.require_certainty(engine.store, target, conversation.turns.open)
        messages.require_room(target, conversation.turns.open)
        if not conversation.going:
            raise messages.not_running(target, target.runtime_reason, Code.CONFLICT)
        if target.is_program:
            raise RoostError(Code.INVALID_INPUT, f"{target.name} is no agent")
        turn = conversation.turns.add(text, sender, steer)
        conversation.advance()
    return turn


def delivery(store: Reader, turn: str) -> Delivery:
    """Whether the agent has taken that message, also if it had to be sent again."""
    sql = "SELECT state, joined FROM turns WHERE id = ?"
    state, joined = store.run(sql, turn).fetchone() or ("dropped", None)
    if state == "dropped" and joined:
        return delivery(store, joined)
    return _DELIVERY.get(state, "accepted")
