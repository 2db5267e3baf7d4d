"""The installed command, driving the real TUIs of opencode, Gemini CLI and Qwen Code."""

import json

import pytest

from tests.support.scripted_model import history

LONG = "\n".join(f"line {n} — § × `code` and $HOME" for n in range(120))
MODELS = {"opencode": "scripted/other", "gemini": "other", "qwen": "other"}


def install(world, agent):
    world.rig.install(agent)
    url = world.rig.model.url
    if agent == "qwen":
        world.env |= {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{url}/v1"}
        world.env["OPENAI_MODEL"] = "m"
        settings = {"memory": {"enableManagedAutoMemory": False}}
    elif agent == "gemini":
        world.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    else:
        return
    (home := world.rig.home / f".{agent}").mkdir()
    (home / "settings.json").write_text(json.dumps(settings))


def reaches(world, name, state):
    world.until(name, lambda now: now.session.state == state)


def press(world, name, *keys):
    world.ok("session", "input", name, *(f"--key={key}" for key in keys))


def last_turn(world, name):
    return world.ok("wait", name)["sessions"][0]["last_turn"]


def conversations(world):
    """The model and the user's words of each request that was part of a turn."""
    turns = (body for body in world.rig.requests() if body.get("tools"))
    return [(body["model"], [text for _, text in history(body)]) for body in turns]


@pytest.mark.parametrize("agent", MODELS)
@pytest.mark.thorough("opencode", "qwen")
def test_a_conversation_from_its_first_dialog_to_its_resumption(world, agent):
    install(world, agent)
    world.new("t", f"say: alpha\n{LONG}", "--terminal", agent=f"{agent}/{MODELS[agent]}")
    if agent == "gemini":
        world.shows("t", "Do you trust the files")
        world.fails(6, "INTERACTION_REQUIRED", "wait", "t")
        assert "Do you trust the files" in "\n".join(world.screen("t").lines)
        press(world, "t", "enter")
    world.next("t", "turn_ended")  # `wait` would give up on a slow start, which matches no rule
    assert last_turn(world, "t")["text"] == "alpha"
    [(model, heard)] = conversations(world)
    assert (model, "\n".join(heard).count(f"say: alpha\n{LONG}")) == ("other", 1)

    world.ok("send", "t", "run: touch proof\nsay: touched")
    reaches(world, "t", "needs_approval")
    world.shows("t", "(?i)allow once")
    assert not (world.work / "proof").exists()
    cursor = world.inspect("t").cursor
    press(world, "t", "enter")
    world.next("t", "turn_ended", cursor)
    assert last_turn(world, "t")["text"] == "touched"
    assert (world.work / "proof").exists()

    world.ok("send", "t", "slow: 600")
    world.shows("t", "0 1 2 3")
    world.ok("interrupt", "t")
    assert last_turn(world, "t")["status"] == "interrupted"

    world.ok("stop", "t")
    world.ok("resume", "t")
    # Not by --wait, which gives up on a screen that matches no rule, as on a slow start.
    assert "say alpha | run touch proof" in world.sdk.session("t").ask("recall:\nsee @nobody").text
    model, heard = conversations(world)[-1]
    assert (model, heard[-1].strip()) == ("other", "recall:\nsee @nobody")
    assert not world.events("t", "raw")


def test_opencode_asks_through_the_inbox_and_is_not_typed_over(world):
    install(world, "opencode")
    edit = json.dumps({"filePath": str(world.work / "new"), "content": "fresh"})
    script = f"tool: write {edit}\nrun: touch never"
    world.new("o", script, "--terminal", "--size=200x50", agent="opencode")
    item = world.item("o")
    assert (item.format, "+fresh" in item.text) == ("diff", True)
    world.kill_daemon()
    world.ok("approve", item.id)
    item = world.item("o")
    assert item.text == "touch never"
    world.ok("deny", item.id, "--reason", "not that file")
    assert "not that file" in last_turn(world, "o")["text"]
    assert [path.name for path in world.work.iterdir()] == ["new"]

    press(world, "o", "ctrl-p")
    reaches(world, "o", "needs_action")
    world.ok("send", "o", "ask: Which colour?")
    press(world, "o", "escape")
    reaches(world, "o", "needs_answer")
    cursor = world.inspect("o").cursor
    press(world, "o", "enter")
    world.next("o", "turn_ended", cursor)
    assert "Red" in last_turn(world, "o")["text"]

    world.ok("send", "o", "fail: 400")
    turn = world.until("o", lambda now: now.session.last_turn.status == "failed").last_turn
    assert "scripted 400" in turn.error
