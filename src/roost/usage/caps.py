"""Stopping a family of sessions that has spent its cap, inside the transaction that shows it has.

Each message is checked before it is sent, so that none slips out ahead of the pause. Where Roost
cannot tell what a capped session spends, it pauses that too.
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
from roost.usage import ledger

GO_ON = "You were interrupted by a limit on cost, which has been raised. Go on where you left off."

_OVER = """WITH RECURSIVE line (id) AS
    (SELECT ?1 UNION SELECT parent FROM payers JOIN line USING (id) WHERE parent NOT NULL)
    SELECT sessions.* FROM line CROSS JOIN sessions USING (id) WHERE cap NOT NULL"""
_FAMILY = f"{ledger.FAMILY} SELECT id FROM family CROSS JOIN sessions USING (id)"


class Caps:
    def __init__(self, engine: Engine, want_prices: Callable[[], None]) -> None:
        self._engine = engine
        self._store = engine.store
        self._want_prices = want_prices
        self._others_agree, engine.may_begin = engine.may_begin, self._may_begin

    def over(self, row: SessionRow) -> list[SessionRow]:
        """The sessions whose caps cover this one, the nearest first."""
        return [] if row.hidden else self._store.all(SessionRow, _OVER, row.id)

    def _may_begin(self, row: SessionRow, turn: TurnRow) -> bool:
        if row.mode == "structured" and (holders := self.over(row)):
            if self._pause_for(row, holders):
                self._store.before_commit(self._apply, row.id)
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
            return Pause("cap", reason, next=f"roost session cap {name} off")
        return Pause("cap", f"{whose} is reached", next=f"roost session cap {name} DOLLARS|off")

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
        """An estimate can turn out a little high, but only a changed cap undoes an interruption."""
        if not (row := rows.get(self._store, id)):
            return
        holders = self.over(row) if row.mode == "structured" else []
        wanted = self._pause_for(row, holders) if holders else None
        present = next((pause for pause in row.paused() if pause.cause == "cap"), None)
        if not present and (not wanted or row.runtime == "ended"):
            return
        cut = self._store.value("SELECT cut FROM payers WHERE id = ?", id)
        with self._engine.conversation(row) as conversation:
            if wanted and wanted != present:
                conversation.pause(wanted)
            if wanted or (cut and holders and not changed):
                self._interrupt(conversation, cut)
            else:
                self._lift(conversation, cut)

    def _interrupt(self, conversation: Conversation, cut: str | None) -> None:
        """Once for each turn. A message on its way is first let arrive, or it would be lost."""
        row, running = conversation.session, conversation.turns.running
        turn = running.id if running else row.running_subagents() and row.last_turn
        if turn and turn != cut:
            self._store.run("UPDATE payers SET cut = ? WHERE id = ?", turn, row.id)
            conversation.interrupt()

    def _lift(self, conversation: Conversation, cut: str | None) -> None:
        row = conversation.session
        self._store.run("UPDATE payers SET cut = NULL WHERE id = ?", row.id)
        turn = rows.turn(self._store, cut) if cut else None
        if turn and self._unfinished(turn) and conversation.going and not row.run:
            conversation.turns.continue_later(turn, GO_ON)
        conversation.unpause("cap")

    def keep_step(self, session: str, turn: str) -> None:
        """A flow has to learn at once that an interrupted turn will go on, or its step fails."""
        if self._store.value("SELECT cut FROM payers WHERE id = ?", session) == turn:
            with self._engine.conversation(rows.session(self._store, session)) as conversation:
                if conversation.going:
                    conversation.turns.continue_later(rows.turn(self._store, turn), GO_ON)

    def _unfinished(self, turn: TurnRow) -> bool:
        """It may have ended by itself before the interrupt came, with or without its subagents."""
        sql = """SELECT 1 FROM events WHERE session = ? AND seq > ? AND kind = 'subagent'
            AND CAST(body AS TEXT) ->> 'status' = 'interrupted'"""
        stopped = turn.state in ("running", "interrupted")
        return stopped or bool(self._store.value(sql, turn.session, turn.first_seq))


def needs_price(row: SessionRow) -> bool:
    """Whether it is known beforehand that its cost will have to be estimated."""
    return row.kind == "codex" and bool(row.model_name)


def unlisted(row: SessionRow) -> str:
    return f"no price is known for {row.model_name or f'the model of {row.agent}'}"


def unenforceable(row: SessionRow, why: str) -> RoostError:
    return RoostError(Code.INVALID_INPUT, f"a cap on {row.name} could not be enforced: {why}")
