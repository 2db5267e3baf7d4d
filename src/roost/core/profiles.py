"""`[agents.NAME.terminal]`: how to run an agent's own TUI, type into it and read its screen."""

import re
import shlex
from typing import Literal

from msgspec import Struct, field

# `draft` is idle with text in the composer, which a message must not be typed on top of.
ScreenState = Literal["idle", "draft", "working", "needs_approval", "needs_answer", "needs_action"]

PLACEHOLDERS = ("conversation", "source", "model", "effort")
_REGION = re.compile(r"screen|title|cursor_line|before_cursor|last:[1-9]\d*")


class Table(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Rule(Table, kw_only=True):
    """The state holds when `pattern` is found in the region, and `unless` is not."""

    name: str
    state: ScreenState
    pattern: str
    unless: str = ""
    region: str = "screen"
    ansi: bool = False  # match the text with its colours, as `session read --ansi` gives it

    def __post_init__(self) -> None:
        _require_patterns(self.pattern, self.unless)
        if not _REGION.fullmatch(self.region):
            raise ValueError(
                f"there is no region {self.region!r}: "
                "use screen, title, cursor_line, before_cursor or last:N"
            )


class Input(Table):
    paste: bool = True  # as a bracketed paste, when the program has turned that on
    newline: str = ""  # otherwise, the keys that break a line without submitting it
    pause: float = 0.1  # seconds before `submit`, which some would take for part of the paste
    submit: str = "\r"
    interrupt: str = "\x03"
    steer: bool = False  # whether a message typed during a turn joins it


class TerminalProfile(Table):
    """Lists of arguments may hold {conversation}, {model} or {effort}."""

    command: str | list[str] = []
    begin: list[str] = []  # start a conversation under this id
    resume: list[str] = []
    fork: list[str] = []  # copy {source} to {conversation}
    model: list[str] = []
    effort: list[str] = []
    plan: list[str] = []
    read_only: list[str] = []
    picks: list[str] = []  # arguments with which the user picks a conversation, in place of `begin`
    # Of what was typed after `roost new --`, the options to give every launch, written as in a
    # usage line: "--verbose", "--model M", "--add-dir DIR...". The rest go to the first alone.
    keep: list[str] = []
    transcript: str = ""  # a glob that must match before a conversation is resumed
    answer: str = ""  # the first group of its last match on the screen is a turn's answer
    input: Input = field(default_factory=Input)
    rules: list[Rule] = []

    def __post_init__(self) -> None:
        self.argv()
        _require_patterns(self.answer)
        templates = (self.begin, self.resume, self.fork, self.model, self.effort)
        for name in re.findall(r"\{(\w+)\}", " ".join(map(" ".join, templates))):
            if name not in PLACEHOLDERS:
                raise ValueError(f"{{{name}}} is none of {', '.join(PLACEHOLDERS)}")

    def argv(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else self.command


def _require_patterns(*patterns: str) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
