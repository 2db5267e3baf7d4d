"""What allow and deny rules make of a command line. Pure.

The two lean opposite ways. An allow rule covers only a plain line, and only a command that begins
with its very words. A deny rule finds its command behind a path, a wrapper or another shell, with
its options in any order. Where that cannot be told, the line is *suspect*: nothing approves it.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import Literal, Protocol

from msgspec import Struct

from roost.approvals import shell, wrappers
from roost.approvals.shell import HOLE, Unreadable, Word
from roost.approvals.wrappers import UNKNOWN
from roost.core.errors import Code, RoostError

MAX_WORDS = 20_000  # in all the commands that a line may run, or it is suspect
MAX_RULE = 500  # characters
# Options that have two spellings, where a rule most often names one.
SPELLINGS = {"rm": {"--recursive": "-r", "--force": "-f"}, "git": {"--force": "-f"}}

_BARE = re.compile(r"[\w@%+=:,./*?~-]+")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z]+")
_GROUP = re.compile(r"-[A-Za-z]{1,4}")  # in a rule, a longer one is a name, such as `-delete`
_OPEN = re.compile(r"\$?\{(?:.*\}|.*)", re.DOTALL)


class Rule(Protocol):
    id: int | None
    effect: Literal["allow", "deny"]
    command: str


class Finding(Struct):
    """`rules` are those that allow the line's parts, or the one that denies or may deny it."""

    verdict: Literal["allow", "deny", "suspect"]
    rules: list[Rule]


def words_of(rule: str) -> list[str]:
    """A rule as a person typed it. Raises unless it is the start of one simple command."""
    example = 'Give the start of one command, such as "git push" or "npm run test:*".'
    if len(rule) > MAX_RULE:
        raise RoostError(Code.INVALID_INPUT, f"a rule has {MAX_RULE} characters at most", example)
    if claudes := re.fullmatch(r"Bash\((.*?)(?::\*)?\)", rule.strip()):
        rule = claudes[1]
    try:
        line = shell.read(rule)
    except Unreadable:
        raise RoostError(Code.INVALID_INPUT, f"{rule!r} leaves a quote open", example) from None
    if len(line.commands) != 1 or not line.plain:
        raise RoostError(Code.INVALID_INPUT, f"{rule!r} is not one simple command", example)
    words = [word.text for word in line.commands[0]]
    if not words[0].strip("*"):
        why = "a rule has to name a program; `roost approvals set` is for all commands"
        raise RoostError(Code.INVALID_INPUT, why, example)
    return words[:-1] if words[-1] == "*" else words


def written(words: list[str]) -> str:
    """One spelling for each rule, with no quotes around a pattern."""
    return " ".join(word if _BARE.fullmatch(word) else shlex.quote(word) for word in words)


def judge(text: str, rules: Sequence[Rule]) -> Finding | None:
    denying = [rule for rule in rules if rule.effect == "deny"]
    try:
        line = shell.read(text)
    except Unreadable:
        return Finding("suspect", denying[:1]) if denying else None
    commands = _commands(line) if denying else []
    suspected = None
    for rule in denying:
        wanted = shlex.split(rule.command)
        verdicts = {_denies(wanted, words) for words in commands}
        if True in verdicts:
            return Finding("deny", [rule])
        suspected = suspected or (Finding("suspect", [rule]) if None in verdicts else None)
    if suspected or not (line.plain and line.commands):
        return suspected
    allowing, used = (
        [(rule, shlex.split(rule.command)) for rule in rules if rule.effect == "allow"],
        [],
    )
    for words in line.commands:
        if not (covering := next((rule for rule, own in allowing if _allows(own, words)), None)):
            return None
        used += [covering] * (covering not in used)
    return Finding("allow", used)


def _allows(rule: list[str], words: list[Word]) -> bool:
    """No `*` reaches over a `..`, or `./scripts/*` would allow any program."""
    return len(words) >= len(rule) and all(
        word.fixed and (word.text == wanted or (_fits(word, wanted) and ".." not in word.text))
        for wanted, word in zip(rule, words, strict=False)
    )


