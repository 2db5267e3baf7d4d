"""Another directory, fast mode and the largest attachments, on real agents and their TUIs."""

import json

import pytest

from tests.agents.test_attachments import FAST, pictures
from tests.support.pictures import png

SIDE = 1320  # of a picture of just under 5 MiB
FLAGS = {"claude": ["--fast"], "codex": ["--fast", "--model=gpt-6.3-astra"]}


def answer(world, name, text):
    """`--wait` would give up on a TUI that is slow to draw its first screen."""
    id = world.ok("send", name, text)["turn"]["id"]

    def answered(now):
        return (last := now.session.last_turn) and (last.id, last.status) == (id, "done")

    return world.until(name, answered).last_turn.text


def trust(world, directory):
    """Before Claude runs, or it could write the file back without this."""
    directory.mkdir()
    settings = json.loads((path := world.rig.claude_home / ".claude.json").read_text())
    settings["projects"][str(directory)] = {"hasTrustDialogAccepted": True}
    path.write_text(json.dumps(settings))


def move(world, name, directory):
    world.ok("stop", name)
    world.ok("session", "set", name, "--cwd", str(directory))
    world.ok("resume", name)


@pytest.mark.parametrize("agent", FLAGS)
def test_a_tui_is_resumed_and_forked_in_another_directory(world, agent):
    world.rig.install(agent)
    for name in ("copy", "s"):
        trust(world, world.rig.root / name)
    world.new("s", None, "--terminal", "--approvals=all", *FLAGS[agent], agent=agent)
    answer(world, "s", "say: alpha")
    world.ok("fork", "s", "--name", "copy")
    for name in ("copy", "s"):
        move(world, name, directory := world.rig.root / name)
        assert answer(world, name, "run: pwd").strip().endswith(str(directory))
        assert "alpha" in answer(world, name, "recall:")
    key, value = FAST[agent]
    assert value in [request.get(key) for request in world.rig.requests()[-3:]]


def test_eight_pictures_of_the_largest_size_reach_the_model_once_through_a_crash(world):
    world.rig.install("claude")
    world.new("s", agent="claude")
    for number in range(8):
        (world.work / f"{number}.png").write_bytes(png(SIDE, number))
    (point := world.points / "outbox.after-send").touch()
    assert world.answer("s", "say: seen", *(f"--file={n}.png" for n in range(8))) == "seen"
    assert not point.exists()
    assert [pictures(request) for request in world.rig.requests() if request.get("tools")] == [8]
    assert len(str(world.events("s"))) < 10_000
