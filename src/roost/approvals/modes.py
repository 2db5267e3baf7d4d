"""A session's mode and deadline: its own, or those of config.toml as it is now."""

from roost.core.config import Approvals, Config
from roost.core.store import Store
from roost.sessions.authority import may_start
from roost.sessions.rows import SessionRow


def deadline(session: SessionRow, settings: Config) -> float | None:
    own = session.deadline
    return settings.item_patience() if own is None else own or None


def mode(session: SessionRow, settings: Config) -> Approvals:
    return settings.approvals if session.follows else session.approvals


def change(store: Store, session: SessionRow, mode: Approvals, follows: bool) -> list[SessionRow]:
    """What its agent has started is held to no more than it has. Returns all that were changed."""
    store.update("sessions", session, approvals=mode, follows=follows)
    changed = [session]
    for child in store.all(SessionRow, "SELECT * FROM sessions WHERE parent = ?", session.id):
        if not may_start(mode, child.approvals):
            changed += change(store, child, mode, follows)
    return changed
