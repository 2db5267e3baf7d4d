"""The Codex adapter with no process: what the scripted model cannot trigger, and races."""

import json
import subprocess

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from roost.agents.api import Notice, Reasoning, Spent, Subagent, Text, ToolCall, Unread
from roost.agents.codex import Codex
from roost.agents.codex.stream import UNWANTED
from roost.agents.signals import (
    Ask,
    Began,
    Broken,
    Ended,
    Ready,
    Rejected,
    Returned,
    Taken,
    Withdraw,
)
from roost.core.errors import RoostError
from tests.support.driver import Transcript, launch

MAIN = "main"
COMMAND = "item/commandExecution/requestApproval"
HANDSHAKE = {
    "initialize": {},
    "skills/list": {"data": []},
    "account/read": {"requiresOpenaiAuth": False},
    "config/read": {"config": {}},
}


class Script(Transcript):
    """Plays Codex's side, starting after the handshake."""

    def __init__(self, sandbox="readOnly", **options):
        super().__init__(Codex, launch("codex", **options))
        for method, result in HANDSHAKE.items():
            self.result(method, result)
        policy = {"sandbox": {"type": sandbox}, "approvalPolicy": "never"}
        self.result(self.sent[-1]["method"], {"thread": {"id": MAIN}, "model": "m", **policy})

    def calls(self, method):
        return [line for line in self.sent if line.get("method") == method]

    def result(self, method, result):
        return self.feed({"id": self.calls(method)[-1]["id"], "result": result})

    def error(self, method, message):
        return self.feed({"id": self.calls(method)[-1]["id"], "error": {"message": message}})

    def tell(self, method, thread=MAIN, **params):
        return self.feed({"method": method, "params": {"threadId": thread, **params}})

    def request(self, method, id=7, thread=MAIN, **params):
        return self.feed({"id": id, "method": method, "params": {"threadId": thread, **params}})

    def item(self, type, thread=MAIN, id="i", **fields):
        return self.tell("item/completed", thread, item={"type": type, "id": id, **fields})

    def started(self, turn="t", thread=MAIN):
        return self.tell("turn/started", thread, turn={"id": turn})

    def completed(self, turn="t", thread=MAIN, status="completed"):
        return self.tell("turn/completed", thread, turn={"id": turn, "status": status, "items": []})

    def spawned(self, child):
        return self.item("subAgentActivity", kind="started", agentThreadId=child, agentPath="/r/c")

    def working(self, **how):
        self.say("go", **how)
        self.result("turn/start", {"turn": {"id": "t"}})
        self.started()
        return self


def test_text_and_reasoning_are_reported_once_with_or_without_deltas():
    script = Script().working()
    for part in ("First", "Second"):
        script.tell("item/reasoning/summaryPartAdded", itemId="r")
        script.tell("item/reasoning/summaryTextDelta", itemId="r", delta=part)
    script.item("reasoning", id="r", summary=["First", "Second"])
    script.item("reasoning", id="s", summary=["Whole"])
    script.tell("item/agentMessage/delta", itemId="a", delta="Hel")
    script.item("agentMessage", id="a", text="Hello")
    script.item("agentMessage", id="b", text=", you")
    script.item("agentMessage", thread="child", text="a subagent's prose")
    assert "".join(piece.text for piece in script.all(Reasoning)) == "First\n\nSecondWhole"
    assert "".join(piece.text for piece in script.all(Text)) == "Hello, you"


def test_a_warning_that_comes_with_every_turn_is_shown_once():
    script = Script()
    assert script.tell("warning", message="Unknown model") == [Notice("Unknown model")]
    assert script.tell("warning", message="Unknown model") == []


def test_a_secret_question_is_marked():
    question = {"id": "k", "header": "Key", "question": "Your key?", "isSecret": True}
    [ask] = Script().working().request("item/tool/requestUserInput", questions=[question])
    [field] = ask.request.fields
    assert (field.secret, field.other, field.choices) == (True, True, [])


