"""The ACP adapter on transcripts: what other agents say, and orders that are hard to provoke."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.agents.acp import Acp
from roost.agents.adapter import Message
from roost.agents.api import Notice, Reasoning, Spent, Subagent, Text, ToolCall, ToolResult, Unread
from roost.agents.signals import (
    Ask,
    Broken,
    Carry,
    Ended,
    Ready,
    Returned,
    Saved,
    Taken,
    Withdraw,
)
from roost.core.errors import RoostError
from tests.support.driver import Transcript, launch

OPTIONS = [
    {"optionId": "forever", "kind": "allow_always", "name": "Always, in my settings"},
    {"optionId": "yes", "kind": "allow_once", "name": "Yes"},
    {"optionId": "no", "kind": "reject_once", "name": "No"},
]
RESUMES = {"loadSession": True, "sessionCapabilities": {"resume": {}}}


class Peer(Transcript):
    """The adapter, with the test speaking for the agent. It has answered `initialize`."""

    def __init__(self, agent="mine", offers=None, carried=None, **how):
        plan = launch(agent, **how)
        plan.carried = carried or {}
        self.answered = set()
        super().__init__(Acp, plan)
        if agent == "opencode":
            self.feed({"method": "_roost/loaded"})
        self.result(protocolVersion=1, agentCapabilities=offers or {})

    def open_calls(self):
        calls = [line for line in self.sent if {"id", "method"} <= line.keys()]
        return [call for call in calls if call["id"] not in self.answered]

    def respond(self, **response):
        self.answered.add(id := self.open_calls()[0]["id"])
        return self.feed({"id": id, **response})

    def result(self, **result):
        return self.respond(result=result)

    def update(self, name, **fields):
        params = {"sessionId": "s", "update": {"sessionUpdate": name, **fields}}
        return self.feed({"method": "session/update", "params": params})

    def chunk(self, text, name="agent_message_chunk", **fields):
        return self.update(name, content={"type": "text", "text": text}, **fields)

    def permission(self, id, options=OPTIONS, **call):
        params = {"sessionId": "s", "toolCall": {"toolCallId": "c", **call}, "options": options}
        return self.feed({"id": id, "method": "session/request_permission", "params": params})

    def chosen(self):
        outcome = self.sent[-1]["result"]["outcome"]
        return outcome.get("optionId", outcome["outcome"])


def working(agent="mine", **how):
    peer = Peer(agent, **how)
    peer.result(sessionId="s")
    peer.say("Go")
    return peer


def test_a_minimal_agent_is_enough():
    peer = Peer()
    assert peer.result(sessionId="s") == [Ready()]
    message = peer.say("Go")
    assert peer.chunk("Look", "agent_thought_chunk")[:2] == [Taken(message), Saved("s")]
    peer.chunk("First ")
    peer.update("tool_call", toolCallId="c", title="Read it", status="completed", rawOutput="x")
    peer.chunk("the ")
    peer.chunk("answer")
    assert peer.result(stopReason="end_turn") == [Ended("done")]
    first, second, third = (piece.message for piece in peer.all(Text))
    assert first != second == third
    assert [piece.text for piece in peer.all(Reasoning)] == ["Look"]
    assert peer.all(ToolResult) == [ToolResult("c", "x")]

    silent = peer.say("Again")
    assert peer.respond(result=None) == [Taken(silent), Ended("done")]
    assert peer.chunk("By the way") == [Notice("By the way")]


@pytest.mark.parametrize(
    ("how", "named"),
    [
        ({"conversation": "s"}, "resuming"),
        ({"conversation": "s", "fork": True, "offers": RESUMES}, "forking"),
        ({"model": "big"}, "choosing a model"),
        ({"effort": "high"}, "choosing an effort"),
        ({"plan": True}, "plan mode"),
    ],
)
def test_what_the_handshake_does_not_offer_is_refused_by_name(how, named):
    peer = Peer(**how)
    if peer.open_calls():
        peer.result(sessionId="s")
    [broken] = peer.all(Broken)
    assert f"mine does not support {named}" in broken.why


def test_what_is_known_to_be_impossible_is_refused_before_anything_starts():
    for agent, options, named in [
        ("gemini", {"read_only": True}, "read-only"),
        ("mine", {"read_only": True}, "read-only"),
        ("opencode", {"schema": {}}, "schema"),
        ("demo", {"model": "big"}, "model"),
    ]:
        with pytest.raises(RoostError, match=named):
            Acp.process(launch(agent, **options), [agent], {})
    with pytest.raises(RoostError, match="qwen does not support steering"):
        Acp.check(launch("qwen"), Message("m", "Left", steer=True))
    with pytest.raises(RoostError, match="schema"):
        Acp.check(launch("opencode"), Message("m", "Count", schema={}))


def test_a_launch_asks_and_keeps_what_the_user_gave():
    plan = launch("qwen", model="--yolo", arguments=("--debug",))
    argv = Acp.process(plan, ["qwen", "--acp"], {}).argv
    assert argv == ["qwen", "--acp", "--debug", "--approval-mode=default", "--model=--yolo"]
    inline = {"OPENCODE_CONFIG_CONTENT": '{"plugin": ["theirs"], "model": "a/b"}'}
    environment = Acp.process(launch("opencode"), ["opencode"], inline).environment
    config = json.loads(environment["OPENCODE_CONFIG_CONTENT"])
    assert (config["model"], config["plugin"][0], len(config["plugin"])) == ("a/b", "theirs", 2)


def test_settings_go_through_config_options_or_else_models_and_modes():
    models = {"currentModelId": "a", "availableModels": [{"modelId": "a"}, {"modelId": "b"}]}
    modes = {"currentModeId": "code", "availableModes": [{"id": "code"}, {"id": "plan"}]}
    groups = [{"group": "all", "options": [{"value": "high"}]}]
    effort = {"id": "think", "category": "thought_level", "options": groups}
    peer = Peer(model="b", effort="high", plan=True)
    peer.result(sessionId="s", models=models, modes=modes, configOptions=[effort])
    for _ in range(3):
        assert not peer.all(Ready)
        peer.result()
    assert [(line["method"], line["params"]) for line in peer.sent[2:]] == [
        ("session/set_model", {"sessionId": "s", "modelId": "b"}),
        ("session/set_config_option", {"sessionId": "s", "configId": "think", "value": "high"}),
        ("session/set_mode", {"sessionId": "s", "modeId": "plan"}),
    ]
    assert peer.all(Ready) == [Ready("b")]
    assert Peer(model="c").result(sessionId="s", models=models) == [
        Broken("mine has no model 'c'; it offers a, b")
    ]


@pytest.mark.parametrize("history", [True, False])
def test_qwen_resumes_by_loading_and_never_starts_blank(history):
    peer = Peer("qwen", RESUMES, conversation="s")
    peer.respond(error={"code": -32601, "message": "Method not found"})
    assert peer.sent[-1]["method"] == "session/load"
    if history:
        assert peer.chunk("Old words") == []
    assert isinstance(peer.result()[-1], Ready if history else Broken)


def test_a_logged_out_agent_is_broken_whenever_it_says_so():
    error = {"code": -32000, "message": "Authentication required"}
    broken = Broken("mine is not logged in: Authentication required")
    assert Peer().respond(error=error) == [broken]
    peer = working()
    assert peer.respond(error=error)[1:] == [Ended("failed", error=error["message"]), broken]
    assert not peer.all(Saved)


def test_a_turn_that_fails_says_why():
    error = {"code": -32603, "message": "Internal error", "data": {"details": "429"}}
    assert working().respond(error=error)[-1] == Ended("failed", error="Internal error: 429")
    assert "output tokens" in working().result(stopReason="max_tokens")[-1].error


def test_an_approval_shows_what_only_the_earlier_call_said():
    peer = working()
    peer.update("tool_call", toolCallId="c", title="Clean", kind="execute")
    peer.update("tool_call_update", toolCallId="c", rawInput={"command": "rm -r build"})
    [ask] = peer.permission(1)
    assert (ask.request.format, ask.request.text) == ("command", "rm -r build")
    peer.answer(ask, "deny", "Not now")
    assert peer.chosen() == "no"
    assert "not given your reason" in peer.all(Notice)[0].text

    edit = {"type": "diff", "path": "/f", "oldText": "a\n", "newText": "b\n"}
    call, ask = peer.permission(2, toolCallId="d", kind="edit", content=[edit])
    assert call.diff == ask.request.text == "--- /f\n+++ /f\n@@ -1,1 +1,1 @@\n-a\n+b\n"
    assert ask.request.paths == ["/f"]


def test_always_is_kept_by_the_adapter_and_covers_only_that_command():
    peer = working()
    peer.answer(peer.permission(1, kind="execute", title="make")[-1], "always")
    assert peer.chosen() == "yes"
    peer.permission(2, toolCallId="d", kind="execute", title="make")
    assert (peer.sent[-1]["id"], peer.chosen(), len(peer.all(Ask))) == (2, "yes", 1)
    assert isinstance(peer.permission(3, toolCallId="e", kind="execute", title="make x")[-1], Ask)


def test_a_request_that_no_longer_matters_leaves_the_inbox_and_gets_its_response():
    peer = working()
    ask = peer.permission(1)[-1]
    assert peer.feed({"method": "$/cancel_request", "params": {"requestId": 1}}) == [
        Withdraw(ask.key)
    ]
    ask = peer.permission("1")[-1]
    assert Withdraw(ask.key) in peer.update("tool_call_update", toolCallId="c", status="failed")
    assert peer.permission(3) == []
    assert [line["id"] for line in peer.sent[-3:]] == [1, "1", 3]
    assert peer.chosen() == "cancelled"


def test_the_unknown_is_kept_raw_and_a_request_is_still_refused():
    peer = working()
    for method in ("fs/read_text_file", "terminal/create", "session/request_permission"):
        assert isinstance(peer.feed({"id": 7, "method": method})[-1], Unread)
    assert [line["error"]["code"] for line in peer.sent[-3:]] == [-32601, -32601, -32602]
    assert isinstance(peer.update("weather")[0], Unread)
    assert peer.result(stopReason="end_turn") == [Ended("done")]


def test_a_missed_cancellation_is_repeated_and_a_steer_waits_behind_it():
    peer = working("opencode")
    peer.interrupt()
    peer.chunk("Still going")
    assert [line["method"] for line in peer.sent[-2:]] == ["session/cancel"] * 2
    sent = len(peer.sent)
    peer.update("usage_update", used=1, size=100)  # with which it ends a turn
    assert len(peer.sent) == sent
    steer = peer.say("Left", steer=True)
    assert peer.reports[-1] == Returned(steer)
    assert peer.result(stopReason="end_turn") == [Ended("interrupted")]


def test_a_subagents_words_are_not_the_agents():
    peer = working("qwen")
    peer.update("tool_call", toolCallId="c", title="Go", rawInput={"subagent_type": "any"})
    assert peer.chunk("Inner", _meta={"parentToolCallId": "c"}) == []
    peer.result(stopReason="end_turn")
    assert [each.status for each in peer.all(Subagent)] == ["running", "failed"]


def test_cost_is_counted_once_across_launches():
    peer = Peer(offers=RESUMES, conversation="s", carried={"cost": 1.0})
    peer.result()
    for amount in (3.0, 3.0, 0.5):
        peer.update("usage_update", used=5, size=10, cost={"amount": amount, "currency": "USD"})
    assert [spent.cost for spent in peer.all(Spent)] == [2.0, 0, 0.5]
    assert peer.all(Carry)[-1] == Carry({"cost": 0.5})


@pytest.mark.parametrize(("given", "written"), [(100, 10), (40, 10), (40, 7), (100, 7)])
def test_cached_and_thought_tokens_count_once_however_they_are_reported(given, written):
    usage = {"inputTokens": given, "outputTokens": written, "totalTokens": 110}
    peer = working()
    peer.result(stopReason="end_turn", usage=usage | {"cachedReadTokens": 60, "thoughtTokens": 3})
    assert peer.all(Spent) == [Spent(100, 10, 60)]


def test_geminis_own_ways_are_understood():
    peer = working("gemini")
    peer.chunk("[MODE_UPDATE] default")
    quota = {"token_count": {"input_tokens": 8, "output_tokens": 2}}
    assert peer.result(stopReason="end_turn", _meta={"quota": quota})[0] == Spent(8, 2)
    assert not peer.all(Text)


MOVES = ("say", "interrupt", "allow", "deny", "chunk", "call", "result", "ask", "taken")
ENDINGS = {
    "done": {"result": {"stopReason": "end_turn"}},
    "cancelled": {"result": {"stopReason": "cancelled"}},
    "error": {"error": {"code": -32603, "message": "Broke"}},
}


@given(
    st.sampled_from(["mine", "opencode"]),
    st.lists(st.tuples(st.sampled_from([*MOVES, *ENDINGS]), st.sampled_from("ab")), max_size=40),
)
def test_in_any_order_everything_is_settled_answered_and_ended(agent, moves):
    peer = working(agent)
    asked = []
    for move, call in moves:
        if move == "say" and peer.contract.running and agent == "opencode":
            peer.say("Left", steer=True)
        elif move == "say" and not (peer.contract.running or peer.contract.unsettled):
            peer.say("Go")
        elif move == "interrupt":
            peer.interrupt()
        elif move in ("allow", "deny") and peer.all(Ask):
            peer.answer(peer.all(Ask)[-1], move, "Because")
        elif move == "chunk":
            peer.chunk("Word")
        elif move == "call":
            peer.update("tool_call", toolCallId=call, title="Go", rawInput={"subagent_type": "x"})
        elif move == "result":
            peer.update("tool_call_update", toolCallId=call, status="completed")
        elif move == "ask":
            asked.append(len(asked))
            peer.permission(asked[-1], toolCallId=call)
        elif move == "taken" and agent == "opencode":
            peer.feed({"method": "_roost/taken"})
        elif move in ENDINGS and peer.open_calls():
            peer.respond(**ENDINGS[move])
    while peer.open_calls():
        peer.respond(**ENDINGS["done"])

    assert not (peer.contract.running or peer.contract.unsettled or peer.all(Unread))
    assert sorted(line["id"] for line in peer.sent if "result" in line) == asked
    assert len(peer.all(ToolCall)) == len(peer.all(ToolResult))
    assert 2 * sum(each.status == "running" for each in peer.all(Subagent)) == len(
        peer.all(Subagent)
    )
