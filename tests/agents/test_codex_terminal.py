"""Codex's TUI without a terminal: its command line, and the adapter fed with records."""

import json
import random
import subprocess

import msgspec
import pytest

from roost.agents import signals
from roost.agents.adapter import Interrupt, Launch, Reply
from roost.agents.api import Answer, Notice, Options, Spent, Subagent, Unread
from roost.agents.codex import Codex, command_line
from roost.agents.codex.terminal import CodexTerminal
from roost.agents.terminal import profiles, records
from roost.core.errors import RoostError
from tests.support.driver import Transcript

ID = "01a2d74e-673c-7f50-8cf9-05d3bd304198"
COMPOSER = "\n\n› {}\n\n  scripted default · /work\n  ← for agents · ? for shortcuts"
CHOICES = "\n› 1. Yes, proceed (y)\n  2. No (esc)\n\n  Press enter to confirm or esc to cancel"
DECLINED = "I declined your request."
USAGE = {"input_tokens": 100, "output_tokens": 10, "cached_input_tokens": 5, "total_tokens": 110}


def launch(*arguments, plan=False, **how):
    options = Options(arguments=arguments, plan=plan)
    profile = profiles.profile("codex")
    return Launch(
        agent="codex", cwd="/work", fresh_id="x", options=options, terminal=profile, **how
    )


def argv(*arguments, **how):
    return CodexTerminal.process(launch(*arguments, **how), ["codex"], {}).argv


def command_dialog(command):
    return f"  Would you like to run the following command?\n\n  $ {command}\n{CHOICES}"


class Tui(Transcript):
    """Stands in for the keeper: timers ring, and keys are pressed, when the test says so."""

    def __init__(self, **how):
        super().__init__(CodexTerminal, launch(**how))
        self.hooks, self.served, self.timers, self.typed = 0, 0, {}, []
        self.show("idle")

    def record(self, record):
        return self.feed(msgspec.to_builtins(record))

    def show(self, state, text="", composer="Ask Codex to do anything"):
        self.verdict = state
        self.text = text if state.startswith("needs") else text + COMPOSER.format(composer)
        self.record(records.Screen(state, state, self.text))

    def hook(self, event, **fields):
        self.hooks += 1
        given = {"hook_event_name": event, "session_id": ID, "turn_id": "t1"} | fields
        self.record(records.Hook(self.hooks, self.hooks, False, json.dumps(given)))

    def response(self, error=None, **fields):
        outcome = {"status": "failed" if error else "completed", "error": error}
        fields = {"thread_id": ID, "kind": "sampling", "token_usage": not error and USAGE} | fields
        self.hook("PostModelRequest", **outcome, **fields)

    def wants(self, command, tool="Bash", **fields):
        self.hook("PermissionRequest", tool_name=tool, tool_input={"command": command}, **fields)

    def serve(self, seconds=0.0):
        """Carry out the orders so far, and ring once each timer of up to these seconds."""
        rung = set()
        while True:
            for order in self.sent[self.served :]:
                self.served += 1
                if order["kind"] == "timer":
                    self.timers[order["id"]] = order["seconds"]
                else:
                    self._type(order)
            due = [id for id, left in self.timers.items() if left <= seconds and id not in rung]
            if not due and self.served == len(self.sent):
                return
            for id in due:
                rung.add(id)
                del self.timers[id]
                self.record(records.Timeout(id, self.text))

    def _type(self, order):
        fits = self.verdict in order["when"] and order["showing"] in self.text
        if fits and order["last_hook"] in (None, self.hooks):
            self.typed.append((order["text"], *order["keys"]))
            self.record(records.Typed(order["id"], True))
        else:
            self.record(records.Untyped(order["id"]))

    def begin(self):
        self.say("go")
        self.serve()
        self.hook("UserPromptSubmit", prompt="go")
        self.show("working")
        self.typed.clear()

    def of(self, kind):
        return [report for report in self.reports if isinstance(report, kind)]

    def inbox(self):
        items = {}
        for report in self.of(signals.Ask | signals.Withdraw):
            items[report.key] = getattr(report, "request", None)
        return {key: request.text for key, request in items.items() if request}

    def decide(self, decision, reason=""):
        key = self.of(signals.Ask)[-1].key
        self.reports.append(signals.Withdraw(key))
        self.feed(Reply(key, None, Answer(decision, reason)))


def hooks_listed(rig, *arguments):
    """What the real Codex makes of these arguments: {(event, command): (trust, key, hash)}."""
    calls = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(rig.work)]}},
    ]
    command = [rig.install("codex"), "app-server", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=rig.work, env=rig.env, text=True, **pipes) as server:
        print(*map(json.dumps, calls), sep="\n", file=server.stdin, flush=True)
        reply = next(line for line in map(json.loads, server.stdout) if line.get("id") == 2)
    [listed] = reply["result"]["data"]
    assert not listed["warnings"]
    return {(one["eventName"], one["command"]): one for one in listed["hooks"]}


