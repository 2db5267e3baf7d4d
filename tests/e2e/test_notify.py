"""Notifications, through the installed command, to receivers on loopback."""

import asyncio
import shlex
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from roost.notify import api
from roost.notify.sending import Order, Senders
from tests.e2e.test_crashes import arm_commit
from tests.e2e.test_usage import has_cost
from tests.support.receivers import Ntfy, Smtp, free_port
from tests.support.world import kill

TOKEN = "ghp_" + "a1B2" * 9
DEBOUNCE = 3600  # so that only the test's moving the clock ends it


@pytest.fixture
def ntfy(world):
    world.config.write_text(f'[notify]\ndebounce = "{DEBOUNCE}s"\n{world.config.read_text()}')
    with Ntfy() as receiver:
        yield receiver


def target(world, name, holds=lambda found: not found.waiting):
    """Once `holds` is true of it. A target has no events to wait for."""
    while True:
        found = next(one for one in world.sdk.call(api.List()).targets if one.name == name)
        if holds(found):
            return found


def test_a_night_s_needs_come_as_one_message_when_the_hours_begin(world, ntfy):
    world.move_clock(to=datetime.fromisoformat("2031-03-29T23:00+01:00"), ring=False)
    held = world.ok("notify", "hours", "8-22", env={"TZ": "Europe/Berlin"})["held_until"]
    assert held == datetime.fromisoformat("2031-03-30T08:00+02:00").timestamp()
    with Smtp() as smtp:
        world.ok("notify", "add", "-", "--name", "phone", stdin=ntfy.url("s3cr3tTopic") + "\n")
        world.ok("notify", "add", smtp.url, "--text", "--finished")
        command = f"echo <!channel> @everyone <b>hi</b> {TOKEN}"
        unnamed = world.ok("new", "-a", "puppet", f"layoffs memo\nask {command}")["session"]["id"]
        world.new("early", "ask ls")
        world.new("policy", "ask ls", "--approvals", "all", "--wait")
        world.new("quiet", "say Done.")
        kill(
            world.new("prose", "say Which database should I use?", "--wait")["runtime"]["agent_pid"]
        )
        world.lost("prose")
        world.ok("send", "policy", "say Which database should I use?", "--wait")
        world.item(unnamed), world.item("early")
        world.move_clock(to=datetime.fromisoformat("2031-03-30T07:50+02:00"))
        world.ok("deny", "early")
        world.ok("wait", "early", "quiet")
        world.ok("stop", "early")
        assert target(world, "phone", lambda _: True).waiting == 3
        assert ntfy.of("s3cr3tTopic").empty()

        world.move_clock(by=2 * DEBOUNCE)
        title, body = ntfy.next("s3cr3tTopic")
        mail = smtp.mails.get(timeout=60)
    assert title == "Roost: 3 things need you"
    said = {row.partition(" (")[0] for row in body.splitlines()[:-1]}
    assert said == {
        f"puppet {unnamed} needs an approval",
        "prose was lost",
        "policy has a question",
    }
    text = mail.get_body(("plain",)).get_content()
    assert "layoffs-memo" in text and "Which database" in text and "[redacted]" in text
    for part in (part.get_content() for part in mail.walk() if not part.is_multipart()):
        assert not any(bad in part for bad in ("ghp_", "<!channel>", "@everyone", "<b>"))

    assert target(world, "phone").outcome == "sent"
    [file] = world.files_with("s3cr3tTopic")
    assert (file.parent.name, file.stat().st_mode & 0o777) == ("targets", 0o600)
    assert "s3cr3t" not in world.out("notify", "list") + world.out("config", "get")


def test_an_item_is_told_once_through_a_crash_at_every_step(world, ntfy):
    commits = ["notify.add", "notify.begin", "notify.end", "notify.hours", "notify.remove"]
    reached = [arm_commit(world, name) for name in (*commits, "notify.tested")]
    spawns = [world.points / f"notify.{side}-spawn" for side in ("before", "after")]
    world.new("s", "ask one\nask two")
    first = world.item("s").id
    world.ok("notify", "hours", "always")
    world.ok("notify", "add", ntfy.url("topic"))
    for point in spawns:
        point.touch()
    world.move_clock(by=DEBOUNCE)
    assert first in ntfy.next("topic")[1]
    target(world, "ntfy")
    world.ok("notify", "test")
    assert ntfy.next("topic")[0] == "Roost: a test"
    world.ok("notify", "rm", "ntfy")
    assert all(check() for check in reached) and not any(point.exists() for point in spawns)
    assert ntfy.of("topic").empty() and not world.files_with("/topic")


def test_a_hanging_endpoint_delays_nothing_and_only_a_certain_failure_is_retried(world, ntfy):
    ntfy.statuses |= {"hangs": None, "refuses": 503}
    for topic in ("hangs", "refuses"):
        world.ok("notify", "add", ntfy.url(topic), "--name", topic)
    world.new("s", "ask one")
    world.item("s")
    world.move_clock(by=DEBOUNCE)
    ntfy.next("hangs"), ntfy.next("refuses")
    assert "503" in target(world, "refuses", lambda found: found.outcome == "failed").why
    for process in world.processes():
        with suppress(psutil.Error):
            assert "hangs" not in shlex.join(process.cmdline())
    world.kill_daemon()
    del ntfy.statuses["refuses"]
    world.move_clock(by=60)
    assert ntfy.next("refuses")[0] == "Roost: s needs an approval"
    assert target(world, "refuses").outcome == "sent"
    ntfy.hang_up.set()
    assert target(world, "hangs").outcome == "unknown"  # with nothing left waiting


