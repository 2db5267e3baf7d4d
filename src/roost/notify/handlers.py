"""The daemon's side of `roost notify`."""

import asyncio
import hashlib
import re
import secrets

import msgspec

from roost.core import clock, config, hours, naming, zones
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.notify import api, messages, render, targets
from roost.notify.notices import Notices
from roost.notify.sending import Order
from roost.notify.targets import Address, TargetRow
from roost.sessions.engine import Engine
from roost.sessions.jobs import key_of
from roost.settings.handlers import Settings

URLS = "Give `desktop`, or a URL from https://github.com/caronc/apprise#supported-notifications."


class Notify:
    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self._home = engine.home
        self._store = engine.store
        self._notices = Notices(engine, tasks)
        self._addresses = self._notices.addresses
        self._changing = asyncio.Lock()  # a file with no row yet must not be taken for a leftover

    @handles(api.Add)
    async def add(self, request: api.Add, call: Call) -> api.One:
        def save() -> api.One:
            row.name = self._name(row, request.name, address.url)
            if not targets.get(store, row.id):
                store.insert("targets", row)
            options = {name: getattr(request, name) for name in ("text", "finished", "limits")}
            store.update("targets", row, name=row.name, **options)
            self._notices.targets_changed()
            return api.One(targets.view(store, row))

        call.secret, store = True, self._store
        address = Address.of(request.url, call.origin.variables())
        service = await self._service(address)
        async with self._changing:
            holder = await asyncio.to_thread(self._holder, targets.every(store), address.url)
            row = holder or TargetRow(secrets.token_hex(8), "", service, added=clock.now())
            try:
                await asyncio.to_thread(self._addresses.write, row.id, address)
                return call.commit(save, finished=True)
            except OSError as error:
                raise RoostError(Code.UNAVAILABLE, f"cannot save: {error.strerror}") from None
            finally:
                await asyncio.to_thread(self._addresses.keep_only, targets.every(store))

    @handles(api.Remove)
    async def remove(self, request: api.Remove, call: Call) -> api.One:
        def delete() -> api.One:
            removed = targets.view(self._store, row := targets.find(self._store, request.name))
            self._store.run("DELETE FROM targets WHERE id = ?", row.id)
            self._notices.targets_changed()
            return api.One(removed)

        async with self._changing:
            reply = call.commit(delete, finished=True)
            await self._store.synced()
            await asyncio.to_thread(self._addresses.keep_only, targets.every(self._store))
        return reply

    @handles(api.List)
    def listing(self, request: api.List, call: Call) -> api.Targets:
        return self._listed(targets.every(self._store))

    @handles(api.Test)
    async def test(self, request: api.Test, call: Call) -> api.Targets:
        """Its receipts are named after its key and are kept, so that a retry sends nothing."""

        async def send(row: TargetRow) -> None:
            id = hashlib.sha256(f"{key_of(call)} {row.id}".encode()).hexdigest()[:16]
            report = await self._notices.send(id, row.id, messages.trial)
            assert report
            with store.transaction("notify.tested"):
                self._notices.record(row, report)

        store = self._store
        rows = targets.every(store) if request.name is None else [targets.find(store, request.name)]
        if not rows:
            raise RoostError(Code.NOT_FOUND, "there is no target", "Run `roost notify add` first.")
        await asyncio.gather(*map(send, rows))
        reply = self._listed(rows)
        if any(row.outcome != "sent" for row in rows):
            said = "; ".join(f"{one.name} {render.outcome(one)}" for one in reply.targets)
            raise RoostError(Code.FAILED, said, targets=msgspec.to_builtins(reply.targets))
        return reply

    @handles(api.SetHours)
    def set_hours(self, request: api.SetHours, call: Call) -> api.Hours:
        changes, zone = {}, request.timezone
        if request.hours == "always":
            changes["notify.hours"] = request.hours
        elif request.hours is not None:
            changes["notify.hours"] = str(hours.parse(request.hours))
            configured = config.load(self._home.config).timezone
            zone = zone or zones.of_client(configured, call.origin.variables())
        if zone is not None:
            zones.zone(zone)
            changes["timezone"] = zone
        if changes:
            Settings(self._home.config, lambda: None).change(changes)
        return self._hours()

    async def _service(self, address: Address) -> str:
        """Its name, from a sender that has checked the URL."""
        senders, id = self._notices.senders, secrets.token_hex(8)
        try:
            report = await senders.once(id, lambda: Order(address.url, address.environment))
        finally:
            senders.forget(id)
        assert report
        if report.outcome == "sent":
            return report.service
        if address.url == api.DESKTOP:
            raise RoostError(
                Code.UNAVAILABLE, report.why, "Add it from a terminal on your desktop."
            )
        raise RoostError(Code.INVALID_INPUT, f"that URL cannot be used: {report.why}", URLS)

    def _holder(self, rows: list[TargetRow], url: str) -> TargetRow | None:
        kept = ((row, self._addresses.read(row.id)) for row in rows)
        return next((row for row, address in kept if address and address.url == url), None)

    def _name(self, row: TargetRow, given: str | None, url: str) -> str:
        def taken(name: str) -> bool:
            return (holder := targets.named(self._store, name)) is not None and holder.id != row.id

        if given is None:
            return row.name or naming.free(re.split(r"\W", url.lower())[0], taken)
        if "://" in given:
            raise RoostError(Code.INVALID_INPUT, "--name takes a word, and not a URL")
        if taken(name := naming.checked(given, "target")):
            advice = f"Choose another name, or `roost notify rm {name}` first."
            raise RoostError(Code.CONFLICT, f"there is already a target named {name}", advice)
        return name

    def _listed(self, rows: list[TargetRow]) -> api.Targets:
        return api.Targets([targets.view(self._store, row) for row in rows], self._hours())

    def _hours(self) -> api.Hours:
        settings, now = config.load(self._home.config), clock.now()
        stretch, zone = settings.notify.stretch(), zones.zone(settings.timezone)
        opens = stretch.next_inside(now, zone) if stretch else now
        return api.Hours(
            str(stretch or "always"), settings.timezone, opens if opens > now else None
        )
