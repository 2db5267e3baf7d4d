"""Replying to a turn that ended by asking only for a yes.

The local gates come first, then one request to a model, then the gates again in the transaction
that charges the budget and queues the reply. The model can only hold the reply back: its words
never reach the agent. Whatever goes wrong leaves the turn for the person.
"""

import asyncio
import subprocess
import sys

import msgspec
from msgspec import Struct

from roost.approvals import budgets, modes
from roost.approvals.judge import Question
from roost.attention import classify
from roost.core import clock, config
from roost.core.config import Config
from roost.core.errors import RoostError
from roost.core.machine import Machine
from roost.core.redaction import Redactor
from roost.core.setbacks import Setbacks
from roost.core.store import Reader
from roost.sessions import origins, rows, secrecy
from roost.sessions.api import Consented
from roost.sessions.conversation import Conversation
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow

REPLY = "The human has approved. Proceed accordingly."
SENDER = "policy:consent"
MODES = ("limited", "all")
SHOWN = 4000  # characters, from the end of the text
PATIENCE = 10.0  # seconds

CONSENT = Machine(
    "consent",
    {"due": {"ask": "asked", "leave": "left"}, "asked": {"give": "given", "leave": "left"}},
)


class ConsentRow(Struct):
    id: str  # the turn's
    session: str
    state: str
    why: str
    at: float
    closed: float | None = None


class Consents:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._engine = engine
        self._store = engine.store
        self._tasks = tasks

    def take_over(self) -> None:
        for (turn,) in self._store.run("SELECT id FROM consents WHERE closed IS NULL").fetchall():
            self._start(turn)

    def consider(self, session: SessionRow, turn: str) -> None:
        """In the transaction that ends a turn which asks for consent."""
        settings = self._settings()
        mode = modes.mode(session, settings)
        if settings.consent.url and mode in MODES and not (session.run or session.hidden):
            self._store.insert("consents", ConsentRow(turn, session.id, "due", "", clock.now()))
            self._store.after_commit(lambda: self._start(turn))

    def _start(self, turn: str) -> None:
        self._tasks.create_task(self._see_to(turn))

    async def _see_to(self, turn: str) -> None:
        setbacks = Setbacks("a reply to prose")
        while row := self._open(turn):
            try:
                await self._step(row)
            except Exception as error:
                await setbacks.bear(error)

    def _open(self, turn: str) -> ConsentRow | None:
        sql = "SELECT * FROM consents WHERE id = ? AND closed IS NULL"
        return self._store.first(ConsentRow, sql, turn)

    async def _step(self, row: ConsentRow) -> None:
        if row.state == "asked":
            return self._leave(row, "the request to the consent endpoint was cut off")
        settings = self._settings()
        if why := self._objection(row, settings):
            return self._leave(row, why)
        with self._store.transaction("consent.ask"):
            self._store.update("consents", row, state=CONSENT.after(row.state, "ask"))
        await self._store.synced()
        why = await self._ask(row, settings)
        if self._open(row.id):
            self._conclude(row, why, settings)
        return None

    def _settings(self) -> Config:
        try:
            return config.load(self._engine.home.config)
        except RoostError:
            return Config()  # which has no endpoint

    def _objection(self, row: ConsentRow, settings: Config) -> str:
        it = Conversation(self._engine, session := rows.session(self._store, row.session))
        if not settings.consent.url or modes.mode(session, settings) not in MODES:
            return "the settings were changed meanwhile"
        if session.last_turn != row.id or it.turns.open:
            return "another message came first"
        if session.asking != row.id:
            return "an earlier question is still open, or this one was dismissed"
        if session.chosen().plan or session.chosen().read_only:
            return "it was started to plan or to read, and not to go ahead"
        if not (it.going and it.quiet) or session.paused():
            return "it is busy, paused or stopped"
        return budgets.exhausted(budgets.spending(self._store, session), settings.limited)

    async def _ask(self, row: ConsentRow, settings: Config) -> str:
        """Why not, or nothing."""
        home = self._engine.home
        if not (origin := origins.kept(home, row.session)):
            return origins.GONE
        redactor = Redactor(*origins.environments(home, row.session))
        text = await self._store.read(lambda store: _shown(store, row.id, redactor))
        question = Question(settings.consent, text, classify(text).reason)
        judge = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "roost.approvals.judge"),
            env={k: v for k, v in origin.variables().items() if not k.startswith("PYTHON")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            async with asyncio.timeout(PATIENCE):
                said, _ = await judge.communicate(msgspec.json.encode(question))
        except TimeoutError:
            judge.kill()
            return f"the consent endpoint did not answer within {PATIENCE:g} seconds"
        if judge.returncode:
            return "the request to the consent endpoint could not be made"
        return redactor.text(said.decode(errors="replace").strip())

    def _conclude(self, row: ConsentRow, why: str, asked_with: Config) -> None:
        if (settings := self._settings()).consent != asked_with.consent:
            why = "the consent endpoint was changed meanwhile"
        if why := why or self._objection(row, settings):
            return self._leave(row, why)
        with self._engine.change(row.session, "consent.give") as conversation:
            self._close(
                row, "give", budgets.charge(self._store, conversation.session, settings.limited)
            )
            conversation.turns.add(REPLY, SENDER)
            return conversation.advance()

    def _leave(self, row: ConsentRow, why: str) -> None:
        with self._store.transaction("consent.leave"):
            self._close(row, "leave", why)

    def _close(self, row: ConsentRow, move: str, why: str) -> None:
        state = CONSENT.after(row.state, move)
        self._store.update("consents", row, state=state, why=why, closed=clock.now())
        self._engine.log.append(row.session, None, Consented(state == "given", why))


def _shown(store: Reader, id: str, redactor: Redactor) -> str:
    """It is cut last, or the cut could hide a secret's shape."""
    turn = rows.turn(store, id)
    return secrecy.for_ending(store, turn, redactor).text(turn.text)[-SHOWN:]
