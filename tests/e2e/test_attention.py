"""Who must act next: verdicts, the inbox's sessions, replies in prose, and the digest."""

import asyncio

import msgspec
import pytest

from roost.agents.signals import Ended
from roost.core.calls import Caller
from roost.core.log import Log
from roost.core.store import Store
from roost.core.style import Style
from roost.sessions import api, lists, render, seeing, views
from roost.sessions.replies import NO, YES
from roost.sessions.rows import SessionRow
from roost.sessions.transcript import Transcript
from roost.sessions.turns import Turns
from tests.e2e.test_crashes import arm_commit
from tests.e2e.test_notify import target
from tests.support.receivers import Ntfy
from tests.support.world import kill

CONSENT = "say The fix is one line. Shall I go ahead?"
QUESTION = "say Postgres or SQLite?"


def ended(world, name, turn=1):
    """Wait for a turn's end without having seen it."""

    def over(now):
        last = now.session.last_turn
        return last.number == turn and last.status != "running"

    return world.until(name, over)


def begin(world, name, text, *flags):
    world.new(name, text, *flags)
    return ended(world, name)


def inbox(world):
    return [(one.name, one.state) for one in world.sdk.waiting()]


def test_a_night_is_told_in_the_morning_and_answered_through_crashes(world):
    begin(world, "finished", "say Fixed it. I didn't run the tests.")
    begin(world, "consent", CONSENT)
    begin(world, "question", QUESTION)
    lost = begin(world, "lost", "ask ls\nsay Running in the background.", "--approvals", "all")
    assert lost.state == "done_caveats", "nothing is running, so it is not shown as working"
    kill(lost.runtime.agent_pid)
    world.lost("lost")
    [end] = world.events("question", "turn_ended")
    assert (end.verdict, end.reason) == ("needs_answer", "Postgres or SQLite?")

    world.move_clock(by=3 * 3600)
    needy = [("consent", "needs_approval"), ("question", "needs_answer"), ("lost", "needs_action")]
    assert inbox(world) == [*needy, ("finished", "done_caveats")]
    listed = world.ok("ls")["sessions"]
    assert [one["name"] for one in listed] == ["consent", "question", "lost", "finished"]
    assert all(world.now() - one["waiting_since"] >= 3 * 3600 for one in listed)
    assert "question  needs answer  3h ago\n    Postgres or SQLite?" in world.out("inbox")

    world.ok("daemon", "stop")
    status = world.ok("status")
    assert (status["daemon"], status["digest"]["turns"], status["digest"]["allowed"]) == (
        None,
        4,
        1,
    )
    assert world.ok("status", "--since", "1h")["digest"]["outcomes"] == []
    rows = [" ".join(row.split()) for row in world.out("status").splitlines()]
    assert "consent needs approval 3h Shall I go ahead?" in rows
    assert "finished done with caveats 3h I didn't run the tests." in rows

    crashed = [arm_commit(world, name) for name in ("item.answer", "inbox.dismiss", "session.see")]
    assert (
        "more than plain consent"
        in world.fails(2, "INVALID_INPUT", "approve", "question")["message"]
    )
    world.fails(1, "CONFLICT", "dismiss", "lost")
    world.ok("approve", "consent")
    ended(world, "consent", 2)
    world.ok("answer", "lost", "say back")
    assert ended(world, "lost", 2).last_turn.text == "back"
    assert world.prompts()[4:] == [YES, "say back"]
    while world.inspect("question").session.unseen:  # a crash may lose the note, but not the read
        world.ok("show", "question")
    assert ("question", "needs_answer") in inbox(world), "to read a question is not to answer it"
    world.ok("dismiss", "question")
    assert sorted(world.ok("dismiss", "--finished")["sessions"]) == ["consent", "finished", "lost"]
    assert inbox(world) == [] and all(reached() for reached in crashed)


def test_only_a_persons_look_counts_and_a_late_secret_is_no_message(world):
    assert world.new("s", QUESTION, "--wait")["state"] == "needs_answer"  # and it exits 0
    assert not world.inspect("s").session.unseen
    world.ok("deny", "s", "--reason", "Neither.")
    assert ended(world, "s", 2).unseen and world.prompts()[-1] == f"{NO} Neither."

    assert "Neither." in begin(world, "agent", "shell roost show s").last_turn.text
    assert world.inspect("s").session.unseen

    with world.start("watch", "s") as watch:
        assert NO in watch.stdout.readline()
        world.ok("send", "s", "say later")
        world.ok("wait", "agent")
        ended(world, "s", 3)
        world.ok("stop", "s")
        assert "later" in watch.stdout.read()
    world.ok("resume", "s")
    assert inbox(world) == []

    world.ok("send", "s", "password")
    world.item("s")
    world.ok("interrupt", "s")
    assert "secret" in world.fails(1, "CONFLICT", "answer", "s", "hunter2")["message"]