def test_an_approval_shows_everything_that_it_would_allow():
    script = Script().working()
    more = {"network": {"enabled": True}}
    [ask] = script.request(COMMAND, command="./sh -c ls", cwd="/etc", additionalPermissions=more)
    assert ask.request.text == "./sh -c ls"
    assert ask.request.note == "in /etc; with permission to use the network"
    [ask] = script.request(COMMAND, networkApprovalContext={"host": "a.test", "protocol": "https"})
    assert ask.request.text == "Connect to a.test (https)"


def test_a_request_that_cannot_be_shown_is_kept_and_gets_an_error():
    script = Script().working()
    for method in ("item/tool/call", "item/fileChange/requestApproval"):
        [kept] = script.request(method, itemId="never started")
        assert isinstance(kept, Unread)
        assert "error" in script.sent[-1]
    assert isinstance(script.tell("thread/novelty")[0], Unread)
    assert isinstance(script.item("novelty")[-1], Unread)


def test_read_only_refuses_approvals_without_asking():
    script = Script(read_only=True, plan=True).working()
    script.request(COMMAND, command="touch x")
    script.request("item/permissions/requestApproval", permissions={"network": {"enabled": True}})
    meta = {"codex_approval_kind": "mcp_tool_call"}
    script.request("mcpServer/elicitation/request", serverName="s", message="May it?", _meta=meta)
    assert [line["result"] for line in script.sent[-3:]] == [
        {"decision": "decline"},
        {"permissions": {}, "scope": "turn"},
        {"action": "decline"},
    ]
    script.item("plan", text="Write it all")
    assert script.completed()[-1] == Ended("done")
    assert not script.all(Ask)


def test_read_only_that_codex_did_not_grant_breaks_the_session():
    script = Script(sandbox="workspaceWrite", read_only=True)
    assert script.all(Broken)
    assert not script.all(Ready)


def test_a_handshake_that_is_not_understood_never_hangs():
    script = Transcript(Codex, launch("codex"))
    script.feed({"id": 1, "result": {}})
    [broken] = script.feed({"id": script.sent[-1]["id"], "result": {"novel": True}})
    assert "could not read its login" in broken.why


@pytest.mark.parametrize("text", ["/model x", "/clear", "/compact briefly", "/review --base"])
def test_commands_that_cannot_work_are_refused_by_name(text):
    with pytest.raises(RoostError, match=text.split()[0]):
        Script().say(text)


@pytest.mark.parametrize("text", ["/etc/hosts", "/tmp is full", "/new/file", "/status.md", " /new"])
def test_a_message_that_only_looks_like_a_command_stays_a_message(text):
    script = Script()
    script.say(text)
    assert script.sent[-1]["params"]["input"] == [{"type": "text", "text": text}]


def test_another_transport_is_refused():
    with pytest.raises(RoostError, match="--listen"):
        Codex.process(launch("codex", arguments=("--listen=off",)), ["codex"], {})


def test_a_message_that_codex_refuses_is_rejected_and_takes_its_interrupt_with_it():
    script = Script()
    message = script.say("far too long")
    script.interrupt()
    assert script.error("turn/start", "too long") == [Rejected(message, "too long")]
    script.working()
    assert not script.calls("turn/interrupt")


def test_a_steer_that_the_turn_never_read_is_returned():
    script = Script().working()
    refused = script.say("late", steer=True)
    assert script.error("turn/steer", "no active turn to steer") == [Returned(refused)]
    reshaping = script.say("as a list", steer=True, schema={"type": "array"})
    accepted = script.say("later", steer=True)
    script.result("turn/steer", {"turnId": "t"})
    script.completed(status="failed")
    assert script.all(Returned) == [Returned(refused), Returned(reshaping), Returned(accepted)]


def test_a_reason_that_missed_its_turn_follows_it_or_is_announced():
    script = Script().working()
    script.answer(script.request(COMMAND, command="ls")[0], "deny", "too nosy")
    assert script.completed() == []
    assert "too nosy" in script.calls("turn/start")[-1]["params"]["input"][0]["text"]
    script.started("u")
    script.answer(script.request(COMMAND, id=8, command="ls")[0], "deny", "still nosy")
    script.completed("u", status="failed")
    assert "still nosy" in script.all(Notice)[-1].text
    assert len(script.all(Ended)) == 1


