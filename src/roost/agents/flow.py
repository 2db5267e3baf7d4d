"""A flow's process, as far as its session goes. What it says is for its run to make sense of."""

from collections.abc import Mapping

from msgspec import Struct

from roost.agents.adapter import Adapter, Launch, Message, Process, Reply, unsupported
from roost.agents.api import Json
from roost.agents.signals import Ready, Said


class Stateless(Struct):
    """All that there is to remember is in the run's record."""


class Flow(Adapter[Stateless]):
    State = Stateless

    @classmethod
    def process(cls, launch: Launch, command: list[str], environment: Mapping[str, str]) -> Process:
        return Process(command)

    @classmethod
    def initial(cls, launch: Launch) -> Stateless:
        return Stateless()

    @classmethod
    def check(cls, launch: Launch, message: Message) -> None:
        raise unsupported("a flow", "messages", "Use `roost runs say`.")

    def start(self) -> None:
        self.report(Ready())

    def receive(self, line: Json) -> None:
        self.report(Said(line))

    def deliver(self, message: Message) -> None:
        """It has no turns."""

    def interrupt(self) -> None:
        """Nor anything to interrupt."""

    def reply(self, reply: Reply) -> None:
        """An answer reaches it as the outcome of a step."""