def test_runs_caps_exits_and_finished_work_are_each_told_once(world, flows, ntfy):
    world.ok("notify", "add", ntfy.url("all"), "--finished")
    world.new("capped", has_cost(3), "--cap", "2")
    world.new("done", "say All is well.")
    world.program("make", "false")
    flows.start("human('Go on?')")
    kill(flows.until(lambda now: now.items).run.pid)
    flows.until(lambda now: now.run.state == "interrupted")
    world.until("capped", lambda now: now.session.pauses and now.session.state == "needs_action")
    world.until("done", lambda now: now.session.state == "done")
    world.until("make", lambda now: now.session.runtime.state == "ended")
    world.move_clock(by=DEBOUNCE)
    title, body = ntfy.next("all")
    assert title == "Roost: 4 things need you, and 1 more"
    assert {row.partition(" (")[0] for row in body.splitlines()[:-1]} == {
        *("capped is paused by a cost cap", "done has finished", "make has exited with status 1"),
        *("run f-1 has a question", "run f-1 was interrupted"),
    }
    target(world, "ntfy")
    world.ok("send", "capped", "say Another message waits.")
    world.ok("session", "note", "capped", "stirred")
    assert target(world, "ntfy", lambda _: True).waiting == 0


def test_a_parked_session_is_told_of_each_time_that_it_is_lost(world, ntfy):
    world.ok("notify", "add", ntfy.url("topic"))
    world.ok("config", "set", "park_after", "0.01s")
    world.new("s", "say Done.", "--wait")
    for _ in range(2):
        world.parked("s")
        world.reboot()
        world.ok("daemon", "start")
        world.lost("s")
        world.move_clock(by=DEBOUNCE)
        assert ntfy.next("topic")[0] == "Roost: s was lost"
        world.ok("resume", "--all")


def test_a_message_is_cut_to_what_its_service_takes(world, ntfy):
    order = Order(f"json://127.0.0.1:{ntfy.server_port}/?:topic=topic", {}, "title", "a " * 20_000)
    senders = Senders(world.home)
    assert asyncio.run(senders.once("receipt", lambda: order)).outcome == "sent"
    assert 30_000 < len(ntfy.next("topic")[1]) <= 32_768


def test_a_bad_url_is_refused_with_the_cause_and_an_agent_is_refused_everything(world):
    error = world.fails(2, "INVALID_INPUT", "notify", "add", "tgram://hunter2hunter2")
    assert "that URL cannot be used" in error["message"] and "hunter2" not in error["message"]
    assert (
        "no service by nope://"
        in world.fails(2, "INVALID_INPUT", "notify", "add", "nope://y")["message"]
    )
    with world.terminal("notify", "add", "-") as terminal:
        terminal.expect("URL .not shown.: ")
        terminal.sendline(f"json://127.0.0.1:{free_port()}/hunter2")
        terminal.expect("Added")
        assert "hunter2" not in terminal.before
    assert (
        world.fails(1, "FAILED", "notify", "test")["message"] == "json failed: Connection refused"
    )
    assert world.out("notify", "list").endswith("\njson failed: Connection refused\n")
    world.new("s", "shell roost notify list 2>&1; roost notify rm json 2>&1", "--wait")
    assert world.text("s").count("an agent cannot use `notify") == 2


def test_init_does_what_is_agreed_once_and_the_desktop_needs_nothing_of_the_daemon(world):
    world.ok("daemon", "start")
    (tools := world.stage / "tools").mkdir()
    shown = world.stage / "shown"
    (tools / "notify-send").write_text(f'#!/bin/sh\necho "$DBUS_SESSION_BUS_ADDRESS $*" >{shown}')
    (tools / "notify-send").chmod(0o755)
    desktop = {"SHELL": "/bin/bash", "DBUS_SESSION_BUS_ADDRESS": "unix:path=/the/bus"}
    desktop["PATH"] = f"{tools}:{world.env['PATH']}"
    (start_up := Path(world.env["HOME"], ".bashrc")).write_text("alias l=ls")
    steps = world.ok("init", env=desktop)["steps"]
    assert {step["state"] for step in steps.values()} == {"skipped"}
    with world.terminal("init", env=desktop) as terminal:
        for answer in ("n", "y", ""):
            terminal.expect(r"\[Y/n\] ")
            terminal.sendline(answer)
        terminal.expect("added the target desktop.*wrote to .*bashrc")
    before = start_up.read_text()
    steps = world.ok("init", "--desktop", "--completion", env=desktop)["steps"]
    assert [step["state"] for step in steps.values()] == ["skipped", "already", "already"]
    assert start_up.read_text() == before and before.startswith("alias l=ls\n")
    world.ok("notify", "test")
    assert shown.read_text().startswith("unix:path=/the/bus --app-name=Roost -- Roost: a test")
    assert world.run("init", "--completion", env={"SHELL": "/bin/tcsh"}).returncode == 1
