"""Keepers, agents and what they leave behind; and the environment that they get."""

import os
import shutil
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.world import PUPPET, alive, kill, relax

DETACH = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
# One child stays in the agent's POSIX session. One leaves it, and forgets its environment too.
CHILDREN = f"""shell sleep 600 >/dev/null 2>&1 & echo $!; \
{sys.executable} -c '{DETACH}' %s sleep 600 >/dev/null 2>&1 & echo $!"""


def test_stop_ends_the_whole_tree_and_no_other_session(world):
    other = world.new("other")["runtime"]
    runtime = world.new("s")["runtime"]
    scrub = "env -i" if sys.platform == "linux" else ""  # only Linux has subreapers
    children = [int(pid) for pid in world.answer("s", CHILDREN % scrub).split()]
    assert [alive(pid) for pid in children] == [True, True]
    assert world.ok("stop", "s")["session"]["runtime"]["state"] == "ended"
    assert not any(map(alive, [*children, runtime["agent_pid"], runtime["keeper_pid"]]))
    assert world.answer("other", "say fine") == "fine"
    assert world.ok("session", "inspect", "other")["session"]["runtime"] == other
    assert [one["name"] for one in world.ok("ls")["sessions"]] == ["other"]
    assert "resume" in world.fails(1, "CONFLICT", "send", "s", "say late")["recover"]


def test_an_agent_that_ignores_everything_is_killed_and_revives_nothing(world):
    runtime = world.new("s", "stubborn")["runtime"]
    world.next("s", "text")
    stopped = world.ok("stop", "s")["session"]
    assert (stopped["runtime"]["state"], stopped["state"]) == ("ended", "aborted")
    assert not alive(runtime["agent_pid"])
    assert world.text("s").startswith("stubborn still here")
    assert world.events("s")[-1].state == "ended"


@pytest.mark.parametrize("victim", ["keeper_pid", "agent_pid"])
@pytest.mark.parametrize("daemon_is", ["up", "down"])
def test_a_death_makes_the_session_lost_and_resume_goes_on(world, victim, daemon_is):
    runtime = world.new("s")["runtime"]
    children = [int(pid) for pid in world.answer("s", CHILDREN % "").split()]
    world.ok("send", "s", "ask something")
    item = world.item("s")
    world.ok("send", "s", "say queued")
    if daemon_is == "down":
        world.ok("daemon", "stop")
    kill(runtime[victim])
    world.ok("daemon", "start")
    session = world.lost("s")
    assert "resume s" in world.fails(1, "FAILED", "wait", "s")["recover"]
    assert (session.state, session.last_turn.status) == ("needs_action", "interrupted")
    assert not any(map(alive, [*children, runtime["agent_pid"], runtime["keeper_pid"]]))
    assert "withdrawn" in world.fails(1, "CONFLICT", "approve", item.id)["message"]
    world.ok("resume", "s")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "queued"
    assert world.prompts().count("ask something") == 1


def test_an_agents_last_words_explain_its_death(world):
    world.new("s")
    error = world.fails(1, "FAILED", "send", "s", "say partial\ndie 3", "--wait")
    assert "status 3: something went badly wrong" in error["message"]
    assert world.text("s") == "partial"


def test_a_turn_that_finished_with_nobody_looking_counts_as_done(world):
    go_on = world.gate("go")
    runtime = world.new("s", "say a\ngate go\nsay b")["runtime"]
    world.next("s", "text")
    assert "keep running" in world.out("daemon", "stop")
    go_on()
    [spool] = world.state.glob("keepers/*/spool-0")
    while b"end_turn" not in spool.read_bytes():
        relax()
    kill(runtime["keeper_pid"])
    world.ok("daemon", "start")
    assert (world.lost("s").last_turn.status, world.text("s")) == ("done", "ab")


def test_resume_all_continues_every_lost_session_after_a_reboot(world):
    for name in ("a", "b", "stopped"):
        world.new(name, "say before", "--wait")
    world.ok("stop", "stopped")
    world.ok("send", "a", "say cut\nhold")
    world.until("a", lambda now: now.session.last_turn.status == "running")
    world.ok("send", "a", "say after")
    for process in (everything := world.processes()):
        process.suspend()
    kill(*(process.pid for process in everything))
    shutil.rmtree(world.home.runtime)

    assert {one["runtime"]["state"] for one in world.ok("status")["sessions"]} == {"lost"}
    assert world.processes() == []
    assert [one["name"] for one in world.ok("resume", "--all")["sessions"]] == ["a", "b"]
    assert world.ok("wait", "a")["sessions"][0]["last_turn"]["text"] == "after"


def test_seven_resumes_at_once_make_one_process(world):
    world.new("s", "say hi", "--wait")
    world.ok("stop", "s")
    with ThreadPoolExecutor(7) as pool:
        runtimes = list(pool.map(lambda _: world.ok("resume", "s")["session"]["runtime"], range(7)))
    assert runtimes == [runtimes[0]] * 7
    assert [line.get("method") for line in world.received()].count("initialize") == 2


