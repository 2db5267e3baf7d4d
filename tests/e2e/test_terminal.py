"""What a person at a real terminal sees and presses."""

import json
import subprocess

import pexpect

QUESTION = json.dumps({"properties": {"colour": {"type": "string", "enum": ["Red", "Blue"]}}})


def finish(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_wait_asks_at_the_terminal_and_notices_other_answers(world):
    child = world.terminal("new", "-a", "puppet", "--name", "s", "ask first\nask second", "--wait")
    child.expect("first")
    child.expect("quit")
    child.send("y")
    child.expect_exact("allow_once")
    child.expect("quit")
    world.sdk.deny(world.item("s"))
    child.expect("by test")
    child.expect("reject_once")
    assert finish(child) == 0


def test_quitting_a_prompt_leaves_the_item(world):
    world.new("s", "ask deploy")
    child = world.terminal("wait", "s")
    child.expect("quit")
    child.send("q")
    assert finish(child) == 6
    assert world.inspect("s").session.state == "needs_approval"


def test_inbox_is_gone_through_by_single_keys(world):
    scripts = {"a": "ask one", "b": "ask two", "c": "ask three", "d": f"form {QUESTION}"}
    for name, script in scripts.items():
        world.new(name, script)
        world.item(name)
    child = world.terminal("inbox", "-i")
    for shown, key in (("one", "y"), ("two", "s"), ("three", "r")):
        child.expect(shown)
        child.expect("quit")
        child.send(key)
    child.expect("Reason")
    child.sendline("too risky")
    child.expect("Blue")
    child.expect("quit")
    child.send("2")
    child.expect("1 skipped")
    assert finish(child) == 0
    answers = [item["answer"] for item in world.ok("inbox", "--all")["items"]]
    assert answers == [
        {"decision": "allow", "reason": "", "values": {}},
        {"decision": "deny", "reason": "too risky", "values": {}},
        {"decision": "answer", "reason": "", "values": {"colour": "Blue"}},
        None,
    ]
    world.fails(2, "INVALID_INPUT", "inbox", "-i")
    assert world.run("inbox", "-i").returncode == 6


def test_neither_a_typed_word_nor_a_double_tap_answers_what_was_not_read(world):
    world.new("s", "ask first\nask second")
    world.item("s")
    child = world.terminal("wait", "s")
    child.expect("quit")
    child.send("yyy")
    child.expect("second")
    child.expect("quit")
    child.send("not yet\r\x03")
    assert finish(child) == 6
    assert [item["state"] for item in world.ok("inbox", "--all")["items"]] == [
        "answered",
        "pending",
    ]


def test_attach_is_a_chat_that_outlives_the_daemon(world):
    world.new("s", "count earlier 1", "--wait")
    child = world.terminal("attach", "s")
    child.expect_exact("earlier.0")
    child.sendline("ask deploy")
    child.expect("y allow")
    world.kill_daemon()
    child.sendline("y")
    child.expect_exact("allow_once")
    child.sendline("hold")
    child.sendline("/interrupt")
    child.expect("interrupted")
    world.ok("send", "s", "count elsewhere 1")
    child.expect_exact("elsewhere.0")
    child.sendeof()
    assert finish(child) == 0
    assert world.out("attach", "s", stdin="say one\nsay two\n") == "one\ntwo\n"


def test_markdown_is_drawn_on_a_terminal_and_left_alone_in_a_pipe(world):
    world.new("s", "say: **bold** and Vec<T>", "--wait", agent="demo")
    assert world.out("show", "s").endswith("\n**bold** and Vec<T>\n")
    for argv in (["show", "s"], ["wait", "s"], ["watch", "s"]):
        child = world.terminal(*argv)
        child.expect_exact("\x1b[1mbold\x1b[0m and Vec<T>")
        child.close()
    world.env["NO_COLOR"] = "1"
    assert "\x1b" not in world.terminal("ls").read() + world.terminal("show", "s").read()


def test_bash_completes_commands_sessions_and_items(world):
    world.new("parser", "ask deploy")
    item = world.item("parser")
    world.ok("daemon", "stop")

    def complete(*words):
        script = f"""eval "$(roost completion bash)"; COMP_WORDS=(roost {" ".join(words)})
            COMP_CWORD={len(words)}; _roost_completion roost; echo "${{COMPREPLY[@]}}" """
        done = subprocess.run(["bash", "-c", script], env=world.env, capture_output=True, text=True)
        return done.stdout.split()

    assert complete("inb") == ["inbox"]
    assert complete("session", "ins") == ["inspect"]
    assert complete("send", "pa") == ["parser"]
    assert complete("approve", "''") == [item.id]
    assert complete("new", "-a", "c") == ["claude", "codex"]
    world.fails(5, "UNAVAILABLE", "daemon", "status")


def test_the_demo_runs_unattended_and_leaves_nothing(world):
    shown = world.out("demo")
    assert "kill -9" in shown
    assert "The command ran once" in shown
    assert list((world.rig.root / "tmp").iterdir()) == []
    assert world.processes() == []
