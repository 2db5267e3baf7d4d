import contextlib
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.agents import choice
from roost.commands import reference, tree, values
from roost.commands.registry import COMMANDS
from roost.core import durations
from roost.core.errors import RoostError

NAMES = [name for command in COMMANDS for name in command.names]


def parse(*argv):
    return tree.parse(tree.Branch(), argv, in_client=False)


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help_with_an_example_that_parses(name):
    declared = next(command for command in COMMANDS if name in command.names)
    assert "Example: " in parse(*name.split(), "--help")
    example = re.search(r"Example: .*?roost (.*?)(\)\")?$", declared.__doc__, re.M)[1]
    assert isinstance(parse(*shlex.split(example)).command, declared)


def test_the_reference_is_what_the_declarations_say():
    page = Path(__file__).parents[2] / "docs" / "commands.md"
    assert page.read_text() == reference.markdown(), "run python -m roost.commands.reference"


@given(
    st.lists(
        st.sampled_from([*NAMES, "--json", "--all", "-a", "--", "-", "", "- x", "1", "--turn"])
    )
)
def test_any_arguments_parse_or_are_refused(words):
    argv = [part for word in words for part in (word.split() if word in NAMES else [word])]
    with contextlib.suppress(RoostError, values.Local):
        assert isinstance(parse(*argv), str | tree.Invocation)


def test_a_message_may_look_like_an_option():
    assert parse("send", "s", "- one\n- two").command.text == "- one\n- two"
    assert parse("send", "s", "--", "--json").command.text == "--json"
    assert parse("deny", "s", "--reason=not now").command.reason == "not now"


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("1.5", 1.5), ("5ms", 0.005)]
)
def test_durations(text, seconds):
    assert durations.parse(text) == seconds


@given(st.text("0123456789.hms -", max_size=8))
def test_any_duration_is_read_or_refused(text):
    with contextlib.suppress(RoostError):
        assert durations.parse(text) >= 0


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("claude", ("claude", None, None)),
        ("claude/opus:high", ("claude", "opus", "high")),
        ("opencode/ollama/llama3:8b", ("opencode", "ollama/llama3:8b", None)),
        ("codex/:low", ("codex", None, "low")),
        ("claude/model@2026", ("claude", "model@2026", None)),
    ],
)
def test_only_a_known_effort_is_split_off_a_model(text, parts):
    assert choice.parse(text) == choice.Spec(*parts)
