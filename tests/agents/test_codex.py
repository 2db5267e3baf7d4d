"""The Codex adapter against the real CLI and the scripted model."""

import json
import subprocess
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
from roost.agents.signals import Ask, Began, Broken, Ended, Ready, Returned, Saved, Taken, Withdraw
from tests.support import scripted_model
from tests.support.scripted_model import TOKENS_IN, TOKENS_OUT

MCP_SERVER = Path(scripted_model.__file__).with_name("mcp_server.py")
PATCHING_MODEL = "gpt-5.5"  # Codex offers apply_patch only to models that it knows
CODE_MODE_MODEL = "gpt-6.3-astra"


def configure(rig, top="", tables=""):
    config = rig.codex_home / "config.toml"
    config.write_text(f"{top}\n{config.read_text()}\n{tables}\n")


def mcp_server(name):
    return f'[mcp_servers.{name}]\ncommand = "{sys.executable}"\nargs = ["{MCP_SERVER}"]\n'


def tool(name, arguments):
    return f"tool: {name} {json.dumps(arguments)}"


def patch(*lines):
    return tool("apply_patch", "\n".join(("*** Begin Patch", *lines, "*** End Patch")))


def asked(driver, text):
    driver.say(text)
    ask = driver.until(Ask, Ended)
    assert isinstance(ask, Ask), driver.all(Text)[-1:]
    return ask


def allowed(driver, text, decision="allow"):
    ask = asked(driver, text)
    driver.answer(ask, decision)
    assert driver.finish().status == "done"
    return ask.request


def spent(driver):
    return [
        sum(getattr(one, key) for one in driver.all(Spent))
        for key in ("input_tokens", "output_tokens")
    ]


def test_commands_ask_verbatim_and_the_users_settings_are_never_written(start, rig):
    subprocess.run(["git", "init", "-q", rig.work], check=True)
    (rig.work / "AGENTS.md").write_text("Mind the gap.")
    settings = (rig.codex_home / "config.toml").read_text()
    driver = start("codex")
    command = r"""echo "it's $HOME" `echo \\$x` '— § ×' \! > out"""
    assert allowed(driver, f"run: {command}", "always").text == command
    assert driver.all(ToolCall)[-1].summary == command
    assert "— § ×" in (rig.work / "out").read_text()
    assert "Mind the gap." in json.dumps(rig.requests())

    driver.answer(asked(driver, "run: touch no"), "deny", "use the Makefile")
    assert driver.finish().status == "done"
    assert "use the Makefile" in rig.heard()
    driver.close()

    for fork in (False, True):
        later = start("codex", after=driver, fork=fork)
        allowed(later, f"run: {command}")  # "always" ended with its process
        later.close()
    assert (rig.codex_home / "config.toml").read_text() == settings
    assert not (rig.codex_home / "rules").exists()


def test_edits_ask_with_their_exact_diff(start, rig):
    driver = start("codex", model=PATCHING_MODEL)
    old, new = rig.work / "old", rig.work / "new"
    request = allowed(driver, patch("*** Add File: old", "+one"))
    assert (request.format, request.paths) == ("diff", [str(old)])
    assert request.text == f"--- /dev/null\n+++ {old}\n@@ -0,0 +1,1 @@\n+one\n"
    assert driver.all(ToolCall)[-1].diff == request.text

    ask = asked(driver, patch("*** Update File: old", "*** Move to: new", "@@", "-one", "+two"))
    assert ask.request.text == f"--- {old}\n+++ {new}\n@@ -1 +1 @@\n-one\n+two\n"
    assert b"+two" not in driver.state
    driver.answer(ask, "always")
    driver.finish()
    driver.turn(patch("*** Update File: new", "@@", "-two", "+three"))
    assert new.read_text() == "three\n"

    (rig.work / "kept").write_text("dear\n")
    assert "-dear\n" in allowed(driver, patch("*** Delete File: kept"), "deny").text
    assert (rig.work / "kept").exists()
    assert driver.all(ToolResult)[-1].failed
    driver.assert_understood()


