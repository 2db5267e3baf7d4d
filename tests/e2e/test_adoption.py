"""Conversations that the real Claude Code and Codex wrote by themselves become sessions."""

import json
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from roost.core.store import Reader
from tests.e2e.test_crashes import arm_commit
from tests.support.pictures import png
from tests.support.scripted_model import TOKENS_IN, TOKENS_OUT
from tests.support.world import kill

both = pytest.mark.parametrize("agent", ["claude", "codex"])
IDLE = r"(?s)\A(?!.*to interrupt)"
PATCH = "*** Begin Patch\n*** Add File: made.txt\n+hello\n*** End Patch"


def plain(world, agent, prompt, *flags, resume=None, cwd=None):
    """One turn in print or exec mode, with no Roost in its environment."""
    if agent == "claude":
        argv = ["-p", "--allowedTools=Bash", *flags, *([f"--resume={resume}"] if resume else [])]
    else:
        argv = ["exec", "--skip-git-repo-check", "-s", "workspace-write", *flags]
        argv += ["resume", resume] if resume else []
    argv = [world.rig.install(agent), *argv, "--", prompt]
    how = {"stdin": subprocess.DEVNULL, "capture_output": True}
    subprocess.run(argv, env=world.rig.env, cwd=cwd or world.work, check=False, **how)


def discovered(world, *flags, **how):
    return world.ok("session", "discover", *flags, **how)["conversations"]


def begun(world, agent, prompt="say: alpha", *flags, **how):
    plain(world, agent, prompt, *flags, **how)
    return discovered(world, "--all")[0]


def adopt(world, found, *flags):
    return world.ok("session", "adopt", found["id"], "--name", "s", *flags)


def refused(world, found, status, code, *flags):
    return world.fails(status, code, "session", "adopt", found["id"], *flags)


def said(world, kind="user"):
    return [event.text for event in world.events("s", kind)]


def hidden(world):
    return Reader(world.home.database).value("SELECT count(*) FROM sessions WHERE hidden")


