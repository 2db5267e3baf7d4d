"""`roost prune`."""

import os
import sqlite3
import time
from contextlib import closing

from roost.core.store import Reader, Store
from tests.e2e.test_crashes import arm_commit
from tests.e2e.test_search import check_index, matched
from tests.support.world import kill

DAY = 86400


def change(world, sql, *values):
    with closing(sqlite3.connect(world.home.database)) as db, db:
        db.execute(sql, values)


def let_days_pass(world, days):
    change(world, "UPDATE sessions SET updated = ?", time.time() - days * DAY)


def stopped(world, name, text="say hi"):
    world.ok("new", "-a", "puppet", "--name", name, "-", "--wait", stdin=text)
    world.ok("stop", name)


def prune(world, *flags):
    pruned = world.ok("prune", "--older-than", "30d", *flags)
    kept = {old["name"]: old["why"] for old in pruned["kept"]}
    return [old["name"] for old in pruned["removed"]], kept


def listed(world):
    return {name for (name,) in Reader(world.home.database).run("SELECT name FROM sessions")}


def test_only_stopped_sessions_that_are_old_and_have_nothing_waiting_go(world):
    for name in ("old", "shelved"):
        stopped(world, name)
    world.ok("session", "archive", "shelved")
    world.new("live", "say hi", "--wait")
    kill(world.new("lost", "say hi", "--wait")["runtime"]["agent_pid"])
    world.lost("lost")
    world.new("queued", "say busy\nhold")
    world.next("queued", "user")
    world.ok("send", "queued", "say later")
    world.ok("stop", "queued")
    let_days_pass(world, 31)
    stopped(world, "recent")
    everything = listed(world)

    for flags in ([], ["--archived"], ["--older-than", "30"], ["--older-than", "soon"]):
        world.fails(2, "INVALID_INPUT", "prune", *flags)
    assert "cannot use `prune`" in world.answer("live", "shell roost prune --older-than 1s 2>&1")
    kept = {"lost": "it is lost", "queued": "it has messages queued"}
    assert prune(world, "--dry-run") == (["old", "shelved"], kept)
    assert "Would remove 0 sessions" in world.out("prune", "--older-than", "5w", "--dry-run")
    assert listed(world) == everything

    assert prune(world, "--archived") == (["shelved"], {})
    let_days_pass(world, 31)
    assert prune(world) == (["old", "recent"], kept | {"live": "it is live"})
    assert listed(world) == {"live", "lost", "queued"}


def test_a_runs_sessions_stay_while_it_can_be_resumed(world, flows):
    flows.start('a.new()("say hi")\nassert os.path.exists("mended")')
    assert flows.over().how == "crashed"
    [member] = [one.name for one in flows.show().sessions]
    world.ok("stop", member)
    let_days_pass(world, 31)
    assert prune(world) == ([], {member: "its run f-1 can be resumed"})
    (world.work / "mended").touch()
    flows.resume()
    let_days_pass(world, 31)
    assert prune(world) == ([member], {})
    assert "f-1" in world.out("runs", "show", "f-1")


def test_space_comes_back_through_crashes(world):
    stopped(world, "big", "\n".join(f"word{number} otter" for number in range(60_000)))
    stopped(world, "small")
    let_days_pass(world, 31)
    stopped(world, "kept", "an otter")
    assert len(matched(world, "otter")) == 2
    commits = (
        "session.prune",
        "session.prune.finish",
        "prune.forget",
        "prune.merge",
        "store.shrink",
    )
    reached = [arm_commit(world, name) for name in commits]
    pruned = world.ok("prune", "--older-than", "30d")
    assert [both() for both in reached] == [True] * len(commits)
    assert [old["name"] for old in pruned["removed"]] == ["big", "small"]
    empty = Store(str(world.stage / "empty.db")).size()
    assert pruned["size_before"] > 3e6 and pruned["size_after"] < empty + 1e5
    assert os.path.getsize(world.home.database) <= pruned["size_after"]
    assert (listed(world), matched(world, "otter")) == ({"kept"}, [["otter"]])
    check_index(world)