def test_questions_grants_and_to_do_lists_reach_the_person(start, rig):
    extra = ("--enable", "request_permissions_tool", "-c", "tools.update_plan.enabled=true")
    driver = start("codex", arguments=extra)
    ask = asked(driver, "ask: Which colour?")
    [field] = ask.request.fields
    assert (ask.request.kind, ask.request.text, field.other) == ("question", "Which colour?", True)
    assert [choice.value for choice in field.choices] == ["Red", "Blue"]
    driver.answer(ask, "answer", **{field.key: "Teal"})
    assert "Teal" in driver.finish().text
    driver.answer(asked(driver, "ask: Which size?"), "deny", "you choose")
    driver.finish()
    assert "you choose" in rig.heard()

    wanted = {"network": {"enabled": True}, "file_system": {"write": [str(rig.home)]}}
    grant = tool("request_permissions", {"reason": "to publish", "permissions": wanted})
    request = allowed(driver, grant, "deny")
    assert (request.text, request.note) == (f"use the network\nwrite {rig.home}", "to publish")
    assert str(rig.home) not in driver.all(Text)[-1].text
    allowed(driver, grant, "always")
    assert str(rig.home) in driver.all(Text)[-1].text
    assert "session" in driver.all(Text)[-1].text

    steps = [{"step": "a", "status": "completed"}, {"step": "b", "status": "in_progress"}]
    driver.turn(tool("update_plan", {"plan": steps}))
    assert driver.all(Plan) == [Plan([PlanStep("a", "done"), PlanStep("b", "running")])]
    driver.assert_understood()


def test_a_question_that_codex_does_not_wait_for_is_open_while_the_turn_lasts(start, rig):
    driver = start("codex", model=CODE_MODE_MODEL)
    question = tool("request_user_input_async", {"questions": [{"title": "Colour?"}]})
    driver.answer(asked(driver, f"{question}\nslow: 600"), "answer", q1="Teal\nsay: thanks")
    assert driver.finish().text == "thanks"
    assert "You asked: Colour?\nMy answer: Teal" in rig.heard()

    ask = asked(driver, f"{question}\nsay: never mind")
    assert driver.finish().text == "never mind"
    assert Withdraw(ask.key) in driver.reports
    assert "as a message" in driver.all(Notice)[-1].text

    assert allowed(driver, "run: echo nested").text == "echo nested"
    driver.assert_understood()


def test_mcp_calls_are_approvals_and_mcp_forms_can_be_declined(start, rig):
    configure(rig, tables=mcp_server("tiny"))
    driver = start("codex")
    request = allowed(driver, tool("echo", {"text": "one"}), "deny")
    assert (request.kind, request.text) == ("approval", 'tiny.echo {\n  "text": "one"\n}')
    assert driver.all(ToolResult)[-1].failed
    allowed(driver, tool("echo", {"text": "two"}), "always")
    driver.turn(tool("echo", {"text": "three"}))
    assert driver.all(ToolResult)[-1].text == "three"

    driver.answer(asked(driver, "tool: form"), "always")
    form = driver.until(Ask)
    assert form.request.kind == "form"
    assert {f.key: f.required for f in form.request.fields} == {"name": True, "age": False}
    driver.answer(form, "answer", name="Ada", age=36)
    assert '"name": "Ada"' in driver.finish().text
    driver.answer(asked(driver, "tool: form"), "deny")
    assert "decline" in driver.finish().text
    assert "approv" not in (rig.codex_home / "config.toml").read_text()
    driver.assert_understood()


def test_read_only_holds_against_everything_that_the_user_has_allowed(start, rig):
    trusted = 'default_tools_approval_mode = "approve"\ntools.echo.approval_mode = "approve"'
    configure(rig, 'sandbox_mode = "danger-full-access"', mcp_server("tiny") + trusted)
    (rig.codex_home / "rules").mkdir()
    rule = 'prefix_rule(pattern=["touch"], decision="allow")\n'
    (rig.codex_home / "rules" / "default.rules").write_text(rule)
    (rig.work / "notes").write_text("readable")

    driver = start("codex", read_only=True)
    assert "readable" in driver.turn("run: cat notes").text
    assert "Read-only file system" in driver.turn("run: touch a").text
    driver.turn("escalate: touch b")
    driver.turn(tool("echo", {"text": "ran"}))
    assert driver.all(ToolResult)[-1].failed
    driver.close()
    for fork in (False, True):
        later = start("codex", after=driver, fork=fork, read_only=True, model=PATCHING_MODEL)
        assert "Read-only file system" in later.turn("run: touch c").text
        assert "rejected" in later.turn(patch("*** Add File: d", "+d")).text
        later.close()
    assert [path.name for path in rig.work.iterdir()] == ["notes"]

    start("codex", after=driver, fork=True).turn("run: touch free")
    assert (rig.work / "free").exists()


