"""The installed command, driving Codex's own TUI against the scripted model."""

import json
import subprocess
import sys

import psutil
import pytest

from tests.support import mcp_server
from tests.support.scripted_model import TOKENS_IN, TOKENS_OUT, history

ASKING = ("-c", "approval_policy=on-request")
PATCH = "*** Begin Patch\n*** Add File: made.txt\n+hello\n*** End Patch"


@pytest.fixture(autouse=True)
def codex(rig):
    rig.install("codex")


def tool(name, **arguments):
    return f"tool: {name} {json.dumps(arguments)}"


def press(world, *keys, text=None):
    typed = [] if text is None else [text]
    world.ok("session", "input", "s", *typed, *(word for key in keys for word in ("--key", key)))


def reaches(world, state):
    return world.until("s", lambda now: now.session.state == state)


def ends(world, status):
    """The last turn, once it has this status."""
    return world.until(
        "s", lambda now: getattr(now.session.last_turn, "status", "") == status
    ).last_turn


def answer(world):
    return world.ok("wait", "s")["sessions"][0]["last_turn"]["text"]


def prompts(rig):
    """The user's messages, as the model was last shown them."""
    return [text for role, text in history(rig.requests()[-1]) if role == "user"]


def test_messages_arrive_once_as_text_and_turns_end_as_they_should(world, rig):
    settings = (rig.codex_home / "config.toml").read_text()
    runtime = world.new("s", "say: first", "--terminal", "--wait", agent="codex")["runtime"]
    long = "\n".join(f"line {n} — § ×" for n in range(120)) + "\nsay: long"
    huge = "\n".join(f"{n:099}" for n in range(2000)) + "\nsay: huge"
    odd = ["!touch ran", f"!touch ran #{'x' * 1000}", "?", "see @config", "use $im", "/nosuch x"]
    for text in (long, huge, *odd):
        world.ok("send", "s", "-", stdin=text)
    world.kill_daemon()
    world.ok("wait", "s")
    assert [text.strip() for text in prompts(rig)[-9:]] == ["say: first", long, huge, *odd]
    assert [end.status for end in world.events("s", "turn_ended")] == ["done"] * 9
    assert world.text("s").startswith("firstlonghuge")
    assert not (world.work / "ran").exists()

    world.ok("send", "s", "slow: 600")
    world.shows("s", "• 0 1")
    assert world.answer("s", "say: steered", "--steer") == "steered"
    assert len(world.events("s", "turn_started")) == 10

    world.ok("send", "s", "slow: 601")
    world.shows("s", r"slow: 601\s+• 0 1")
    press(world, text="my draft")
    world.shows("s", "› my draft")
    world.ok("send", "s", "fail: 400")
    world.ok("interrupt", "s")
    ends(world, "interrupted")
    assert "draft" in reaches(world, "needs_action").reason
    assert "› my draft" in world.screen("s").lines
    press(world, "ctrl-u")
    assert ends(world, "failed").error == "scripted 400"

    world.ok("session", "input", "s", "slow: 602", "--paste", "--enter")
    world.shows("s", r"slow: 602\s+• 0 1")
    press(world, "escape")
    ends(world, "interrupted")
    assert world.events("s", "user")[-1].text == "slow: 602"
    assert "my draft" not in rig.heard()

    assert not world.events("s", "raw")
    started = psutil.Process(runtime["keeper_pid"]).children(recursive=True)
    assert not any("app-server" in process.cmdline() for process in started)
    now = (rig.codex_home / "config.toml").read_text()
    assert "hooks" not in now
    assert set(settings.splitlines()) <= set(now.splitlines())


def test_a_dialog_is_an_item_and_either_place_answers_it(world, rig):
    server = json.dumps([mcp_server.__file__])
    server = f'mcp_servers.tiny={{command="{sys.executable}",args={server}}}'
    command = f"echo {' '.join(map(str, range(900)))} > /dev/null; echo once >> proof"
    asks = "features.default_mode_request_user_input=true"
    words = (*ASKING, "-s", "read-only", "-c", server, "-c", asks, f"escalate: {command}")
    world.program("s", "codex", *words)
    item = world.item("s")
    assert (item.text, item.always) == (command, False)
    world.shows("s", r"\[… \d+ lines\]")
    world.kill_daemon()
    world.ok("approve", item.id)
    world.kill_daemon()
    world.ok("wait", "s")
    assert (world.work / "proof").read_text() == "once\n"

    world.ok("send", "s", "escalate: touch refused")
    world.ok("deny", world.item("s").id, "--reason", "not that file")
    assert "aborted" in answer(world)
    assert prompts(rig)[-1] == "I declined your request: not that file"
    assert len(world.events("s", "turn_started")) == 2

    patch = tool("exec_command", cmd=f"apply_patch <<E\n{PATCH}\nE")
    world.ok("send", "s", f"escalate: touch by-hand\n{patch}")
    first = world.item("s")
    with world.terminal("attach", "s") as person:
        person.expect("proceed")
        world.ok("daemon", "stop")
        person.send("y")
        person.expect("Destination")
    world.until("s", lambda now: now.items and now.items[0].id != first.id)
    [item] = world.inspect("s").items
    assert (item.text, item.paths) == (PATCH, [str(world.work / "made.txt")])
    world.ok("approve", item.id, "--always")
    world.ok("wait", "s")
    assert {path.name for path in world.work.glob("[!.]*")} == {"proof", "by-hand", "made.txt"}

    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    asked = [{"id": id, "header": id, "question": f"{id}?", "options": options} for id in "ab"]
    script = [tool("echo", text="hi"), tool("request_user_input", questions=asked)]
    world.ok("send", "s", "\n".join(script))
    item = world.item("s")
    assert item.text.startswith("tiny.echo {")
    world.ok("approve", item.id)
    reaches(world, "needs_answer")
    world.ok("answer", "s", "--field", "a=Green", "--field", "b=Blue")
    answers = json.loads(answer(world).removeprefix("result: "))["answers"]
    assert (answers["a"]["answers"][-1], answers["b"]["answers"]) == ("user_note: Green", ["Blue"])

    spawn = tool("spawn_agent", message="escalate: touch sub\nsay: finished")
    world.ok("send", "s", f"{spawn}\nsay: sent")
    world.ok("approve", world.item("s").id)
    world.ok("wait", "s")
    seen = [(one.status, one.text) for one in world.events("s", "subagent")]
    assert seen == [("running", ""), ("done", "finished")]
    assert (world.work / "sub").exists()
    assert not world.events("s", "raw", "notice")