def test_codex_trusts_roosts_hooks_and_the_users_keep_their_own_standing(rig):
    def definition(command):
        return f'[{{hooks=[{{type="command",command="{command}"}}]}}]'

    settings = rig.codex_home / "config.toml"
    own = f"[hooks]\nStop={definition('trusted')}\nPreToolUse={definition('unreviewed')}\n"
    settings.write_text(f"{settings.read_text()}\n{own}")
    flag = ("-c", f"hooks.Stop={definition('from a flag')}")
    trusted = hooks_listed(rig)["stop", "trusted"]
    trust = f'[hooks.state."{trusted["key"]}"]\ntrusted_hash = "{trusted["currentHash"]}"\n'
    settings.write_text(settings.read_text() + trust)

    listed = hooks_listed(rig, *flag, *command_line.hook_settings(flag))
    ours = [one["trustStatus"] for (_, command), one in listed.items() if command == records.HOOK]
    assert ours == ["trusted"] * len(command_line.HOOKS)
    assert {
        name: one["trustStatus"] for (_, name), one in listed.items() if name != records.HOOK
    } == {
        "trusted": "trusted",
        "unreviewed": "untrusted",
        "from a flag": "untrusted",
    }


@pytest.mark.parametrize(
    "words",
    [("exec", "hi"), ("-m", "x", "login"), ("-cx=1", "e"), ("--version",), ("--remote=unix://",)],
)
def test_what_opens_no_tui_of_its_own_is_run_as_typed(words):
    assert argv(*words) == ["codex", *words]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((), ()),
        (("-m", "exec"), ()),
        (("resume", ID, "exec"), ()),
        (("--search",), ("--", "login")),
    ],
)
def test_a_tui_gets_hooks_and_no_shared_server(before, after):
    hooks = command_line.hook_settings([])
    assert argv(*before, *after) == [
        "codex",
        "--no-daemon",
        *before,
        *command_line.PLAIN,
        *hooks,
        *after,
    ]
    assert argv("--no-daemon", *before, *after).count("--no-daemon") == 1


def test_what_only_the_other_mode_can_do_is_refused_by_name():
    with pytest.raises(RoostError, match="--stdio in a terminal session"):
        argv("-c", "a=1", "--stdio")
    with pytest.raises(RoostError, match="--search in a structured session"):
        Codex.process(launch("-sread-only", "--enable", "x", "--search"), ["codex"], {})
    with pytest.raises(RoostError, match="--plan with a prompt"):
        argv("resume", "--last", "do it", plan=True)
    assert "--no-daemon" in argv("resume", ID, plan=True)


def test_a_request_that_no_person_is_shown_is_no_item():
    tui = Tui()
    tui.begin()
    tui.wants("rm a")
    tui.serve(10)
    tui.wants("rm a b")
    tui.show("needs_approval", command_dialog("rm a\n  b"))
    assert list(tui.inbox().values()) == ["rm a b"]


def test_requests_that_the_screen_cannot_tell_apart_are_left_to_the_tui():
    tui = Tui()
    tui.begin()
    tui.wants("echo long; ls")
    tui.show("needs_approval", command_dialog("echo long\n  [… 9 lines] ^a view all"))
    assert list(tui.inbox().values()) == ["echo long; ls"]
    tui.wants("echo long; rm x")
    tui.serve(10)
    assert tui.inbox() == {}
    assert tui.of(signals.Activity)[-1].state == "needs_approval"


def test_an_answer_that_was_held_up_never_reaches_the_next_dialog():
    tui = Tui()
    tui.begin()
    dialog = f"  Would you like to make the following edits?\n\n  Destination: /work/a\n{CHOICES}"
    tui.wants("*** Update File: a\n+one", "apply_patch")
    tui.show("needs_approval", dialog)
    tui.decide("allow")
    tui.record(records.Timeout("look", dialog))
    assert tui.sent[-1]["keys"] == ["1"]
    tui.show("working")
    tui.wants("*** Update File: a\n+two", "apply_patch")
    tui.show("needs_approval", dialog)
    tui.serve(10)
    tui.serve(10)
    assert tui.typed == []
    assert list(tui.inbox().values()) == ["*** Update File: a\n+two"]


def test_a_refusal_is_not_typed_into_a_draft():
    tui = Tui()
    tui.begin()
    tui.wants("ls")
    tui.show("needs_approval", command_dialog("ls"))
    tui.decide("deny", "no")
    tui.serve()
    tui.hook("Interrupt")
    tui.show("draft", composer="mine")
    tui.serve(10)
    assert tui.typed == [("", "\x1b")]
    assert tui.of(signals.Ended) == [signals.Ended("interrupted")]
    assert "I declined your request: no" in tui.of(Notice)[0].text


@pytest.mark.parametrize(("composer", "presses"), [("also this", 2), ("mine", 1)])
def test_enter_is_pressed_again_only_on_roosts_own_text(composer, presses):
    tui = Tui()
    tui.say("also this")
    tui.serve()
    tui.show("draft", composer=composer)
    tui.serve(2)
    assert len(tui.typed) == presses


