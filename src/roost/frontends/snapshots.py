"""How things stand in a host, as the store and its presence have it."""

import os
import time

import msgspec
from msgspec import Raw

from roost.agents.api import Json
from roost.core.store import Reader
from roost.inbox import items
from roost.runs import board, budgets, hosts, rows
from roost.runs.engine import Runs
from roost.runs.hosts import HostRow
from roost.runs.presence import Presence
from roost.runs.rows import RunRow

# Taken once, so that a call's `since` stays the same from one snapshot to the next.
_WALL_AHEAD = time.time() - time.monotonic()


class Standing:
    """A host's runs, as frontends see them: one that is starting or interrupted is not going."""

    def __init__(self, store: Reader, host: HostRow) -> None:
        self.going = [
            run for run in rows.unended(store, host.id) if run.state in ("running", "stopping")
        ]
        self.going.sort(key=lambda run: run.number)
        self.running = next((run for run in self.going if run.state == "running"), None)
        self.stopping = next((run for run in self.going[::-1] if run.state == "stopping"), None)
        self.state = "running" if self.running else "stopping" if self.stopping else "idle"
        self.last: RunRow | None = None
        self.started: Json = {"run": 0}
        last = self.running or rows.get(store, host.last_run)
        if last and last.started and last.host == host.id:
            started = msgspec.json.decode(last.started)
            if started.pop("seq") > host.since:  # else the host has been closed since
                del started["type"]
                self.last, self.started = last, started
        self.shown = self.running or self.stopping or self.last


class Snapshots:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._counted: tuple[int, bool] | None = None  # which run, and whether it was going

    def build(self, host: HostRow, count: bool, stale: bool) -> dict[str, Json]:
        """In the order of a hello. `usage` needs `count`, or a run that has begun or ended."""
        if not (count or stale):
            return {}
        store, presence = self._runs.store, self._runs.presence(host.id)
        standing = Standing(store, host)
        last, shown, running = standing.last, standing.shown, standing.running
        given, queued = rows.waiting_lines(store, running.id) if running else ([], [])
        members = rows.live_members(store, shown.id) if shown in standing.going and shown else []
        working = rows.working_members(store, shown.id) if shown and members else []
        built: dict[str, Json] = {
            "clients": {"clients": list(presence.clients.values())},
            "claims": {"claims": presence.claims},
            "away": msgspec.structs.asdict(host.absence()),
            "run": {},
            "sessions": {
                "run": shown.number if shown else 0,
                "open": [member.key for member in members],
                "working": [member.key for member in working],
            },
            "calls": {"calls": _calls(store, standing)},
            "waiting": {"queued": queued, "given": given},
            "pending": {"pending": _pending(store, standing, presence)},
            "usage": {"run": 0, "usage": None, "budget": None},
            "board": {"items": board.read(store, last.id) if last and last.has_board else None},
        }
        counted = (standing.started["run"], last in standing.going)
        if not count and counted == self._counted:
            del built["usage"]
        elif last:
            spent, budget = budgets.usage(store, last), standing.started["budget"]
            built["usage"] = {"run": counted[0], "usage": spent, "budget": budget}
        self._counted = counted
        built = {type: hosts.clipped(msgspec.to_builtins(one)) for type, one in built.items()}
        built["run"] = {  # its record is clipped already
            "state": standing.state,
            **standing.started,
            "stopping": standing.stopping.number if standing.stopping else None,
            "epic": last.id if last else "",
            "slot": host.slot,
        }
        return built


def status(runs: Runs, host: HostRow) -> Json:
    store, presence = runs.store, runs.presence(host.id)
    standing, now = Standing(store, host), time.monotonic()
    shown, running = standing.shown, standing.running
    calls = _calls(store, standing)
    for call in calls:
        call["seconds"] = round(max(now - call.pop("since"), 0), 3)
    return {
        "attached": presence.attached,
        "clients": list(presence.clients.values()),
        "slot": host.slot,
        "state": standing.state,
        "run": shown.number if shown else 0,
        "flow": shown.flow if shown else "",
        "epic": shown.id if shown else "",
        "task": shown.task if shown else "",
        "pending": [
            {name: question[name] for name in ("question", "role", "text", "mode")}
            for question in _pending(store, standing, presence)
        ],
        "ended": Raw(host.ended) if host.ended else None,
        "budget": standing.started["budget"] if running else None,
        "usage": budgets.usage(store, running) if running else None,
        "flows": [call["ref"] for call in calls],
        "calls": calls,
    }


def _pending(store: Reader, standing: Standing, presence: Presence) -> list[Json]:
    if not (run := standing.running):
        return []
    pending = []
    for question in rows.open_questions(store, run.id):
        row = items.get(store, question.item)
        assert row, "an open question's item is pending"
        item = items.view(store, row)
        pending.append(
            {
                "question": question.name,
                "run": run.number,
                "role": question.role,
                "text": item.wording,
                "options": item.options,
                "mode": question.mode,
                "key": question.key,
                "owner": presence.claims.get(question.role),
            }
        )
    return pending


def _calls(store: Reader, standing: Standing) -> list[Json]:
    """Each going run's own flow, and the subflows under way."""
    calls: list[Json] = []
    for run in standing.going:
        started = msgspec.json.decode(run.started or b"{}")
        index = {"": len(calls)}
        root = {"ref": started["ref"], "name": os.path.basename(run.path).removesuffix(".py")}
        calls.append(root | {"depth": 1, "since": started["began"], "id": 0, "parent": None})
        sql = """SELECT rowid, key, parent, name, ref, began FROM calls
            WHERE run = ? AND ended IS NULL ORDER BY rowid"""
        for id, key, caller, name, ref, began in store.run(sql, run.id):
            parent, index[key] = index.get(caller, index[""]), len(calls)
            depth, since = calls[parent]["depth"] + 1, began - _WALL_AHEAD
            calls.append(
                {
                    "ref": ref,
                    "name": name,
                    "depth": depth,
                    "since": since,
                    "id": id,
                    "parent": parent,
                }
            )
    return calls
