"""Whether a person has seen how a session's last turn ended."""

import asyncio
from contextlib import suppress

from roost.core.calls import Caller, is_person
from roost.core.errors import RoostError
from roost.core.log import Log
from roost.core.store import Store

_UNSEEN = """id = ?1 AND last_turn = ?2 AND seen IS NOT ?2
    AND EXISTS (SELECT 1 FROM turns WHERE id = ?2 AND state = 'done')"""


def saw(store: Store, log: Log, caller: Caller, session: str, turn: str | None) -> None:
    """Note that the caller is being shown a turn, which counts if that is a person.

    The note is made just after the reply is, so that no reader waits for the disk on its account.
    """

    def note() -> None:
        with suppress(RoostError), store.transaction("session.see"):  # a full disk: it stays unseen
            store.run(f"UPDATE sessions SET seen = ?2 WHERE {_UNSEEN}", session, turn)
            log.touch(session)

    sql = f"SELECT 1 FROM sessions WHERE {_UNSEEN}"
    if is_person(caller.name) and store.value(sql, session, turn):
        asyncio.get_running_loop().call_soon(note)
