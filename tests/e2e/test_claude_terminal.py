"""Claude Code's own TUI as a session, through the installed command and the scripted model."""

import json
import re
import threading
import unicodedata

import pexpect
import pytest

from tests.support import scripted_model
from tests.support.world import alive, kill


@pytest.fixture(autouse=True)
def claude(rig):
    rig.install("claude")


def new(world, *flags, arguments=()):
    return world.ok("new", "--name", "c", *flags, "--", "claude", *arguments)["session"]


def press(world, *keys):
    world.ok("session", "input", "c", *(f"--key={key}" for key in keys))


def confirm(world, dialog):
    """Claude ignores keys in a dialog's first moments, and Enter in an empty composer."""
    world.shows("c", dialog)
    while dialog in "\n".join(world.screen("c").lines):
        press(world, "enter")


def last_turn(world):
    return world.ok("wait", "c", "--timeout", "60")["sessions"][0]["last_turn"]


def tool(name, **arguments):
    return f"tool: {name} {json.dumps(arguments)}"


def answers(world):
    return [event.text for event in world.events("c", "text")]


def requests(world):
    """Claude also asks the model for titles and the like, without tools."""
    return [request for request in world.rig.requests() if request.get("tools")]


def told(world, words):
    """Each user message with these words in the model's last request."""
    return [text for _, text in scripted_model.history(requests(world)[-1]) if words in text]


def test_messages_arrive_once_and_as_they_were_written(world):
    own = world.rig.root / "settings.json"
    hook = {"type": "command", "command": "touch own-hook"}
    own.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    new(world, "--size", "80x24", arguments=["--settings", str(own)])
    lines = "\n".join(f"line {number} — § ×" for number in range(120))
    large = "\n".join(f"{number:05} " + "word " * 19 + "end" for number in range(2000))
    texts = [f"{lines}\nsay: long", f"{large}\nsay: large", "!touch shell", "# note", "?"]
    texts += ["ends in \\", "ends in @own", "ends in :smile", "/etc/hosts is a file"]
    for text in texts:
        world.ok("send", "c", "-", stdin=text)
    assert world.answer("c", "say: Do you want to proceed? ❯ 1. Yes").endswith("1. Yes")

    assert [user.text for user in world.events("c", "user")][:-1] == texts
    ended = world.events("c", "turn_ended")
    assert [one.status for one in ended] == ["done"] * (len(texts) + 1)
    assert answers(world)[:2] == ["long", "large"]
    assert [len(told(world, text)) for text in texts[:2]] == [1, 1]
    heard = [text.strip() for text in told(world, "")]
    assert [heard.count(text) for text in texts[2:]] == [1] * len(texts[2:])
    assert [path.name for path in world.work.iterdir()] == ["own-hook"]
    world.fails(2, "INVALID_INPUT", "send", "c", "exit")

    assert "400" in world.fails(1, "FAILED", "send", "c", "fail: 400", "--wait")["message"]
    assert not world.events("c", "raw")


def test_a_prompt_is_answered_in_either_place_whatever_the_daemon_does(world):
    new(world, "--size", "200x50", arguments=["run: echo once >> proof"])
    item = world.item("c")
    assert item.text == "echo once >> proof"
    world.kill_daemon()
    world.ok("approve", item.id)
    world.kill_daemon()
    assert last_turn(world)["status"] == "done"
    assert (world.work / "proof").read_text() == "once\n"
    kinds = ["turn_started", "user", "tool_call", "asked", "answered", "tool_result", "turn_ended"]
    assert [event.kind for event in world.events("c", *kinds)] == kinds

    world.ok("send", "c", tool("Write", file_path=str(world.work / "proof"), content="twice\n"))
    item = world.item("c")
    assert "-once\n+twice" in item.text
    world.ok("deny", item.id, "--reason", "not that file")
    assert "not that file" in last_turn(world)["text"]
    assert world.events("c", "tool_result")[-1].failed

    world.ok("send", "c", "ask: Which colour?")
    assert world.item("c").options == ["Red", "Blue"]
    world.ok("answer", "c", "2")
    assert "Blue" in last_turn(world)["text"]

    # Yes in the dialog clears the item while the command is still running. A steer joins the turn.
    finish = world.gate("gate")
    world.ok("send", "c", f"run: cp {world.stage / 'gate'} copy")
    world.item("c")
    confirm(world, "Do you want to proceed")
    assert world.until("c", lambda now: not now.items).state == "working"
    world.ok("send", "c", "say: steered", "--steer")
    world.shows("c", "Queued")
    finish()
    assert last_turn(world)["text"] == "steered"
    assert len(world.events("c", "turn_started")) == 4

    # With no daemon at all, a person says no, and then has a whole turn.
    world.ok("send", "c", "run: touch refused")
    world.item("c")
    person = world.terminal("attach", "c")
    person.expect("proceed")
    world.ok("daemon", "stop")
    while person.send("\x1b") and person.expect(["Interrupted", pexpect.TIMEOUT], timeout=5):
        pass
    person.send("\x1b[200~say: unseen\x1b[201~")
    person.expect("unseen")
    person.send("\r")
    person.expect("[●⏺].{0,40}unseen")
    person.close()
    world.until("c", lambda now: now.session.last_turn.text == "unseen")
    assert [one.status for one in world.events("c", "turn_ended")[-2:]] == ["interrupted", "done"]
    assert world.events("c", "user")[-1].text == "say: unseen"
    assert world.ok("inbox")["items"] == []

    world.ok("send", "c", "run: mkdir always\nrun: rmdir always\nrun: mkdir always\nsay: thrice")
    world.ok("approve", world.item("c").id, "--always")
    assert last_turn(world)["text"] == "thrice"
    assert sorted(path.name for path in world.work.iterdir()) == ["always", "copy", "proof"]


