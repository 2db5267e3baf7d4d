"""Secret answers at a terminal, and the outputs that no other test shows to be redacted."""

import json

from roost.inbox.api import AwaitItem
from tests.e2e.test_pr import github, repo  # noqa: F401 (fixtures)

TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = {"type": "string", "format": "password", "minLength": 8}
FORM = f"form {json.dumps({'properties': {'word': PASSWORD}, 'required': ['word']})}"


def test_a_secret_answer_is_never_shown_or_recorded_however_it_is_given(world):
    """The puppet says each answer back."""
    world.new("s", "\n".join([FORM] * 4))
    world.item("s")
    short = world.fails(2, "INVALID_INPUT", "answer", "s", "-", stdin="hunter")
    assert "too short" in short["message"] and "hunter" not in short["message"]
    assert (
        "no stdin" in world.fails(2, "INVALID_INPUT", "answer", "s", "--field", "word=-")["message"]
    )
    assert "history" in world.run("answer", "s", "--field", "word=hunter-one").stderr
    for argv, prompt, keys in (
        (["answer", "s", "-"], "not shown", "hunter-two\r"),
        (["attach", "s"], "type the secret", "hunter-three\r"),
    ):
        item = world.item("s")
        with world.terminal(*argv) as terminal:
            terminal.expect(prompt)
            terminal.send(keys)
            world.sdk.call(AwaitItem(item.id))
            terminal.expect("answered" if "-" in argv else world.item("s").id)
            assert "hunter" not in terminal.before
    world.item("s")
    world.out("answer", "s", "-", stdin="hunter-four\n")
    world.ok("wait", "s")
    assert (world.stage / "received").read_text().count("hunter-") == 4
    assert world.text("s").count('"word": "(secret)"') == 4
    world.ok("stop", "s")
    assert not world.files_with("hunter")


def test_a_trace_and_the_log_are_redacted(world, flows):
    flows.start(f"""
        a('say {TOKEN}')
        a('say {"x" * 180} {TOKEN}')
    """)
    flows.until(lambda now: now.run.state == "ended")
    trace = world.out("runs", "trace", "f-1", "-o", "-")
    assert "ghp_" not in trace and "say [redacted]" in trace and json.loads(trace)
    with open(world.home.hook_log, "a") as log:
        print(f"curl -H 'Authorization: {TOKEN}' failed", file=log)
    assert "Authorization: [redacted]" in world.out("daemon", "logs", "--hooks")


def test_a_pull_request_has_no_secret_of_the_session_s_environment(world, repo, github):  # noqa: F811
    task = f"Use {TOKEN}\nshell echo b > b.txt\nshell echo It is $MY_TOKEN."
    world.new("s", task, "--worktree", "--wait", env={"MY_TOKEN": "open sesame"})
    world.ok("pr", "s")
    [pull] = github.pulls
    assert (pull["title"], pull["body"].strip()) == ("Use [redacted]", "It is [redacted].")
