"""The board, as a flow sees it."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from roost.flows.errors import StepFailed, failing
from roost.flows.scheduler import current
from roost.runs.protocol import BoardLine, ReadBoard, Whose, WriteBoard

T = TypeVar("T")


class Board:
    """Named lines that a flow and its people both write. Each read and each write is a step."""

    def lines(self) -> list[BoardLine]:
        branch = current("the board")
        outcome = branch.scheduler.take(branch, branch.draw(), ReadBoard(), "the board")
        return msgspec.convert(outcome.value, list[BoardLine])

    def read(self) -> dict[str, str]:
        return {line.key: line.value for line in self.lines()}

    def get(self, key: str, default: T | None = None) -> str | T | None:
        return self.read().get(key, default)

    def put(
        self, key: str, value: str, *, about: str | None = None, whose: Whose | None = None
    ) -> None:
        """`whose` says who may change the line from now on. An empty value removes it."""
        branch, change = current("the board"), WriteBoard(key, value, about, whose)
        try:
            msgspec.convert(msgspec.structs.asdict(change), WriteBoard)
        except msgspec.ValidationError as error:
            raise TypeError(f"that cannot go on the board: {error}") from None
        drawn, about = branch.draw(), f"{key} on the board"
        if failure := branch.scheduler.take(branch, drawn, change, about).failure:
            raise failing(StepFailed(failure.message), drawn)

    def __getitem__(self, key: str) -> str:
        return self.read()[key]

    def __contains__(self, key: str) -> bool:
        return key in self.read()

    def __iter__(self) -> Iterator[str]:
        return iter(self.read())

    def __setitem__(self, key: str, value: str) -> None:
        self.put(key, value)

    def __delitem__(self, key: str) -> None:
        self.put(key, "")


board = Board()