def _fits(word: Word, wanted: str) -> bool:
    return word.text == wanted or fnmatchcase(word.text, wanted)


def _commands(line: shell.Line) -> list[list[Word]]:
    found, room = list[list[Word]](), MAX_WORDS
    for words in _reached(line):
        if (room := room - len(words)) < 0:
            return [*found, [UNKNOWN]]
        found.append(words)
    return found


def _reached(line: shell.Line) -> Iterator[list[Word]]:
    """With a variable for a program, also what the line sets any variable to."""
    variable = False
    for words in chain.from_iterable(map(wrappers.within, line.commands)):
        variable |= _is_any(words[0])
        yield words
    for word in chain.from_iterable(line.commands) if variable else ():
        if (name := wrappers.ASSIGNMENT.match(word.text)) and " " in word.text:
            yield from wrappers.in_script(word.text[name.end() :], 0)


def _denies(rule: list[str], words: list[Word]) -> bool | None:
    """None if that hangs on what some word expands to."""
    program, *arguments = words
    if _is_any(program) and not arguments:
        return None
    wanted, name = os.path.basename(rule[0]), os.path.basename(_pattern(program))
    named = fnmatchcase(name, wanted) or wrappers.program(program) == wanted
    if not named and (program.fixed or not fnmatchcase(wanted, name)):
        return False
    options = [word for word in rule[1:] if word.startswith("-")]
    missing = [option for option in options if not _has_option(wanted, arguments, option)]
    operands = [word for word in rule[1:] if not word.startswith("-")]
    if named and not missing and _has_operands(arguments, operands, _is):
        return True
    # In quotes, an expansion is taken to be no option. Nor are the files that `*.log` names.
    open_ = [word for word in arguments if _is_any(word) or word.text.startswith("-")]
    possible = all(any(_may_be(word, option) for word in open_) for option in missing)
    return None if possible and _has_operands(arguments, operands, _may_be) else False


def _pattern(word: Word) -> str:
    """What it may expand to."""
    return word.text if word.fixed else _OPEN.sub("*", word.text)


def _is_any(word: Word) -> bool:
    """Whether it may become any words at all, as `$FLAGS` does."""
    return word.splits and _pattern(word) == "*"


def _is(word: Word, wanted: str) -> bool:
    return _fits(word, wanted) or word.text == f"{wanted}/"


def _may_be(word: Word, wanted: str) -> bool:
    if word.fixed or _is(word, wanted):
        return _is(word, wanted)
    return fnmatchcase(wanted, _pattern(word)) or ("*" in wanted and word.text.startswith(HOLE))


def _has_operands(
    arguments: list[Word], wanted: list[str], fits: Callable[[Word, str], bool]
) -> bool:
    """The first has to be the command's first, and the others to follow in their order."""
    if not wanted:
        return True
    first = next((at for at in wrappers.starts(arguments) if fits(arguments[at], wanted[0])), None)
    words = [] if first is None else arguments[first:]
    rest = (one for word in words for one in [word] * (len(wanted) if word.splits else 1))
    return all(any(fits(word, one) for word in rest) for one in wanted)


def _has_option(program: str, arguments: list[Word], wanted: str) -> bool:
    """Short options count however they are grouped."""
    spelled = SPELLINGS.get(program, {})
    given = (spelled.get(word.text, word.text) for word in arguments)
    letters, short = "".join(filter(_SHORT_OPTIONS.fullmatch, given)), spelled.get(wanted, wanted)
    if program == "rm":
        letters, short = letters.replace("R", "r"), short.replace("R", "r")
    if _GROUP.fullmatch(short) and set(short) <= set(letters):
        return True
    return any(_fits(word, wanted) or word.text.startswith(f"{wanted}=") for word in arguments)