def test_an_interrupt_takes_back_only_roosts_own_words(world, rig):
    asked, released, decide = threading.Semaphore(0), threading.Event(), scripted_model.decide

    def hesitate(body):
        if body.get("tools") and "hesitate" in [*scripted_model.history(body)][-1][1]:
            asked.release()
            released.wait()
        return decide(body)

    rig.model.decide = hesitate
    new(world, "--size", "80x24")
    for text in ("hesitate " * 85, "hesitate\n" * 9):  # each comes back to the composer
        world.ok("send", "c", text)
        asked.acquire()
        world.ok("interrupt", "c")
        assert last_turn(world)["status"] == "interrupted"
    released.set()

    world.ok("send", "c", "slow: 600")
    world.shows("c", "esc to interrupt")
    world.ok("session", "input", "c", "say: mine")
    world.shows("c", r"❯\ssay: mine")
    world.ok("send", "c", "say: later")
    world.ok("interrupt", "c")
    assert "draft" in world.fails(6, "INTERACTION_REQUIRED", "wait", "c")["message"]
    press(world, "enter")
    world.until("c", lambda now: now.session.last_turn.text == "later")
    assert answers(world)[-2:] == ["mine", "later"]
    assert told(world, "hesitate") == []


def test_one_conversation_through_commands_modes_and_forks(world):
    world.new("c", "say: alpha", "--wait", "--effort", "low", agent="claude")
    first = world.inspect("c").session.conversation
    world.ok("session", "mode", "c", "terminal")
    assert world.answer("c", "/nosuchthing") == "Unknown command: /nosuchthing"
    world.answer("c", "/clear")
    assert world.answer("c", "/model sonnet").startswith("Set model to Sonnet")
    cleared = world.inspect("c").session.conversation
    assert cleared != first
    world.ok("session", "mode", "c", "structured")
    assert "alpha" not in world.answer("c", "recall:")
    assert world.ok("session", "mode", "c", "terminal")["session"]["conversation"] == cleared
    world.answer("c", f"/resume {first}")
    assert world.inspect("c").session.conversation == first
    world.answer("c", "say: beta")

    kill(world.inspect("c").session.runtime.keeper_pid)
    world.lost("c")
    world.ok("resume", "c")
    assert "say alpha | say beta" in world.answer("c", "recall:")
    world.ok("session", "mode", "c", "structured")
    assert world.inspect("c").session.conversation == first
    world.ok("stop", "c")
    world.ok("fork", "c", "--name", "copy")
    world.ok("session", "mode", "copy", "terminal")
    assert "beta" in world.answer("copy", "recall:")
    assert world.inspect("copy").session.conversation != first
    request = requests(world)[-1]
    assert ("sonnet" in request["model"], request["output_config"]["effort"]) == (True, "low")
    world.answer("copy", "/compact")
    assert len(world.events("copy", "compacted")) == 1


def test_a_prompt_on_the_command_line_is_waited_for_and_a_rewritten_one_is_known(world):
    waited = world.ok("new", "--name", "c", "--wait", "--", "claude", "slow: 5")
    assert waited["sessions"][0]["last_turn"]["status"] == "done"
    decomposed = unicodedata.normalize("NFD", "résumé\nfail: 400")
    world.fails(1, "FAILED", "send", "c", decomposed, "--wait")
    assert [user.by == "terminal" for user in world.events("c", "user")] == [True, False]


