"""What allow and deny rules make of a command line. Pure.

The two lean opposite ways. An allow rule covers only a plain line, and only a command that begins
with its very words. A deny rule finds its command behind a path, a wrapper or another shell, with
its options in any order. Where that cannot be told, the line is *suspect*: nothing approves it.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from typing import Literal

from msgspec import Struct

from roost.approvals import shell
from roost.approvals.shell import Unreadable, Word
from roost.core.errors import Code, RoostError
from roost.sessions.rules import RuleRow

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
# Programs that run a command which is given in their arguments.
WRAPPERS = frozenset(
    {"sudo", "doas", "su", "env", "command", "builtin", "exec", "eval", "trap", "time", "timeout"}
    | {"nice", "ionice", "nohup", "setsid", "stdbuf", "flock", "watch", "xargs", "parallel", "find"}
    | {"ssh", "busybox", "npx", "bunx", "uvx", "coproc", "function", "noglob", "caffeinate"}
)
# And those that do so after one of these words, as in `uv run` and `docker exec`.
LAUNCHERS = frozenset(
    {"uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "conda", "pixi", "bundle", "npm", "pnpm"}
    | {"yarn", "mise", "direnv", "docker", "podman", "kubectl"}
)
LAUNCHING = ("run", "exec", "dlx")
MAX_COMMANDS = 2000  # that a line may run, or it is suspect
MAX_WRAPPED = 64  # a wrapper's command begins within this many words, or it is suspect
SHELL_DEPTH = shell.MAX_DEPTH // 4  # what a shell within a shell counts for
MAX_RULE = 500  # characters
UNKNOWN = Word("$", fixed=False)

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_BARE = re.compile(r"[\w@%+=:,./*?~-]+")
_LITERAL = re.compile(r"[\w.+-]+")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z]+")


class Finding(Struct):
    """`rules` are those that allow the line's parts, or the one that denies or may deny it."""

    verdict: Literal["allow", "deny", "suspect"]
    rules: list[RuleRow]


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


def judge(text: str, rules: Sequence[RuleRow]) -> Finding | None:
    denying = [rule for rule in rules if rule.effect == "deny"]
    try:
        line = shell.read(text)
    except Unreadable:
        return Finding("suspect", denying[:1]) if denying else None
    within = (found for words in line.commands for found in _within(words, 0))
    commands = list(islice(within, MAX_COMMANDS if denying else 0))
    commands += [[UNKNOWN]] * (len(commands) == MAX_COMMANDS)
    suspected = None
    for rule in denying:
        wanted = rule.words()
        verdicts = {_denies(wanted, words) for words in commands}
        if True in verdicts:
            return Finding("deny", [rule])
        suspected = suspected or (Finding("suspect", [rule]) if None in verdicts else None)
    if suspected or not (line.plain and line.commands):
        return suspected
    allowing, used = [(rule, rule.words()) for rule in rules if rule.effect == "allow"], []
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


def _within(words: list[Word], depth: int) -> Iterator[list[Word]]:
    """A command, and each that it may run."""
    first = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word.text)), None)
    if first is None:
        return
    yield (words := words[first:])
    program, arguments = os.path.basename(words[0].text), words[1:]
    if program in SHELLS:
        yield from _by_shell(arguments, depth)
    elif program in WRAPPERS or (
        program in LAUNCHERS and any(word.text in LAUNCHING for word in arguments)
    ):
        for at, word in enumerate(arguments[:MAX_WRAPPED]):
            if os.path.basename(word.text) in SHELLS:
                yield from _within(arguments[at:], depth)
                return
            if program == "eval" or " " in word.text:
                yield from _in_script(word, depth)
            if word.fixed or at == 0:
                yield arguments[at:] + [UNKNOWN] * (program in ("xargs", "parallel"))
        yield from [[UNKNOWN]] * (len(arguments) > MAX_WRAPPED)


def _by_shell(arguments: list[Word], depth: int) -> Iterator[list[Word]]:
    operands = [word for word in arguments if not word.text.startswith("-")]
    letters = _letters(arguments)
    if "c" in letters:
        for word in operands:
            yield from _in_script(word, depth)
    elif "s" in letters or not (operands and operands[0].fixed):  # it reads what it is fed
        yield [UNKNOWN]


def _in_script(script: Word, depth: int) -> Iterator[list[Word]]:
    try:
        commands = shell.read(script.text, depth + SHELL_DEPTH).commands
    except Unreadable:
        commands, script = [], UNKNOWN
    for words in commands:
        yield from _within(words, depth + SHELL_DEPTH)
    if not script.fixed:
        yield [UNKNOWN]


def _denies(rule: list[str], words: list[Word]) -> bool | None:
    """None if that hangs on what some word expands to."""
    program, *arguments = words
    name = os.path.basename(program.text)
    if not program.fixed and not _LITERAL.fullmatch(name):
        return None
    if not fnmatchcase(name, os.path.basename(rule[0])):
        return False
    options = all(_has_option(arguments, word) for word in rule[1:] if word.startswith("-"))
    wanted = [word for word in rule[1:] if not word.startswith("-")]
    starts = list(_starts(arguments))
    fitting = [at for at in starts if wanted and _fits(arguments[at], wanted[0])]
    rest = iter(arguments[fitting[0] :] if fitting else ())
    if options and all(any(_fits(word, one) for word in rest) for one in wanted):
        return True
    open_ = arguments if fitting or not wanted else [arguments[at] for at in starts]
    return None if any(_may_become(word, wanted) for word in open_) else False


def _may_become(word: Word, operands: list[str]) -> bool:
    """A pattern such as `*.log` becomes names of files, and those are taken to be no options."""
    if word.fixed or word.text.startswith("-") or {"$", "{"} & set(word.text):
        return not word.fixed
    return any(fnmatchcase(operand, word.text) for operand in operands)


def _starts(arguments: list[Word]) -> Iterator[int]:
    """Where the first operand may be: a word that follows an option may be that option's value."""
    for at, word in enumerate(arguments):
        if not word.text.startswith(("-", "+")):
            yield at
            if not (at and arguments[at - 1].text.startswith("-")):
                return


def _has_option(arguments: list[Word], wanted: str) -> bool:
    if _SHORT_OPTIONS.fullmatch(wanted) and set(wanted[1:]) <= _letters(arguments):
        return True
    return any(_fits(word, wanted) or word.text.startswith(f"{wanted}=") for word in arguments)


def _letters(arguments: list[Word]) -> set[str]:
    """The short options, however they are grouped."""
    groups = (word.text[1:] for word in arguments if _SHORT_OPTIONS.fullmatch(word.text))
    return set("".join(groups))
