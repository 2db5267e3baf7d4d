"""The feed of changes, and the desk that follows it."""

import asyncio
import random
import shlex

import msgspec
import pytest

from roost.core.style import Style
from roost.overview.api import Follow
from roost.overview.following import RECENT
from roost.sessions.api import Inspect
from roost.ui import actions, everywhere, triage
from roost.ui.desk import Desk
from roost.ui.sessions import heading
from tests.support.goings_on import stalled_work
from tests.support.repo import LINES, Repo, edit
from tests.support.world import kill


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


class Follower:
    """A desk that asks for its changes only when it is to be compared with a new one."""

    def __init__(self, world):
        self.world, self.cursor = world, ""
        self.desk = Desk(world.home, "test", Style())
        self.catch_up()

    def catch_up(self):
        changes = self.world.sdk.call(Follow(self.cursor))
        self.desk._take(changes)
        self.cursor = changes.cursor

    def compare(self, after):
        """At an instant when nothing changed in the background, as an unmoved cursor shows."""
        while True:
            if (new := Follower(self.world)).cursor != self.cursor:
                self.catch_up()
            if new.cursor == self.cursor == Follower(self.world).cursor:
                break
        assert self.holdings() == new.holdings(), after

    def holdings(self):
        names = ("sessions", "runs", "items", "prompts", "sizes", "stalled", "away")
        held = msgspec.to_builtins({name: getattr(self.desk, name) for name in names})
        for run in held["runs"].values():
            del run["usage"]["duration"]
        return held


CHORES = f"""
    send S 'say hello'; send S 'ask make'; send S hold; send S 'say Shall I delete it?' --steer
    send S "shell {edit(1, "$$")}"; approve S; deny S; interrupt S; session withdraw S; show S
    dismiss S; stop S; resume S; fork S; rm S --force; session archive S; session unarchive S
    session rename S NAME; session note S NAME; session cap S 5; session recover S --abandon
    approvals set edits --session S --deadline 1h; approvals set ask --session S --deadline never
    project add . --name NAME; new -a puppet 'say new'; merge S; away on; away off
    runs stop f-1; runs resume f-1 --detach; runs say f-1 yes; runs rm f-1; git; crash; restart"""


@pytest.mark.parametrize("seed", [1])
def test_a_desk_that_has_followed_is_as_one_that_has_just_come(world, flows, seed):
    chance, follower = random.Random(seed), Follower(world)
    repo = Repo.make(world.work, world.env, {"a.txt": LINES})

    def do(chore):
        session = chance.choice(list(follower.desk.sessions.values()))
        words = {"S": session.id, "NAME": f"n{chance.randrange(1000)}"}
        match [words.get(word, word) for word in shlex.split(chore)]:
            case ["git"]:
                repo.git("switch", "-c", words["NAME"])
                world.new(words["NAME"])
            case ["crash"]:
                kill(*filter(None, [session.runtime.agent_pid]))
            case ["restart"]:
                world.kill_daemon()
            case argv:
                world.run(*argv, "--json")  # a refusal is as good a step as any
        follower.compare(chore)

    stalled_work(world, "it")
    for name in ("left", "right"):
        world.new(name, f"shell {edit(1, name)}", "--worktree", "--wait")
    flows.start('a("ask one")\nhuman("Go on?")')
    world.new("asks", "ask two")
    follower.compare("the beginning")
    do("session rename ann anna")  # which shows in her work too
    chores = [chore for line in CHORES.strip().splitlines() for chore in line.split(";")]
    for chore in chance.sample(chores, len(chores)):
        do(chore)


def test_a_desk_keeps_only_the_latest_that_stopped_however_long_it_follows(world):
    follower = Follower(world)
    ids = []
    for number in range(RECENT + 2):
        ids.append(world.program(f"p{number}", "true")["id"])
        world.until(ids[-1], lambda now: now.session.runtime.state == "ended")
        follower.catch_up()
    assert follower.desk.sessions.keys() == {*ids[2:]}
    world.ok("rm", ids[-1])
    follower.catch_up()
    assert follower.desk.sessions.keys() == {*ids[1:-1]}
