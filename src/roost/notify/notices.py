"""From causes to notices, and from ripe notices to deliveries."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

from roost.core import clock, config, durations, zones
from roost.core.alarms import Alarm
from roost.core.errors import RoostError
from roost.core.events import Event
from roost.core.setbacks import Setbacks
from roost.notify import causes, messages, targets
from roost.notify.messages import Message
from roost.notify.sending import Order, Report, Senders
from roost.notify.targets import Addresses, TargetRow
from roost.sessions.engine import Engine

RETRIES = (60, 300, 1800)  # seconds to wait after each certain failure
BURST = 3  # a burst that never lets up is told of after this many times the debounce
# These come by the thousand, and change nobody's state.
_STREAM = {"text", "reasoning", "tool_call", "tool_result", "usage", "plan", "raw"}


class Notices:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._home = engine.home
        self._store = engine.store
        self._tasks = tasks
        self.addresses = Addresses(engine.home)
        self.senders = Senders(engine.home)
        self._settings = config.Config()
        self._alarm = Alarm("a notification", self._due, self._ring)
        self._wanted = bool(known := targets.every(self._store))
        self.addresses.keep_only(known)
        self.senders.tidy({target.delivery for target in known})
        engine.log.listeners.append(self._heard)
        engine.log.watchers.append(self._stirred)
        tasks.create_task(self._alarm.run())
        for target in known:
            self._start(target)

    def targets_changed(self) -> None:
        """Inside a transaction. A new target is told of the items that are already waiting."""
        sql = "SELECT DISTINCT session FROM items INDEXED BY items_pending WHERE state = 'pending'"
        for (session,) in self._store.run(sql).fetchall():
            self._review(session)
        wanted = bool(targets.every(self._store))
        self._store.after_commit(lambda: setattr(self, "_wanted", wanted))

    async def send(
        self, id: str, target: str, words: Callable[[], Message | None]
    ) -> Report | None:
        def order() -> Order | Report | None:
            if not (address := self.addresses.read(target)):
                return Report("failed", "the file with its URL is gone; remove it and add it again")
            if message := words():
                return Order(address.url, address.environment, message.title, message.body)
            return None

        return await self.senders.once(id, order)

    def record(self, target: TargetRow, report: Report) -> None:
        columns = {"outcome": report.outcome, "why": report.why, "tried": clock.now()}
        self._store.update("targets", target, **columns)

    def _heard(self, session: str, events: Sequence[Event]) -> None:
        if self._wanted and any(event.kind not in _STREAM for event in events):
            self._stirred(session)

    def _stirred(self, session: str) -> None:
        if self._wanted:
            self._store.before_commit(self._review, session)

    def _review(self, session: str) -> None:
        """Make a session's waiting notices those that its causes call for."""
        store, found = self._store, causes.of(self._store, session)
        owed = {
            (target.id, cause.key)
            for target in (targets.every(store) if found else ())
            for cause in found
            if cause.concerns(target)
        }
        sql = "SELECT target, cause FROM notices WHERE session = ? AND state = 'waiting'"
        waiting = set(store.run(sql, session))
        for pair in waiting - owed:
            store.run(
                "DELETE FROM notices WHERE (session, target, cause) = (?,?,?)", session, *pair
            )
        for pair in owed - waiting:
            sql = "INSERT OR IGNORE INTO notices VALUES (?, ?, ?, 'waiting', 0, ?)"
            store.run(sql, session, *pair, clock.now())
        if owed != waiting:
            self._alarm.reset()

    def _ripening(self) -> dict[str, float]:
        """When each target that is free has something to be told, whatever the hour."""
        if not self._store.value(
            "SELECT 1 FROM targets, notices WHERE target = id AND state = 'waiting'"
        ):
            return {}
        with suppress(RoostError):  # while the file is broken, the last good settings hold
            self._settings = config.load(self._home.config)
        sql = """SELECT target, min(at) FROM (
            SELECT target, iif(tries > 0, min(at), min(max(at) + ?1, min(at) + ?1 * ?2)) AS at
            FROM targets CROSS JOIN notices ON target = id
            WHERE state = 'waiting' AND delivery IS NULL GROUP BY target, tries > 0
        ) GROUP BY target"""
        return dict(self._store.run(sql, self._debounce, BURST))

    @property
    def _debounce(self) -> float:
        return durations.parse(self._settings.notify.debounce)

    def _due(self) -> float | None:
        if (due := min(self._ripening().values(), default=None)) is None:
            return None
        if hours := self._settings.notify.stretch():
            return hours.next_inside(max(due, clock.now()), zones.zone(self._settings.timezone))
        return due

    async def _ring(self) -> None:
        store, now = self._store, clock.now()
        ripe = [id for id, due in self._ripening().items() if due <= now]
        with store.transaction("notify.begin"):
            for target in (target for target in targets.every(store) if target.id in ripe):
                store.run(
                    """UPDATE notices SET state = 'sending'
                    WHERE target = ? AND state = 'waiting' AND at + iif(tries, 0, ?) <= ?""",
                    *(target.id, self._debounce, now),
                )
                store.update("targets", target, delivery=secrets.token_hex(8))
        for target in (target for target in targets.every(store) if target.id in ripe):
            self._start(target)

    def _start(self, target: TargetRow) -> None:
        if target.delivery:
            self._tasks.create_task(self._deliver(target, target.delivery))

    async def _deliver(self, target: TargetRow, id: str) -> None:
        setbacks = Setbacks("a notification")
        while True:
            try:
                await self._store.synced()
                report = await self.send(
                    id, target.id, lambda: messages.compose(self._home, target)
                )
                with self._store.transaction("notify.end"):
                    self._end(target, report)
                break
            except Exception as error:
                await setbacks.bear(error)
        await self._store.synced()
        with suppress(OSError):
            self.senders.forget(id)

    def _end(self, target: TargetRow, report: Report | None) -> None:
        store, now = self._store, clock.now()
        sending = "WHERE target = ? AND state = 'sending'"
        if report is None:
            # A question is no cause while a schedule's turn runs, and may be one again by now.
            dropped = store.run(f"DELETE FROM notices {sending} RETURNING session", target.id)
            for (session,) in dropped.fetchall():
                self._stirred(session)
        else:
            self.record(target, report)
        for tries, wait in enumerate(RETRIES if report and report.outcome == "failed" else ()):
            again = "UPDATE notices SET state = 'waiting', tries = tries + 1, at = ?"
            store.run(f"{again} {sending} AND tries = ?", now + wait, target.id, tries)
        store.run(f"UPDATE notices SET state = 'over' {sending}", target.id)
        store.update("targets", target, delivery=None)
        self._alarm.reset()
