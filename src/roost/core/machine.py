"""State machines as literal tables. No state changes except by looking one up."""

from collections.abc import Mapping


class IllegalMove(Exception):
    """Roost tried a move that its own table forbids: a fault in Roost, never in a request."""


class Machine:
    def __init__(self, name: str, table: Mapping[str, Mapping[str, str]]) -> None:
        self.name = name
        self.table = table

    def after(self, state: str, move: str) -> str:
        try:
            return self.table[state][move]
        except KeyError:
            raise IllegalMove(f"a {self.name} cannot {move} while {state}") from None