def test_read_only_keeps_an_mcp_server_that_came_by_argument(start):
    server = f'mcp_servers.tiny={{command="{sys.executable}",args=["{MCP_SERVER}"]}}'
    driver = start("codex", read_only=True, arguments=("-c", server))
    assert "requires approval" in driver.turn(tool("echo", {"text": "ran"})).text


def test_the_users_own_policy_wins_and_the_sandbox_outlasts_resume_and_fork(start, rig):
    configure(rig, 'approval_policy = "on-request"')
    first = start("codex")
    first.turn("run: touch first")
    first.close()
    start("codex", after=first).turn("run: touch resumed")
    start("codex", after=first, fork=True).turn("run: touch forked")
    for setting in ('sandbox_mode="read-only"', 'default_permissions=":read-only"'):
        start("codex", arguments=("-c", setting)).turn("run: touch barred")
    assert {path.name for path in rig.work.glob("[!.]*")} == {"first", "resumed", "forked"}


def test_a_steer_joins_the_turn_and_waits_while_it_cannot(start, rig):
    driver = start("codex")
    first = driver.say("slow: 600")
    driver.until(Taken)
    second = driver.say("say: turned", steer=True)
    assert driver.finish().text == "turned"
    assert driver.all(Taken) == [Taken(first), Taken(second)]

    driver.say("slow: 600")
    driver.until(Text)
    compact = driver.say("/compact", steer=True)
    driver.say("say: again", steer=True)
    assert driver.finish().text == "again"
    assert driver.all(Returned) == [Returned(compact)]

    asked(driver, "run: true")
    driver.say("never read", steer=True)
    driver.interrupt()
    assert driver.finish().status == "interrupted"
    assert not driver.contract.unsettled
    assert not driver.all(Began)
    driver.assert_understood()


def test_interrupt_kills_the_running_command(start, rig):
    subprocess.run(["mkfifo", rig.work / "pipe"], check=True)
    driver = start("codex")
    driver.answer(asked(driver, "run: exec sleep 600 > pipe"), "allow")
    with (rig.work / "pipe").open() as pipe:  # opens once the command runs, ends once it is gone
        driver.interrupt()
        assert driver.finish().status == "interrupted"
        assert pipe.read() == ""
    assert driver.turn("say: still here").text == "still here"


def test_subagents_outlive_the_turn_ask_for_themselves_and_can_be_stopped(start, rig):
    driver = start("codex")
    driver.say(tool("spawn_agent", {"message": "run: touch sub\nsay: finished"}) + "\nsay: sent")
    seen = {type(report): report for report in (driver.until(Ask, Ended) for _ in range(2))}
    [running] = driver.all(Subagent)
    assert driver.reports.index(running) < driver.reports.index(seen[Ended])
    assert driver.all(ToolCall)[-1].subagent == running.id
    driver.answer(seen[Ask], "deny", "not there")
    done = driver.until(Subagent)
    assert (done.id, done.status, done.text) == (running.id, "done", "finished")
    assert "touch sub" in done.title
    assert "not there" in json.dumps(rig.requests())
    assert [piece.text for piece in driver.all(Text)] == ["sent"]
    assert spent(driver) == [len(rig.requests()) * TOKENS_IN, len(rig.requests()) * TOKENS_OUT]

    driver.turn(tool("spawn_agent", {"message": "slow: 600"}) + "\nsay: sent")
    driver.interrupt()
    assert driver.until(Subagent).status == "interrupted"
    driver.assert_understood()


def test_a_code_mode_models_subagents_are_followed_too(start):
    driver = start("codex", model=CODE_MODE_MODEL)
    spawn = tool("spawn_agent", {"task_name": "scout", "fork_turns": "none", "message": "go"})
    driver.say(f"{spawn}\nslow: 600")
    assert driver.until(Subagent).status == "running"
    assert driver.until(Subagent).status == "done"
    driver.interrupt()
    assert driver.finish().status == "interrupted"
    assert [one.title for one in driver.all(Subagent)][1:] == ["scout"]
    driver.assert_understood()


def in_plan_mode(rig):
    return json.dumps(rig.requests()[-1]).rpartition("<collaboration_mode>")[2].startswith("# Plan")


