"""Where the policies meet the sessions: each new item, each message, and each turn's end."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from roost.agents.api import Notice, ToolResult
from roost.approvals.deadlines import Deadlines
from roost.core.calls import is_person
from roost.core.events import Event
from roost.inbox.items import ItemRow
from roost.sessions import rows
from roost.sessions.api import TurnEnded, User
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

if TYPE_CHECKING:
    from roost.approvals.consent import Consents

# How Claude Code, Codex, opencode and Qwen Code begin to say that a rule has stopped a command.
REFUSALS = (
    "Permission to use Bash with command",
    "Hook: a rule denies",
    "The user has specified a rule which prevents",
    'Tool "run_shell_command" is denied by permission rules',
)


class Policies:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self.engine = engine
        self.deadlines = Deadlines(engine, tasks)
        self._tasks = tasks
        engine.decide = self._decide
        engine.log.listeners.append(self._hear)
        if engine.store.value("SELECT 1 FROM consents WHERE closed IS NULL"):
            self._consents.take_over()

    @cached_property
    def _consents(self) -> "Consents":
        from roost.approvals.consent import Consents

        return Consents(self.engine, self._tasks)

    def deciding(self, session: str) -> bool:
        """Whether its last turn may yet get a reply."""
        sql = "SELECT 1 FROM consents INDEXED BY consents_open WHERE closed IS NULL AND session = ?"
        return bool(self.engine.store.value(sql, session))

    def _decide(self, session: SessionRow, item: ItemRow) -> None:
        from roost.approvals import policy

        policy.decide(self.engine, session, item)
        self.deadlines.set(session, item)

    def _hear(self, id: str, events: Sequence[Event]) -> None:
        store = self.engine.store
        for event in events:
            if isinstance(event, User) and is_person(event.by):
                if store.value("SELECT 1 FROM charges WHERE in_a_row"):
                    from roost.approvals import budgets

                    budgets.reset(store, rows.session(store, id))
            elif isinstance(event, TurnEnded) and event.verdict == "needs_approval" and event.turn:
                self._consents.consider(rows.session(store, id), event.turn)
            elif isinstance(event, ToolResult | Notice) and _is_refusal(event):
                from roost.approvals import evidence

                evidence.note_refusal(store, event)


def _is_refusal(event: ToolResult | Notice) -> bool:
    failed = isinstance(event, Notice) or event.failed
    return failed and event.text.startswith(REFUSALS)
