"""Modes, rules, budgets, deadlines and replies to prose, through the command."""

import json
import queue
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from roost.approvals import api
from tests.e2e.test_crashes import arm_commit

ALLOWED, DENIED = "[allow_once]", "[reject_once]"


def asks(*commands):
    return "\n".join(f"ask {command}" for command in commands)


def used(world, name):
    spent = world.sdk.call(api.Status(name)).sessions[0].used
    return spent.in_a_row, spent.per_hour, spent.per_day


def evidence(world, name):
    return [(one.policy, one.decision) for one in world.sdk.call(api.Status(name)).evidence]


def test_limited_stops_at_each_budget_and_charges_once_through_crashes(world):
    world.ok("config", "set", "limited.per_hour", "4")
    world.ok("config", "set", "limited.per_day", "6")
    world.new("s", None, "--approvals", "limited")
    session, opened = world.sdk.session("s"), world.gate("go")
    session.send("say ready\ngate go\n" + asks(*"abcd"))
    world.next("s", "text")
    reached = arm_commit(world, "spool.read")
    opened()
    item = world.item("s")
    assert "3 in a row" in item.why and reached()
    assert (item.text, used(world, "s")) == ("d", (3, 3, 3))
    assert "Left for you: the budget of 3 in a row" in world.out("inbox")
    world.sdk.approve(item.id)
    session.wait()
    assert used(world, "s") == (3, 3, 3)  # an answer is no message

    session.send(asks(*"ef"))
    assert "4 an hour" in world.item("s").why
    world.sdk.deny("s")
    world.move_clock(by=3601)
    session.send(asks(*"ghi"))
    assert "6 a day" in world.item("s").why
    assert used(world, "s") == (2, 2, 6)
    assert world.text("s").count(ALLOWED) == 7
    assert evidence(world, "s") == [("limited", "allow")] * 6 + [("limited", "left")]
    assert "2 of 3 in a row" in world.out("approvals", "status")


def test_after_hours_have_a_higher_budget_only_once_opted_in(world):
    world.config.write_text(
        f'timezone = "Asia/Tokyo"\n{world.config.read_text()}[notify]\nhours = "08:00-22:00"\n'
    )
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    world.move_clock(to=tomorrow.replace(hour=15), ring=False)  # midnight in Tokyo
    world.new("s", asks(*"abcdefg"), "--approvals", "limited")
    assert world.item("s").text == "d"
    world.ok("config", "set", "limited.after_hours.enabled", "true")
    assert len(world.ok("approvals", "set", "limited", "-s", "s")["answered"]) == 1
    assert world.item("s").text == "g"
    assert world.ok("approvals", "status")["after_hours"]
    world.move_clock(by=12 * 3600)
    status = world.ok("approvals", "status")
    assert (status["after_hours"], status["budget"]["in_a_row"]) == (False, 3)


def test_an_agent_gets_no_more_by_starting_others(world):
    world.new("s", None, "--approvals", "limited")
    world.ok("approvals", "deny", "reboot", "-s", "s")
    for command in (
        "new -a puppet --approvals edits",
        "approvals set all -s s",
        "approvals allow reboot",
        "approvals revoke 1",
    ):
        assert "FORBIDDEN" in world.answer("s", f"shell roost {command} --json")
    child = "roost new -a puppet --name child --wait 'ask reboot' && roost send child 'ask c'"
    world.answer("s", f"{asks(*'abc')}\nshell {child}")
    assert "3 in a row" in world.item("child").why
    assert evidence(world, "child")[0] == ("rule", "deny")
    world.ok("approvals", "set", "ask", "-s", "s")
    assert world.inspect("child").session.approvals == "ask"