def test_the_interactive_inbox_takes_replies_to_prose(world):
    begin(world, "consent", CONSENT)
    begin(world, "question", QUESTION)
    begin(world, "finished", "say All done.")
    child = world.terminal("inbox", "-i")
    for shown, keys in (("The fix is one line", "y"), ("Postgres or SQLite", "r")):
        child.expect(shown)
        child.expect("quit")
        child.send(keys)
    child.expect("Reply:")
    child.send("SQLite\r")
    child.expect("All done")
    child.expect("next")
    child.send("s")
    child.expect("Nothing needs you")
    ended(world, "question", 2)
    assert world.prompts()[3:] == [YES, "SQLite"]
    assert not world.inspect("finished").session.unseen


@pytest.mark.parametrize(
    ("session", "sender", "schema", "state"),
    [
        ({}, "ada", None, "needs_answer"),
        ({"mode": "terminal", "activity": "idle", "ready": True}, "ada", None, "needs_answer"),
        ({"run": "r"}, "ada", None, "needs_answer"),
        ({"run": "r"}, "flow:r", None, "done"),
        ({"kind": "program"}, "ada", None, "done"),
        ({}, "ada", {"type": "integer"}, "done"),
    ],
)
def test_only_prose_that_is_for_a_person_asks(tmp_path, session, sender, schema, state):
    store = Store(str(tmp_path / "db"))
    row = SessionRow("1", "s", "s", "a", "claude", "structured", "/", b"{}", "ask", None, 0, 0)
    row = msgspec.structs.replace(row, runtime="live", **session)
    with store.transaction("test"):
        store.insert("sessions", row)
        turns = Turns(store, Log(store), row)
        turns.take(turn := turns.add("go", sender, schema=schema))
        turns.finish(turn, Ended("done", "Which one do you want?", output=7))
    assert views.session(store, row).state == state
    needy = [one.state for one in views.in_inbox(store, False)[0] if not lists.is_news(one)]
    assert needy == [state] * (state != "done")

    async def look():
        asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
        seeing.saw(store, Log(store), Caller("ada"), row.id, turn.id)
        await asyncio.sleep(0)

    errors = []
    store.run("PRAGMA query_only = ON")  # as on a full disk, where looking must still work
    asyncio.run(look())
    assert (errors, store.value("SELECT seen FROM sessions")) == ([], None)


def test_a_pause_is_shown_with_its_end_on_the_clients_clock():
    limit = api.Pause("limit", "the weekly limit", until=4102444800)  # 2100, at midnight in UTC
    cap = api.Pause("cap", "it reached its cap", next="roost session set {name} --cap N")
    blank = dict.fromkeys(("last_turn", "model", "effort", "conversation", "parent"))
    session = api.Session(
        **blank, id="1", name="a b", agent="claude", account="work", cwd="/", state="working",
        reason=limit.reason, pauses=[limit], runtime=api.Runtime("parked", "", 1), queued=0,
        usage=api.Usage(), subagents=[], approvals="ask", read_only=False,
        created_at=0, updated_at=0,
    )  # fmt: skip
    style = Style(zone="Asia/Tokyo")
    row = " ".join(lists.table([session], style).split())
    assert "claude@work paused" in row and "until 2100-01-01 09:00 JST" in row
    events = [
        msgspec.Raw(msgspec.json.encode(one)) for one in (api.Paused(cap), api.Unpaused("cap"))
    ]
    shown = Transcript(style).page(events)
    assert shown == "— paused: it reached its cap\n— no longer paused by its cap\n"
    capped = msgspec.structs.replace(session, state="needs_action", reason=cap.reason, pauses=[cap])
    assert render.next_step(capped) == "roost session set 'a b' --cap N"


def test_a_question_outlasts_the_turns_of_a_schedule(world):
    settings = f'timezone = "Asia/Tokyo"\n{world.config.read_text()}[notify]\ndebounce = "0s"\n'
    world.config.write_text(settings)
    with Ntfy() as ntfy:
        world.ok("notify", "add", ntfy.url("phone"), "--name", "phone")
        asked = begin(world, "s", QUESTION)
        target(world, "phone", lambda found: found.outcome)
    world.ok("schedule", "add", "s", "say Nothing new.", "--every", "1h")
    world.move_clock(by=3601)
    later = ended(world, "s", 2)
    assert (later.reason, later.waiting_since) == ("Postgres or SQLite?", asked.waiting_since)
    assert inbox(world) == [("s", "needs_answer")]
    told = target(world, "phone")  # whose receiver is gone, so that a second message would fail
    assert told.outcome == "sent"
    assert "00:00 JST" in world.out("status", "--since", "yesterday")
    world.ok("answer", "s", "say SQLite it is.")
    assert ended(world, "s", 3).state == "done"
    assert world.prompts()[-1] == "Earlier you wrote: Postgres or SQLite?\n\nsay SQLite it is."

    world.sdk.session("s").ask(QUESTION)
    world.move_clock(by=3600)
    ended(world, "s", 5)
    world.ok("dismiss", "s")
    assert inbox(world) == []
