"""An agent that the user describes in config.toml, known by its screen alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from roost.agents.terminal.records import HOOK
from roost.core.style import Style
from roost.ui import items
from roost.ui.desk import Desk
from tests.e2e.test_crashes import Killer
from tests.support import tui
from tests.support.world import freeze, kill, relax


@pytest.fixture
def world(world):
    world.tui = [sys.executable, "-IS", tui.__file__, str(world.stage)]
    with world.config.open("a") as config:
        config.write(tui.PROFILE % {"command": json.dumps(world.tui)})
    world.env["STAGE"] = str(world.stage)
    return world


def noted(world, name):
    path = world.stage / name
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_long_messages_are_submitted_once_even_if_an_enter_is_swallowed(world):
    texts = ["\n".join(f"line {n} — § ×" for n in range(120)), "x" * 200_000 + "\nthe end"]
    turn = world.ok("new", "-a", "tui", "--name", "s", "--arg=--deaf", texts[0], "--wait")["turn"]
    assert (turn["status"], turn["text"]) == ("done", "line 119 — § ×")
    assert world.ok("send", "s", "-", "--wait", stdin=texts[1])["turn"]["text"] == "the end"
    assert noted(world, "messages") == texts


def test_a_dialog_needs_you_and_no_message_is_typed_into_it_or_onto_a_draft(world):
    session = world.new("s", "ask", "--arg=--trust", agent="tui")
    assert (session["state"], session["reason"]) == ("needs_approval", "a dialog")
    assert "roost attach s" in world.fails(6, "INTERACTION_REQUIRED", "wait", "s")["recover"]
    assert "roost attach s" in world.out("inbox")
    card = items.of_session(Desk(world.home, "test", Style()), world.inspect("s").session)
    assert (card.text, card.actions, card.links[0].place.view) == ("a dialog", [], "terminal")
    detection = world.ok("session", "detection", "s")
    assert (detection["rule"], detection["rules"][0]["text"]) == ("a dialog", "Sure? y/n")
    assert "matched: Sure? y/n" in world.out("session", "detection", "s")
    world.ok("session", "input", "s", "1")
    world.shows("s", r"busy\nSure")
    world.until("s", lambda now: now.session.last_turn.status == "running")
    world.ok("session", "input", "s", "2")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "2"
    assert noted(world, "keys") == ["1", "2"]

    world.ok("session", "input", "s", "half a thought")
    world.shows("s", "14 bytes")
    world.ok("send", "s", "next")
    assert "draft" in world.fails(6, "INTERACTION_REQUIRED", "wait", "s")["message"]
    world.ok("session", "input", "s", "--key", "ctrl-u")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "next"
    assert noted(world, "messages") == ["ask", "next"]


def test_enter_is_not_pressed_on_what_a_person_typed_after_a_quick_turn(world):
    world.new("s", agent="tui")
    world.ok("send", "s", "quick")
    world.shows("s", "said: quick")
    world.ok("session", "input", "s", "mine")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "quick"
    assert noted(world, "messages") == ["quick"]


def test_a_message_behind_a_screen_that_no_rule_knows_needs_you(world):
    world.config.write_text(world.config.read_text().replace("'^> .'", "'never'"))
    world.new("s", agent="tui")
    world.ok("session", "input", "s", "something")
    world.until("s", lambda now: now.session.state == "unknown")
    world.ok("send", "s", "hello")
    assert "no rule matches" in world.fails(6, "INTERACTION_REQUIRED", "wait", "s")["message"]
    assert [one["name"] for one in world.ok("inbox")["sessions"]] == ["s"]


def test_silent_work_is_working_and_a_turn_counts_while_no_daemon_runs(world):
    go_on = world.gate("go")
    world.new("s", agent="tui")
    world.ok("session", "input", "s", "gate go", "--enter")
    world.until("s", lambda now: now.session.state == "working")
    world.ok("send", "s", "hold")
    world.ok("daemon", "stop")
    go_on()
    [spool] = world.state.glob("keepers/*/spool-0")
    while b"said: gate go" not in spool.read_bytes():
        relax()
    world.ok("daemon", "start")
    world.until("s", lambda now: now.session.last_turn.number == 2)
    assert world.ok("interrupt", "s")["session"]["state"] == "aborted"
    assert [ended.status for ended in world.events("s", "turn_ended")] == ["done", "interrupted"]
    assert world.ok("send", "s", "exit 0", "--wait")["turn"]["status"] == "done"
    assert world.until("s", lambda now: now.session.runtime.state == "ended").state == "done"


def test_random_kills_type_each_message_once(world):
    world.new("s", agent="tui")
    session, sent = world.sdk.session("s"), []
    with Killer(world, 1) as killer:
        while killer.kills < 20 or len(sent) < 3:
            sent.append(f"message {len(sent)}")
            assert session.ask(sent[-1]).text == sent[-1]
    assert noted(world, "messages") == sent


def test_a_typed_command_gets_its_profile_and_resumes_without_its_prompt(world):
    typed = ["--keep", "this", "--once", "a prompt"]
    session = world.ok(
        "new", "hi", "--name", "s", "--model", "m", "--wait", "--", *world.tui, *typed
    )
    conversation = session["session"]["conversation"]
    assert session["session"]["agent"] == "tui"
    world.ok("send", "s", "exit 7")
    assert "status 7" in (reason := world.lost("s").runtime.reason)
    assert reason.endswith("busy")
    world.ok("resume", "s")
    assert noted(world, "arguments") == [
        ["--new", conversation, "--model=m", *typed],
        ["--resume", conversation, "--model=m", "--keep", "this"],
    ]


def test_a_resume_checks_the_transcript_and_the_profile_first(world):
    conversation = world.new("s", "hi", "--wait", agent="tui")["conversation"]
    world.ok("stop", "s")
    (transcript := world.stage / f"{conversation}.log").rename(away := world.stage / "away")
    assert str(transcript) in world.fails(4, "NOT_FOUND", "resume", "s")["message"]
    away.rename(transcript)
    world.ok("config", "set", "agents.tui.env.WHERE", "elsewhere")
    assert world.fails(1, "CONFLICT", "resume", "s")["details"]["changed"] == ["env.WHERE"]
    assert world.inspect("s").session.runtime.generation == 1
    world.ok("resume", "s", "--accept-profile-change")
    world.ok("stop", "s")
    assert world.ok("resume", "s")["session"]["runtime"]["generation"] == 3


def test_a_bad_profile_is_named(world):
    good = world.config.read_text()
    for old, new, words in (
        ("'^busy'", "'(busy'", "not a regular expression"),
        ('"last:1"', '"bottom"', "no region 'bottom'"),
        ('"working"', '"busy"', "agents.tui.terminal.rules[1].state`, which is one of idle"),
        ("{model}", "{name}", "{name} is none of"),
        ("keep =", "kept =", "no such setting"),
    ):
        world.config.write_text(good.replace(old, new))
        assert words in world.fails(2, "INVALID_INPUT", "new", "-a", "tui")["message"]


def test_a_hook_that_fails_exits_0_in_silence_and_leaves_a_trace(world):
    session = world.new("s", agent="tui")
    env = psutil.Process(session["runtime"]["agent_pid"]).environ()

    def hook():
        done = subprocess.run(HOOK, shell=True, env=env, input=b"a secret", capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

    hook()
    assert not Path(world.home.hook_log).exists()
    world.ok("daemon", "stop")
    freeze(session["runtime"]["keeper_pid"])
    hook()
    kill(session["runtime"]["keeper_pid"])
    Path(world.home.hook_log).write_text(Path(world.home.hook_log).read_text() * 10_000)
    hook()
    assert not Path(world.home.hook_log).exists(), "it was over its limit, and was rotated"
    trace = world.out("daemon", "logs", "--hooks", "--session", "s", "-n", "2")
    assert ("timed out" in trace, "refused" in trace, "secret" in trace) == (True, True, False)
    os.unlink(env["ROOST_HOOK"])
    hook()
