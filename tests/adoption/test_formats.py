"""What each reader makes of transcripts that the plain command lines cannot be made to write."""

import json
import os
import subprocess
import time
import uuid

import pytest

from roost.adoption.claude import ClaudeTranscript
from roost.adoption.codex import CodexTranscript
from roost.agents import catalog, holders
from roost.agents.api import Reasoning, Spent, Text, ToolCall, ToolResult
from roost.agents.codex import Codex
from roost.agents.signals import Ask, Began, Ended, Ready
from roost.core.errors import RoostError
from tests.support.driver import Driver, launch

ID = str(uuid.UUID(int=1))


def told(transcript, *kinds):
    return [report for _, report in transcript.history() if isinstance(report, kinds)]


def prompts(transcript):
    return [began.typed for began in told(transcript, Began) if began.typed]


def claude(tmp_path, *rows):
    """Each row is its id, its parent's, its role, its content, and further fields."""
    with (path := tmp_path / "t.jsonl").open("w") as file:
        for second, (id, parent, role, content, more) in enumerate(rows):
            usage = {"input_tokens": 7, "output_tokens": second}
            message = {"id": id[0], "content": content, "usage": usage}
            row = {"type": role, "uuid": id, "parentUuid": parent}
            row["message"] = message if role == "assistant" else {"content": content}
            print(
                json.dumps(row | {"timestamp": f"2026-01-0{second + 1}T00:00:00Z"} | more),
                file=file,
            )
    return ClaudeTranscript(ID, str(path))


def test_calls_that_ran_side_by_side_all_come_in_and_are_paid_for_once(tmp_path):
    def call(id):
        return [{"type": "tool_use", "id": id, "name": "Read", "input": {}}]

    def result(id):
        return [{"type": "tool_result", "tool_use_id": id, "content": id}]

    transcript = claude(
        tmp_path,
        ("u", None, "user", "go", {}),
        ("a1", "u", "assistant", call("x"), {}),
        ("a2", "a1", "assistant", call("y"), {}),
        ("r2", "a2", "user", result("y"), {}),
        ("r1", "a1", "user", result("x"), {}),
        ("s", "r1", "assistant", [{"type": "text", "text": "aside"}], {"isSidechain": True}),
        ("b", "r1", "assistant", [{"type": "text", "text": "both"}], {}),
    )
    assert [one.call for one in told(transcript, ToolCall, ToolResult)] == ["x", "y", "y", "x"]
    assert [one.text for one in told(transcript, Text)] == ["both"]
    assert [one.output_tokens for one in told(transcript, Spent)] == [2, 6]


def test_only_the_users_own_words_are_theirs_and_a_turn_ends_with_its_last_row(tmp_path):
    context = "<ide_opened_file>a.py</ide_opened_file>\n<system-reminder>\nx</system-reminder>"
    before = {"type": "text", "text": context}
    image = {"type": "image", "source": {"data": "AAAA"}}
    command = "<command-message>hi</command-message>\n<command-name>/hi</command-name>"
    steer = {"type": "queued_command", "commandMode": "prompt", "prompt": "also this"}
    transcript = claude(
        tmp_path,
        ("1", None, "user", [before, image, {"type": "text", "text": "half an emoji \ud83d"}], {}),
        ("2", "1", "attachment", "", {"attachment": steer}),
        ("3", "2", "user", "<local-command-stdout>x</local-command-stdout>", {}),
        ("4", "3", "user", f"{command}<command-args>you</command-args>", {}),
        ("5", "4", "user", "the command's text", {"isMeta": True}),
        ("6", "5", "user", "<task-notification>x</task-notification>", {}),
        ("7", "6", "user", "from a peer", {"origin": {"kind": "peer"}}),
    )
    assert prompts(transcript) == ["[image]\nhalf an emoji ?", "also this", "/hi you"]
    history = list(transcript.history())
    steered = next(at for at, report in history if report == Began("also this"))
    assert [at for at, report in history if isinstance(report, Ended)][1] == steered


@pytest.fixture
def codex(rig):
    """Starts Codex, and tells it in which mode to keep its transcript."""
    rig.install("codex")
    drivers = []

    def start(mode, **how):
        class Keeping(Codex):
            def call(self, method, params, about=""):
                chosen = {"historyMode": mode} if method == "thread/start" else {}
                super().call(method, params | chosen, about)

        plan, command = launch("codex", rig.work, **how), catalog.BUILT_IN["codex"].command
        drivers.append(Driver(Keeping, plan, command, rig.env, rig.root / "stderr"))
        drivers[-1].until(Ready)
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()


def read(rig, driver):
    [found] = [
        one for one in CodexTranscript.within(rig.codex_home) if one.id == driver.conversation
    ]
    return found


def test_an_older_transcript_of_codex_tells_the_same_story(rig, codex):
    driver = codex("legacy")
    driver.say(first := "think: hmm\nrun: echo out; exit 3\nsay: one")
    driver.answer(driver.until(Ask), "allow")
    driver.finish()
    driver.turn("say: two")
    driver.close()
    with open(read(rig, driver).path, "a") as file:  # this version can no longer rewind one
        payload = {"type": "thread_rolled_back", "num_turns": 1}
        entry = {"timestamp": "2026-01-01T00:00:00Z", "type": "event_msg", "payload": payload}
        print(json.dumps(entry), file=file)
    again = codex("legacy", after=driver)
    assert "two" not in again.turn("recall:").text
    again.close()

    transcript = read(rig, driver)
    assert prompts(transcript) == [first, "recall:"]
    assert [one.text for one in told(transcript, Reasoning, Text)][:3] == ["hmm", "hmm", "one"]
    call, result = told(transcript, ToolCall, ToolResult)
    assert (call.name, call.summary) == ("shell", "echo out; exit 3")
    assert (result.call, result.failed, result.text.endswith("out\n")) == (call.call, True, True)
    assert transcript.unreadable == 0


def test_a_fork_has_its_sources_history_up_to_then_and_needs_its_file(rig, codex):
    source = codex("paginated")
    source.turn("say: one")
    fork = codex("paginated", after=source, fork=True)
    fork.turn("say: forked")
    source.turn("say: later")
    for driver in (source, fork):
        driver.close()
    assert prompts(read(rig, fork)) == ["say: one", "say: forked"]
    os.unlink(read(rig, source).path)
    with pytest.raises(RoostError, match=f"{source.conversation}, which is gone"):
        prompts(read(rig, fork))


def test_a_process_counts_by_its_command_line_but_not_as_a_fork_or_by_an_inherited_pid(rig):
    (program := rig.bin / "claude").symlink_to("/bin/sh")
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def holding():
        return [one.pid for id, one in holders.of("claude", rig.claude_home) if id == ID]

    forking = "(echo; read x); :"
    with subprocess.Popen([program, "-c", forking, f"--resume={ID}"], **how) as child:
        child.stdout.readline()
        (registry := rig.claude_home / "sessions").mkdir()
        (registry / "torn.json").write_text("{")
        stale = {"pid": os.getpid(), "sessionId": ID, "startedAt": 0}
        (registry / "old.json").write_text(json.dumps(stale))
        stale |= {"startedAt": time.time() * 1000, "procStart": "1"}
        (registry / "new.json").write_text(json.dumps(stale))
        assert holding() == [child.pid]
        moved_on = {"pid": child.pid, "sessionId": "other", "startedAt": time.time() * 1000}
        (registry / "child.json").write_text(json.dumps(moved_on))
        assert holding() == []
