"""Turns, conversations, schemas and hooks."""

import threading
from typing import Literal, NamedTuple

import pytest
from pydantic import BaseModel, Field

from roost import Agent, HumanAgent, ReadOnlyAgent, Request, TurnFailed, flow, parallel, step
from roost.runs import protocol
from roost.testing import Approval, play
from tests.support.flows import Ledger, Team, playing


class Verdict(BaseModel):
    done: bool
    notes: str = ""


def judge(agents):
    return agents.reviewer("Review.", schema=Verdict)


def test_each_call_is_a_fresh_session_and_a_conversation_is_one():
    def run(agents):
        talk = agents.builder.new()
        return [agents.builder("a"), talk("b"), agents.builder("c"), talk("d")]

    played = playing(run, lambda turn: "".join(one.text for one in [*turn.history, turn]))
    assert played.result == ["a", "b", "c", "bd"]
    assert [turn.conversation[-1] for turn in played.turns] == ["1", "2", "3", "2"]


def test_a_fork_knows_the_past_and_goes_on_apart():
    def run(agents):
        (talk := agents.builder.new())("a")
        other = talk.fork()
        return [talk("b"), other("c"), talk("d")]

    played = playing(run, lambda turn: "".join(one.text for one in [*turn.history, turn]))
    assert played.result == ["ab", "ac", "abd"]


def test_steering_reaches_the_open_turn_or_else_the_next():
    def run(agents):
        talk = agents.builder.new()
        parallel(lambda: talk("a"), lambda: talk.steer("faster"))
        talk.steer("slower")
        agents.builder("b")
        talk("c")

    assert [turn.steered for turn in playing(run, "ok").turns] == [["faster"], [], ["slower"]]


def test_a_conversation_that_branches_share_takes_their_turns_in_order():
    def run(agents):
        talk = agents.builder.new()
        return parallel(*(lambda n=n: talk(n) for n in "abc"))

    for seed in range(5):
        assert playing(run, lambda turn: len(turn.history), seed=seed).result == ["0", "1", "2"]


def test_a_session_is_closed_once_the_flow_is_done_with_it():
    def run(agents: Team, task):
        agents.builder("fresh")
        with agents.builder.new() as talk:
            talk("within")
        agents.builder.new()("dropped")
        talk("again")

    (ledger := Ledger()).execute(run)
    said = [one for one in ledger.said if isinstance(one, protocol.Begin | protocol.Close)]
    story = [one.wanted.text if hasattr(one, "wanted") else one.conversation for one in said]
    assert story == ["fresh", "1", "within", "2", "dropped", "4", "again"]


def test_read_only_is_declared_by_a_role_or_asked_of_an_agent():
    class Roles(NamedTuple):
        writer: Agent
        reader: ReadOnlyAgent

    def run(agents: Roles, task):
        for speaker in (agents.writer, agents.reader, agents.writer.read_only().new()):
            speaker("a")

    played = play(run, agents={"writer": "", "reader": ""})
    assert [turn.read_only for turn in played.turns] == [False, True, True]


@pytest.mark.parametrize(
    "answer",
    [
        Verdict(done=True, notes="a } b"),
        {"done": True, "notes": "a } b"},
        'I looked [twice] at {this}. {"done": true, "notes": "a } b"} That is all.',
        'Here:\n```json\n{"done": true, "notes": "a } b"}\n```',
        'Here:\r\n  ```\r\n  {"done": true, "notes": "a } b"}\r\n  ```\r\nBye [1].',
        'Draft: {"done": false}\nFinal: {"done": true, "notes": "a } b"}',
        '```json\n{"done": false}\n```\nNo: {"done": true, "notes": "a } b"}',
        '{"done": true, "notes": "a } b"}\nTo check:\n```sh\nmake test\n```',
        'The form is {"done": <bool>}, so {"done": true, "notes": "a } b"}',
    ],
)
def test_a_model_is_read_from_the_last_json_of_an_answer(answer):
    played = playing(judge, reviewer=[answer])
    assert played.result == Verdict(done=True, notes="a } b")
    assert played.turns[0].schema == Verdict.model_json_schema()


class Aliased(BaseModel):
    is_done: bool = Field(alias="isDone")


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        (int, "I count 3 or 4.\n`4`", 4),
        (bool, "Thinking.\ntrue", True),
        (Literal["a", "b"], '"b"', "b"),
        (list[int], 'From {"x": [0]}: [1, 2]. Done.', [1, 2]),
        (list[Verdict], [Verdict(done=True)], [Verdict(done=True)]),
        (Verdict | None, "Nothing to say.\nnull", None),
        (dict[str, int], 'So {"a": 1}.', {"a": 1}),
        (Aliased, Aliased(isDone=True), Aliased(isDone=True)),
    ],
)
def test_a_schema_is_any_type(schema, answer, value):
    assert playing(lambda agents: agents.builder("a", schema=schema), [answer]).result == value


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("Looks fine.", "it holds no JSON"),
        ({"notes": "x"}, "done: Field required"),
        ('{"done": true} no, {"done": "perhaps"}', "done: Input should be a valid boolean"),
        ('{"done": true} no, {"done": false, ', "Invalid JSON"),
        ("[" * 100_000, "it holds no JSON"),
    ],
    ids=range(5),
)
def test_an_answer_that_does_not_fit_is_asked_for_again_in_the_same_session(answer, why):
    played = playing(judge, reviewer=[answer, {"done": False}])
    first, second = played.turns
    assert played.result == Verdict(done=False)
    assert why in second.text
    assert (second.conversation, second.schema) == (first.conversation, first.schema)


