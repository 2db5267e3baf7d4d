"""What the frontends' forms and cards ask of the daemon."""

from roost.inbox.api import Approve
from roost.sessions.api import Survey
from tests.support.world import refusal


def test_agents_and_where_a_session_would_start_can_be_asked(world):
    with world.config.open("a") as config:
        config.write(
            '[agents.gone]\ncommand = "nowhere"\n[presets.quick]\nagent = "puppet/small"\n'
        )
    listed = {one["name"]: one for one in world.ok("agents")["agents"]}
    assert [listed[name]["installed"] for name in ("demo", "quick", "gone")] == [True, True, False]
    assert listed["quick"]["about"] == "puppet small"

    (world.stage / ".git").mkdir()
    (world.stage / ".git/HEAD").write_text("ref: refs/heads/main\n")
    assert not world.sdk.call(Survey(str(world.stage))).worktree
    world.ok("config", "set", "worktree", "true")
    assert world.sdk.call(Survey(str(world.stage))).worktree


def test_a_late_yes_to_prose_approves_no_item_and_names_who_came_first(world):
    turn = world.new("fix", "say Shall I go ahead?", "--wait")["last_turn"]["id"]
    world.ok("send", "fix", "ask rm")
    item = world.item("fix")
    error = refusal(lambda: world.sdk.call(Approve(["fix"], turn=turn)))
    assert "has moved on with a message from" in error.message
    assert world.item("fix").id == item.id
