"""What an automatic answer adds to a turn, and the commands of the morning after a busy year."""

import sqlite3
import time
from contextlib import closing

from benchmarks.stage import medians, ms
from roost.approvals.api import Allow, Deny
from roost.usage.ledger import SLOT

COMMAND = "run: true && true | true"
RULES = 100
AGENTS, SESSIONS_A_DAY, DAYS = 10, 2, 365
SCHEDULES = 20


def costs(stage):
    yield from _answers(stage)
    _a_year_of_usage(stage)
    for number in range(SCHEDULES):
        stage.roost("schedule", "add", "all", "say: hi", "--cron", f"{number} 9 1 1 *")
    for command in (
        "approvals status",
        "schedule list",
        "usage",
        "usage --since 30d",
        "usage --since all",
    ):
        [taken] = medians(10, lambda command=command: stage.roost(*command.split()))
        yield f"`roost {command}`", "", ms(taken), "", "", None


def _answers(stage):
    stage.roost("config", "set", "limited", "{in_a_row=999, per_hour=999, per_day=999}")
    modes = {"all": "`all`", "limited": "`limited`", "ask": f"one of {RULES} rules"}
    for mode in modes:
        stage.roost("new", "-a", "demo", "--name", mode, "--approvals", mode)
    for number in range(RULES // 2):
        stage.sdk.call(Deny([f"tool{number} --force"], session="ask"))
        stage.sdk.call(Allow([f"tool{number}" if number else "true"], session="ask"))
    sessions = [stage.sdk.session(mode) for mode in modes]
    times = medians(60, *(lambda one=one: one.ask(COMMAND) for one in sessions))
    for by, taken in zip(modes.values(), times, strict=True):
        yield f"A turn of demo with a command that {by} approves", "", ms(taken), "", "", None


def _a_year_of_usage(stage):
    """Agents that never rest, written straight into the store."""
    stage.roost("daemon", "stop")
    length, now = 86400 // SLOT // SESSIONS_A_DAY, int(time.time() // SLOT)
    with closing(sqlite3.connect(stage.home / "roost.db")) as store, store:
        for number in range(AGENTS * SESSIONS_A_DAY * DAYS):
            id, first = f"old-{number}", now - (number // AGENTS + 1) * length
            sql = "INSERT INTO payers (id, name, project) VALUES (?1, ?1, ?2)"
            store.execute(sql, (id, f"project-{number % 7}"))
            sql = """INSERT INTO meters (session, agent, account, model, basis, input, cached,
                output) VALUES (?, 'claude', 'default', 'opus', 'reported', 0, 0, 0)"""
            meter = store.execute(sql, (id,)).lastrowid
            rows = ((slot, meter) for slot in range(first, first + length))
            store.executemany("INSERT INTO ledger VALUES (?, ?, 9000, 90000, 900, 0.2)", rows)
