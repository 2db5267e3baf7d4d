"""Following the sessions' events into the ledger, and finding the prices for estimates."""

import asyncio
from collections.abc import Iterable, Sequence

import msgspec

from roost.agents.api import Notice, Spent
from roost.agents.signals import Using
from roost.core.alarms import Alarm
from roost.core.events import Event
from roost.sessions import rows, views
from roost.sessions.api import RuntimeChanged, TurnEnded, TurnStarted
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.usage import ledger, prices
from roost.usage.caps import Caps

_NEWS = (Spent, RuntimeChanged, TurnStarted, TurnEnded)
_DUE = "SELECT DISTINCT model FROM meters WHERE pricing = 'due'"
LATE = "No price is known for {}, so the cap is checked only when a turn ends."


class Recording:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._pricing = Alarm("looking up prices", self._prices_due, self._look_up)
        self.caps = Caps(engine, self._pricing.reset)
        engine.log.listeners.append(self._heed)
        engine.forgetting.append(self._forget)
        engine.using = self._using
        tasks.create_task(self._pricing.run())

    def _heed(self, session: str, events: Sequence[Event]) -> None:
        store, news = self._store, [event for event in events if isinstance(event, _NEWS)]
        if not news or (row := rows.session(store, session)).is_flow or row.is_program:
            return
        for event in news:
            match event:
                case Spent():
                    if event.cost is not None:
                        ledger.take_pending(store, session)  # the report includes those tokens
                    ledger.record(store, row, event)
                case RuntimeChanged():
                    self._on_runtime(row, event)
                case TurnEnded(status="done"):
                    self.caps.note_answer(row, event.turn)
                case TurnEnded(status="interrupted") if event.turn:
                    # Not deferred, or its run would look first, and fail the step.
                    self.caps.continue_later(session, event.turn)
        if not _being_adopted(row):
            self._store.before_commit(self._settle, session)

    def _on_runtime(self, row: SessionRow, event: RuntimeChanged) -> None:
        store = self._store
        if not row.generation and row.conversation:
            ledger.finish_adoption(store, row)
        ledger.note_payer(store, row)
        if event.state in ("lost", "ended", "parked"):  # no report of these will come now
            for model, spent in ledger.take_pending(store, row.id).items():
                spent.at = event.at
                ledger.enter(store, ledger.count(store, row, model, "estimated", spent), spent)

    def _using(self, row: SessionRow, using: Using) -> None:
        spent = Spent(using.input_tokens, using.output_tokens, using.cached_tokens)
        ledger.count(self._store, row, using.model, "pending", spent)
        self._store.before_commit(self._settle, row.id)

    def _settle(self, session: str) -> None:
        """Bring a session's own total, and the pauses of its family, in line with the meters."""
        if not (row := rows.get(self._store, session)):
            return
        used, shown = ledger.of_session(self._store, session), views.usage(row.usage)
        if used.estimated or used.unpriced or shown.estimated or shown.unpriced:
            shown.cost, shown.estimated, shown.unpriced = used.cost, used.estimated, used.unpriced
            self._store.update("sessions", row, usage=msgspec.json.encode(shown))
            self._engine.log.touch(session)
        self.caps.enforce(row)
        if self._store.value(_DUE) is not None:
            self._pricing.reset()

    def _forget(self, row: SessionRow) -> None:
        store = self._store
        self.caps.orphan(row)
        if _being_adopted(row):
            ledger.erase(store, row.id)
        sql = """SELECT 1 FROM meters WHERE session = ?1
            UNION ALL SELECT 1 FROM payers WHERE parent = ?1"""
        if store.value(sql, row.id):
            ledger.note_payer(store, row)
        else:
            store.run("DELETE FROM payers WHERE id = ?", row.id)

    def _prices_due(self) -> float | None:
        due = self.caps.awaiting_claudes_prices or self._store.value(_DUE) is not None
        return 0 if due else None

    async def _look_up(self) -> None:
        waiting = self.caps.awaiting_claudes_prices
        if waiting:
            await asyncio.to_thread(prices.of_claude)
            with self._store.transaction("usage.prices"):
                for row in filter(None, [rows.get(self._store, id) for id in waiting]):
                    with self._engine.conversation(row) as conversation:
                        conversation.advance()
            waiting.clear()
        await self.price([model for (model,) in self._store.run(_DUE)])

    async def price(self, models: Iterable[str]) -> None:
        for model in models:
            rates = await asyncio.to_thread(prices.look_up, model)
            with self._store.transaction("usage.price"):
                for session in ledger.set_rates(self._store, model, rates):
                    self._settle(session)
                    self._go_on(session, "" if rates else model)

    def _go_on(self, session: str, unlisted: str) -> None:
        """A capped session's messages have been waiting for the price."""
        if (row := rows.get(self._store, session)) and self.caps.over(row):
            sql = "SELECT 1 FROM meters WHERE session = ? AND model = ? AND basis = 'pending'"
            if self._store.value(sql, session, unlisted):
                self._engine.log.append(session, row.last_turn, Notice(LATE.format(unlisted)))
            with self._engine.conversation(row) as conversation:
                conversation.advance()


def _being_adopted(row: SessionRow) -> bool:
    return bool(row.hidden and row.conversation and not row.generation)
