"""The asides that one frontend has open."""

from collections.abc import Iterator

from roost.agents.api import Json
from roost.asides.asking import Ask
from roost.asides.drafting import Subject
from roost.asides.service import Asides, Side
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.runs.rows import RunRow


class Sides:
    """`numbers` is shared by the host's frontends."""

    def __init__(self, asides: Asides, numbers: Iterator[int]) -> None:
        self._asides = asides
        self._numbers = numbers
        self._open: dict[str, Side] = {}

    async def open(self, origin: Origin, subject: Subject, fork: bool, asks: bool) -> Side:
        side = await self._asides.open("", origin, subject, fork, asks)
        side.name = f"s{next(self._numbers)}"  # only now, so that a refusal uses up no number
        self._open[side.name] = side
        return side

    async def ask(self, name: str, prompt: str) -> Json:
        return _told(await self._asides.ask(self._side(name), prompt))

    async def answer(self, name: str, answered: str) -> Json:
        return _told(await self._asides.answer(self._side(name), answered))

    def close(self, name: str) -> None:
        self._asides.close(self._side(name))
        del self._open[name]

    def close_all(self) -> None:
        for name in list(self._open):
            self.close(name)

    def _side(self, name: str) -> Side:
        if side := self._open.get(name):
            return side
        raise RoostError(Code.NOT_FOUND, f"no aside {name} is open")


def conversation(store: Reader, run: RunRow | None, key: str) -> Subject:
    sql = """SELECT id FROM members JOIN sessions USING (id)
        WHERE members.run = ? AND role || '/' || number = ?"""
    if run and (session := store.value(sql, run.id, key)):
        return Subject(session=session)
    raise RoostError(Code.NOT_FOUND, f"{key} has no conversation to ask")


def _told(got: str | Ask) -> Json:
    return {"ask": got} if isinstance(got, Ask) else {"answer": got}
