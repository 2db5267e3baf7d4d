"""Prompts that recur, on a clock that the test moves."""

from datetime import UTC, datetime

from roost.schedules import api
from tests.e2e.test_authority import as_agent
from tests.e2e.test_crashes import arm_commit
from tests.support.world import refusal

HOUR = 3600


def shown(world, name="s"):
    return world.sdk.call(api.Show(name))


def pass_time(world, name="s", **how):
    """Move the clock, and return the schedule once all that fell due has been dealt with."""
    world.move_clock(**how)
    while (now := shown(world, name)).upcoming[0].timestamp() <= world.now():
        pass
    return now


def finished(world):
    world.sdk.session("s").wait()
    return world.prompts()


def test_every_change_and_every_firing_happens_once_through_crashes(world):
    verbs = ("add", "fire", "edit", "pause", "resume", "remove")
    crashed = [arm_commit(world, f"schedule.{verb}") for verb in verbs]
    world.new("s")
    first = world.ok("schedule", "add", "s", "say one", "--every", "1h")["schedule"]
    assert (first["name"], first["revision"]) == ("s", 1)
    late = pass_time(world, by=5.5 * HOUR)
    assert finished(world) == ["say one"]
    assert late.upcoming[0].timestamp() == first["created_at"] + 6 * HOUR
    assert [user.by for user in world.events("s", "user")] == ["schedule:s"]

    edit = ("schedule", "edit", "s", "say two", "--revision", "1")
    assert world.ok(*edit)["schedule"]["revision"] == 2
    assert world.fails(1, "CONFLICT", *edit)["details"] == {"revision": 2}
    assert world.ok("schedule", "pause", "s")["schedule"]["next"] is None
    world.move_clock(by=10 * HOUR)
    assert world.ok("schedule", "resume", "s")["schedule"]["revision"] == 4
    pass_time(world, by=HOUR)
    assert finished(world) == ["say one", "say two"]
    world.ok("schedule", "rm", "s")
    assert world.ok("schedule", "list") == {"schedules": []}
    assert all(reached() for reached in crashed)


def test_firings_wait_one_at_most_wake_a_parked_session_and_follow_the_wall_clock(world):
    world.new("s", "ask deploy")
    item = world.item("s")
    world.move_clock(to=datetime(2037, 10, 24, 22, tzinfo=UTC))
    add = ("schedule", "add", "s", "say old", "--cron", "30 2 * * *")
    assert "2037-10-25 02:30" in world.out(*add, env={"TZ": "Europe/Berlin"})
    pass_time(world, by=2.6 * HOUR)
    assert len(pass_time(world, by=HOUR).recent) == 1  # it is past 02:30 for the second time
    for _ in range(2):
        pass_time(world, by=24 * HOUR)
    world.ok("schedule", "edit", "s", "say new")
    world.ok("approve", item.id)
    assert finished(world) == ["ask deploy", "say new"]
    assert world.out("schedule", "show", "s").count("skipped: its last message") == 2

    world.ok("config", "set", "park_after", "0.01s")
    world.parked("s")
    due = pass_time(world, by=24 * HOUR).upcoming[0]
    assert finished(world)[2:] == ["say new"]
    world.move_clock(by=-5 * HOUR)
    world.sdk.call(api.Pause("s"))
    assert world.sdk.call(api.Resume("s")).upcoming[0] == due
    assert len(pass_time(world, by=5 * HOUR).recent) == 4

    corrected = arm_commit(world, "schedule.correct")
    world.move_clock(by=-100 * 24 * HOUR)
    while shown(world).upcoming[0].timestamp() > world.now() + 24 * HOUR:
        pass
    assert corrected()
    world.ok("rm", "s")
    assert world.sdk.call(api.List()).schedules == []


def test_a_session_that_is_not_running_is_resumed_only_by_a_person(world):
    world.new("s", "say hi", "--wait", "--approvals", "all")
    world.ok("schedule", "add", "s", "shell echo $WHO", "--every", "1h", env={"WHO": "adder"})
    world.reboot()
    world.move_clock(by=3 * HOUR, ring=False)
    world.ok("daemon", "start")
    item = world.item("s")
    assert pass_time(world, by=3 * HOUR).schedule.item == item.id
    assert [one.id for one in world.inspect("s").items] == [item.id]
    assert [one["id"] for one in world.ok("status")["items"]] == [item.id]
    world.ok("deny", item.id)
    assert shown(world).recent[0].skipped.startswith("denied by")
    assert world.inspect("s").session.runtime.state == "lost"

    pass_time(world, by=HOUR)
    approved = arm_commit(world, "item.approve")
    world.ok("approve", "s", env={"WHO": "approver"})
    assert len(finished(world)) == 2 and approved()

    world.ok("stop", "s")
    item = pass_time(world, by=HOUR).schedule.item
    assert [one["id"] for one in world.ok("status")["items"]] == [item]
    assert item in world.out("inbox")
    world.ok("resume", "s", env={"WHO": "resumer"})
    assert len(finished(world)) == 3 and world.inspect("s").items == []
    assert world.text("s") == "hiapprover\nresumer\n"


def test_agents_and_bad_input_change_no_schedule(world):
    world.new("s")
    before = world.ok("schedule", "add", "s", "say hi", "--cron", "@yearly", "--name", "Year")
    for command in ("add s hi --every 1h", "edit year hi", "pause year", "rm year"):
        assert as_agent(world, "s", f"schedule {command}")["error"]["code"] == "FORBIDDEN"
    for request, cause in (
        (api.Add("s", "hi"), "either --every"),
        (api.Add("s", " ", 60), "empty"),
        (api.Add("s", "é" * 40_000, 60), "80,000 bytes"),
        (api.Add("s", "hi", 60, name="YEAR"), "already a schedule"),
        (api.Add("nobody", "hi", 60), "no session"),
        (api.Edit("year"), "nothing to change"),
        (api.Edit("year", "new", every=5), "outside the limits"),
        (api.Edit("year", timezone="Nowhere"), "no time zone"),
        (api.Remove("year", revision=7), "at revision 1, not 7"),
        (api.Show("month"), "no schedule"),
    ):
        assert cause in refusal(lambda: world.sdk.call(request)).message  # noqa: B023
    assert world.ok("schedule", "show", "s") == before
    for _ in range(api.MAX_OF_SESSION - 1):
        world.sdk.call(api.Add("s", "hi", 60, paused=True))
    assert "no room" in refusal(lambda: world.sdk.call(api.Add("s", "hi", 60))).message
