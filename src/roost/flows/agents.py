"""Agents and their conversations, as a flow sees them."""

import weakref
from collections.abc import Callable
from typing import Any, Literal, Self, TypeVar, overload

import msgspec

from roost.agents.api import Request
from roost.flows import values, worktrees
from roost.flows.errors import OverBudget, TurnFailed, failing
from roost.flows.performing import ask
from roost.flows.scheduler import Branch, current
from roost.flows.shaping import Shape
from roost.flows.worktrees import Worktree
from roost.runs.protocol import MAX_TEXT, Decide, Fork, Outcome, Steer, Turn, Turned

T = TypeVar("T")
OnPermission = Callable[[Request], bool | str | None]
OnStop = Callable[[str], str | None]

ATTEMPTS = 3  # at an answer that fits its schema
AGAIN = "That answer does not fit the schema. Answer again.\n\n"
SENT_ON = 25  # times in one call that a hook may send an agent on


class Speaker:
    """Whoever can be given a message, and answers it."""

    @overload
    def __call__(self, text: str, *, suppress: bool = False) -> str: ...
    @overload
    def __call__(self, text: str, *, schema: type[T], suppress: Literal[False] = False) -> T: ...
    @overload
    def __call__(self, text: str, *, schema: type[T], suppress: bool) -> T | None: ...

    def __call__(self, text: str, *, schema: Any = None, suppress: bool = False) -> Any:
        """The answer: text, or with `schema` a value of that type, such as a pydantic model.

        With `suppress`, what would raise TurnFailed gives "" or, with a schema, None.
        """
        try:
            return self._answer(_message(text), schema)
        except TurnFailed:
            if not suppress:
                raise
            return "" if schema is None else None

    def _answer(self, text: str, schema: Any) -> Any:
        raise NotImplementedError


class Agent(Speaker):
    """The coding agent that fills a role. Each call is a turn in a fresh session."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._permission: OnPermission | None = None
        self._stop: OnStop | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def new(self, *, worktree: bool | Worktree = False, base: str | None = None) -> "Conversation":
        """One session for many turns. It starts with the first.

        `worktree=True` makes it a worktree now, from `base` or else as `roost new --worktree` does.
        It can also be given another conversation's, to work there too.
        """
        if isinstance(worktree, Worktree) and base is not None:
            raise ValueError("base is for a new worktree")
        key, place = current(self.name).draw(), None
        if isinstance(worktree, Worktree):
            place = worktree
        elif worktree or base is not None:
            place = worktrees.plant(key, self.name, isinstance(self, ReadOnlyAgent), base)
        return Conversation(self, key, place)

    def read_only(self) -> "ReadOnlyAgent":
        """The same agent, with its hooks so far, in sessions that cannot change anything."""
        vars(agent := ReadOnlyAgent(self.name)).update(vars(self))
        return agent

    def on_permission(self, hook: OnPermission) -> OnPermission:
        """Decide its approvals: True allows, False or a reason denies, None leaves it to you."""
        self._permission = hook
        return hook

    def on_stop(self, hook: OnStop) -> OnStop:
        """See each answer before the caller does. Words that the hook returns send it on."""
        self._stop = hook
        return hook

    def _answer(self, text: str, schema: Any) -> Any:
        branch = current(self.name)
        key = branch.draw()
        try:
            return Exchange(branch, self, key, schema, once=True).carry_out(key, text)
        finally:
            branch.scheduler.close(key)
            branch.scheduler.note()


class ReadOnlyAgent(Agent):
    """Declares a role whose sessions cannot change anything."""


class Conversation(Speaker):
    """Each call is a further turn of one session."""

    def __init__(self, agent: Agent, key: str, worktree: Worktree | None = None) -> None:
        self.agent = agent
        self._key = key
        self._worktree = worktree
        # A flow that opens one in each round would otherwise pile up idle agents.
        weakref.finalize(self, current(agent.name).scheduler.close, key)

    @property
    def worktree(self) -> Worktree:
        if not self._worktree:
            raise AttributeError(
                f"it has no worktree: begin it with {self.agent.name}.new(worktree=True)"
            )
        return self._worktree

    def session(self) -> str:
        """Its session's name. If it has none it gets one, whose agent starts at its first turn."""
        from roost.runs import api

        key, role, tree = current("session").draw(), self.agent.name, self._worktree
        read_only = isinstance(self.agent, ReadOnlyAgent)
        request = api.Enrol(key, self._key, role, read_only, tree.directory if tree else None)
        return str(ask(request, f"a session for {role}", lambda reply: reply.session, key))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fork(self) -> "Conversation":
        """A conversation that knows all that this one does, and goes on apart from it."""
        branch = current("fork")
        key, about = branch.draw(), f"a fork of {self.agent.name}"
        _value(key, branch.scheduler.take(branch, key, Fork(key, self._key), about))
        return Conversation(self.agent, key, self._worktree)

    def steer(self, text: str) -> None:
        """Put words into the turn that another branch waits for, or else into the next turn."""
        branch, wanted = current("steer"), Steer(self._key, _message(text))
        branch.scheduler.take(branch, branch.draw(), wanted, f"steering {self.agent.name}: {text}")

    def close(self) -> None:
        """Stop its agent now. A further turn would resume it."""
        (scheduler := current("close").scheduler).close(self._key)
        scheduler.note()

    def _answer(self, text: str, schema: Any) -> Any:
        branch = current(self.agent.name)
        directory = self._worktree.directory if self._worktree else None
        exchange = Exchange(branch, self.agent, self._key, schema, directory=directory)
        return exchange.carry_out(branch.draw(), text)


