"""Messages going in, streams coming out, and the items in between."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from roost.keeper import MAX_LINE
from roost.sessions import api
from tests.support.world import kill

FORM = {
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "minimum": 0},
        "colour": {"type": "string", "enum": ["Red", "Blue"], "default": "Red"},
    },
    "required": ["name", "age"],
}


def test_long_messages_reach_a_slow_reader_once_and_whole(world):
    world.puppet("slow", "--slow-reader")
    read_on = world.gate("reading")
    lines = "\n".join(f'- line {n} — § × 鳥 \t\\ "quoted" ' for n in range(120))
    large = "é" * 100_000
    world.new("s", agent="slow")
    first = world.ok("send", "s", lines)["turn"]
    second = world.ok("send", "s", "-", stdin=large + "\n")["turn"]
    assert (first["status"], first["delivery"]) == ("queued", "sent")
    assert (second["status"], second["delivery"]) == ("queued", "waiting")
    world.kill_daemon()
    read_on()
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["delivery"] == "taken"
    assert world.prompts() == [lines, large] == [user.text for user in world.events("s", "user")]


def test_messages_in_mid_turn_queue_in_order_and_an_abort_is_recorded(world):
    world.new("s", "say one\nhold")
    world.next("s", "text")
    assert "Queued" in world.out("send", "s", "say two")
    world.sdk.session("s").send("say three")
    session = world.inspect("s").session
    assert (session.state, session.queued, session.last_turn.status) == ("working", 2, "running")
    world.ok("interrupt", "s")
    world.ok("wait", "s")
    assert world.text("s") == "onetwothree"
    assert [end.status for end in world.events("s", "turn_ended")] == [
        "interrupted",
        "done",
        "done",
    ]
    assert [user.by.split("@")[-1] for user in world.events("s", "user")] == ["cli", "cli", "test"]


def test_interrupt_all_drops_the_queue(world):
    world.new("s", "say one\nhold")
    world.next("s", "text")
    world.ok("send", "s", "say two")
    assert world.ok("interrupt", "s", "--all")["session"]["state"] == "aborted"
    assert world.answer("s", "say three") == "three"
    assert world.text("s") == "onethree"


def test_a_key_does_a_thing_once_and_refuses_another(world):
    made = [world.new("s", "say one", "--idempotency-key", "k1") for _ in range(2)]
    assert made[0] == made[1]
    world.ok("daemon", "restart")
    with ThreadPoolExecutor() as pool:
        argv = ("send", "s", "say two", "--idempotency-key", "k2")
        assert len(set(pool.map(lambda _: world.ok(*argv)["turn"]["id"], range(5)))) == 1
    world.fails(1, "CONFLICT", "send", "s", "say other", "--idempotency-key", "k2")
    world.ok("wait", "s")
    assert world.prompts() == ["say one", "say two"]


def test_each_waiter_is_woken_once_through_a_kill(world):
    go_on = world.gate("go")
    world.new("s", "say before\ngate go\nsay  after")
    world.next("s", "text")
    waiters = [world.start("wait", "s") for _ in range(3)]
    world.kill_daemon()
    go_on()
    assert [waiter.communicate() for waiter in waiters] == [("s: done\nbefore after\n", "")] * 3


def test_wait_has_a_timeout_and_can_take_any(world):
    world.new("busy", "hold")
    world.new("quick", "say hi")
    world.fails(1, "TIMEOUT", "wait", "busy", "quick", "--timeout", "10ms")
    assert [one["name"] for one in world.ok("wait", "busy", "quick", "--any")["sessions"]] == [
        "quick"
    ]


def test_ctrl_c_leaves_the_work_running(world):
    go_on = world.gate("go")
    world.new("s")
    # A shell starts its background jobs, perhaps these tests, with SIGINT ignored.
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    client = world.start("send", "s", "say a\ngate go\nsay b", "--wait", **heeding)
    world.next("s", "text")
    client.send_signal(signal.SIGINT)
    assert (client.communicate(), client.returncode) == (("", ""), 130)
    go_on()
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "ab"


@pytest.mark.parametrize("size", [70_000, 2_000_000, 20_000_000])
def test_long_lines_are_read_whole(world, size):
    world.new("s")
    assert world.answer("s", f"big {size}") == "x" * size
    assert world.text("s") == "x" * size
    assert len(world.out("ls", "--json")) < 5000


def test_a_line_over_the_limit_is_reported_and_reading_goes_on(world):
    world.new("s")
    assert world.answer("s", f"big {2 * MAX_LINE + 1000}\nsay after") == "after"
    [skipped] = world.events("s", "raw")
    assert "64 MiB" in skipped.why
    while len(list(world.state.glob("keepers/*/spool-*"))) > 2:  # until what was read is freed
        world.daemon()


def test_what_is_not_understood_is_kept_and_the_turn_goes_on(world):
    odd = ['{"jsonrpc": "2.0", "method": "new/thing"}', "not json \x1b[2J", "[1]", "[" * 5000]
    world.new("s")
    script = "".join(f"raw {line}\n" for line in odd) + "request odd/ask\nsay fine"
    assert world.answer("s", script) == "[-32601]fine"
    assert [raw.text for raw in world.events("s", "raw")][:4] == odd


def test_an_agents_text_stays_text(world):
    world.new("s", "say \x1b]0;title\x07\nask rm -rf x\r\x1b[2Kls \u202e")
    world.item("s")
    assert "rm -rf x\\r\\x1b[2Kls \\u202e" in world.out("inbox")
    for command in (["inbox"], ["show", "s"], ["ls"], ["session", "events", "s"], ["approve", "s"]):
        assert not set(world.out(*command)) & set("\x1b\x07\r\u202e")


def test_a_wrong_answer_is_refused_and_the_item_stays(world):
    world.new("s", f"form {json.dumps(FORM)}\nform {json.dumps(FORM)}")
    item = world.item("s")
    for wrong in (
        ["approve", "s"],
        ["answer", "s", "Ada"],
        ["answer", "s", "--field", "name=Ada"],
        ["answer", "s", "--field", "name=Ada", "--field", "age=old"],
        ["answer", "s", "--field", "name=Ada", "--field", "age=-1"],
        ["answer", "s", "Ada", "--field", "age=3", "--field", "colour=Green"],
        ["answer", "s", "Ada", "--field", "age=3", "--field", "height=3"],
    ):
        world.fails(2, "INVALID_INPUT", *wrong)
    world.ok("answer", item.id, "--field", "1=Ada", "--field", "age=36")
    world.ok("deny", world.item("s").id)
    world.ok("wait", "s")
    filled = {"action": "accept", "content": {"name": "Ada", "age": 36, "colour": "Red"}}
    assert world.text("s") == json.dumps(filled) + json.dumps({"action": "decline"})


def test_the_first_answer_wins_and_the_others_learn_whose_it_was(world):
    world.new("s", "ask deploy\nask again")
    item = world.item("s")
    with ThreadPoolExecutor(8) as pool:
        tries = list(pool.map(lambda verb: world.run(verb, item.id), ["approve", "deny"] * 4))
    assert sorted(done.returncode for done in tries) == [0] + [1] * 7
    [answered] = world.events("s", "answered")
    assert all(f"by {answered.by}" in done.stdout + done.stderr for done in tries)

    second = world.item("s")
    assert [one["id"] for one in world.ok("inbox")["items"]] == [second.id]
    world.ok("interrupt", "s")
    assert world.ok("inbox")["items"] == []
    assert "withdrawn" in world.fails(1, "CONFLICT", "approve", second.id)["message"]
    history = [(one["state"], one["by"]) for one in world.ok("inbox", "--all")["items"]]
    assert history == [("answered", answered.by), ("withdrawn", None)]


def test_a_message_in_doubt_waits_for_a_decision(world):
    runtime = world.new("s", "say first", "--wait")["runtime"]
    arrived = world.gate("arrived")
    world.ok("send", "s", doubted := "gate arrived\ngate never")
    world.gate("never")
    world.ok("send", "s", "say behind")
    arrived()
    kill(runtime["keeper_pid"])
    assert world.lost("s").last_turn.delivery == "unknown"
    assert "session recover s --resend" in world.out("inbox")

    world.ok("resume", "s")
    assert "recover" in world.fails(7, "RECOVERY_REQUIRED", "wait", "s")["recover"]
    world.fails(7, "RECOVERY_REQUIRED", "send", "s", "say more")
    assert world.prompts() == ["say first", doubted]
    for name in ("arrived", "never"):
        (world.stage / name).unlink()
        (world.stage / name).touch()
    world.ok("session", "recover", "s", "--resend")
    world.ok("wait", "s")
    assert world.prompts() == ["say first", doubted, doubted, "say behind"]
    world.fails(1, "CONFLICT", "session", "recover", "s", "--abandon")


def test_events_page_by_cursor_from_the_instant_of_an_inspection(world):
    world.new("s", "count a 5", "--wait")
    world.new("other")
    cursor = world.ok("session", "inspect", "s")["cursor"]
    assert world.ok("session", "events", "s", "--cursor", cursor) == {
        "events": [],
        "cursor": cursor,
    }
    waiter = world.start("session", "events", "s", "--cursor", cursor, "--wait", "1m", "--json")
    world.answer("s", "say next")
    assert json.loads(waiter.communicate()[0])["data"]["events"][0]["kind"] == "turn_started"

    paged, page = [], world.ok("session", "events", "s", "--limit", "2")
    while page["events"]:
        paged += page["events"]
        page = world.ok("session", "events", "s", "--limit", "2", "--cursor", page["cursor"])
    assert [api.parse_event(json.dumps(event).encode()) for event in paged] == world.events("s")
    for bad in ("nonsense", "999"):
        world.fails(2, "INVALID_INPUT", "session", "events", "s", "--cursor", bad)
    world.fails(2, "INVALID_INPUT", "session", "events", "other", "--cursor", cursor)


def test_show_and_watch_give_the_turns_asked_for(world):
    world.new("s", "say alpha", "--wait")
    world.answer("s", "say beta")
    assert [
        "alpha" in world.out("show", "s", *how) for how in ([], ["--turn", "1"], ["--all"])
    ] == [
        False,
        True,
        True,
    ]
    assert "beta" not in world.out("show", "s", "--turn", "1")
    world.fails(4, "NOT_FOUND", "show", "s", "--turn", "3")
    world.ok("stop", "s")
    assert world.out("watch", "s").startswith("> say beta\n\nbeta\n")
    *events, checkpoint = map(json.loads, world.out("watch", "s", "--jsonl").splitlines())
    assert {event["type"] for event in events} == {"event"}
    assert checkpoint == {"type": "checkpoint", "cursor": world.inspect("s").cursor}
    failed = world.run("watch", "nobody", "--jsonl")
    assert (failed.stdout, json.loads(failed.stderr)["error"]["code"]) == ("", "NOT_FOUND")
