"""Side questions: answered once, by a copy that can change nothing and leaves nothing."""

import asyncio
import json
import os
import shlex
import shutil
import signal
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost import RoostError
from roost.asides import asking
from roost.asides.asking import Ask
from roost.asides.drafting import EXCERPT, Subject
from roost.asides.service import Asides
from roost.core.calls import Origin
from roost.core.log import Log
from roost.core.store import Reader, Store
from roost.sessions.engine import Engine
from tests.support.scripted_model import history
from tests.support.world import kill

COMMITS = ["aside.open", "session.aside", "session.aside.finish", "aside.close"]
POINTS = [f"{commit}.{side}-commit" for commit in COMMITS for side in ("before", "after")]
POINTS += ["session.aside.before-reply", "outbox.after-send", "spool.read.after-commit"]


def reader(world):
    """A puppet that passes for an agent that can be held to reading."""
    world.puppet("demo")
    return "demo"


def value(world, sql):
    with closing((store := Reader(world.home.database)).db):
        return store.value(sql)


def until_no_aside(world):
    while value(world, "SELECT count(*) FROM sessions WHERE hidden"):
        pid = value(world, "SELECT keeper_pid FROM generations JOIN asides USING (session)")
        psutil.wait_procs([one for one in world.processes() if one.pid == pid], timeout=0.1)
        world.daemon()


def test_a_fork_answers_for_a_session_that_is_busy_or_stopped(world):
    world.new("fix", "say: the lexer", "--wait", "--approvals", "all", agent="demo")
    world.ok("send", "fix", "ask: Which colour?")
    item, before = world.item("fix"), world.events("fix")

    recalled = world.ok("aside", "fix", "recall:")
    assert recalled == {"answer": "earlier: say the lexer | ask Which colour?", "forked": True}
    assert world.out("aside", "fix", "run: touch written") == "result: denied\n"
    assert world.out("aside", "fix", "-", stdin="ask: Red?") == "result: declined\n"
    assert not (world.work / "written").exists()
    assert world.events("fix") == before
    assert [one["id"] for one in world.ok("inbox", "--all")["items"]] == [item.id]

    world.ok("stop", "fix")
    assert world.ok("aside", "fix", "recall:") == recalled
    assert world.ok("aside", "fix", "recall:", "--fresh") == {"answer": "earlier:", "forked": False}
    assert "scripted 500" in world.fails(1, "FAILED", "aside", "fix", "fail: 500")["message"]
    assert value(world, "SELECT count(*) FROM sessions") == 1
    assert value(world, "SELECT count(DISTINCT session) FROM events") == 1


def test_an_agent_that_cannot_fork_is_told_an_excerpt(world):
    world.new("s", f"say: {'x' * 2 * EXCERPT}", "--wait", agent="demo")
    world.answer("s", "say: the end")
    shutil.rmtree(saved := world.state / "demo")
    assert world.ok("aside", "s", "say: so") == {"answer": "so", "forked": False}
    [told] = (json.loads(path.read_text())["prompt"] for path in saved.iterdir())
    assert "| > say: the end\n| \n| the end" in told
    assert EXCERPT < len(told) < EXCERPT + 1000


def test_what_cannot_answer_is_refused(world):
    world.new("s", "say hi", "--wait")
    refusal = world.fails(2, "INVALID_INPUT", "aside", "s", "why?")["message"]
    assert refusal == "puppet cannot answer a side question: it has no read-only rung"
    assert "empty" in world.fails(2, "INVALID_INPUT", "aside", "s", " ")["message"]
    world.fails(4, "NOT_FOUND", "aside", "nobody", "why?")
    world.program("cat", "cat")
    assert "no conversation" in world.fails(2, "INVALID_INPUT", "aside", "cat", "why?")["message"]
    assert "an agent cannot" in world.answer("s", "shell roost aside s why 2>&1")
    assert value(world, "SELECT count(*) FROM asides") == 0


def test_the_question_is_asked_once_through_a_crash_at_every_point(world):
    world.new("s", agent=reader(world))
    for point in POINTS:
        (world.points / point).touch()
    asked = ("aside", "s", "count a 3", "--idempotency-key", "k")
    assert world.ok(*asked) == world.ok(*asked) == {"answer": "a.0 a.1 a.2", "forked": False}
    assert [point for point in POINTS if (world.points / point).exists()] == []
    assert len(world.prompts()) == 1
    world.fails(1, "CONFLICT", "aside", "s", "say other", "--idempotency-key", "k")
    until_no_aside(world)


def test_an_aside_is_listed_nowhere_and_goes_when_its_client_does(world):
    world.new("s", agent=reader(world))
    world.ok("stop", "s")
    arrived, asked = world.gate("arrived"), ("aside", "s", "gate arrived\nhold")
    with world.start(*asked) as client:
        arrived()
        assert [one["name"] for one in world.ok("ls", "--all")["sessions"]] == ["s"]
        kill(value(world, "SELECT agent_pid FROM generations"))
        assert "killed by signal 9" in client.communicate()[1]

    with world.start(*asked, "--idempotency-key", "k") as client:
        arrived()
        client.send_signal(signal.SIGINT)
    until_no_aside(world)
    again = world.fails(1, "FAILED", *asked, "--idempotency-key", "k")
    assert "without an answer" in again["message"]
    daemon = world.daemon()
    assert {one.pid for one in world.processes()} == {daemon.pid, daemon.supervisor_pid}