class Exchange:
    """One call: a turn, and under its key the decisions and further turns that come of it."""

    def __init__(
        self,
        branch: Branch,
        agent: Agent,
        conversation: str,
        schema: Any,
        once: bool = False,
        directory: str | None = None,
    ) -> None:
        self._branch = branch
        self._role = agent.name
        self._shape = None if schema is None else Shape(schema)
        self._turn = Turn(conversation, agent.name, "", once=once, directory=directory)
        self._turn.schema = self._shape.schema if self._shape else None
        self._turn.read_only = isinstance(agent, ReadOnlyAgent)
        # A hook that calls its own agent does not set itself off again.
        running = branch.frame.hooks
        self._permission = None if (agent.name, agent._permission) in running else agent._permission
        self._stop = None if (agent.name, agent._stop) in running else agent._stop

    def carry_out(self, key: str, text: str) -> Any:
        with self._branch.inside(key):
            turned = self._sent_on(self._take(key, text))
            if not self._shape:
                return turned.text
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    return self._shape.read(turned)
                except ValueError as error:
                    why = str(error)
                if attempt < ATTEMPTS:
                    turned = self._sent_on(self._take(self._branch.draw(), AGAIN, why))
            why = f"{self._role} gave no answer that fits in {ATTEMPTS} tries: {why}"
            raise failing(TurnFailed(why), key)

    def _sent_on(self, turned: Turned) -> Turned:
        times = 0
        while self._stop and (words := self._hook(self._stop, turned.text)):
            if not isinstance(words, str):
                raise TypeError(f"an on_stop hook returns words or None, not {words!r}")
            if (times := times + 1) > SENT_ON:
                raise TurnFailed(f"a hook has sent {self._role} on {SENT_ON} times")
            turned = self._take(self._branch.draw(), _message(words))
        return turned

    def _take(self, key: str, text: str, misfit: str = "") -> Turned:
        """A misfit is in pydantic's words, which an upgrade may change, so it is not compared."""
        if not text.strip():
            raise TurnFailed(f"the message for {self._role} is empty")
        branch, scheduler, first = self._branch, self._branch.scheduler, key
        identity = msgspec.structs.replace(self._turn, text=text)
        wanted = msgspec.structs.replace(
            identity, text=text + misfit, hooked=bool(self._permission)
        )
        outcome = scheduler.take(branch, key, wanted, f"{self._role}: {text}", identity)
        while (turned := msgspec.convert(_value(first, outcome), Turned)).approval:
            decision = self._decide(key, turned.approval)
            about = f"{self._role}, past {turned.approval.text}"
            # What was decided stands, whatever an edited hook would say now.
            outcome = scheduler.take(branch, key := branch.draw(), decision, about, decision.of)
        branch.after = [self._role]
        return turned

    def _decide(self, key: str, request: Request) -> Decide:
        verdict = self._hook(self._permission or (lambda _: None), request)
        if isinstance(verdict, str):
            return Decide(key, False, _message(verdict))
        if verdict is not None and not isinstance(verdict, bool):
            raise TypeError(
                f"an on_permission hook returns True, False, a reason or None, not {verdict!r}"
            )
        return Decide(key, verdict)

    def _hook(self, hook: Callable[[Any], object], given: object) -> object:
        branch = self._branch
        with branch.inside(branch.draw(), hooks=(*branch.frame.hooks, (self._role, hook))):
            return hook(given)


def _message(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a message must be str, not {type(text).__name__}")
    if len((text := values.text(text)).encode()) > MAX_TEXT:
        raise ValueError(f"a message is {MAX_TEXT >> 20} MiB at most; name a file instead")
    return text


def _value(key: str, outcome: Outcome) -> Any:
    if failure := outcome.failure:
        kind = OverBudget if failure.kind == "budget" else TurnFailed
        raise failing(kind(failure.message), key)
    return outcome.value
