"""Each mistake gets an error that names its cause, and disturbs no other session."""

import pytest


@pytest.fixture
def world(world):
    runtime = world.new("bystander")["runtime"]
    yield world
    assert world.answer("bystander", "say fine") == "fine"
    assert world.ok("session", "inspect", "bystander")["session"]["runtime"] == runtime


def test_mistakes_on_the_command_line(world):
    new = ["new", "-a", "puppet"]
    for status, argv, words in [
        (2, ["lss"], "Did you mean `roost ls`"),
        (2, ["inspect", "x"], "roost session inspect"),
        (2, ["ls", "--al"], "--all"),
        (2, ["send", "bystander"], "TEXT"),
        (2, ["send", "bystander", " \n"], "empty"),
        (2, ["send", "bystander", "hi", "--steer"], "puppet does not support steering"),
        (2, ["send", "bystander", "\udce9"], "not UTF-8"),
        (2, ["wait", "bystander", "--timeout", "soon"], "not a duration"),
        (2, ["session", "events", "bystander", "--limit", "0"], "--limit"),
        (2, ["resume"], "--all"),
        (2, [*new, "--cwd", "nowhere"], "nowhere does not exist"),
        (2, [*new, "--cwd", str(world.config)], "is not a directory"),
        (2, [*new, "--name", "a\nb"], "cannot name a session"),
        (2, [*new, "--approvals", "some"], "is not one of 'ask'"),
        (2, [*new, "--wait"], "needs a TEXT"),
        (2, [*new, "--read-only"], "does not support"),
        (2, [*new, "--schema", "{oops"], "JSON"),
        (2, [*new, "--schema", '{"type": 3}'], "not a JSON Schema"),
        (2, [*new, "--schema", "absent.json"], "cannot read absent.json"),
        (4, ["new", "--", "ls -l | less"], "is not on your PATH"),
        (1, [*new, "--name", "BYSTANDER"], "already a session"),
        (1, ["fork", "bystander"], "no turn yet"),
        (4, ["new", "-a", "clod"], "claude, codex"),
        (4, ["send", "nobody", "hi"], "no session nobody"),
        (4, ["approve", "bystander"], "no item waiting"),
        (4, ["approve", "zzzzz"], "no item or session"),
    ]:
        done = world.run(*argv)
        assert (done.returncode, done.stdout, words in done.stderr) == (status, "", True), done
    assert len(world.ok("ls", "--all")["sessions"]) == 1


def test_stdin_as_people_save_it(world):
    assert world.ok("send", "bystander", "-", "--wait", stdin=b"\xef\xbb\xbfsay hi\r\n")
    assert world.prompts() == ["say hi"]
    for data, words in (
        (b"caf\xe9", "not UTF-8"),
        (b"x" * (5 << 20), "over the limit of 4 MiB"),
    ):
        error = world.fails(2, "INVALID_INPUT", "send", "bystander", "-", stdin=data)
        assert words in error["message"]


def test_sessions_answer_to_names_ids_and_prefixes(world):
    made = [world.ok("new", "-a", "puppet", "Please fix the flaky parser test") for _ in range(2)]
    assert [one["session"]["name"] for one in made] == ["fix-flaky-parser", "fix-flaky-parser-2"]
    id = made[0]["session"]["id"]
    for given in (id, id[:9], id.upper(), "Fix-Flaky-Parser"):
        assert world.ok("sessions", "inspect", given)["session"]["id"] == id


def test_an_agent_that_will_not_start_says_why_and_keeps_the_message(world):
    world.puppet("broken", "--fail")
    error = world.fails(1, "FAILED", "new", "-a", "broken", "--name", "s", "say kept")
    assert "status 3: something went badly wrong" in error["message"]
    world.config.write_text(world.config.read_text().replace(', "--fail"', ""))
    world.ok("resume", "s")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "kept"


def test_a_deleted_directory_is_named_by_resume(world):
    (gone := world.work / "gone").mkdir()
    world.new("s", None, "--cwd", "gone")
    world.ok("stop", "s")
    gone.rmdir()
    assert f"{gone} does not exist" in world.fails(2, "INVALID_INPUT", "resume", "s")["message"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"agent = ", "line 1"),
        (b'aproval = "all"', "no such setting: `aproval`"),
        (b'approvals = "sometimes"', "approvals"),
        (b'[agents.x]\ncommand = "a \'b"', "quotation"),
        ('agent = "demo"'.encode("utf-16"), "utf-8"),
    ],
)
def test_a_broken_config_is_named(world, text, words):
    world.config.write_bytes(text)
    world.kill_daemon()
    message = world.fails(2, "INVALID_INPUT", "new", "-a", "demo")["message"]
    assert str(world.config) in message
    assert words in message
    assert words in world.run("doctor").stdout
    assert world.config.read_bytes() == text


def test_config_keeps_comments_and_refuses_what_would_break_it(world):
    world.config.write_bytes(b'\xef\xbb\xbf# mine\r\napprovals = "ask" # for now\r\n')
    world.ok("config", "set", "agent", "demo")
    world.ok("config", "set", "agents.goose.args", '["--a", "b c"]')
    world.fails(2, "INVALID_INPUT", "config", "set", "approvals", "never")
    world.fails(4, "NOT_FOUND", "config", "set", "agent", "clod")
    world.fails(4, "NOT_FOUND", "config", "get", "colour")
    assert world.out("config", "get", "agent") == "demo\n"
    assert world.ok("config", "get", "agents.goose.args")["value"] == ["--a", "b c"]
    assert '# mine\napprovals = "ask" # for now\n' in world.config.read_text()
    assert world.ok("new")["session"]["agent"] == "demo"

    assert "in order" in world.out("config", "edit", env={"EDITOR": "echo '# more' >>"})
    world.fails(2, "INVALID_INPUT", "config", "edit", env={"EDITOR": "echo oops >>"})


def test_an_error_that_quotes_bytes_still_arrives(world):
    daemon, path = world.daemon(), {"PATH": "/caf\udce9"}
    for text in ("hi", "-"):
        error = world.fails(4, "NOT_FOUND", "new", "-a", "claude", text, stdin="hi", env=path)
        assert "/caf" in error["message"]
    assert world.daemon() == daemon