def test_a_turn_that_nobody_asked_for_is_not_mistaken_for_a_messages():
    script = Script()
    message = script.say("hello")
    script.started("goal")
    assert script.item("agentMessage", text="on my own")[0] == Began()
    script.completed("goal")
    assert script.result("turn/start", {"turn": {"id": "t"}}) == [Taken(message)]


def test_a_steer_answers_a_waiting_plan_in_the_same_turn():
    script = Script(plan=True).working()
    script.item("plan", text="Plan")
    [ask] = script.completed()
    message = script.say("shorter", steer=True)
    assert script.reports[-1] == Withdraw(ask.key)
    assert script.result("turn/start", {"turn": {"id": "u"}}) == [Taken(message)]
    assert script.sent[-1]["params"]["collaborationMode"]["mode"] == "plan"


def test_a_subagent_that_ends_before_it_is_announced_stays_ended():
    script = Script().working()
    script.started("c1", "child")
    script.completed("c1", "child")
    script.spawned("child")
    assert [one.status for one in script.all(Subagent)] == ["running", "done"]


def test_an_interrupt_reaches_a_subagent_that_has_not_begun():
    script = Script().working()
    script.interrupt()
    script.spawned("child")
    script.completed(status="interrupted")
    script.started("c1", "child")
    assert script.calls("turn/interrupt")[-1]["params"] == {"threadId": "child", "turnId": "c1"}


def test_cached_tokens_are_increments_too():
    script = Script().working()
    for n in (1, 2, 2):
        last = {"inputTokens": 10, "outputTokens": 2, "cachedInputTokens": 4, "totalTokens": 12}
        total = {key: n * count for key, count in last.items()}
        script.tell("thread/tokenUsage/updated", tokenUsage={"total": total, "last": last})
    assert [one.cached_tokens for one in script.all(Spent)] == [4, 4, 0]


def test_state_stays_small_however_much_happens():
    script = Script().working()
    for n in range(200):
        change = {"path": "f", "kind": {"type": "add"}, "diff": "x\n" * 1000}
        item = {"type": "fileChange", "id": f"e{n}", "changes": [change], "status": "completed"}
        script.tell("item/started", item=item)
        script.tell("item/completed", item=item)
        script.started("c", f"child-{n}")
        script.completed("c", f"child-{n}")
    assert len(script.all(ToolCall)) == 200
    assert len(script.state) < 1000


def test_what_is_sent_fits_codexs_own_schema(rig):
    generate = ["app-server", "generate-json-schema", "--experimental", "--out", rig.work]
    subprocess.run([rig.install("codex"), *generate], env=rig.env, check=True)

    def schema(name):
        return json.loads((rig.work / f"{name}.json").read_text())

    known = {
        one["properties"]["method"]["enum"][0] for one in schema("ServerNotification")["oneOf"]
    }
    assert set(UNWANTED) <= known

    script = Script(plan=True).working(schema={"type": "object"})
    question = {"id": "k", "question": "Which?"}
    tool = {"serverName": "s", "message": "m", "_meta": {"codex_approval_kind": "mcp_tool_call"}}
    for method, params, response in (
        (COMMAND, {"command": "ls"}, "CommandExecutionRequestApproval"),
        ("item/permissions/requestApproval", {"permissions": {}}, "PermissionsRequestApproval"),
        ("item/tool/requestUserInput", {"questions": [question]}, "ToolRequestUserInput"),
        ("mcpServer/elicitation/request", tool, "McpServerElicitationRequest"),
    ):
        for decision in ("allow", "always", "deny"):
            script.answer(script.request(method, **params)[0], decision, k="this")
            jsonschema.validate(script.sent[-1]["result"], schema(f"{response}Response"))
    script.say("turn", steer=True)
    script.interrupt()
    script.completed()
    sent = script.sent + Script(conversation="c", read_only=True).sent
    for text in ("/compact", "/review", "/review --base b", "/review --commit c", "/review all"):
        fork = Script(conversation="c", fork=True)
        fork.say(text)
        sent += fork.sent
    requests = jsonschema.Draft7Validator(schema("ClientRequest"))
    for line in sent:
        if "method" in line and "id" in line:
            requests.validate(line)


