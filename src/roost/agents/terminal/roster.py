"""Which subagents are running, from hooks that may come late, twice or out of order.

Every fact has the time at which its hook started, and only the newest of each kind is kept, so the
order of arrival cannot matter. A subagent runs if its newest start is later than its newest stop,
and than the last time that none was known to run. So a stop without a start means nothing, a lost
stop is made up for, and a subagent that is given more work starts again under its old id.
"""

from typing import Literal

from msgspec import Struct

from roost.agents.api import Subagent

MAX_ENDED = 64  # remembered, in case a start is late; the roster is written at every step


class Roster(Struct):
    starts: dict[str, int] = {}
    stops: dict[str, int] = {}
    empty_at: int = -1
    titles: dict[str, str] = {}  # of those that are running

    def note(self, change: Subagent, at: int) -> list[Subagent]:
        """Take a start or an end, and return it if it is news."""
        id, was_running = change.id, change.id in self.titles
        times = self.starts if change.status == "running" else self.stops
        times[id] = max(at, times.pop(id, at))
        news = [change] if self._runs(id) != was_running else []
        if news and was_running:
            change.title = self.titles.pop(id)
        elif news:
            self.titles[id] = change.title
        self._forget()
        return news

    def empty(self, at: int, status: Literal["done", "interrupted"] = "done") -> list[Subagent]:
        """None was running at that time. Returns the ends that had not been heard of."""
        self.empty_at = max(at, self.empty_at)
        over = [id for id in self.titles if not self._runs(id)]
        return [Subagent(id, status, self.titles.pop(id)) for id in over]

    def _runs(self, id: str) -> bool:
        return self.starts.get(id, -1) > max(self.stops.get(id, -1), self.empty_at)

    def _forget(self) -> None:
        ended = [id for id in self.starts | self.stops if id not in self.titles]
        ended.sort(key=lambda id: max(self.starts.get(id, -1), self.stops.get(id, -1)))
        for id in ended[:-MAX_ENDED]:
            self.starts.pop(id, None)
            self.stops.pop(id, None)