def test_a_message_that_a_dialog_cut_off_and_a_person_erased_fails():
    tui = Tui()
    tui.say("more")
    tui.served = len(tui.sent)
    tui.record(records.Typed(tui.sent[-1]["id"], whole=False))
    tui.serve(2)
    assert len(tui.of(signals.Rejected)) == 1


def test_only_a_command_that_codex_refused_is_cleared_away():
    tui = Tui()
    tui.begin()
    tui.hook("Stop")
    tui.show("idle")
    tui.say("/undo")
    tui.show("draft", composer="/undo")
    tui.record(records.Timeout("command", tui.text))  # an earlier command's
    assert "clear" not in [order["id"] for order in tui.sent]
    tui.verdict = "idle"
    tui.serve()
    tui.show("draft", "• Unrecognized command '/undo'.", composer="/undo")
    tui.serve(2)
    assert tui.typed == [("/undo ", "\t"), ("", "\x03")]
    assert tui.of(signals.Ended)[-1].error == "Unrecognized command '/undo'."


def test_a_draft_that_could_be_queued_begins_no_turn():
    tui = Tui()
    offered = records.Screen("draft", "working", COMPOSER.format("typed as servers start"))
    tui.record(offered)
    tui.show("idle")
    tui.say("typed as servers start")
    tui.record(offered)
    assert not tui.of(signals.Began)


def test_a_steer_is_taken_only_by_its_hook_and_an_interrupt_ends_it_too():
    tui = Tui()
    tui.begin()
    tui.say("more", steer=True)
    for _ in range(20):
        tui.serve(2)
    assert len(tui.of(signals.Taken)) == 1
    tui.feed(Interrupt())
    tui.hook("Interrupt")
    tui.hook("UserPromptSubmit", prompt="more", turn_id="t2")
    tui.serve()
    assert len(tui.of(signals.Taken)) == 2
    assert tui.typed[1:] == [("", "\x1b")] * 2


def test_a_request_that_was_tried_again_fails_nothing_and_tokens_are_carried():
    tui = Tui(conversation=ID, carried={"tokens": [1000, 100, 0], "planning": False})
    tui.begin()
    tui.response("overloaded")
    tui.response()
    tui.response(thread_id="other", agent_id="other")
    tui.hook("Stop", last_assistant_message="not this", session_id="side", turn_id="t9")
    tui.hook("Stop", last_assistant_message="fine")
    tui.show("idle")
    assert tui.of(signals.Ended) == [signals.Ended("done", "fine")]
    assert [one.input_tokens for one in tui.of(Spent)] == [100, 100]
    assert tui.of(signals.Carry)[-1].facts == {"tokens": [1100, 110, 5], "planning": False}


def test_a_subagent_that_no_hook_ends_is_not_waited_for_for_ever():
    tui = Tui()
    tui.begin()
    for id in ("failing", "refused", "allowed"):
        tui.hook("SubagentStart", agent_id=id)
    tui.response("no", thread_id="failing", agent_id="failing")
    for id in ("refused", "allowed"):
        tui.wants(id, agent_id=id)
        tui.show("needs_approval", command_dialog(id))
        tui.show("working")
    tui.response(thread_id="allowed", agent_id="allowed")
    tui.serve(60)
    states = {one.id: one.status for one in tui.of(Subagent)}
    assert states == {"failing": "failed", "refused": "interrupted", "allowed": "running"}


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_a_key_approves_only_what_was_allowed_and_all_comes_to_rest(seed):
    chance, tui = random.Random(seed), Tui()
    tui.begin()
    allowed, turn = set(), "t1"
    for number in range(40):
        command, earlier = f"run {number};", f"run {chance.randrange(number + 1)};"
        match chance.randrange(8):
            case 0 | 1:
                tui.wants(command, **chance.choice([{}, {"agent_id": "sub"}]))
                tui.show("needs_approval", command_dialog(chance.choice([command, earlier])))
            case 2 if tui.verdict == "needs_approval":
                tui.text = command_dialog(earlier)  # the verdict is the same, so nothing is told
            case 3 | 4 if tui.inbox():
                [shown] = tui.inbox().values()
                decision = chance.choice(["allow", "deny"])
                allowed |= {shown} if decision == "allow" else set()
                tui.decide(decision)
            case 5:
                tui.show(chance.choice(["working", "idle", "draft"]))
            case 6:
                tui.hook(chance.choice(["Stop", "Interrupt"]), turn_id=turn)
            case 7:
                turn = f"turn {number}"
                tui.hook("UserPromptSubmit", prompt=chance.choice(["hm", DECLINED]), turn_id=turn)
        tui.typed.clear()
        if chance.random() < 0.7:
            tui.serve(chance.choice([0, 2, 60]))
        if ("", "1") in tui.typed:
            assert any(command_dialog(one) == tui.text for one in allowed)
    tui.show("idle")
    for _ in range(5):
        tui.serve(60)
    assert (tui.contract.running, tui.inbox(), tui.of(Unread)) == (False, {}, [])
    assert tui.of(signals.Activity)[-1] == signals.Activity("idle", "", True)