def test_a_plan_waits_for_approval_and_accepting_it_leaves_plan_mode(start, rig):
    def decide(body):
        if "approve" in list(scripted_model.history(body))[-1][1]:
            return scripted_model.Reply(("built",))
        return scripted_model.Reply(("<proposed_plan>\n# Plan\n", "1. Build\n</proposed_plan>\n"))

    rig.model.decide = decide
    driver = start("codex", plan=True, effort="high")
    ask = asked(driver, "think")
    assert (ask.request.format, ask.request.text) == ("markdown", "# Plan\n1. Build\n")
    assert in_plan_mode(rig)
    driver.answer(ask, "deny", "add tests")
    ask = driver.until(Ask)
    assert "add tests" in rig.heard()
    assert in_plan_mode(rig)
    driver.answer(ask, "allow")
    assert driver.finish().text == "built"
    assert not in_plan_mode(rig)
    assert rig.requests()[-1]["reasoning"]["effort"] == "high"
    assert (len(driver.all(Ended)), driver.all(Began)) == (1, [])
    driver.close()

    resumed = start("codex", after=driver, plan=True)
    resumed.turn("approve")
    assert not in_plan_mode(rig)
    ask = asked(resumed, "/plan think again")
    resumed.interrupt()
    assert resumed.finish().status == "interrupted"
    assert Withdraw(ask.key) in resumed.reports
    resumed.turn("/plan")
    resumed.turn("approve")
    assert not in_plan_mode(rig)
    resumed.assert_understood()


def test_slash_commands_compact_review_and_load_skills(start, rig):
    skill = rig.codex_home / "skills" / "greet"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: greet\ndescription: Greets.\n---\nBow deeply.\n")
    driver = start("codex")
    while "greet" not in driver.all(Ready)[-1].commands:
        driver.until(Ready)
    driver.turn("/etc/hosts is odd")
    assert "/etc/hosts is odd" in rig.heard()
    assert "Bow deeply." not in rig.heard()
    driver.turn("/greet the guests")
    assert "Bow deeply." in rig.heard()

    assert driver.turn("/compact").status == "done"
    assert len(driver.all(Compacted)) == 1
    assert driver.turn("/review closely\nsay: looks fine").text == "looks fine"
    driver.say("/review slowly\nslow: 600")
    driver.interrupt()
    assert driver.finish().status == "interrupted"
    assert driver.turn("say: after").text == "after"
    assert not driver.all(Began)
    driver.assert_understood()


def test_every_token_is_counted_once_across_resume_and_fork(start):
    first = start("codex")
    first.turn("say: one")
    first.turn("say: two")
    assert spent(first) == [2 * TOKENS_IN, 2 * TOKENS_OUT]
    last = first.all(Spent)[-1]
    assert (last.cost, last.context_used) == (None, TOKENS_IN + TOKENS_OUT)
    assert last.context_window > last.context_used
    first.close()
    for fork in (True, False):
        later = start("codex", after=first, fork=fork)
        assert "429" in later.turn("fail: 429").error
        later.turn("say: three")
        assert spent(later) == [TOKENS_IN, TOKENS_OUT]


def test_a_conversation_is_saved_only_once_it_can_be_resumed(start):
    first = start("codex")
    assert not first.all(Saved)
    first.say("slow: 600")
    first.until(Saved)
    busy = start("codex", after=first, ready=False).until(Ready, Broken)
    assert "active writer" in busy.why
    first.kill()
    assert "slow 600" in start("codex", after=first).turn("recall:").text


def test_model_effort_and_schema_reach_the_model(start, rig):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    driver = start("codex", model=PATCHING_MODEL, effort="high")
    assert driver.all(Ready)[0].model == PATCHING_MODEL
    assert driver.turn('say: {"n": 1}', schema=schema).text == '{"n": 1}'
    body = rig.requests()[-1]
    assert (body["model"], body["reasoning"]["effort"]) == (PATCHING_MODEL, "high")
    assert body["text"]["format"]["schema"] == schema
    driver.turn("say: free")
    assert "format" not in rig.requests()[-1].get("text", {})

    refused = start("codex", ready=False, model=PATCHING_MODEL, effort="heroic").until(
        Broken, Ready
    )
    assert "'heroic'" in refused.why


def test_a_retry_is_announced(start):
    driver = start("codex", arguments=("-c", "model_providers.scripted.stream_max_retries=1"))
    assert driver.turn("fail: 500").status == "failed"
    assert any("1/1" in notice.text for notice in driver.all(Notice))


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ("model_providers.scripted.requires_openai_auth=true", "not logged in"),
        ('model_provider="absent"', "absent"),
    ],
)
def test_an_agent_that_cannot_serve_says_why(start, setting, why):
    driver = start("codex", ready=False, arguments=("-c", setting))
    try:
        said = driver.until(Ready, Broken).why
    except EOFError as stderr:
        said = str(stderr)
    assert why in said