def test_a_change_of_mode_happens_once_through_a_crash_at_each_step(world):
    before = world.new("c", "say: alpha", "--wait", agent="claude")
    points = ["session.mode.before-commit", "session.mode.after-commit", "sweep.before"]
    points += ["sweep.after", "generation.end.before-commit", "generation.end.after-commit"]
    points += ["keeper.before-spawn", "keeper.after-spawn", "session.mode.before-reply"]
    for generation, mode in ((2, "terminal"), (3, "structured")):
        for point in points:
            (world.points / point).touch()
        after = world.ok("session", "mode", "c", mode)["session"]
        assert [path.name for path in world.points.iterdir()] == ["reached"]
        assert (after["mode"], after["runtime"]["generation"]) == (mode, generation)
        assert after["conversation"] == before["conversation"]
        assert not alive(before["runtime"]["agent_pid"])
        assert world.answer("c", "recall:").count("alpha") == 1
        before = after
    assert {event.state for event in world.events("c", "runtime")} == {"live"}


def test_a_plan_is_approved_once_and_a_read_only_session_cannot_write(world):
    world.new("c", "say: hello", "--terminal", "--plan", "--wait", agent="claude")
    path = re.search(r'/[^ "\\]*/plans/[\w-]+\.md', json.dumps(requests(world)[-1]))[0]
    script = [tool("Write", file_path=path, content="# The plan"), tool("ExitPlanMode")]
    world.ok("send", "c", "\n".join(script))
    assert world.item("c").text == "# The plan"
    world.ok("approve", "c")
    assert "approved your plan" in last_turn(world)["text"]
    world.ok("stop", "c")
    world.ok("resume", "c")
    world.shows("c", "manual mode on")
    world.ok("rm", "c")

    new(world, "--read-only", "--model", "haiku", arguments=["--continue"])
    assert world.answer("c", "run: touch file").startswith("no tool for run")
    assert told(world, "hello") and "haiku" in world.inspect("c").session.model


def test_background_work_is_shown_and_waited_for(world):
    new(world)
    agents = [tool("Agent", description=name, prompt=f"run: touch {name}") for name in "ab"]
    shell = tool("Bash", command="sleep 600", run_in_background=True)
    world.ok("send", "c", "\n".join([*agents, shell, "say: started"]))
    world.until("c", lambda now: len(now.items) == 2 and now.session.last_turn.text)
    now = world.inspect("c")
    assert sorted(task.kind for task in now.tasks) == ["shell", "subagent", "subagent"]
    # A subagent is titled by its type when its hook overtakes that of its call.
    assert (
        {"sleep 600"}
        < {task.title for task in now.tasks}
        <= {"sleep 600", *"ab", "general-purpose"}
    )
    items = {item.text: item.id for item in now.items}
    world.ok("approve", items["touch b"])

    # A subagent's dialog comes up only when its hook has ended, as it does for a person.
    person = world.terminal("attach", "c")
    person.expect("proceed")
    world.until("c", lambda now: not now.items)
    confirm(world, "Do you want to proceed")
    person.close()
    last_turn(world)
    assert len(told(world, "<task-notification>")) == 2
    assert sorted(path.name for path in world.work.iterdir()) == ["a", "b"]
    assert [task.kind for task in world.inspect("c").tasks] == ["shell"]

    world.ok("send", "c", tool("Agent", description="endless", prompt="slow: 6000"))
    world.until("c", lambda now: len(now.tasks) == 2)
    world.ok("interrupt", "c")
    last_turn(world)
    assert world.events("c", "subagent")[-1].status == "interrupted"
    assert len(world.events("c", "user")) == 2


def test_without_hooks_the_screen_tells(world):
    (world.rig.claude_home / "settings.json").write_text('{"disableAllHooks": true}')
    config = world.rig.claude_home / ".claude.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"projects": {}}))
    world.new("c", "say: first", "--terminal", agent="claude")
    assert "trust" in world.fails(6, "INTERACTION_REQUIRED", "wait", "c")["message"]
    press(world, "down")
    world.shows("c", "❯ Yes")
    press(world, "enter")
    world.until("c", lambda now: now.session.last_turn.text == "first")

    world.ok("send", "c", "run: touch file\nsay: second")
    world.until("c", lambda now: now.session.state == "needs_approval")
    confirm(world, "Do you want to proceed")
    world.until("c", lambda now: now.session.last_turn.text == "second")
