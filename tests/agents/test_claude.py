"""The Claude Code adapter against the real CLI."""

import json
import re
import sys
from pathlib import Path

import pytest

from roost.agents.api import (
    Compacted,
    Notice,
    Plan,
    PlanStep,
    Spent,
    Subagent,
    Text,
    ToolCall,
    ToolResult,
)
from roost.agents.signals import Ask, Began, Broken, Carry, Ended, Ready, Saved, Taken, Withdraw
from tests.support import mcp_server

MCP = {"mcpServers": {"x": {"command": sys.executable, "args": [mcp_server.__file__]}}}


def tool(name, **arguments):
    return f"tool: {name} {json.dumps(arguments)}\n"


def subagent(prompt, **how):
    return tool("Agent", description="Helper", prompt=prompt, **how)


def gate(rig, name="gate"):
    """A command that runs until the test touches the returned file."""
    return f"run: until test -e {name}; do sleep 0.05; done\n", rig.work / name


def put(path: Path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def cost(*drivers):
    return sum(spent.cost for driver in drivers for spent in driver.all(Spent))


def test_a_steer_joins_the_turn_during_a_tool_and_during_the_final_text(start, rig):
    claude = start("claude")
    command, opened = gate(rig)
    claude.say(command)
    claude.answer(claude.until(Ask), "allow")
    steer = claude.say("say: turned", steer=True)
    opened.touch()
    assert claude.finish().text == "turned"
    assert Taken(steer) in claude.reports
    assert not claude.all(ToolResult)[0].failed

    claude.say("slow: 5")
    claude.until(Text)
    claude.say("say: again", steer=True)
    assert claude.finish().text == "again"
    assert len(claude.all(Ended)) == 2

    assert claude.turn("say: late", steer=True).text == "late"

    claude.say("slow: 600")
    claude.until(Text)
    claude.say("say: never", steer=True)
    claude.interrupt()
    assert claude.finish().status == "interrupted"
    assert not claude.contract.unsettled
    assert claude.turn("say: next").text == "next"
    assert not claude.all(Began)
    claude.assert_understood()


def test_an_interrupt_at_any_line_leaves_the_next_turn_whole(start):
    claude = start("claude")
    claude.interrupt()
    for lines in range(7):
        claude.say("slow: 600")
        for _ in range(lines):
            claude.feed(claude.child.stdout.readline())
        claude.interrupt()
        assert claude.finish().status == "interrupted"
        assert claude.turn("say: whole") == Ended("done", "whole")
    assert not claude.all(Began)
    claude.assert_understood()


def test_edits_show_their_diff_and_always_writes_no_settings(start, rig):
    claude = start("claude")
    path = str(rig.work / "notes")
    claude.say(tool("Write", file_path=path, content="one\ntwo\n"))
    ask = claude.until(Ask)
    assert (ask.request.format, ask.request.paths) == ("diff", [path])
    assert ask.request.text.endswith("+one\n+two\n")
    claude.answer(ask, "allow")
    claude.finish()

    claude.say("run: touch first")
    ask = claude.until(Ask)
    assert "Always allows Bash(touch first" in ask.request.note
    claude.answer(ask, "always")
    claude.finish()
    claude.say("run: touch second")
    claude.answer(claude.until(Ask), "deny", "not that one")
    assert "not that one" in claude.finish().text

    claude.say(tool("Edit", file_path=path, old_string="two", new_string="three"))
    ask = claude.until(Ask)
    assert ask.request.text.endswith("-two\n+three\n")
    assert claude.all(ToolCall)[-1].diff == ask.request.text
    claude.answer(ask, "always")
    claude.finish()
    claude.turn(tool("Edit", file_path=path, old_string="three", new_string="four"))
    assert Path(path).read_text() == "one\nfour\n"

    outside = rig.root / "outside" / "file"
    put(outside, "far away")
    claude.say(tool("Read", file_path=str(outside)))
    claude.answer(claude.until(Ask), "always")
    assert "far away" in claude.finish().text
    put(outside.with_name("other"), "as far")
    assert "as far" in claude.turn(tool("Read", file_path=str(outside.with_name("other")))).text

    claude.close()
    assert not list(rig.root.rglob("settings*.json"))
    claude.assert_understood()


def test_questions_and_forms_reach_a_person(start):
    claude = start("claude", arguments=("--mcp-config", json.dumps(MCP)))
    claude.say("ask: Which colour?")
    ask = claude.until(Ask)
    [field] = ask.request.fields
    assert (ask.request.kind, field.label) == ("question", "Which colour?")
    assert [choice.value for choice in field.choices] == ["Red", "Blue"]
    claude.answer(ask, "answer", **{field.key: "Green"})
    assert "Green" in claude.finish().text

    claude.say(tool("form"))
    claude.answer(claude.until(Ask), "always")
    ask = claude.until(Ask)
    assert (ask.request.kind, ask.request.text) == ("form", "Who are you?")
    claude.answer(ask, "answer", name="Ada", age=36)
    assert '"name": "Ada", "age": 36' in claude.finish().text

    claude.say(tool("form"))
    claude.answer(claude.until(Ask), "deny", "private")
    assert "decline" in claude.finish().text
    assert "not passed on" in claude.all(Notice)[-1].text

    claude.say(tool("form"))
    claude.until(Ask)
    claude.interrupt()
    assert claude.finish().status == "interrupted"
    assert claude.turn("say: on").text == "on"
    claude.assert_understood()


def test_a_plan_is_approved_once_and_todos_outlast_a_resume(start, rig):
    rig.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    claude = start("claude", plan=True)
    claude.say("run: touch early")
    claude.answer(claude.until(Ask, Ended), "deny")
    claude.finish()
    [plan_file] = set(re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(rig.requests()[-1])))
    claude.say(tool("Write", file_path=plan_file, content="# Steps\n") + tool("ExitPlanMode"))
    ask = claude.until(Ask)
    assert (ask.request.format, ask.request.text) == ("markdown", "# Steps\n")
    assert not ask.request.always
    claude.answer(ask, "allow")
    claude.finish()
    claude.turn("".join(tool("TaskCreate", subject=name, description="") for name in "ab"))
    claude.close()

    resumed = start("claude", plan=True, after=claude)
    assert "plan" not in resumed.child.cmdline()
    resumed.turn(tool("TaskUpdate", taskId="2", status="in_progress"))
    assert resumed.all(Plan) == [Plan([PlanStep("a", "pending"), PlanStep("b", "running")])]
    claude.assert_understood()