def test_a_frozen_keeper_holds_up_nothing_and_can_be_stopped(world):
    runtime = world.new("frozen")["runtime"]
    world.new("other")
    os.kill(runtime["keeper_pid"], signal.SIGSTOP)
    world.kill_daemon()
    assert world.answer("other", "say fine") == "fine"
    world.until("frozen", lambda now: now.session.runtime.state == "reconnecting")
    world.ok("send", "frozen", "say thawed")
    os.kill(runtime["keeper_pid"], signal.SIGCONT)
    assert world.ok("wait", "frozen")["sessions"][0]["last_turn"]["text"] == "thawed"
    os.kill(runtime["keeper_pid"], signal.SIGSTOP)
    world.ok("stop", "frozen")
    assert not any(map(alive, (runtime["keeper_pid"], runtime["agent_pid"])))


def test_rm_refuses_work_under_way_and_leaves_nothing(world):
    runtime = world.new("s", "hold")["runtime"]
    assert "--force" in world.fails(1, "CONFLICT", "rm", "s")["recover"]
    world.ok("rm", "s", "--force")
    assert not alive(runtime["agent_pid"])
    world.fails(4, "NOT_FOUND", "show", "s")
    world.ok("daemon", "restart")
    assert list(world.state.glob("keepers/*")) == []
    assert world.new("s")["name"] == "s"


@pytest.mark.usual_start
def test_an_agent_gets_its_clients_environment_and_never_the_daemons(world):
    world.ok("daemon", "start", env={"DAEMON_KEY": "daemon-secret", "LANGUAGE_KEY": "too"})
    assert not {"DAEMON_KEY", "LANGUAGE_KEY"} & set(psutil.Process(world.daemon().pid).environ())
    (elsewhere := world.work / "a b é").mkdir()
    env = {"CLIENT_KEY": "client-secret", "CLAUDECODE": "1", "LATIN": os.fsdecode(b"\xe9")}
    session = world.new("s", None, "--cwd", "a b é", env=env, umask=0o027)
    seen = psutil.Process(session["runtime"]["agent_pid"]).environ()
    assert (seen["CLIENT_KEY"], seen["LATIN"]) == (env["CLIENT_KEY"], env["LATIN"])
    assert (seen["ROOST_SESSION"], seen["PWD"]) == (session["id"], str(elsewhere))
    assert not {"DAEMON_KEY", "CLAUDECODE"} & set(seen)
    assert world.answer("s", "shell pwd; umask") == f"{elsewhere}\n0027\n"

    for path in [*world.state.rglob("*"), *Path(world.home.runtime).rglob("*")]:
        assert path == world.config or not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert not path.is_file() or b"-secret" not in path.read_bytes(), path


def test_an_agent_only_on_the_clients_path_starts(world):
    world.ok("config", "set", "agents.mine.command", "my-agent")
    error = world.fails(4, "NOT_FOUND", "new", "-a", "mine")
    assert world.env["PATH"] in error["message"]
    assert "npm install" in world.fails(4, "NOT_FOUND", "new", "-a", "codex")["recover"]
    world.ok("config", "unset", "agents.puppet")
    assert "-a demo" in world.fails(4, "NOT_FOUND", "new", "hi")["recover"]

    program = world.stage / "my-agent"
    program.write_text(f'#!/bin/sh\nexec {sys.executable} {PUPPET} {world.stage} "$@"\n')
    program.chmod(0o755)
    session = world.new(
        "s", "say hi", "--wait", "--arg=--x", agent="mine", env={"PATH": str(world.stage)}
    )
    assert psutil.Process(session["runtime"]["agent_pid"]).cmdline()[-1] == "--x"


def test_resume_all_names_what_it_could_not_resume_even_through_a_crash(world):
    (gone := world.work / "gone").mkdir()
    for name, cwd in (("fine", "."), ("homeless", "gone")):
        kill(world.new(name, None, "--cwd", cwd)["runtime"]["keeper_pid"])
        world.lost(name)
    gone.rmdir()
    (world.points / "session.resume.after-commit").touch()
    assert list(world.fails(1, "FAILED", "resume", "--all")["details"]["failed"]) == ["homeless"]
    assert world.answer("fine", "say back") == "back"


def test_a_finished_turn_stays_finished_whatever_happens_later(world):
    runtime, argv = world.new("s")["runtime"], ("say first", "--idempotency-key", "k")
    assert world.answer("s", *argv) == "first"
    for text in ("say second\nhold", "say third"):
        world.ok("send", "s", text)
    kill(runtime["agent_pid"])
    world.lost("s")
    assert world.answer("s", *argv) == "first"
