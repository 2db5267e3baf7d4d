"""The feed of changes, and the desk that follows it."""

import asyncio

from roost.core.style import Style
from roost.overview.api import Follow
from roost.sessions.api import Inspect
from roost.ui import actions, everywhere, triage
from roost.ui.desk import Desk
from roost.ui.sessions import heading


def at_desk(world, journey):
    async def run():
        desk = Desk(world.home, "test", Style())
        following = asyncio.create_task(desk.run())

        async def until(holds):
            async for _ in desk.changes():
                if holds():
                    return

        try:
            await journey(desk, until, lambda *argv: asyncio.to_thread(world.ok, *argv))
        finally:
            following.cancel()
            desk.client.close()

    asyncio.run(run())


def listed(desk):
    groups = triage.grouped(desk).items()
    return {group: [row.name for row in rows] for group, rows in groups}


def test_a_follower_is_told_only_what_changed_and_everything_by_a_new_daemon(world):
    one, other = world.new("one", "say a", "--wait"), world.new("other", "say b", "--wait")
    first = world.sdk.call(Follow())
    assert first.whole and {session.id for session in first.sessions} == {one["id"], other["id"]}

    world.ok("session", "rename", "one", "renamed")
    second = world.sdk.call(Follow(first.cursor))
    assert not second.whole and "renamed" in [session.name for session in second.sessions]

    world.ok("rm", "other")
    third = world.sdk.call(Follow(second.cursor))
    assert other["id"] in third.touched and other["id"] not in [s.id for s in third.sessions]

    world.kill_daemon()
    for cursor in (third.cursor, "nonsense", f"{third.cursor}{'9' * 5000}"):
        again = world.sdk.call(Follow(cursor))
        assert again.whole and [session.name for session in again.sessions] == ["renamed"]


def test_the_list_follows_every_change_through_a_kill_and_a_stop(world):
    async def journey(desk, until, roost):
        await roost("new", "-a", "puppet", "--name", "busy", "say x\nhold")
        await roost("new", "-a", "puppet", "--name", "asks", "ask make")
        await roost("new", "-a", "puppet", "--name", "fine", "say **Done** now.")
        wanted = {"needs": ["asks"], "working": ["busy"], "done": ["fine"]}
        await until(lambda: listed(desk) == wanted)
        groups = triage.grouped(desk)
        assert triage.title(groups) == "(1) Roost"
        assert groups["working"][0].why.endswith("say x hold")
        assert (groups["done"][0].why, groups["done"][0].unseen) == ("Done now.", True)

        await roost("show", "fine")
        await until(lambda: not triage.grouped(desk)["done"][0].unseen)

        world.kill_daemon()
        await roost("approve", "asks")
        await until(lambda: listed(desk) == {"working": ["busy"], "done": ["asks", "fine"]})
        assert triage.next_needing(triage.grouped(desk), "").name == "asks" and not desk.items

        await roost("stop", "busy")
        await roost("session", "archive", "fine")
        await roost("away", "on")
        await until(lambda: listed(desk) == {"done": ["asks"], "stopped": ["busy"]} and desk.away)

        await roost("daemon", "stop")
        await until(lambda: desk.trouble)
        reading = asyncio.create_task(desk.call(Inspect("busy")))
        await actions.perform(desk, everywhere.banner(desk)[1].request, "start")
        (resume,) = heading(desk, (await reading).session).actions
        await actions.perform(desk, resume.request, "resume")
        await until(lambda: "stopped" not in listed(desk))

    at_desk(world, journey)