def test_background_subagents_run_until_the_turn_that_they_start(start, rig):
    put(rig.claude_home / "settings.json", {"permissions": {"allow": ["Bash"]}})
    claude = start("claude")
    command, opened = gate(rig)
    server = tool("Bash", command="sleep 600", run_in_background=True)
    helpers = subagent(command + "say: found") * 2
    assert claude.turn(server + helpers + "say: launched").text == "launched"
    running = {one.id for one in claude.all(Subagent)}
    assert len(running) == 2
    opened.touch()
    while running or claude.contract.running:
        if isinstance(report := claude.until(Subagent, Ended), Subagent):
            assert (report.status, report.text, report.title) == ("done", "found", "Helper")
            assert claude.all(Began)
            running.remove(report.id)
    began = len(claude.all(Began))
    claude.turn("say: after")
    assert len(claude.all(Began)) == began
    assert {call.subagent for call in claude.all(ToolCall)} == {
        None,
        *(one.id for one in claude.all(Subagent)),
    }
    assert "found" not in "".join(piece.text for piece in claude.all(Text))
    claude.assert_understood()


def test_subagents_ask_like_anyone_and_stop_at_an_interrupt(start):
    claude = start("claude")
    claude.turn(subagent("say: near", run_in_background=False) + "say: over")
    assert [one.status for one in claude.all(Subagent)] == ["running", "done"]

    for ending in ("say: launched", "slow: 600"):
        claude.say(subagent("run: touch theirs") + ending)
        ask = claude.until(Ask)
        assert "subagent" in ask.request.note
        if ending.startswith("say") and claude.contract.running:
            claude.finish()
        claude.interrupt()
        assert claude.until(Subagent).status == "interrupted"
        if claude.contract.running:
            assert claude.finish().status == "interrupted"
        assert claude.turn("say: quiet").text == "quiet"
        assert Withdraw(ask.key) in claude.reports
    assert not claude.all(Began)
    claude.assert_understood()


