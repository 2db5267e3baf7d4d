"""Seeing an action through: its form, its request, its question, and what came of it."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.ui.actions import Action, Entry, Outcome, filled, perform

if TYPE_CHECKING:
    from roost.tui.app import RoostApp

Entries = Mapping[str, Entry]


class Going(Struct):
    label: str
    since: float


class Acting:
    """Its tables are by request, as `_identity` spells one."""

    def __init__(self, app: "RoostApp") -> None:
        self._app = app
        self.going: dict[bytes, Going] = {}
        self._begun: set[bytes] = set()
        self._keys: dict[bytes, str] = {}  # of those that may have been done, for the next try
        self._refused: dict[bytes, Entries] = {}  # what was in a form, for when it next opens

    async def act(self, action: Action, entries: Entries | None) -> Outcome | None:
        if (identity := _identity(action.request, entries)) in self._begun:
            return None
        self._begun.add(identity)
        try:
            return await self._see_through(action, entries, identity)
        finally:
            self._begun.remove(identity)

    async def _see_through(
        self, action: Action, entries: Entries | None, identity: bytes
    ) -> Outcome | None:
        """Once the person has gone elsewhere, a toast is all that comes of it."""
        app, pane, problem = self._app, self._app.pane, ""
        asks = entries is None and action.asks
        while True:
            if asks:
                entries = await self._ask(action, self._refused.pop(identity, None), problem)
                if entries is None:
                    return None
            try:
                outcome = await self._perform(action.label, filled(action.request, entries or {}))
                break
            except RoostError as error:
                problem = f"{error.message}\n{error.recover}".strip()
            if asks and entries:
                self._refused[identity] = entries
            if not (asks and entries) or app.pane is not pane or app.typing:
                app.say(problem, failed=True)
                return None
        if outcome is None:
            return None
        stayed = app.pane is pane
        if said := outcome.said or action.done:
            app.say(said)
        elif outcome.place and not stayed:
            app.say(f"{action.label}: done")
        if outcome.place and stayed:
            app.go(outcome.place, replace=pane.place.view in ("new", "flow"))
        return outcome

    async def _perform(self, label: str, request: Operation[Any]) -> Outcome | None:
        """None if its question was declined."""
        identity, agreed = _identity(request), ""
        key = self._keys.pop(identity, None) or os.urandom(16).hex()
        while True:
            self.going[identity] = Going(label, time.monotonic())
            self._app.refresh_keys()
            try:
                outcome = await perform(self._app.desk, request, key, agreed)
            except RoostError as error:
                if error.code == Code.UNAVAILABLE:
                    self._keys[identity] = key
                raise
            finally:
                self.going.pop(identity, None)
                self._app.refresh_keys()
            if not (agreed := outcome.question):
                return outcome
            if await self._ask(Action(label, request, warning=agreed)) is None:
                return None

    async def _ask(
        self, action: Action, entries: Entries | None = None, problem: str = ""
    ) -> Entries | None:
        from roost.tui.forms import Asking  # whose widgets the first paint can do without

        return await self._app.push_screen_wait(Asking(action, entries, problem))


def _identity(request: Operation[Any], entries: Entries | None = None) -> bytes:
    return msgspec.json.encode((request.verb, request, dict(entries or {})))
