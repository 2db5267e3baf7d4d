"""Which sessions may claim a task."""

import msgspec

from roost.agents import accounts, choice
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.store import Reader
from roost.sessions.rows import SessionRow
from roost.teamwork.work.api import NewTask, Route

# Each step seeks the next route in the index, so this costs nothing for each task.
_READY_ROUTES = """WITH RECURSIVE routes (route) AS (VALUES (x'') UNION ALL
    SELECT (SELECT min(route) FROM tasks INDEXED BY tasks_ready
        WHERE work = ? AND state = 'ready' AND tasks.route > routes.route)
    FROM routes WHERE route NOT NULL)
    SELECT route FROM routes WHERE route > x''"""


def of_task(home: Home, settings: Config, task: NewTask) -> Route:
    """Only what was named counts: the model that an agent is configured with does not."""
    if task.preset is not None and task.preset not in settings.presets:
        raise RoostError(Code.NOT_FOUND, f"config.toml has no preset {task.preset}")
    route = Route(account=task.account)
    for named in filter(None, (task.agent, task.preset)):
        spec, (agent, preset) = choice.parse(named), choice.resolve(settings, named)
        whole = spec.name in settings.presets
        wanted = {
            "agent": agent.name,
            "account": agent.account,
            "model": preset.model if whole else spec.model,
            "effort": preset.effort if whole else spec.effort,
            "preset": spec.name if whole else None,
        }
        for name, value in wanted.items():
            if value and (other := getattr(route, name) or value) != value:
                raise RoostError(Code.INVALID_INPUT, f"its {name} is both {other} and {value}")
            setattr(route, name, value or getattr(route, name))
    if route.account is not None:
        if account := accounts.stored(route.account):
            accounts.directory(home, account)
        route.account = account or accounts.OWN
    return route


def mismatch(stored: bytes, session: SessionRow) -> str | None:
    route, options = msgspec.json.decode(stored, type=Route), session.chosen()
    account = accounts.used(session.kind, session.account) or accounts.OWN
    has = {"agent": session.agent, "account": account}
    for name, value in (has | {"model": options.model, "effort": options.effort}).items():
        if (wanted := getattr(route, name)) and wanted != value:
            return f"is for the {name} {wanted}, and {session.name} has {value or 'the default'}"
    return None


def open_to(store: Reader, work: str, session: SessionRow | None) -> list[bytes]:
    """The routes of the ready tasks that this session could claim, or that any could."""
    found = (route for (route,) in store.run(_READY_ROUTES, work))
    return [route for route in found if not (session and mismatch(route, session))]
