"""Messages between peers as they are stored, and what came of each."""

from typing import Any

from msgspec import Struct

from roost.core.machine import Machine
from roost.core.store import Reader
from roost.sessions import views
from roost.sessions.rows import TurnRow
from roost.teamwork import messaging
from roost.teamwork.peers import api

# Once it is `sent`, its turn tells the rest, unless it is taken back.
MESSAGE = Machine(
    "message",
    {"held": {"send": "sent", "deny": "denied", "drop": "dropped"}, "sent": {"drop": "dropped"}},
)


class MessageRow(Struct):
    id: Any  # None until it is stored
    project: str | None
    at: float
    sender: str | None
    sender_name: str
    target: str
    target_name: str
    mode: api.Mode
    preview: str
    hop: int = 0
    chain: bytes = b"[]"
    state: Any = "held"
    why: str = ""
    item: str | None = None
    turn: str | None = None


def behind(which: str) -> str:
    """A query for the messages behind some open turns: they began, steered or led to them."""
    return f"""WITH RECURSIVE causes (turn) AS (
            SELECT id FROM turns WHERE state IN ('queued', 'sent', 'running', 'unknown') AND {which}
            UNION SELECT id FROM causes JOIN turns ON joined = turn)
        SELECT peer_messages.* FROM causes CROSS JOIN peer_messages USING (turn)"""


def view(store: Reader, row: MessageRow) -> api.Message:
    shown = api.Message(
        *(row.id, int(row.at), row.sender_name, row.target_name, row.mode, row.preview),
        *(row.hop, row.state, row.why, row.item),
    )
    if row.state != "sent":
        return shown
    if turn := store.first(TurnRow, "SELECT * FROM turns WHERE id = ?", row.turn):
        outcome = views.outcome(store, turn)
        shown.state, shown.turn = messaging.delivery(store, turn.id), outcome.number
        shown.why = "" if outcome.number else outcome.error
    else:
        shown.state, shown.why = "unknown", "its target has been removed"
    return shown