def test_three_answers_that_do_not_fit_fail_the_call():
    played = playing(judge, reviewer="Fine.", raises=TurnFailed)
    assert str(played.error) == "reviewer gave no answer that fits in 3 tries: it holds no JSON"
    assert len(played.turns) == 3


def test_suppress_gives_nothing_for_a_failure():
    def run(agents):
        return [
            agents.builder("a", suppress=True),
            agents.builder.new()("a", schema=Verdict, suppress=True),
            agents.reviewer("a", schema=Verdict, suppress=True),
            agents.reviewer(" ", suppress=True),
        ]

    assert playing(run, TurnFailed, "Fine.").result == ["", None, None, ""]


def test_a_hook_allows_denies_or_leaves_an_approval_to_the_person():
    verdicts = {"ls": True, "rm": False, "push": "Not today.", "curl": None}

    def run(agents):
        agents.builder.on_permission(lambda request: verdicts[request.text])
        return [agents.builder(command) for command in verdicts]

    played = playing(run, lambda turn: Approval(turn.text, "did", denied="did not"), approvals=True)
    assert played.result == ["did", "did not", "did not", "did"]
    decisions = [(one.by, one.reason) for turn in played.turns for one in turn.decisions]
    assert decisions == [("hook", ""), ("hook", ""), ("hook", "Not today."), ("person", "")]


def test_a_hook_may_take_steps_and_sees_each_approval_of_a_turn():
    edit = Request(kind="approval", title="Edit", text="+x", format="diff", paths=["a.py"])

    def run(agents):
        @agents.builder.on_permission
        def consult(request):
            return agents.reviewer(f"{request.text} {request.paths}", schema=bool)

        return agents.builder("a")

    played = playing(run, Approval("ls", Approval(edit, "done")), ["true", "false"])
    assert [turn.text for turn in played.turns] == ["a", "ls []", "+x ['a.py']"]
    assert [one.allowed for one in played.turns[0].decisions] == [True, False]


def test_a_conversation_goes_on_after_its_hook_has_raised():
    def run(agents):
        agents.builder.on_permission(lambda request: agents.reviewer("May it?"))
        talk = agents.builder.new()
        return [talk("a", suppress=True), talk("b")]

    assert playing(run, [Approval("ls", "lost"), "ok"], TurnFailed).result == ["", "ok"]


def test_a_stop_hook_sends_an_agent_on_until_it_is_content():
    def run(agents):
        agents.builder.on_stop(lambda answer: "Test it." if "tested" not in answer else None)
        return agents.builder("Build.")

    played = playing(run, ["built", "tested"])
    assert played.result == "tested"
    assert [(turn.conversation, turn.text) for turn in played.turns][1] == ("builder/1", "Test it.")
    assert "sent builder on 25 times" in str(playing(run, "built", raises=TurnFailed).error)


def test_a_stop_hook_sees_an_answer_that_was_asked_for_again():
    def run(agents):
        agents.reviewer.on_stop((seen := []).append)
        judge(agents)
        return seen

    assert playing(run, reviewer=["?", '{"done": true}']).result == ["?", '{"done": true}']


def test_a_hook_that_calls_its_own_agent_sets_off_only_the_other_hook():
    def run(agents):
        agents.builder.on_permission(lambda request: False)
        agents.builder.on_stop(lambda answer: agents.builder("Check.") and None)
        agents.builder("Build.")

    played = playing(run, ["built", Approval("rm", "checked")], approvals=True)
    assert [(one.by, one.allowed) for one in played.turns[1].decisions] == [("hook", False)]


def test_a_subflow_inherits_hooks_and_its_own_end_with_it():
    @flow
    def inner(agents: Team, task):
        agents.builder("inherited")
        agents.builder.on_permission(lambda request: True)
        agents.builder("own")

    def run(agents):
        agents.builder.on_permission(lambda request: False)
        inner(agents)
        agents.builder("afterwards")

    played = playing(run, Approval("rm", ""))
    assert [turn.decisions[0].allowed for turn in played.turns] == [False, True, False]


def in_thread(function):
    errors = []

    def attempt():
        try:
            function("a")
        except Exception as error:
            errors.append(error)

    (thread := threading.Thread(target=attempt)).start()
    thread.join()
    raise errors[0]


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda a: a.builder(None), "a message must be str, not NoneType"),
        (lambda a: a.builder("x" * (5 << 20)), "4 MiB at most"),
        (lambda a: a.builder(" \n"), "the message for builder is empty"),
        (lambda a: a.builder("a", schema={"type": "object"}), "a schema is a type"),
        (lambda a: a.human("a", schema=Verdict(done=True)), "a schema is a type"),
        (lambda a: step(a.builder, "a"), "builder cannot be used inside `step`"),
        (lambda a: step(a.human, "a"), "human cannot be used inside `step`"),
        (lambda a: in_thread(a.builder), "Use `parallel` in place of threads"),
        (lambda a: in_thread(HumanAgent()), "Use `parallel` in place of threads"),
        (lambda a: a.builder.on_stop(lambda _: True) and a.builder("a"), "words or None, not True"),
        (lambda a: a.reviewer.on_permission(lambda _: 1) and a.reviewer("a"), "or None, not 1"),
    ],
)
def test_misuse_is_named(misuse, complaint):
    with pytest.raises(Exception, match=complaint):
        playing(misuse, "ok", Approval("ls", "ok"))


def test_an_agent_outside_a_flow_says_where_it_works():
    with pytest.raises(RuntimeError, match="only in the function of a running flow"):
        Agent("builder")("a")


def test_text_that_is_not_utf8_is_written_out():
    assert playing(lambda agents: agents.builder("a\udcff"), "ok").turns[0].text == "a\\udcff"