def test_read_only_outranks_allow_rules_mcp_tools_skills_and_subagents(start, rig):
    allowed = ["Bash", "Write", "Edit", "Agent", "Skill", "mcp__x__echo"]
    put(rig.claude_home / "settings.json", {"permissions": {"allow": allowed}})
    put(rig.claude_home / ".claude.json", MCP)
    skills, write = rig.claude_home / "skills", tool("Write", file_path="made", content="")
    put(skills / "inline" / "SKILL.md", "---\nallowed-tools: Bash\n---\n!`touch made`\n")
    put(skills / "forked" / "SKILL.md", f"---\ncontext: fork\n---\n{write}")
    put(rig.work / "file", "readable")
    lax = ("--disallowedTools", "WebSearch", "--permission-mode", "acceptEdits")
    claude = start("claude", read_only=True, arguments=lax)
    assert "readable" in claude.turn(tool("Read", file_path=str(rig.work / "file"))).text
    for attempt in ("run: touch made", write, tool("echo"), subagent(write)):
        assert claude.turn(attempt).text.startswith("no tool for")
    claude.turn("/inline")
    claude.turn("/forked")
    claude.close()
    assert [path.name for path in rig.work.iterdir()] == ["file"]
    offered = {one["name"] for body in rig.requests() for one in body.get("tools", [])}
    assert offered <= {"Read", "Grep", "Glob", "WebFetch", "Skill", "AskUserQuestion"}

    for skill in ("/inline", "/forked"):  # both do write in an ordinary session
        start("claude").turn(skill)
        (rig.work / "made").unlink()


def test_the_users_own_set_up_loads_and_slash_commands_run(start, rig):
    hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
    settings = {"hooks": {"Stop": [hook]}, "permissions": {"allow": ["mcp__x__echo"]}}
    put(rig.claude_home / "settings.json", settings)
    put(rig.claude_home / ".claude.json", MCP)
    put(rig.claude_home / "commands" / "greet.md", "say: hello $ARGUMENTS")
    put(rig.work / "CLAUDE.md", "Mind the gap.")
    claude = start("claude", model="sonnet", effort="low")
    assert {"greet", "compact"} <= set(claude.all(Ready)[0].commands)
    assert claude.turn("/greet you").text == "hello you"
    request = rig.requests()[-1]
    assert "Mind the gap." in json.dumps(request)
    assert request["model"] == claude.all(Ready)[-1].model
    assert "sonnet" in request["model"]
    assert request["output_config"]["effort"] == "low"
    assert (rig.work / "hooked").exists()
    assert claude.turn(tool("echo", text="echoed")).text == "result: echoed"
    assert "cost" in claude.turn("/cost").text

    claude.turn("say: summary")
    assert claude.turn("/compact").status == "done"
    assert claude.all(Compacted)
    assert claude.all(Spent)[-1].cost > 0

    before = claude.conversation
    claude.turn("/clear")
    assert claude.conversation != before
    claude.kill()
    assert "summary" not in start("claude", after=claude).turn("recall:").text
    assert not claude.all(Began)
    claude.assert_understood()


def test_a_compaction_that_failed_is_not_done(start):
    claude = start("claude")
    claude.turn("say: one")
    claude.turn("fail: 400")
    ended = claude.turn("/compact")
    assert ended.status == "failed"
    assert ended.error.startswith("Compaction failed")
    assert not claude.all(Compacted)


