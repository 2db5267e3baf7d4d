"""The profiles of opencode, Gemini CLI and Qwen Code, on the last rows of their real screens."""

import ctypes
import re
from pathlib import Path

import msgspec
import pytest

from roost.agents import adapter, catalog, signals
from roost.agents.adapter import Launch, Message
from roost.agents.api import Options
from roost.agents.terminal import records
from roost.agents.terminal.profiles import profile
from roost.core.errors import RoostError
from roost.keeper.terminal.emulator import Emulator
from roost.keeper.terminal.rules import Rules
from roost.sessions import remains

LIBRARY = ctypes.CDLL(remains.library())
INDENTS = {"opencode": 5, "gemini": 2, "qwen": 4}  # of what the agent writes


def screens(agent):
    text = (Path(__file__).with_name("screens") / f"{agent}.txt").read_text("utf-8")
    return re.findall(r"^=== (\S+) (.*)\n((?:(?!=== ).*\n)*)", text, re.MULTILINE)


def verdict(agent, screen):
    with Emulator(LIBRARY, 200, 50) as emulator:
        emulator.feed(screen.replace("\n", "\r\n").encode())
        return str(Rules(emulator, msgspec.to_builtins(profile(agent).rules)).verdict()[0])


def launch(agent, **options):
    how = {"options": Options(**options), "terminal": profile(agent)}
    return Launch(agent=agent, cwd="/", fresh_id="ID", **how)


def argv(agent, **options):
    return catalog.adapter(agent, "terminal").process(launch(agent, **options), [agent], {}).argv


@pytest.mark.parametrize("agent", INDENTS)
def test_screens_are_told_apart(agent):
    found = {name: verdict(agent, screen) for _, name, screen in screens(agent)}
    assert found == {name: state for state, name, _ in screens(agent)}


@pytest.mark.parametrize("agent", INDENTS)
def test_a_screen_that_the_agent_quotes_changes_nothing(agent):
    for _, quoted, text in screens(agent):
        quote = re.sub(r"(?m)^(?=.)", " " * INDENTS[agent], text)
        for state, name, screen in screens(agent):
            assert verdict(agent, f"{quote}\n{screen}") == state, (quoted, name)


@pytest.mark.parametrize(("colour", "state"), [("\x1b[38;2;108;112;134m", "idle"), ("", "draft")])
def test_what_qwen_suggests_is_no_draft(colour, state):
    row = f"\x1b[35m> \x1b[0m\x1b[48;2;212;212;212mr\x1b[0m{colour}un the tests\x1b[0m"
    assert verdict("qwen", f"{'─' * 80}\n{row}\n{'─' * 80}\n  ? for shortcuts") == state


@pytest.mark.parametrize("agent", ["gemini", "qwen"])
def test_approvals_wait_for_a_person_unless_a_mode_was_chosen(agent):
    assert argv(agent) == [agent, "--approval-mode=default", "--session-id=ID"]
    assert argv(agent, plan=True) == [agent, "--session-id=ID", "--approval-mode=plan"]
    assert argv(agent, arguments=("--yolo", "-r", "mine")) == [agent, "--yolo", "-r", "mine"]
    with pytest.raises(RoostError, match="--read-only"):
        argv(agent, read_only=True)


def test_opencode_is_not_started_without_its_plugin():
    with pytest.raises(RoostError, match="--pure"):
        argv("opencode", arguments=("--pure",))


@pytest.mark.parametrize("submitted", [False, True])
def test_a_message_that_a_dialog_cut_off_is_typed_again_unless_a_person_sent_it(submitted):
    kind, idle = catalog.adapter("gemini", "terminal"), records.Screen("idle", "composer", "")
    state, reports = adapter.begin(kind, launch("gemini")).state, []
    for given in (
        idle,
        Message("m", "Hello"),
        records.Screen("needs_action", "dialog", ""),
        records.Typed("m", False),
        *[records.Screen("working", "spinner", "")] * submitted,
        idle,
        records.Timeout("m", ""),
    ):
        line = given if isinstance(given, Message) else msgspec.json.encode(given)
        step = adapter.step(kind, state, line)
        state, reports = step.state, reports + step.reports
    fates = [one for one in reports if isinstance(one, signals.Taken | signals.Returned)]
    assert fates == [signals.Taken("m") if submitted else signals.Returned("m")]