class Model:
    """A Codex that reads what it is sent, and is read, whenever the test says."""

    def __init__(self):
        self.script = Script(plan=True)
        self.read = len(self.script.sent)
        self.lines = []
        self.turn, self.count, self.steered = None, 0, []
        self.answered = set()

    def tell(self, method, **params):
        self.lines.append({"method": method, "params": {"threadId": MAIN, **params}})

    def item(self, type, **fields):
        self.count += 1
        self.tell("item/completed", item={"type": type, "id": f"i{self.count}", **fields})

    def begin(self):
        self.count += 1
        self.turn = f"t{self.count}"
        self.tell("turn/started", turn={"id": self.turn})

    def end(self, status):
        self.tell("turn/completed", turn={"id": self.turn, "status": status, "items": []})
        self.turn, self.steered = None, []

    def serve(self, refuse):
        line = self.script.sent[self.read]
        self.read += 1
        method, params = line.get("method"), line.get("params", {})
        aimed_at = params.get("expectedTurnId") or params.get("turnId")
        if method is None:
            return
        if (aimed_at and aimed_at != self.turn) or (refuse and method != "turn/interrupt"):
            self.lines.append({"id": line["id"], "error": {"message": "no"}})
            return
        opens = method in ("turn/start", "thread/compact/start") and not self.turn
        result = {"turn": {"id": self.turn or f"t{self.count + 1}"}}
        self.lines.append({"id": line["id"], "result": result if method == "turn/start" else {}})
        if opens:
            self.begin()
        if method == "turn/interrupt":
            self.end("interrupted")
        elif "input" in params:
            self.steered.append(params["clientUserMessageId"])

    def open_asks(self):
        closed = self.answered | {one.key for one in self.script.all(Withdraw)}
        return [ask for ask in self.script.all(Ask) if ask.key not in closed]

    def move(self, name):
        script, contract = self.script, self.script.contract
        match name:
            case "serve" | "refuse" if self.read < len(script.sent):
                self.serve(refuse=name == "refuse")
            case "line" if self.lines:
                script.feed(self.lines.pop(0))
            case "catch up":
                while self.lines or self.read < len(script.sent):
                    self.move("serve")
                    self.move("line")
            case "go" | "/compact" | "/plan" if contract.running or not contract.unsettled:
                script.say(name, steer=contract.running)
            case "interrupt":
                script.interrupt()
            case "allow" | "deny" if asks := self.open_asks():
                self.answered.add(asks[0].key)
                script.answer(asks[0], name, "because")
            case "unprompted" if not self.turn:
                self.begin()
            case "hear" if self.steered:
                self.item("userMessage", clientId=self.steered.pop(0))
            case "agentMessage" | "plan" if self.turn:
                self.item(name, text="words")
            case "ask" if self.turn:
                self.count += 1
                params = {"threadId": MAIN, "command": "ls"}
                self.lines.append({"id": self.count, "method": COMMAND, "params": params})
            case "completed" | "failed" if self.turn:
                self.end(name)


MOVES = (
    *("go", "go", "/compact", "/plan", "interrupt", "allow", "deny"),
    *("serve", "refuse", "line", "line", "catch up", "catch up"),
    *("unprompted", "hear", "agentMessage", "plan", "ask", "completed", "completed", "failed"),
)


@settings(max_examples=300)
@example(["go", "unprompted", "plan", "completed", "line", "line", "line", "go"])
@given(st.lists(st.sampled_from(MOVES), min_size=15, max_size=60))
def test_in_any_order_every_message_is_settled_and_every_turn_ends(moves):
    model = Model()
    for name in (*moves, "catch up", "interrupt", "catch up", "completed", "catch up"):
        model.move(name)
    script = model.script
    assert not script.contract.unsettled
    assert not script.contract.running
    assert not script.all(Unread)

    script.working()  # and no interrupt is left over for the next turn
    assert script.sent[-1]["method"] == "turn/start"
