"""Stopping a family of sessions that has spent its cap, inside the transaction that shows it has.

Each message is checked before it is sent, so that none slips out ahead of the pause. Where Roost
cannot tell what a capped session spends, it pauses that too. Work that is cut off gets a
continuation at once, as at a usage limit, so lifting the pause is all that a higher cap has to do.
"""

from collections.abc import Callable

from roost.agents import catalog
from roost.agents.api import Spent
from roost.core.errors import Code, RoostError
from roost.core.style import dollars
from roost.sessions import drafts, rows
from roost.sessions.api import Pause
from roost.sessions.conversation import Conversation
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow
from roost.usage import ledger, prices

GO_ON = "You were interrupted by a limit on cost, which has been raised. Go on where you left off."
RAISE, WAIVE = "roost session cap {name} DOLLARS|off", "roost session cap {name} off"

_OVER = """WITH RECURSIVE line (id) AS
    (SELECT ?1 UNION SELECT parent FROM payers JOIN line USING (id) WHERE parent NOT NULL)
    SELECT sessions.* FROM line CROSS JOIN sessions USING (id) WHERE cap NOT NULL"""
_FAMILY = f"{ledger.FAMILY} SELECT id FROM family CROSS JOIN sessions USING (id)"


class Caps:
    def __init__(self, engine: Engine, want_prices: Callable[[], None]) -> None:
        self._engine = engine
        self._store = engine.store
        self._want_prices = want_prices
        self.awaiting_claudes_prices: set[str] = set()
        self._others_agree, engine.may_begin = engine.may_begin, self._may_begin

    def over(self, row: SessionRow) -> list[SessionRow]:
        """The sessions whose caps cover this one, the nearest first."""
        return [] if row.hidden else self._store.all(SessionRow, _OVER, row.id)

    def _may_begin(self, row: SessionRow, turn: TurnRow) -> bool:
        if row.mode == "structured" and (holders := self.over(row)):
            if self._pause_for(row, holders):
                self._store.before_commit(self._apply, row.id)
                return False
            if row.kind == "claude" and not prices.knows_claude():
                self.awaiting_claudes_prices.add(row.id)
                self._want_prices()
                return False
            sql = """SELECT 1 FROM meters
                WHERE session = ? AND pricing = 'due' AND basis = 'estimated'"""
            if self._store.value(sql, row.id):
                return False
        return self._others_agree(row, turn)

    def enforce(self, row: SessionRow) -> None:
        if holders := self.over(row):
            spent = [holder for holder in holders if self._reached(holder)]
            for id in self._family(spent[-1]) if spent else [row.id]:
                self._apply(id)

    def set(self, row: SessionRow, cap: float | None) -> None:
        if cap and row.mode == "terminal":
            raise drafts.no_cap_in_terminal()
        if cap and (why := self._blind(row)):
            raise unenforceable(row, why)
        self._store.update("sessions", row, cap=cap)
        self._engine.log.touch(row.id)
        for id in self._family(row):
            self._apply(id, changed=True)

    def note_answer(self, row: SessionRow, turn: str | None) -> None:
        """An ACP agent need not report usage, and shows that only by answering without."""
        if row.kind != "demo" and catalog.profile(row.kind).protocol == "acp":
            sql = """UPDATE payers SET answered = ? WHERE id = ? AND answered IS NOT ?1 AND NOT
                EXISTS (SELECT 1 FROM messages WHERE turn = ? AND substr(text, 1, 1) = '/')"""
            self._store.run(sql, row.agent, row.id, turn)

    def _family(self, row: SessionRow) -> list[str]:
        return [id for (id,) in self._store.run(_FAMILY, row.id)]

    def _reached(self, holder: SessionRow) -> bool:
        return (ledger.of_family(self._store, holder.id).cost or 0) >= (holder.cap or 0)

    def _pause_for(self, row: SessionRow, holders: list[SessionRow]) -> Pause | None:
        self._prepare(row)
        holder = next(filter(self._reached, holders), None)
        if not (why := "" if holder else self._blind(row)) and not holder:
            return None
        holder = holder or holders[0]
        cap = f"cap of {dollars(holder.cap)}"
        own = holder.id == row.id
        whose, name = (f"its {cap}", "{name}") if own else (f"{holder.name}'s {cap}", holder.id)
        if why:
            reason = f"{whose} cannot be enforced: {why}"
            return Pause("cap", reason, next=WAIVE.format(name=name))
        return Pause("cap", f"{whose} is reached", next=RAISE.format(name=name))

    def _prepare(self, row: SessionRow) -> None:
        """Ask for the prices that only a cap needs, or needs before anything has been spent."""
        before = self._store.db.total_changes
        if needs_price(row) and self._pricing(row) is None:
            ledger.count(self._store, row, row.model_name, "estimated", Spent())
        sql = "UPDATE meters SET pricing = 'due' WHERE session = ? AND basis = 'pending'"
        self._store.run(f"{sql} AND pricing IS NULL", row.id)
        if self._store.db.total_changes != before:
            self._want_prices()

    def _pricing(self, row: SessionRow) -> str | None:
        """How far the estimate for its present model has got: due, done or unlisted."""
        found: str | None = self._store.value(
            """SELECT iif(pricing = 'done' AND input_rate IS NULL, 'unlisted', pricing) FROM meters
            WHERE session = ? AND agent = ? AND model = ? AND basis = 'estimated'""",
            *(row.id, row.agent, row.model_name),
        )
        return found

    def _blind(self, row: SessionRow) -> str:
        """Why what it spends cannot be known, if so."""
        if row.kind != "claude" and self._pricing(row) == "unlisted":
            return unlisted(row)
        sql = """SELECT 1 FROM payers WHERE id = ?1 AND answered = ?2
            AND NOT EXISTS (SELECT 1 FROM meters WHERE session = ?1 AND agent = ?2)"""
        return f"{row.agent} reports no usage" if self._store.value(sql, row.id, row.agent) else ""

    def _apply(self, id: str, changed: bool = False) -> None:
        """An estimate can turn out a little high, but a cap stays reached until it is `changed`."""
        if not (row := rows.get(self._store, id)):
            return
        enforced, present = row.mode == "structured", _pause_of(row)
        wanted = self._pause_for(row, holders) if enforced and (holders := self.over(row)) else None
        if not present and (not wanted or row.runtime == "ended"):
            return
        if enforced and not changed and present and present.next.endswith("DOLLARS|off"):
            wanted = wanted or present
        with self._engine.conversation(row) as conversation:
            if not wanted:
                return self._lift(conversation)
            if wanted != present:
                conversation.pause(wanted)
            self._interrupt(conversation)

    def _interrupt(self, conversation: Conversation) -> None:
        """Once for each turn. A message on its way is first let arrive, or it would be lost."""
        row, running = conversation.session, conversation.turns.running
        if not (running or row.running_subagents()):
            return
        sql = "SELECT id FROM turns WHERE session = ? AND number NOT NULL ORDER BY number DESC"
        if (turn := self._store.value(sql, row.id)) != self._cut(row.id):
            self._store.run("UPDATE payers SET cut = ? WHERE id = ?", turn, row.id)
            if row.running_subagents():  # their work is cut off, however the turn ends
                self.continue_later(row.id, turn)
            conversation.interrupt()

    def _lift(self, conversation: Conversation) -> None:
        if running := conversation.turns.running:  # the interrupt may be on its way
            self.continue_later(running.session, running.id)
        self._store.run("UPDATE payers SET cut = NULL WHERE id = ?", conversation.session.id)
        conversation.unpause("cap")

    def _cut(self, session: str) -> str | None:
        turn: str | None = self._store.value("SELECT cut FROM payers WHERE id = ?", session)
        return turn

    def continue_later(self, session: str, turn: str) -> None:
        """If it was a cap that interrupted this turn."""
        if self._cut(session) == turn:
            with self._engine.conversation(rows.session(self._store, session)) as conversation:
                if conversation.going:
                    conversation.turns.continue_later(rows.turn(self._store, turn), GO_ON)

    def orphan(self, holder: SessionRow) -> None:
        """It is being removed. That sets none of its family going, and its cap cannot be raised."""
        why = f"it was stopped by the cap of {holder.name}, which has been removed"
        for row in (rows.session(self._store, id) for id in self._family(holder)):
            if (pause := _pause_of(row)) and holder.id in pause.next.split():
                with self._engine.conversation(row) as conversation:
                    conversation.pause(Pause("cap", why, next=RAISE))


def _pause_of(row: SessionRow) -> Pause | None:
    return next((pause for pause in row.paused() if pause.cause == "cap"), None)


def needs_price(row: SessionRow) -> bool:
    """Whether it is known beforehand that its cost will have to be estimated."""
    return row.kind == "codex" and bool(row.model_name)


def unlisted(row: SessionRow) -> str:
    return f"no price is known for {row.model_name or f'the model of {row.agent}'}"


def unenforceable(row: SessionRow, why: str) -> RoostError:
    return RoostError(Code.INVALID_INPUT, f"a cap on {row.name} could not be enforced: {why}")