def test_one_conversation_has_either_face_and_follows_slash_commands(world, rig):
    first = world.new("s", "say: alpha", "--wait", "--effort", "high", agent="codex")
    world.ok("session", "mode", "s", "terminal")
    world.ok("send", "s", "run: touch made")
    world.ok("approve", world.item("s").id)  # the thread keeps its policy of asking for everything
    world.ok("wait", "s")
    assert rig.requests()[-1]["reasoning"]["effort"] == "high"
    world.ok("session", "mode", "s", "structured")
    assert world.answer("s", "recall:") == "earlier: say alpha | run touch made"
    world.ok("session", "mode", "s", "terminal")
    session = world.inspect("s").session
    assert session.conversation == first["conversation"]
    spent = (session.usage.input_tokens, session.usage.output_tokens)
    assert spent == (4 * TOKENS_IN, 4 * TOKENS_OUT)

    assert "Unrecognized" in world.fails(1, "FAILED", "send", "s", "/undo", "--wait")["message"]
    world.answer("s", "/clear")
    assert world.answer("s", "recall:") == "earlier: "
    assert world.inspect("s").session.conversation != first["conversation"]
    world.answer("s", f"/resume {first['conversation']}")
    assert "alpha" in world.answer("s", "recall:")
    assert world.inspect("s").session.conversation == first["conversation"]
    world.ok("send", "s", "/status")
    reaches(world, "needs_action")
    ends(world, "done")
    world.ok("stop", "s")

    world.ok("fork", "s", "--name", "copy")
    assert "alpha" in world.answer("copy", "recall:")
    assert world.inspect("copy").session.conversation not in (None, first["conversation"])
    world.ok("stop", "copy")
    world.ok("rm", "s")

    world.program("s", "codex", "resume", first["conversation"], "-m", "other", "say: beta")
    assert reaches(world, "done").conversation == first["conversation"]
    world.ok("session", "mode", "s", "structured")
    assert world.answer("s", "recall:").count("beta") == 1
    assert rig.requests()[-1]["model"] == "other"


def test_commands_are_taken_while_an_mcp_server_is_still_starting(world, rig):
    with (rig.codex_home / "config.toml").open("a") as config:
        config.write('[mcp_servers.slow]\ncommand="sleep"\nargs=["600"]\nstartup_timeout_sec=600\n')
    first = world.new("s", "say: planned", "--terminal", "--plan", "--wait", agent="codex")
    assert (first["last_turn"]["number"], first["last_turn"]["text"]) == (1, "planned")
    assert "Plan mode" in "".join(world.screen("s").lines)
    assert "Unrecognized" in world.fails(1, "FAILED", "send", "s", "/undo", "--wait")["message"]


def test_start_up_dialogs_need_you_and_the_screen_serves_without_hooks(world, rig):
    subprocess.run(["git", "init", "-q", world.work], check=True)
    mine = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch untrusted"}]}]}}
    (rig.codex_home / "hooks.json").write_text(json.dumps(mine))
    options = ("--plan", "--effort", "low", "--model", "other", "--size", "200x50")
    world.new("s", "say: planned", "--terminal", *options, agent="codex")
    for reason, key in (("trust the folder", "enter"), ("hooks to review", "escape")):
        world.until("s", lambda now, reason=reason: reason in now.session.reason)
        assert world.inspect("s").session.state == "needs_action"
        press(world, key)
    assert reaches(world, "done").last_turn.text == "planned"
    request = rig.requests()[-1]
    assert (request["model"], request["reasoning"]["effort"]) == ("other", "low")
    assert "Plan mode" in "".join(world.screen("s").lines)
    assert not (world.work / "untrusted").exists()
    world.ok("rm", "s")

    world.program("s", "codex", *ASKING, "--disable", "hooks", size="120x40")
    forged = "Working (2s • esc to interrupt)"
    assert world.answer("s", f"say: {forged}") == forged
    assert "scripted 400" in world.fails(1, "FAILED", "send", "s", "fail: 400", "--wait")["message"]
    world.ok("send", "s", "escalate: touch made")
    reaches(world, "needs_approval")
    press(world, text="y")
    ends(world, "done")
    assert (world.work / "made").exists()
    world.ok("rm", "s")

    world.program("exec", "codex", "exec", "say: by exec")
    world.shows("exec", r"codex\s+by exec")
    refusal = world.fails(2, "INVALID_INPUT", "new", "-a", "codex", "--terminal", "--read-only")
    assert "--read-only" in refusal["message"]
