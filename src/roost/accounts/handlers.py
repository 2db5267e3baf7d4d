"""The daemon's side of accounts, and the alarm that ends a pause at a limit."""

import asyncio
import shutil
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from roost.accounts import api, profiles
from roost.agents import accounts, choice
from roost.core import clock, config
from roost.core.alarms import Alarm
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.style import some
from roost.sessions import limits, readings
from roost.sessions.engine import Engine

if TYPE_CHECKING:
    from roost.accounts.asking import Login

T = TypeVar("T")

AT_ONCE = 4  # agents' commands; each takes some 100 MB, and a thread that other work needs too


class Accounts:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._home, self._store = engine.home, engine.store
        self._asking, self._changing = asyncio.Semaphore(AT_ONCE), asyncio.Lock()
        due, ring = partial(limits.next_reset, engine.store), partial(limits.go_on, engine)
        tasks.create_task(Alarm("a usage limit", due, ring).run())

    @handles(api.Add)
    async def add(self, request: api.Add, call: Call) -> api.One:
        directory = accounts.root(self._home) / (name := profiles.checked(request.name))

        def intend() -> api.One:
            if directory.exists():
                raise RoostError(Code.CONFLICT, f"there is already an account named {name}")
            return api.One(api.Account(name, str(directory)))

        async with self._changing:
            added = call.commit(intend)
            await self._store.synced()
            share = request.share is not False
            try:
                added.notes = await asyncio.to_thread(
                    profiles.make, self._home, name, share, call.origin
                )
            except OSError as error:
                raise RoostError(Code.FAILED, f"cannot make {directory}: {error}") from None
        return added

    @handles(api.Remove)
    async def remove(self, request: api.Remove, call: Call) -> api.One:
        if (name := accounts.stored(request.account)) is None:
            raise RoostError(Code.INVALID_INPUT, f"{accounts.OWN} is your own login, which stays")
        profiles.checked(name)
        directory, discarded = (
            accounts.root(self._home) / name,
            profiles.discarded(self._home, name),
        )

        def remove() -> api.One:
            self._require_unused(name)
            readings.forget(self._store, name)
            if directory.exists():  # else an attempt moved it, and died before its commit
                directory.rename(discarded)
            return api.One(api.Account(name, str(directory)))

        async with self._changing:
            if not call.earlier() and (directory.exists() or not discarded.exists()):
                accounts.directory(self._home, name)
                self._require_unused(name)
                if not request.force:
                    await asyncio.to_thread(profiles.require_no_conversations, directory)
                await asyncio.to_thread(shutil.rmtree, discarded, ignore_errors=True)
            removed = call.commit(remove)
            await asyncio.to_thread(shutil.rmtree, discarded, ignore_errors=True)
        return removed

    def _require_unused(self, name: str) -> None:
        """A stopped session counts, since it could not be resumed."""
        sql = """SELECT name FROM sessions WHERE account = ?1
            OR (change IS NOT NULL AND CAST(change AS TEXT) ->> 'account' = ?1)"""
        if users := [session for (session,) in self._store.run(sql, name)]:
            raise RoostError(
                Code.CONFLICT,
                f"the account {name} is used by {some(users)}",
                "Remove them with `roost rm`, or move them with `roost session switch`.",
            )

    @handles(api.Login)
    async def login(self, request: api.Login, call: Call) -> api.Program:
        return await asyncio.to_thread(self._program, "login", request, call)

    @handles(api.Logout)
    async def logout(self, request: api.Logout, call: Call) -> api.Program:
        return await asyncio.to_thread(self._program, "logout", request, call)

    def _program(self, verb: str, request: api.Signing, call: Call) -> api.Program:
        agent, _, name = request.account.rpartition("@")
        if agent and request.agent not in (None, agent):
            raise RoostError(Code.INVALID_INPUT, f"name one agent, not {agent} and {request.agent}")
        settings = config.load(self._home.config)
        given = agent or request.agent or choice.default(settings, call.origin.variables())
        found = choice.resolve(settings, given)[0]
        if account := accounts.stored(name):
            accounts.note_login(self._login(found, account, call).files)
        return self._login(found, account, call).program(verb, request.arguments)

    @handles(api.List)
    async def list_accounts(self, request: api.List, call: Call) -> api.Many:
        described = (self._describe(name, call) for name in self._all())
        return api.Many(list(await asyncio.gather(*described)))

    @handles(api.Show)
    async def show(self, request: api.Show, call: Call) -> api.One:
        account = await self._describe(request.account or accounts.OWN, call)
        return api.One(account, self._readings([account.name], False))

    async def _describe(self, given: str, call: Call) -> api.Account:
        logins = await asyncio.to_thread(self._logins, given, call)
        name = logins[0].account
        said = await asyncio.gather(*(self._ask(login.status) for login in logins))
        sql = """SELECT name FROM sessions WHERE runtime != 'ended' AND NOT hidden
            AND account IS ? AND kind IN ('claude', 'codex') ORDER BY created"""
        users = [session for (session,) in self._store.run(sql, name)]
        directory = name and str(accounts.root(self._home) / name)
        return api.Account(name or accounts.OWN, directory, list(said), users)

    @handles(api.Usage)
    async def usage(self, request: api.Usage, call: Call) -> api.Limits:
        given = self._all() if request.account is None else [request.account]
        logins = await asyncio.to_thread(
            lambda: [login for name in given for login in self._logins(name, call)]
        )
        notes = await asyncio.gather(*map(self._refresh, logins if request.refresh else []))
        names = list(dict.fromkeys(login.account or accounts.OWN for login in logins))
        agent = (request.account or "").rpartition("@")[0]
        latest, history = (
            [one for one in self._readings(names, earlier) if agent in ("", one.agent)]
            if request.history or not earlier
            else []
            for earlier in (False, True)
        )
        return api.Limits(latest, history, [note for note in notes if note])

    async def _refresh(self, login: "Login") -> str:
        """Returns why it could not, if that is news: not every account is for both agents."""
        try:
            if not (await self._ask(login.status)).signed_in:
                return ""
            windows = await self._ask(login.limits)
        except RoostError as error:
            return error.message
        with self._store.transaction("account.refresh"):
            readings.record(self._store, login.account, login.agent.name, windows, "refresh")
        return ""

    def _readings(self, names: list[str], earlier: bool) -> list[api.Reading]:
        now = clock.now()
        found = [api.Reading(*row) for row in readings.of(self._store, names, earlier)]
        for reading in found:
            reading.age = round(max(now - reading.at, 0), 1)
        return found

    @handles(api.ListPlugins)
    async def plugins(self, request: api.ListPlugins, call: Call) -> api.Plugins:
        listed = api.Plugins([])
        for login in await asyncio.to_thread(self._logins, request.account or accounts.OWN, call):
            try:
                listed.plugins += await self._ask(login.plugins)
            except RoostError as error:
                listed.notes += [error.message] * (error.code is not Code.NOT_FOUND)
        return listed

    def _all(self) -> list[str]:
        return [accounts.OWN, *accounts.names(self._home)]

    def _logins(self, given: str, call: Call) -> list["Login"]:
        """Those of `[AGENT@]ACCOUNT`. This blocks."""
        agent, _, name = given.rpartition("@")
        settings, wanted = config.load(self._home.config), [agent] if agent else accounts.HOMES
        return [
            self._login(choice.named(settings, one), accounts.stored(name), call) for one in wanted
        ]

    def _login(self, agent: choice.Agent, account: str | None, call: Call) -> "Login":
        from roost.accounts.asking import Login

        origin = call.origin
        return Login(self._home, agent, account, origin.variables(), origin.directory(None))

    async def _ask(self, question: Callable[[], T]) -> T:
        async with self._asking:
            return await asyncio.to_thread(question)
