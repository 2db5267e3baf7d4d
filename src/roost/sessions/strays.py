"""Keepers that no record names, as after the store was restored from a backup or deleted.

Their agents may be at work, so Roost leaves them and their files alone until a person decides.
"""

from roost.core.paths import Home
from roost.sessions.keepers import Place


class Strays:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._sessions: dict[str, str | None] = {}  # the one that each says it is for

    def release(self, generation: str) -> None:
        """Delete the files of a generation that has no record, unless its keeper lives. Blocks."""
        place = Place(self._home, generation)
        if place.occupied():
            journal = place.journal()
            self._sessions[generation] = journal.session if journal else None
        else:
            self._sessions.pop(generation, None)
            place.clear()

    def claiming(self, session: str) -> tuple[str, ...]:
        claims = (id for id, claimed in list(self._sessions.items()) if claimed == session)
        return tuple(sorted(id for id in claims if Place(self._home, id).occupied()))