@both
def test_the_whole_history_comes_in_and_the_conversation_goes_on(world, agent):
    for name in ("CLAUDE.md", "AGENTS.md"):
        (world.work / name).write_text("injected instructions")
    before, first = time.time(), "think: hmm\nrun: echo out-$((6 * 7))\nsay: alpha"
    found = begun(world, agent, first)
    plain(world, agent, "fail: 400", resume=found["id"])
    plain(world, agent, "say: beta", resume=found["id"])
    assert (found["agent"], found["cwd"], found["pid"]) == (agent, str(world.work), None)
    assert found["title"] == " ".join(first.split())
    assert found["id"][:13] in world.out("session", "discover")
    transcript, after = Path(found["path"]).read_bytes(), time.time()

    session = world.ok("session", "adopt", found["id"][:8].upper(), "--name", "s")["session"]
    assert (session["runtime"]["state"], session["last_turn"]["text"]) == ("parked", "beta")
    usage = session["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (3 * TOKENS_IN, 3 * TOKENS_OUT)
    assert said(world) == [first, "fail: 400", "say: beta"]
    assert (said(world, "text"), said(world, "reasoning")) == (["alpha", "beta"], ["hmm", "hmm"])
    [call], [result] = world.events("s", "tool_call"), world.events("s", "tool_result")
    assert (call.summary, result.call) == ("echo out-$((6 * 7))", call.call)
    assert result.text.strip() == "out-42"
    ends = world.events("s", "turn_ended")
    assert [end.status for end in ends] == ["done", "failed", "done"]
    assert "scripted 400" in ends[1].error
    times = [event.at for event in world.events("s") if event.kind != "runtime"]
    assert before < times[0] < times[-1] < after
    assert times == sorted(times)
    assert "injected" not in (exported := world.out("session", "export", "s"))
    assert "out-42" in exported
    assert "alpha" in world.out("search", "alpha")
    assert discovered(world) == []
    assert Path(found["path"]).read_bytes() == transcript

    world.ok("fork", "s", "--name", "copy")
    assert "beta" in world.answer("copy", "recall:")
    turn = world.ok("send", "s", "recall:", "--wait")["turn"]
    assert (turn["number"], "say alpha" in turn["text"]) == (4, True)
    assert world.inspect("s").session.usage.input_tokens == 4 * TOKENS_IN
    assert Path(found["path"]).read_bytes().startswith(transcript + b"{")
    world.ok("rm", "copy")
    assert discovered(world) == []
    world.ok("session", "switch", "s", "demo")


class Tui:
    """An agent's TUI that Roost knows nothing of: it takes `env` for a plain program."""

    def __init__(self, world, agent, *arguments):
        self.world, self.name = world, f"tui-{len(world.ok('ls', '--all')['sessions'])}"
        flags = ["--no-daemon", "-c", "disable_paste_burst=true"] if agent == "codex" else []
        command = ["env", world.rig.install(agent), *flags, *arguments]
        session = world.program(self.name, *command, size="120x50")
        self.process = psutil.Process(session["runtime"]["agent_pid"])
        self.shows("❯" if agent == "claude" else "scripted default")

    def shows(self, pattern):
        self.world.shows(self.name, pattern)

    def press(self, *keys):
        self.world.ok("session", "input", self.name, *(f"--key={key}" for key in keys))

    def enter(self, text, outcome):
        self.shows(IDLE)
        self.world.ok("session", "input", self.name, text)
        self.shows(rf"[❯›!].*{re.escape(text.lstrip('!'))}")
        self.press("enter")
        self.shows(outcome)

    def kill(self):
        kill(self.process.pid, *(child.pid for child in self.process.children(recursive=True)))


@both
def test_an_open_conversation_is_refused_until_its_process_is_dead(world, agent):
    found = begun(world, agent)
    resume = "--resume" if agent == "claude" else "resume", found["id"]
    tui = Tui(world, agent, *resume)
    tui.enter("say: beta", "[●•] beta")
    family = (tui.process, *tui.process.children())  # a child has its name too, until it execs
    holder = next(one.pid for one in family if one.name() == agent)
    assert [one["pid"] for one in discovered(world)] == [holder]
    assert f"process {holder}" in refused(world, found, 1, "CONFLICT")["message"]
    tui.kill()
    assert [one["pid"] for one in discovered(world)] == [None]
    adopt(world, found)

    tui = Tui(world, agent, *resume)
    world.ok("send", "s", "say: gamma")
    assert "has the conversation" in world.lost("s").runtime.reason
    tui.kill()
    world.ok("resume", "s")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "gamma"


@both
def test_of_a_rewound_conversation_only_the_branch_that_goes_on_comes_in(world, agent):
    tui = Tui(world, agent)
    tui.enter("say: one", "[●•] one")
    tui.enter("say: two", "[●•] two")
    if agent == "claude":
        tui.enter("/rewind", r"\(current\)")
        tui.press("up")
        tui.shows("❯ say: two")
        tui.press("enter")
        tui.shows("Restore conversation")
        tui.press("enter")
    else:
        tui.shows(IDLE)
        tui.press("escape")
        tui.shows("esc again")
        tui.press("escape")
        tui.shows("↵ rewind")  # read together with the Escape, an Enter would be Alt-Enter
        tui.press("enter")
    tui.shows(r"(?s)\A(?!.*[●•] two).*[❯›]\ssay: two")
    tui.enter(" and a half", "[●•] two and a half")
    tui.enter("!echo $((6 * 7))", "42")
    tui.enter("/compact", "(?i)compacted")
    tui.enter("/rename Odd jobs", "renamed|· Odd jobs")
    tui.enter("slow: 600", "0 1 2|interrupt")
    while Path((found := discovered(world)[0])["path"]).read_bytes().count(b'"slow: 600"') < 2:
        pass  # it writes a prompt down twice, some time after it has shown it
    assert (found["title"], bool(found["pid"])) == ("Odd jobs", True)
    tui.kill()

    name = world.ok("session", "adopt", found["id"])["session"]["name"]
    world.ok("session", "rename", name, "s")
    assert name == "odd-jobs"
    assert said(world) == ["say: one", "say: two and a half", "!echo $((6 * 7))", "slow: 600"]
    assert "two" not in said(world, "text")
    assert [result.text.strip() for result in world.events("s", "tool_result")] == ["42"]
    assert len(world.events("s", "compacted")) == 1
    assert world.events("s", "turn_ended")[-1].status == "interrupted"
    assert world.answer("s", "say: on") == "on"


@both
def test_subagents_and_roosts_own_conversations_are_left_out(world, agent):
    spawn = {
        "claude": 'Agent {"description": "d", "prompt": "say: sub"}',
        "codex": 'spawn_agent {"task_name": "d", "message": "say: sub"}',
    }
    model = ["-m", "gpt-6.3-astra"] * (agent == "codex")
    found = begun(world, agent, f"tool: {spawn[agent]}\nsay: done", *model)
    world.new("own", "say: mine", "--wait", agent=agent)
    world.ok("rm", "own")
    assert len(list(world.rig.home.glob(f".{agent}/*/**/*-*.jsonl"))) == 3
    assert discovered(world, "--all") == [found]
    adopt(world, found)
    assert len(said(world)) == 1
    world.ok("rm", "s")
    assert discovered(world) == [found]


def test_codexs_images_and_patches_are_told_as_they_are_live(world):
    (world.work / "a.png").write_bytes(png(8))
    prompt = f"tool: exec {json.dumps(f'await tools.apply_patch({json.dumps(PATCH)})')}"
    adopt(world, begun(world, "codex", prompt, "-m", "gpt-6.3-astra", "--image=a.png"))
    assert said(world) == [f"[image]\n{prompt}"]
    [call] = world.events("s", "tool_call")
    assert (call.name, call.arguments) == ("apply_patch", {"paths": [f"{world.work}/made.txt"]})
    assert "+hello" in call.diff


def test_discover_keeps_to_this_repository_and_a_directory_that_is_gone_is_named(world):
    tree, other = world.rig.root / "tree é", world.rig.root / "work-other"
    other.mkdir()
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@t", "-C", world.work]
    for words in (["init"], ["commit", "--allow-empty", "-mx"], ["worktree", "add", tree, "-d"]):
        subprocess.run([*git, *words], check=True, capture_output=True, env=world.rig.env)
    inside, outside = begun(world, "claude", cwd=tree), begun(world, "codex", cwd=other)
    assert (discovered(world), discovered(world, cwd=other)) == ([inside], [outside])
    listing = world.ok("session", "discover", "--all", "--limit", "1")
    assert (listing["conversations"], listing["more"]) == ([outside], True)
    elsewhere = {"CLAUDE_CONFIG_DIR": str(other), "CODEX_HOME": ""}
    assert discovered(world, "--all", env=elsewhere) == [outside]

    shutil.rmtree(tree)
    assert f"{tree}, is gone" in refused(world, inside, 4, "NOT_FOUND")["message"]
    adopt(world, inside, "--cwd", str(other))
    world.ok("send", "s", "run: touch here")
    world.ok("approve", world.item("s").id)
    world.ok("wait", "s")
    assert (other / "here").exists()


@both
def test_a_damaged_transcript_works_or_names_its_cause(world, agent):
    found = begun(world, agent)
    for word in ("beta", "gamma"):
        plain(world, agent, f"say: {word}", resume=found["id"])
    path = Path(found["path"])
    whole = path.read_bytes()
    for content, cause in (
        (b"", "is empty"),
        (bytes(range(256)) * 99, "holds no conversation"),
        (b'{"some": "other", "cwd": 1}\n[1]\n', "holds no conversation"),
        (whole[: whole.index(b"\n") + 1], "holds no conversation|has no turn"),
    ):
        path.write_bytes(content)
        assert discovered(world) == []
        message = refused(world, found, 2, "INVALID_INPUT")["message"]
        assert str(path) in message
        assert any(one in message for one in cause.split("|"))
    assert hidden(world) == 0

    rows = [b"\xff{" if b'"text":"beta"' in row else row for row in whole.split(b"\n")]
    path.write_bytes(b"\n".join(rows) + b'{"type":"user","mess')
    assert adopt(world, found)["unreadable_lines"] == rows.count(b"\xff{") + 1
    assert said(world) == ["say: alpha", "say: beta", "say: gamma"]
    assert "could not be read" in world.out("show", "s")
    assert "say gamma" in world.answer("s", "recall:")


def test_an_id_that_fits_none_or_several_and_a_bad_name_change_nothing(world):
    found = begun(world, "claude")
    twin = found["id"][:-12] + "0" * 12
    shutil.copy(found["path"], found["path"].replace(found["id"], twin))
    error = refused(world, {"id": twin[:8]}, 1, "AMBIGUOUS")
    assert set(error["details"]["candidates"]) == {found["id"], twin}
    for id in ("", "../*", "z"):
        assert str(world.rig.claude_home) in refused(world, {"id": id}, 4, "NOT_FOUND")["message"]
    refused(world, found, 2, "INVALID_INPUT", "--name", "a/b")
    (world.rig.bin / "claude").unlink()
    assert "not on your PATH" in refused(world, found, 4, "NOT_FOUND")["message"]
    assert (world.ok("ls", "--all")["sessions"], hidden(world)) == ([], 0)

    inside = {"ROOST_SESSION": world.new("agent")["id"]}
    for argv in (["discover"], ["adopt", found["id"]]):
        world.fails(1, "FORBIDDEN", "session", *argv, env=inside)


def test_one_session_comes_of_it_through_crashes_and_rival_commands(world):
    found = begun(world, "codex")
    about, *turn = Path(found["path"]).read_bytes().splitlines(keepends=True)
    Path(found["path"]).write_bytes(b"".join([about, *turn * 40]))
    commits = ["begin", "write", "discard"]
    commits = [*(f"adoption.{one}" for one in commits), "session.adopt", "session.adopt.finish"]
    armed = [arm_commit(world, commit) for commit in commits]
    assert adopt(world, found)["already"] is False
    assert all(reached() for reached in armed)
    assert (said(world), hidden(world)) == (["say: alpha"] * 40, 0)
    assert [session["name"] for session in world.ok("ls", "--all")["sessions"]] == ["s"]

    world.ok("rm", "s")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: world.ok("session", "adopt", found["id"]), range(4)))
    assert sorted(reply["already"] for reply in replies) == [False, True, True, True]
    [session] = world.ok("ls", "--all")["sessions"]
    assert {reply["session"]["id"] for reply in replies} == {session["id"]}
