"""Terminals with hooks, as transcripts of a keeper's records: the races that a TUI rarely shows."""

import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from roost.agents import signals
from roost.agents.adapter import Launch
from roost.agents.api import Options, Subagent, Task, ToolResult, Unread
from roost.agents.claude import Claude, launching
from roost.agents.claude.terminal import ClaudeTerminal
from roost.agents.terminal import profiles, records
from roost.agents.terminal.hooked import MISSES, PATIENCE
from roost.agents.terminal.roster import MAX_ENDED, Roster
from tests.support.driver import Contract, Transcript

LINE = "─" * 80


def launch(**fields):
    terminal = profiles.profile("claude")
    return Launch(agent="claude", cwd="/", fresh_id="first", terminal=terminal, **fields)


def composing(draft):
    return f"{LINE}\n❯ {draft}\n{LINE}\n  ? for shortcuts"


class WithPeople(Contract):
    """What a person types during a turn joins it."""

    def check(self, report):
        if not (self.running and isinstance(report, signals.Began) and report.typed):
            super().check(report)


class Tui(Transcript):
    def __init__(self, **fields):
        super().__init__(ClaudeTerminal, launch(**fields))
        self.contract, self.hooks, self.text = WithPeople(), 0, ""
        self.hook("SessionStart", source="startup")
        self.screen("idle")

    def record(self, record):
        return self.feed(msgspec.to_builtins(record))

    def screen(self, state, text="", rule="a rule"):
        self.text = text
        return self.record(records.Screen(state, rule, text))

    def hook(self, event, **fields):
        self.hooks += 1
        hook = {"hook_event_name": event, "session_id": "first", "prompt_id": "run"} | fields
        waits = event == "PermissionRequest"
        return self.record(records.Hook(self.hooks, self.hooks, waits, json.dumps(hook)))

    def orders(self, kind):
        return [order for order in self.sent if order["kind"] == kind]

    def timer(self, prefix):
        return [one["id"] for one in self.orders("timer") if one["id"].startswith(prefix)][-1]

    def ring(self, prefix="settle"):
        return self.record(records.Timeout(self.timer(prefix), self.text))

    def type(self, text, **how):
        id = self.say(text, **how)
        self.record(records.Typed(id, True))
        return id

    def work(self, text="go"):
        self.type(text)
        self.screen("working")
        self.hook("UserPromptSubmit", prompt=text)

    def permission(self, command, **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": command}} | fields
        self.hook("PreToolUse", tool_use_id=command, **call)
        self.hook("PermissionRequest", **call)
        return self.all(signals.Ask)[-1]

    def withdrawn(self):
        return [one.key for one in self.all(signals.Withdraw)]

    def endings(self):
        return [(one.status, one.text) for one in self.all(signals.Ended)]

    def pressed(self):
        return [one["id"] for one in self.orders("type") if not one["text"]]

    @property
    def doing(self):
        return self.all(signals.Activity)[-1].state


def test_only_its_own_hook_proves_a_message_taken():
    tui = Tui()
    id = tui.type("mine")
    tui.screen("working")
    tui.ring(id)
    tui.hook("UserPromptSubmit", prompt="a person's")
    assert (tui.all(signals.Taken), tui.all(signals.Began)) == ([], [signals.Began("a person's")])
    tui.hook("UserPromptSubmit", prompt='<pasted_content id="1">\nmine\n</pasted_content id="1">')
    assert tui.all(signals.Taken) == [signals.Taken(id)]


def test_a_message_that_no_hook_reports_does_not_hang():
    tui = Tui()
    id = tui.type("swallowed")
    for _ in range(PATIENCE):
        tui.ring(id)
    assert [one.message for one in tui.all(signals.Doubted)] == [id]


def test_enter_is_pressed_again_for_the_message_and_never_for_a_draft():
    tui = Tui()
    id = tui.type("/cost")
    tui.screen("draft", composing("/cost"))
    tui.ring(id)
    tui.screen("draft", "● an earlier answer\n" + composing("a person's"))
    tui.ring(id)
    assert (tui.pressed(), tui.endings()) == (["submit"], [("done", "")])


def test_only_a_message_that_roost_interrupted_is_cleared_from_the_composer():
    def cleared(draft, by_roost=True, drafted=False):
        tui = Tui()
        tui.work("my words")
        if drafted:
            tui.screen("draft", composing(draft), "working")
        if by_roost:
            tui.interrupt()
        tui.screen("draft", composing(draft))
        tui.ring()
        assert tui.endings() == [("interrupted", None)]
        return "clear" in tui.pressed()

    assert cleared("my\n  words")
    assert cleared("[Pasted text #1 +9 lines]")
    assert not cleared("my words and theirs")
    assert not cleared("my words", by_roost=False)
    assert not cleared("[Pasted text #1 +9 lines]", drafted=True)


def test_a_screen_that_is_ahead_of_the_hooks_ends_nothing():
    tui = Tui()
    tui.work()
    tui.screen("idle")
    overtaken = tui.timer("settle")
    tui.screen("working")
    tui.screen("idle")
    tui.ring(overtaken)
    assert tui.doing == "working"
    tui.hook("StopFailure", last_assistant_message="API Error: 500")
    assert tui.all(signals.Ended) == [signals.Ended("failed", error="API Error: 500")]


def test_a_turn_goes_on_after_a_stop_for_a_steer_or_the_users_own_hook():
    tui = Tui()
    tui.work()
    tui.hook("Stop", last_assistant_message="overruled")
    tui.type("steer", steer=True)
    tui.hook("UserPromptSubmit", prompt="steer")
    tui.hook("Stop", last_assistant_message="before the steer")
    tui.screen("idle")
    tui.screen("working")
    tui.hook("Stop", last_assistant_message="last", prompt_id="next")
    tui.screen("idle")
    tui.ring()
    assert tui.endings() == [("done", "last")]


def test_parallel_prompts_are_cleared_one_by_one():
    tui = Tui()
    tui.work()
    first, second, third = map(tui.permission, "abc")
    tui.ring()  # the dialog is slow to come up
    tui.screen("needs_approval")
    tui.answer(second, "deny", "no")
    tui.screen("working")  # between two dialogs
    tui.screen("needs_approval")
    tui.ring()
    assert tui.withdrawn() == []
    tui.hook("PostToolUse", tool_use_id="a", tool_response={"stdout": "out", "stderr": ""})
    assert tui.withdrawn() == [first.key]
    tui.screen("working")
    tui.ring()
    assert tui.withdrawn() == [first.key, third.key]
    decided = [one["id"] for one in tui.orders("answer") if one["output"]]
    assert (decided, len(tui.orders("answer"))) == ([int(second.key)], 3)


def test_a_prompt_whose_dialog_came_and_went_unseen_is_cleared():
    tui = Tui()
    tui.work()
    ask = tui.permission("a")
    for _ in range(MISSES):
        assert tui.withdrawn() == []
        tui.ring()
    assert tui.withdrawn() == [ask.key]


def test_a_dialog_without_an_item_needs_a_person_once_it_stays():
    tui = Tui()
    tui.work()
    tui.screen("needs_approval")
    assert tui.doing == "working"
    tui.ring()
    assert tui.doing == "needs_approval"


def test_a_conversation_is_saved_once_its_prompt_can_be_in_the_transcript():
    tui = Tui()
    tui.work()
    assert not tui.all(signals.Saved)
    tui.ring()
    tui.hook("SessionStart", source="startup", session_id="second")
    tui.hook("SessionStart", source="clear", session_id="third")
    assert tui.all(signals.Saved) == [signals.Saved("first"), signals.Saved("third")]


def test_the_session_works_on_between_a_subagents_end_and_the_turn_that_it_sets_off():
    tui = Tui()
    listed = [{"id": "a1", "type": "subagent"}]
    tui.work()
    tui.hook("SubagentStart", agent_id="a1")
    tui.hook("Stop", background_tasks=listed)
    tui.screen("idle")
    tui.hook("SubagentStop", agent_id="helper", background_tasks=listed)
    tui.hook("SubagentStop", agent_id="a1", background_tasks=listed)
    assert ([one.status for one in tui.all(Subagent)], tui.doing) == (
        ["running", "done"],
        "working",
    )
    prompt = "<task-notification>\n<task-id>a1</task-id>\n<status>completed</status>"
    tui.hook("UserPromptSubmit", prompt=prompt, prompt_id="next")
    tui.hook("Stop", background_tasks=[], prompt_id="next")
    assert (tui.all(signals.Began), tui.doing) == ([signals.Began()], "idle")


def test_esc_ends_a_subagent_in_the_foreground_with_its_calls_and_prompts():
    tui = Tui()
    tui.work()
    tui.hook("SubagentStart", agent_id="a1")
    ask = tui.permission("a", agent_id="a1")
    tui.screen("idle")
    tui.ring()
    assert (tui.all(Subagent)[-1].status, tui.withdrawn()) == ("interrupted", [ask.key])
    assert tui.all(ToolResult)[0].failed


def test_an_interrupt_reaches_a_subagent_that_was_just_starting():
    tui = Tui()
    tui.work()
    tui.interrupt()
    tui.hook("SubagentStart", agent_id="a1")
    tui.screen("idle")
    tui.ring()
    assert tui.pressed() == ["interrupt", "subagents"]


def test_carried_facts_hold_across_a_terminal():
    carried = {"tip": "entry", "cost_at_start": 1.0, "cost": 3.0}
    options = Options(plan=True)
    tui = Tui(conversation="first", carried=carried, clean_exit=True, options=options)
    tui.work()
    tui.hook("PostModelSwitch", requested_model="sonnet", to_model="claude-sonnet")
    tui.hook("Stop", permission_mode="default")
    after = launch(conversation="first", carried=tui.all(signals.Carry)[-1].facts, options=options)
    expected = launching.Facts(model="sonnet", plan_approved=True, cost_at_start=3.0, cost=3.0)
    assert launching.facts(after) == expected


def test_a_structured_session_lists_the_same_background_tasks():
    tui, structured = Tui(), Transcript(Claude, launch())
    tui.work()
    shell = {"description": "make"}
    listed = [{"id": "b1", "type": "shell"} | shell, {"id": "a1", "type": "subagent"}]
    tui.hook("Stop", background_tasks=listed)
    tasks = [
        {"task_id": "b1", "task_type": "local_bash"} | shell,
        {"task_id": "a1", "task_type": "local_agent"},
    ]
    structured.feed({"type": "system", "subtype": "background_tasks_changed", "tasks": tasks})
    expected = [signals.Background([Task("b1", "shell", "make")])]
    assert tui.all(signals.Background) == structured.all(signals.Background) == expected


def test_a_hook_that_cannot_be_read_is_kept_raw_and_not_kept_waiting():
    tui = Tui()
    tui.work()
    tui.hook("PermissionRequest", tool_name="Bash")
    assert len(tui.all(Unread)) == 1
    assert tui.orders("answer") == [{"kind": "answer", "id": tui.hooks, "output": ""}]


def test_every_hook_of_claudes_is_the_keepers():
    hooks = json.loads((launching.PLUGIN / "hooks" / "hooks.json").read_text())["hooks"]
    commands = {event: one["command"] for event, [group] in hooks.items() for one in group["hooks"]}
    assert commands.pop("PermissionRequest") == records.WAITING_HOOK
    assert set(commands.values()) == {records.HOOK}


STEPS = st.sampled_from(
    [
        *(("screen", state) for state in ("idle", "draft", "working", "needs_approval", None)),
        *(("hook", event) for event in ("Stop", "StopFailure", "SubagentStart", "SubagentStop")),
        *(("do", what) for what in ("send", "prompt", "ask", "answer", "interrupt", "ring")),
    ]
)


@given(st.lists(STEPS, max_size=20))
def test_whatever_happened_nothing_is_left_open_once_it_rests(steps):
    tui = Tui()
    for kind, what in steps:
        if kind == "screen":
            tui.screen(what)
        elif kind == "hook":
            tui.hook(what, **({"agent_id": "a1"} if what.startswith("Sub") else {}))
        elif what == "send" and not tui.contract.unsettled:
            tui.type("go")
        elif what == "prompt":
            tui.hook("UserPromptSubmit", prompt="go", prompt_id=str(tui.hooks // 3))
        elif what == "ask":
            tui.permission(str(tui.hooks))
        elif what == "answer" and tui.all(signals.Ask):
            tui.answer(tui.all(signals.Ask)[-1], "allow")
        elif what == "interrupt":
            tui.interrupt()
        elif what == "ring" and tui.orders("timer"):
            tui.ring("")
    tui.screen("idle")
    while tui.contract.unsettled:
        tui.ring(*tui.contract.unsettled)
    if tui.contract.running:
        tui.ring()
    assert (tui.contract.running, tui.doing, tui.all(Unread)) == (False, "idle", [])
    answered = sorted(str(one["id"]) for one in tui.orders("answer"))
    assert answered == sorted(ask.key for ask in tui.all(signals.Ask))


FACTS = st.lists(st.tuples(st.sampled_from(["running", "done", "empty"]), st.sampled_from("abc")))


@given(FACTS, st.data())
def test_the_roster_is_right_in_any_order_and_with_repeats(facts, data):
    running = set()
    for what, id in facts:
        running = {"running": running | {id}, "done": running - {id}, "empty": set()}[what]
    timed = list(enumerate(facts))
    repeats = data.draw(st.lists(st.sampled_from(timed))) if timed else []
    roster, shown = Roster(), set()
    for at, (what, id) in data.draw(st.permutations(timed + repeats)):
        for news in roster.empty(at) if what == "empty" else roster.note(Subagent(id, what), at):
            assert (news.id in shown) == (news.status != "running")
            shown ^= {news.id}
    assert shown == set(roster.titles) == running


def test_the_roster_forgets_only_subagents_that_have_ended():
    roster = Roster()
    roster.note(Subagent("long", "running"), 0)
    for at in range(1, 3 * MAX_ENDED):
        roster.note(Subagent(str(at), "done"), at)
    assert len(roster.stops) == MAX_ENDED
    assert roster.note(Subagent("long", "done"), 1000) == [Subagent("long", "done")]
