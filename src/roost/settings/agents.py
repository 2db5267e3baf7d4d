"""The daemon's side of `roost agents`."""

import asyncio
from collections.abc import Mapping

from roost.agents import accounts, choice
from roost.core import config
from roost.core.calls import Call, handles
from roost.core.config import Config
from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.settings import api


class Roster:
    def __init__(self, home: Home) -> None:
        self._home = home

    @handles(api.ListAgents)
    async def list_agents(self, request: api.ListAgents, call: Call) -> api.Agents:
        return await asyncio.to_thread(self._every, call.origin.variables())

    def _every(self, client: Mapping[str, str]) -> api.Agents:
        settings, logins = config.load(self._home.config), accounts.names(self._home)
        try:
            default = choice.default(settings, client)
        except RoostError:
            default = None
        names = []
        for name in choice.names(settings):
            has_accounts = choice.named(settings, name).kind in accounts.HOMES
            names += [name, *(accounts.label(name, login) for login in logins if has_accounts)]
        names += [*settings.presets, *filter(None, [default])]
        return api.Agents([_one(settings, name, client) for name in dict.fromkeys(names)], default)


def _one(settings: Config, name: str, client: Mapping[str, str]) -> api.Agent:
    try:
        agent, preset = choice.resolve(settings, name)
    except RoostError as error:
        return api.Agent(name, error.message, installed=False)
    words = [agent.name * (name in settings.presets), preset.model, preset.effort]
    about = "no model, for trying Roost" if agent.kind == "demo" else " ".join(filter(None, words))
    try:
        agent.locate(client)
    except RoostError:
        return api.Agent(name, about, installed=False, install=agent.profile.install)
    return api.Agent(name, about, installed=True)
