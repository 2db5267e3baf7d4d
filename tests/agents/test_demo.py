"""The demo agent, beyond what the conformance suite asks of every agent."""

import json
import os
import subprocess

import pytest

from roost.agents import catalog
from roost.agents.api import Notice, ToolResult
from roost.agents.signals import Ask, Taken


def test_it_says_that_it_has_no_model_and_what_it_follows(start):
    text = start("demo").turn("Fix the failing test").text
    assert "no model" in text
    assert all(f"{verb}:" in text for verb in ("say", "slow", "run", "ask", "recall", "fail"))


def test_calls_run_in_order_and_the_first_other_line_ends_the_turn(start):
    driver = start("demo")
    driver.say("run: echo one\nrun: echo two >&2; exit 1\nsay: enough\nrun: echo three")
    for _ in range(2):
        driver.answer(driver.until(Ask), "allow")
    assert driver.finish().text == "enough"
    results = [(result.text, result.failed) for result in driver.all(ToolResult)]
    assert results == [("one\n", False), ("two\n", True)]
    assert driver.turn("slow: many").status == "failed"


def test_a_question_is_a_form_that_can_be_declined(start):
    driver = start("demo")
    driver.say("ask: Which?")
    ask = driver.until(Ask)
    assert ask.request.text == "Which?"
    assert [choice.value for choice in ask.request.fields[0].choices] == ["Red", "Blue"]
    driver.answer(ask, "answer", colour="Blue")
    assert driver.finish().text == "result: Blue"
    driver.say("ask: Which?")
    driver.answer(driver.until(Ask), "deny")
    assert driver.finish().text == "result: declined"


def test_a_prompt_is_in_the_transcript_byte_for_byte_once_it_is_taken(start, rig):
    driver = start("demo")
    text = "slow: 600\n" + "— § ×\n" * 30_000
    driver.say(text)
    driver.until(Taken)
    path = rig.home / ".local/state/roost/demo" / f"{driver.conversation}.jsonl"
    if not path.parent.exists():
        path = rig.home / "Library/Application Support/roost/demo" / path.name
    assert [json.loads(line) for line in path.read_text().splitlines()] == [{"prompt": text}]
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize("how", ["interrupt", "close"])
def test_its_command_does_not_outlive_its_turn(start, rig, how):
    driver = start("demo")
    os.mkfifo(rig.work / "gate")
    driver.say("run: sleep 600 > gate; true")
    driver.answer(driver.until(Ask), "allow")
    with open(rig.work / "gate") as gate:
        getattr(driver, how)()
        assert gate.read() == ""  # which returns once the command is dead


def test_read_only_refuses_every_command_without_asking(start, rig):
    driver = start("demo", read_only=True)
    assert driver.turn("run: touch made").text == "result: denied"
    assert "read-only" in driver.all(Notice)[0].text
    assert not (rig.work / "made").exists()


def test_it_serves_other_clients_too(rig):
    command = catalog.BUILT_IN["demo"].command
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=rig.env, stdin=pipe, stdout=pipe, text=True) as agent:

        def call(method, **params):
            """The agent's lines up to the response. Every approval is answered "always"."""
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print("not JSON", json.dumps(request), sep="\n", file=agent.stdin, flush=True)
            lines = []
            while not lines or "method" in lines[-1]:
                lines.append(line := json.loads(agent.stdout.readline()))
                if line.get("method") == "session/request_permission":
                    result = {"outcome": {"outcome": "selected", "optionId": "always"}}
                    answer = json.dumps({"id": line["id"], "result": result})
                    print(answer, file=agent.stdin, flush=True)
            return lines

        assert "no model" in call("initialize")[0]["result"]["agentInfo"]["title"]
        assert call("session/dance")[0]["error"]["code"] == -32601
        session = call("session/new")[0]["result"]["sessionId"]
        prompt = [{"type": "text", "text": "run: true\nrun: true\nask: Which?"}]
        lines = call("session/prompt", sessionId=session, prompt=prompt)
        requests = [line["method"] for line in lines if {"id", "method"} <= line.keys()]
        assert requests == ["session/request_permission"]
        replay, _ = call("session/load", sessionId=session)
        assert replay["params"]["update"]["content"] == prompt[0]