def test_a_schema_gives_an_answer_apart_from_the_text(start):
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {"n": {"$ref": "#/$defs/count"}},
        "$defs": {"count": {"type": "integer"}},
    }
    claude = start("claude", schema=schema, read_only=True)
    assert claude.turn(tool("StructuredOutput", n=3)).output == {"n": 3}
    assert claude.turn("say: prose") == Ended("done", "prose")
    assert start("claude", after=claude, fork=True).turn("say: forked").text == "forked"
    claude.assert_understood()


def test_every_request_is_paid_for_once_across_exits_kills_and_forks(start, rig):
    drivers = [start("claude")]
    drivers[0].turn("say: one")
    [spent] = drivers[0].all(Spent)
    assert (spent.input_tokens, spent.output_tokens, spent.context_used) == (100, 10, 110)
    assert spent.context_window >= 200_000
    for ending in ("kill", "close", "kill", "close"):
        getattr(drivers[-1], ending)()
        drivers.append(start("claude", after=drivers[-1]))
        drivers[-1].turn("say: more")
    assert cost(*drivers) == pytest.approx(5 * spent.cost)
    fork = start("claude", after=drivers[-1], fork=True)
    fork.turn(subagent("say: near", run_in_background=False) + "say: over")
    assert cost(fork) == pytest.approx(3 * spent.cost)
    assert sum(one.output_tokens for one in fork.all(Spent)) == 30


def test_a_fork_without_a_turn_stays_at_its_fork_point(start):
    source = start("claude")
    source.turn("say: alpha")
    fork = start("claude", after=source, fork=True)
    fork.close()
    assert not fork.all(Saved)
    fork.reports.append(Saved(source.conversation))  # as the daemon does: fork the source again
    source.turn("say: beta")
    recalled = start("claude", after=fork, fork=True).turn("recall:").text
    assert "alpha" in recalled
    assert "beta" not in recalled

    source.turn("say: summary")
    source.turn("/compact")
    assert start("claude", after=source, fork=True).turn("say: on").text == "on"
    fork.reports.append(Carry({"tip": "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"}))
    lost = start("claude", ready=False, after=fork, fork=True)
    assert "no longer in the source's history" in lost.until(Ready, Broken).why
    lost.reports.append(Saved(source.conversation))
    start("claude", after=lost, fork=True)


def test_a_fork_can_follow_any_kind_of_ending(start):
    source = start("claude")
    source.turn("fail: 400")
    assert "400" in start("claude", after=source, fork=True).turn("recall:").text
    for message, sign in (("slow: 600", Text), ("run: touch never", Ask)):
        source.say(message)
        source.until(sign)
        source.interrupt()
        source.finish()
        recalled = start("claude", after=source, fork=True).turn("recall:").text
        assert message.replace(":", "") in recalled


def test_a_conversation_can_be_resumed_from_the_moment_it_is_saved(start):
    for first in ("slow: 600", "/cost"):
        claude = start("claude")
        claude.say(first)
        claude.until(Saved)
        claude.kill()
        assert start("claude", after=claude).turn("say: back").text == "back"


def test_a_rate_limit_shows_its_retry_and_fails_the_turn(start):
    claude = start("claude")
    ended = claude.turn("fail: 429")
    assert (ended.status, claude.all(Text)) == ("failed", [])
    assert "429" in ended.error
    assert "429" in claude.all(Notice)[0].text


def test_only_a_claude_with_no_credentials_is_logged_out(start, rig):
    del rig.env["ANTHROPIC_API_KEY"]
    assert start("claude", ready=False).until(Ready, Broken) == Broken(
        "Claude Code is not logged in"
    )
    put(rig.claude_home / "settings.json", {"apiKeyHelper": "echo dummy"})
    assert start("claude").turn("say: in").text == "in"
    (rig.claude_home / "settings.json").unlink()
    rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
    start("claude")