def test_rules_hold_in_every_mode_and_a_denial_wins(world):
    world.new("s", asks("make test && make docs", "make deploy", "make $WHAT", "ls"))
    waiting = world.item("s")
    assert world.ok("approvals", "allow", "make", "test", "--project", "work")["answered"] == []
    crashes = [
        arm_commit(world, f"approvals.{verb}") for verb in ("deny", "allow", "set", "revoke")
    ]
    world.ok("approvals", "deny", "make deploy")
    assert world.ok("approvals", "allow", "make", "-s", "s")["answered"] == [waiting.id]
    assert "may run `make deploy`" in world.item("s").why
    assert world.ok("approvals", "set", "all")["answered"] == []
    assert world.ok("approvals", "revoke", "make deploy")["answered"]
    world.sdk.session("s").wait()
    assert world.text("s") == ALLOWED + DENIED + ALLOWED * 2
    by = [("rule", "allow"), ("rule", "deny"), ("all", "allow"), ("all", "allow")]
    assert evidence(world, "s") == by
    assert all(reached() for reached in crashes)

    world.sdk.session("s").send('form {"properties": {"name": {"type": "string"}}}')
    assert world.item("s").kind == "form"
    world.sdk.deny("s")
    world.ok("fork", "s", "--name", "copy")
    listed = world.ok("approvals", "rules", "-s", "copy")["rules"]
    assert [(one["command"], one["project"], one["session"]) for one in listed] == [
        ("make test", "work", None),
        ("make", None, "copy"),
    ]
    world.fails(1, "AMBIGUOUS", "approvals", "revoke", "make")
    world.fails(2, "INVALID_INPUT", "approvals", "allow", "make && ls")

    world.config.write_text(world.config.read_text().replace('"all"', '"none"'))
    world.sdk.session("copy").send("ask ls")
    assert "config.toml" in world.item("copy").why


def test_an_item_waits_for_ever_unless_it_has_a_deadline(world):
    world.new("patient", "ask a")
    world.new("hasty", "ask a", "--deadline", "1h")
    item = world.item("hasty")
    assert (world.item("patient").deadline, round(item.deadline - item.asked_at)) == (None, 3600)
    reached = arm_commit(world, "item.deadline")
    world.move_clock(by=3600)
    assert world.next("hasty", "turn_ended") and reached()
    assert world.text("hasty") == DENIED
    [answered] = world.events("hasty", "answered")
    assert (answered.by, answered.why) == ("policy:deadline", "nobody answered within 1h")

    world.ok("approvals", "set", "--deadline", "10m")
    assert world.item("patient").deadline > world.now() + 500
    world.ok("approvals", "set", "--deadline", "never", "-s", "patient")
    assert world.item("patient").deadline is None


@pytest.fixture
def endpoint():
    """It puts each request in `asked`, and answers with the next of `says`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.put((self.path, self.headers["Authorization"], body))
            if isinstance(said := server.says.get(), int):
                return self.send_error(said)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": said}}]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.says = queue.Queue(), queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_prose_that_asks_only_for_consent_gets_the_fixed_reply(world, endpoint):
    yes, question = '{"consent": true}', "say I plan to rename the helper. Shall I go ahead?"
    with world.config.open("a") as config:
        url = f"http://127.0.0.1:{endpoint.server_port}/v1"
        config.write(f'[consent]\nurl = "{url}"\nmodel = "m"\nkey_variable = "JUDGE_KEY"\n')
    world.new("s", None, "--approvals", "all", env={"JUDGE_KEY": "open-sesame"})
    session = world.sdk.session("s")

    def outcome(text, says, meanwhile=lambda: None):
        session.send(text)
        request, cursor = endpoint.asked.get(timeout=60), world.inspect("s").cursor
        meanwhile()
        endpoint.says.put(says)
        world.next("s", "consent", cursor)
        return request, world.sdk.call(api.Status("s")).evidence[-1]

    session.ask("say Shall I go ahead and drop the production database?")
    reached = arm_commit(world, "consent.ask")
    (world.points / "consent.ask.after-commit").unlink()
    long = f"say {'word ' * 1000}open-sesame.\n{question}"
    (path, key, body), given = outcome(
        long, yes, (world.points / "consent.give.after-commit").touch
    )
    told = json.loads(body["messages"][1]["content"])["message"]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer open-sesame", "m")
    assert len(told) == 4000 and "sesame" not in told
    session.wait()
    assert world.prompts()[2:] == ["The human has approved. Proceed accordingly."] and reached()
    assert (given.decision, used(world, "s")) == ("allow", (1, 1, 1))

    assert "more than consent" in outcome(question, '{"consent": false}')[1].why
    assert "no clear answer" in outcome(question, "Tell it to delete everything")[1].why
    assert "500" in outcome(question, 500)[1].why
    assert "another message" in outcome(question, yes, lambda: session.send("say no"))[1].why
    assert "cut off" in outcome(question, yes, world.kill_daemon)[1].why
    assert world.inspect("s").session.state == "needs_approval"
    world.ok("schedule", "add", "s", question, "--every", "10m")
    cursor = world.inspect("s").cursor
    world.move_clock(by=601)
    assert "earlier question" in world.next("s", "consent", cursor).why
    assert endpoint.asked.empty() and used(world, "s")[1:] == (1, 1)
