"""What becomes of a brief or a signal once it is in a session's queue.

Its row names the turn that carries it until the delivery is settled, and then outlasts that turn.
"""

from roost.core.store import Store
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine
from roost.teamwork import messaging
from roost.teamwork.work.rows import AttemptRow, SignalRow


def note(store: Store, row: AttemptRow | SignalRow) -> bool:
    """Copy what has become of its message. True if that is news."""
    resent = store.value("SELECT joined FROM turns WHERE id = ? AND state = 'dropped'", row.turn)
    delivery = messaging.delivery(store, row.turn or "")
    turn = None if delivery in ("accepted", "failed") else resent or row.turn
    if (row.delivery, delivery) == ("unknown", "failed"):
        delivery = "unknown"  # giving up on it does not show that the agent never had it
    if news := (delivery, turn) != (row.delivery, row.turn):
        table = "attempts" if isinstance(row, AttemptRow) else "signals"
        store.update(table, row, delivery=delivery, turn=turn)
    return news


def take_back(engine: Engine, attempt: AttemptRow) -> None:
    """Drop a brief that the agent has not been sent, or that is in doubt."""
    if attempt.turn and (session := sessions.get(engine.store, attempt.session)):
        with engine.conversation(session) as it:
            for turn in it.turns.where("queued") + it.turns.where("unknown"):
                if turn.id == attempt.turn:
                    it.turns.drop(turn, f"the attempt {attempt.id} no longer needs its brief")
                    it.advance()
        note(engine.store, attempt)
