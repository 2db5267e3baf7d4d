"""The Claude Code adapter against written lines: what the scripted model cannot bring about."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.agents.adapter import Message
from roost.agents.api import (
    Notice,
    Plan,
    PlanStep,
    Reasoning,
    Spent,
    Subagent,
    Text,
    ToolCall,
    Unread,
)
from roost.agents.claude import Claude, tools
from roost.agents.signals import Ask, Began, Carry, Ended, Ready, Rejected, Taken
from roost.core.errors import RoostError
from tests.support.driver import Transcript, launch


def ready(plan=None, **options):
    claude = Transcript(Claude, plan or launch("claude", **options))
    response = {"subtype": "success", "request_id": claude.sent[0]["request_id"], "response": {}}
    assert Ready() in claude.feed({"type": "control_response", "response": response})
    return claude


def working(**options):
    claude = ready(**options)
    claude.feed(lifecycle(claude.say("go"), "started"))
    return claude


def lifecycle(message, state):
    return {"type": "command_lifecycle", "command_uuid": message, "state": state}


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


def result(**fields):
    return {"type": "result", "subtype": "success", "session_id": "c", **fields}


def assistant(id, *blocks):
    return {"type": "assistant", "message": {"id": id, "content": blocks}}


def stream(type, **fields):
    return {"type": "stream_event", "event": {"type": type, **fields}}


def request(subtype, **fields):
    return {"type": "control_request", "request_id": "r", "request": {"subtype": subtype, **fields}}


def task_started(id):
    return system("task_started", task_id=id, task_type="local_agent", is_backgrounded=True)


def task_ended(id, status="completed"):
    return system("task_notification", task_id=id, status=status)


IDLE = system("session_state_changed", state="idle")
REQUESTING = system("status", status="requesting")


@pytest.mark.parametrize(
    ("history", "total"),
    [
        ([1.0, 3.0, "kill", 0.5], 3.5),
        ([3.0, "exit", 3.5], 3.5),
        ([1.0, "exit", 3.0, "kill", 1.5], 3.5),
        ([1.0, "exit", 3.0, "kill", 0.5], 3.5),
        ([3.0, "exit", "kill", 3.5], 3.5),
        ([1.0, "kill", "exit", 2.5], 3.5),
    ],
)
def test_running_totals_alone_still_add_up(history, total):
    claude, spent = ready(), 0.0
    for event in history:
        if isinstance(event, float):
            claude.say("go")
            claude.feed(claude.sent[-1])
            reports = claude.feed(result(total_cost_usd=event, result="ok"))
            assert reports[-1] == Ended("done", "ok")
            spent += claude.all(Spent)[-1].cost
        else:
            facts = {"carried": claude.all(Carry)[-1].facts, "clean_exit": event == "exit"}
            claude = ready(msgspec.structs.replace(launch("claude", conversation="c"), **facts))
    assert spent == total


def test_cached_tokens_count_as_input():
    claude = working()
    usage = {"inputTokens": 1, "cacheReadInputTokens": 20, "cacheCreationInputTokens": 300}
    recent = {"m": usage | {"outputTokens": 4, "costUSD": 0.5}}
    claude.feed(result(total_cost_usd=9, model_usage_since_last_result=recent))
    assert claude.all(Spent) == [Spent(321, 4, 20, 0.5)]


def test_prose_is_reported_once_with_or_without_deltas():
    claude = working()
    claude.feed(stream("message_start", message={"id": "a"}))
    claude.feed(stream("content_block_delta", delta={"type": "thinking_delta", "thinking": "hm"}))
    claude.feed(stream("content_block_delta", delta={"type": "signature_delta", "signature": "x"}))
    claude.feed(assistant("a", {"type": "thinking", "thinking": "hm"}))
    claude.feed(assistant("a", {"type": "text", "text": "whole"}))
    claude.feed(assistant("b", {"type": "thinking", "thinking": "so"}))
    assert claude.all((Text, Reasoning, Unread)) == [
        Reasoning("hm", "a"),
        Text("whole", "a"),
        Reasoning("so", "b"),
    ]


def test_tool_calls_are_shown_whatever_their_arguments():
    claude = working()
    todos = {"todos": [{"content": "a", "status": "completed"}]}
    for name, arguments in (("TodoWrite", todos), ("Edit", {"file_path": 1}), ("Bash", "ls")):
        claude.feed(
            assistant("a", {"type": "tool_use", "id": "t", "name": name, "input": arguments})
        )
    assert len(claude.all(ToolCall)) == 3
    assert claude.all(Plan) == [Plan([PlanStep("a", "done")])]


def test_a_steer_that_crosses_the_result_stays_in_the_turn():
    claude = working()
    steer = claude.say("also", steer=True)
    claude.feed(result())
    claude.feed(IDLE)
    assert claude.feed(lifecycle(steer, "started")) == [Taken(steer)]
    assert not claude.all(Ended)
    assert claude.feed(result())[-1] == Ended("done")


def test_a_steer_that_is_refused_lets_the_turn_end():
    claude = working()
    steer = claude.say("also", steer=True)
    claude.feed(result())
    rejected, ended = claude.feed(lifecycle(steer, "refused"))
    assert (type(rejected), ended) == (Rejected, Ended("done"))


def test_an_error_after_an_interrupt_is_the_interrupt():
    claude = working()
    claude.interrupt()
    assert claude.feed(result(subtype="error_during_execution"))[-1] == Ended("interrupted")
    claude.feed(lifecycle(claude.say("go"), "started"))
    assert claude.feed(result(subtype="error_max_turns"))[-1].error == "error_max_turns"


def test_each_finished_subagent_waits_for_its_own_turn_or_for_idleness():
    claude = working()
    for line in (*map(task_started, "abc"), result()):
        claude.feed(line)
    assert not any(claude.feed(task_ended(id)) for id in "abc")
    assert claude.feed(REQUESTING) == [Began(), Subagent("a", "done")]
    notification = {"origin": {"kind": "task-notification"}, "message": {"content": "<id>c</id>"}}
    assert claude.feed({"type": "user", "isReplay": True, **notification}) == [
        Subagent("c", "done")
    ]
    claude.feed(result())
    assert claude.feed(IDLE) == [Subagent("b", "done")]


@pytest.mark.parametrize("line", [request("novel"), request("can_use_tool", tool_name="Bash")])
def test_a_request_that_is_not_understood_is_kept_and_refused(line):
    claude = working()
    assert [type(report) for report in claude.feed(line)] == [Unread]
    assert claude.sent[-1]["response"]["subtype"] == "error"


def test_unknown_lines_are_kept_and_known_ones_become_notices_or_nothing():
    claude = working()
    for line in ({"type": "novel"}, system("novel"), b"not json"):
        assert [type(report) for report in claude.feed(line)] == [Unread]
    assert claude.feed({"type": "keep_alive"}) == []
    assert claude.feed(system("informational", content="Mind.")) == [Notice("Mind.")]


def test_read_only_refuses_a_writing_tool_without_asking():
    claude = working(read_only=True)
    assert claude.feed(request("can_use_tool", tool_name="Novel", input={})) == []
    assert claude.sent[-1]["response"]["response"]["behavior"] == "deny"
    assert claude.feed(request("can_use_tool", tool_name="WebFetch", input={"url": "u"}))


def test_always_is_not_offered_where_claude_forbids_it():
    rule = {"type": "addRules", "behavior": "allow", "rules": [{"toolName": "T"}]}
    offer = {"tool_name": "T", "input": {}, "permission_suggestions": [rule]}
    [ask] = working().feed(request("can_use_tool", suppress_always_allow_rule=True, **offer))
    assert not ask.request.always


def test_several_questions_are_answered_together():
    claude = working()
    questions = [{"question": "Which?", "multiSelect": True}, {"question": "Why?"}]
    claude.feed(
        request("can_use_tool", tool_name="AskUserQuestion", input={"questions": questions})
    )
    claude.answer(claude.all(Ask)[0], "answer", q1=["a", "b"], q2="so")
    answers = claude.sent[-1]["response"]["response"]["updatedInput"]["answers"]
    assert answers == {"Which?": "a, b", "Why?": "so"}
    assert tools.summary({"questions": questions}) == "Which?"


@pytest.mark.parametrize(
    "options",
    [
        {"effort": "extreme"},
        {"schema": {"type": "array"}},
        {"arguments": ("--output-format=text",)},
        {"read_only": True, "plan": True},
        {"read_only": True, "arguments": ("--tools", "default")},
    ],
)
def test_what_claude_cannot_do_is_refused_before_it_starts(options):
    with pytest.raises(RoostError, match="Claude Code does not support"):
        Claude.process(launch("claude", **options), ["claude"], {})


def test_a_schema_for_one_message_is_refused():
    with pytest.raises(RoostError, match="a schema for one message"):
        Claude.check(launch("claude"), Message("id", "go", schema={"type": "object"}))


def test_a_value_that_starts_with_a_dash_is_not_a_flag():
    argv = Claude.process(launch("claude", conversation="-c", model="-x"), ["claude"], {}).argv
    assert {"--resume=-c", "--model=-x"} <= set(argv)


class Peer:
    """Claude's queue and runs. Each side reads the other's lines as late as it likes."""

    def __init__(self, claude):
        self.claude, self.heard = claude, len(claude.sent)
        self.lines, self.queue, self.tasks = [], [], []
        self.running, self.notifications, self.spawned = False, 0, 0

    def hear(self):
        if self.heard == len(self.claude.sent):
            return
        line, self.heard = self.claude.sent[self.heard], self.heard + 1
        if line["type"] == "user":
            self.queue.append(line["uuid"])
            return
        self.lines += [lifecycle(message, "cancelled") for message in self.queue]
        self.lines += [task_ended(task, "stopped") for task in self.tasks]
        self.queue, self.tasks, self.notifications = [], [], 0
        self.end(is_error=True, terminal_reason="aborted_tools")

    def work(self):
        if self.queue:
            self.lines.append(lifecycle(self.queue.pop(0), "started"))
        elif self.notifications and not self.running:
            self.notifications -= 1
        elif not self.running:
            return
        self.running = True
        self.lines += [REQUESTING, assistant("a", {"type": "text", "text": "word"})]

    def spawn(self):
        if self.running:
            self.spawned += 1
            self.tasks.append(f"<{self.spawned}>")
            self.lines.append(task_started(self.tasks[-1]))

    def complete(self):
        if self.tasks:
            self.notifications += 1
            self.lines.append(task_ended(self.tasks.pop(0)))

    def end(self, **how):
        self.lines += [result(**how)] if self.running else []
        self.running = False
        self.lines += [] if self.queue or self.tasks or self.notifications else [IDLE]

    def fail(self):
        self.end(is_error=True)

    def read(self):
        if self.lines:
            self.claude.feed(self.lines.pop(0))

    def read_all(self):
        while self.lines:
            self.read()

    def say(self):
        contract = self.claude.contract
        if contract.running or not contract.unsettled:
            self.claude.say("go", steer=contract.running)

    def interrupt(self):
        self.claude.interrupt()


MOVES = ["say", "hear", "work", "read", "read_all"] * 2
MOVES += ["spawn", "complete", "end", "fail", "interrupt"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MOVES), min_size=20, max_size=80))
def test_in_any_order_every_message_is_settled_and_everything_ends(moves):
    claude = ready()
    peer = Peer(claude)
    for move in moves:
        getattr(peer, move)()
    for _ in range(len(moves)):
        for move in (peer.hear, peer.complete, peer.work, peer.end, peer.read_all):
            move()
    assert not claude.contract.unsettled
    assert not claude.contract.running
    assert "running" not in {one.id: one.status for one in claude.all(Subagent)}.values()
    assert not claude.all(Unread)