async def refused(asking):
    with pytest.raises(RoostError) as raised:
        await asking
    return raised.value.message


async def as_a_frontend(world, asides):
    variables = "\0".join(f"{name}={value}" for name, value in world.env.items())
    origin = Origin(os.fsencode(world.work), os.fsencode(variables))
    for agent, why in (
        (None, "an aside is about a conversation, or asks an agent"),
        ("claude/opus", "claude/opus is not an agent that can be made here"),
        ("gemini", "gemini cannot answer a side question: it has no read-only rung"),
    ):
        assert await refused(asides.open("s1", origin, Subject(agent=agent))) == why
    side = await asides.open("s1", origin, Subject(agent="demo", recall="gone"), True, asks=True)
    assert not side.forked
    assert await refused(asides.answer(side, "what?")) == "aside s1 asked nothing"

    why = Ask("builder/1", "Why's that?")
    assert await asides.ask(side, f"run: {why}\nsay: roost-ask list") == why
    busy = await refused(asides.ask(side, "say: next"))
    assert busy == "the aside is still answering the last question"
    assert await asides.answer(side, "because") == Ask()
    assert await asides.answer(side, "say: done") == "done"

    # Told the answer, it asks the same again for as long as it is sent on.
    assert await asides.ask(side, f"say: {why}") == why
    assert await asides.answer(side, f"say: {why}") == ""

    slow = asyncio.create_task(asides.ask(side, "slow: 600"))
    await asyncio.sleep(0)
    assert await refused(asides.ask(side, "say: next")) == busy
    asides.close(side)
    assert await refused(slow) == await refused(asides.ask(side, "?")) == "no aside s1 is open"
    await asides.open("s2", origin, Subject(agent="demo"))


def test_a_side_asks_other_conversations_and_goes_with_its_daemon(world):
    async def daemon():
        world.home.prepare()
        with closing((store := Store(world.home.database)).db):
            async with asyncio.TaskGroup() as tasks:
                await as_a_frontend(world, Asides(Engine(world.home, store, Log(store), tasks)))
                for task in asyncio.all_tasks() - {asyncio.current_task()}:
                    task.cancel()

    asyncio.run(daemon())
    assert value(world, "SELECT count(*) FROM asides")
    until_no_aside(world)


@given(
    st.text("ab/1-", min_size=1),
    st.text("a é'\"`\\$=-?").map(str.strip).filter(bool),
    st.text("a \n'\"`\\-"),
)
def test_an_ask_is_found_among_any_words(to, question, noise):
    ask = Ask(to, question)
    assert asking.asks([f"{noise}\n{ask}\n`{ask}`\n{noise}"]) == [ask]
    assert len(asking.asks([f"roost-ask ask {noise}"])) <= 1


@pytest.mark.parametrize(
    ("line", "asks"),
    [
        ("$ roost-ask ask --question=Why? --to=a/1", [Ask("a/1", "Why?")]),
        ("roost-ask ask --to a/1 --question 'What's left?'", [Ask("a/1", "What's left?")]),
        ("roost-ask ask --to a/1", []),
        ("I could run roost-ask list", []),
        ("roost-ask list shows them", []),
    ],
)
def test_an_ask_may_be_loosely_written(line, asks):
    assert asking.asks([line]) == asks


BYPASS = {"claude": "--allowedTools=Bash", "codex": "--config=sandbox_mode=danger-full-access"}


@pytest.mark.parametrize("agent", BYPASS)
def test_a_real_agent_in_mid_turn_is_forked_and_writes_and_saves_nothing(world, rig, agent):
    rig.install(agent)
    unsafe = ("--approvals", "all", f"--arg={BYPASS[agent]}")
    world.new("fix", "say: the lexer", "--wait", *unsafe, agent=agent)
    cursor = world.ok("send", "fix", "slow: 600")["cursor"]
    world.next("fix", "text", cursor)

    def transcripts():
        """Claude Code also keeps the logs of its MCP servers as JSON lines, in its cache."""
        return {path for path in Path(rig.home).rglob("*.jsonl") if "mcp-logs" not in str(path)}

    before = transcripts()
    written = world.work / "written"
    asked = f"run: touch {shlex.quote(str(written))}\nsay: side"
    assert world.ok("aside", "fix", asked)["forked"]
    assert not written.exists()
    shown = [text for _, text in history(rig.requests()[-1])]
    assert {"say: the lexer", "slow: 600"} <= {text.strip() for text in shown}

    assert not world.ok("aside", "fix", asked, "--fresh")["forked"]
    assert transcripts() == before
    saved = [path for kind in ("jsonl", "sqlite*") for path in Path(rig.home).rglob(f"*.{kind}")]
    assert not [path for path in saved if b"say: side" in path.read_bytes()]

    assert world.inspect("fix").session.state == "working"
    world.ok("interrupt", "fix")
    assert world.answer("fix", "recall:") == "earlier: say the lexer | slow 600"
