"""What every adapter does alike, against its real agent."""

import pytest

from roost.agents.api import Spent, Text, ToolCall, ToolResult
from roost.agents.signals import Ask, Broken, Ready, Taken, Withdraw

pytestmark = pytest.mark.parametrize("agent", ["claude", "codex", "opencode", "demo"])


def test_text_streams_and_tools_wait_for_approval(start, rig, agent):
    driver = start(agent)
    message = driver.say("slow: 3")
    assert driver.until(Taken, Text) == Taken(message)
    ended = driver.finish()
    assert (ended.status, ended.text.strip()) == ("done", "0 1 2")
    assert "".join(piece.text for piece in driver.all(Text)) == "0 1 2 "
    assert len(driver.all(Text)) > 1

    verb = "escalate" if agent == "codex" else "run"
    driver.say(f"{verb}: touch made && echo made-it")
    ask = driver.until(Ask)
    assert (ask.request.kind, ask.request.format) == ("approval", "command")
    assert "touch made && echo made-it" in ask.request.text
    assert not (rig.work / "made").exists()
    driver.answer(ask, "allow")
    assert driver.finish().status == "done"
    assert (rig.work / "made").exists()
    [call], [result] = driver.all(ToolCall), driver.all(ToolResult)
    assert "touch made" in call.summary
    assert "touch made" in str(call.arguments)
    assert (result.call, result.failed) == (call.call, False)
    assert "made-it" in result.text

    driver.say(f"{verb}: touch denied")
    driver.answer(driver.until(Ask), "deny")
    assert driver.finish().status == "done"
    assert not (rig.work / "denied").exists()
    assert driver.all(ToolResult)[-1].failed

    driver.say(f"{verb}: touch twice")
    driver.answer(driver.until(Ask), "always")
    driver.finish()
    (rig.work / "twice").unlink()
    assert driver.turn(f"{verb}: touch twice").status == "done"
    assert (rig.work / "twice").exists()

    assert (sum(spent.output_tokens for spent in driver.all(Spent)) > 0) == (agent != "demo")
    driver.assert_understood()


def test_interrupt_ends_the_turn_and_the_conversation_goes_on(start, agent):
    driver = start(agent)
    driver.say("slow: 600")
    driver.until(Text)
    driver.interrupt()
    assert driver.finish().status == "interrupted"

    driver.say(f"{'escalate' if agent == 'codex' else 'run'}: touch never")
    ask = driver.until(Ask)
    driver.interrupt()
    assert driver.finish().status == "interrupted"

    driver.say("slow: 600")
    driver.interrupt()  # before the agent has said that it has the message
    assert driver.finish().status == "interrupted"

    assert driver.turn("say: still here").text == "still here"
    assert Withdraw(ask.key) in driver.reports
    driver.assert_understood()


def test_resume_and_fork_keep_the_history_and_replay_none_of_it(start, agent):
    first = start(agent)
    first.turn("say: alpha")
    first.close()

    second = start(agent, after=first)
    assert not second.all(Text)
    assert "alpha" in second.turn("recall:").text
    assert second.conversation == first.conversation

    fork = start(agent, after=second, fork=True)
    fork.turn("say: beta")
    assert "alpha" in fork.turn("recall:").text
    assert fork.conversation != first.conversation
    assert "beta" not in second.turn("recall:").text
    second.assert_understood()
    fork.assert_understood()


def test_a_conversation_that_is_gone_never_starts_blank(start, agent):
    driver = start(agent, ready=False, conversation="0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000")
    assert isinstance(driver.until(Ready, Broken), Broken)


def test_a_model_error_fails_the_turn_and_says_why(start, agent):
    driver = start(agent)
    ended = driver.turn("fail: 400")
    assert ended.status == "failed"
    assert "400" in ended.error
    assert driver.turn("say: better").text == "better"


@pytest.mark.thorough("opencode")
def test_a_conversation_works_in_the_directory_that_it_is_resumed_or_forked_in(start, rig, agent):
    def works_in(driver, directory):
        name = f"made-{len(list(directory.glob('made-*')))}"
        driver.say(f"run: touch {name}")
        ask = driver.until(Ask)
        assert ask.request.format == "command"
        driver.answer(ask, "allow")
        driver.finish()
        assert (directory / name).exists()
        return driver.turn("recall:").text

    moved, forked = rig.root / "moved é", rig.root / "forked"
    moved.mkdir()
    forked.mkdir()
    first = start(agent)
    first.turn("say: alpha")
    first.close()

    second = start(agent, after=first, cwd=moved)
    assert "alpha" in works_in(second, moved)
    second.turn("say: beta")
    second.close()
    third = start(agent, after=second, cwd=moved)
    assert "beta" in works_in(third, moved)

    fork = start(agent, after=third, fork=True, cwd=forked)
    assert "beta" in works_in(fork, forked)
    fork.turn("say: gamma")
    fork.close()
    third.close()
    moved.rename(rig.root / "gone")
    assert "gamma" in works_in(start(agent, after=fork, cwd=forked), forked)
    back = works_in(start(agent, after=third), rig.work)
    assert ("beta" in back, "gamma" in back) == (True, False)
