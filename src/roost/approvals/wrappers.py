"""The commands that a command may run: behind `sudo`, `xargs`, `uv run` or another shell. Pure."""

import os
import re
from collections.abc import Iterator
from itertools import takewhile

from roost.approvals import shell
from roost.approvals.shell import HOLE, Unreadable, Word

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
# Programs that run a command which is given in their arguments.
WRAPPERS = frozenset(
    {"sudo", "doas", "su", "env", "command", "builtin", "exec", "trap", "time", "timeout", "nice"}
    | {"gtimeout", "ionice", "nohup", "setsid", "stdbuf", "flock", "watch", "xargs", "parallel"}
    | {"ssh", "busybox", "npx", "bunx", "uvx", "coproc", "function", "noglob", "caffeinate"}
    | {"xvfb-run", "strace", "pnpm", "yarn"}
)
# And those that do so after one of these words, as in `uv run` and `docker exec`.
LAUNCHERS = frozenset(
    {"uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "conda", "pixi", "bundle", "npm", "pnpm"}
    | {"yarn", "mise", "direnv", "docker", "podman", "kubectl"}
)
LAUNCHING = ("run", "exec", "dlx")
# Those of either kind that take an operand first: a duration, a host, an image.
OPERAND_FIRST = frozenset(
    {"timeout", "gtimeout", "flock", "ssh", "su", "function", "coproc", "mise", "direnv", "docker"}
    | {"podman", "kubectl"}
)
SHELL_DEPTH = shell.MAX_DEPTH // 4  # what a shell within a shell counts for
UNKNOWN = Word(HOLE, fixed=False, splits=True)  # as a command, it may be any

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
# An option that may take the next word, which the common ones named here never do.
_VALUED = re.compile(r"(?!(?:-[0qy]|-it|--rm|--yes|--no-.*)\Z)(?:-[A-Za-z]+|--\w[\w-]*)")


def program(word: Word) -> str:
    """Without its directory or version: `pip` for `.venv/bin/pip3`."""
    return os.path.basename(word.text).partition("@")[0].rstrip("0123456789.")


def starts(arguments: list[Word], spare: int = 0) -> Iterator[int]:
    """Where the first operand may be, or the one after `spare` others.

    A word that follows an option may be its value. An expansion there is taken for just that.
    """
    for at, word in enumerate(arguments):
        if word.text.startswith(("-", "+")) or word.text == "{":
            continue
        if ASSIGNMENT.match(word.text):  # a setting, as `env` and `make` take
            continue
        value = bool(at and _VALUED.fullmatch(arguments[at - 1].text))
        if word.fixed or not (value or spare) or at == len(arguments) - 1:
            yield at
        if not value and (spare := spare - 1) < 0:
            return


def within(words: list[Word], depth: int = 0) -> Iterator[list[Word]]:
    """A command, and each that it may run."""
    first = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word.text)), None)
    if first is None:
        return
    yield (words := words[first:])
    name, arguments = program(words[0]), words[1:]
    texts = [word.text for word in arguments]
    if depth > shell.MAX_DEPTH:
        yield [UNKNOWN]
    elif name in SHELLS:
        yield from _by_shell(words, depth)
    elif name == "eval":
        yield from in_script(" ".join(texts), depth)
        yield from ([UNKNOWN] for word in arguments if not word.fixed)
    elif name == "find":
        for at in (at for at, text in enumerate(texts) if text.startswith(("-exec", "-ok"))):
            action = takewhile(lambda word: word.text not in (";", "+"), arguments[at + 1 :])
            yield from within(list(action), depth + 1)
    elif name == "python" and texts[:1] == ["-m"]:
        yield from within(arguments[1:], depth + 1)
    elif name in LAUNCHERS and (verbs := [at for at, one in enumerate(texts) if one in LAUNCHING]):
        yield from _wrapped(name, arguments[verbs[0] + 1 :], depth)
    elif name == "command" and texts[:1] in (["-v"], ["-V"]):
        return  # it only looks the name up
    elif name in WRAPPERS or HOLE in name:  # as `$SUDO` is
        yield from _wrapped(name, arguments, depth)


def _wrapped(name: str, arguments: list[Word], depth: int) -> Iterator[list[Word]]:
    added = [Word(HOLE, fixed=False)] * (name in ("xargs", "parallel"))
    for at in starts(arguments, name in OPERAND_FIRST):
        if " " in arguments[at].text:
            yield from in_script(arguments[at].text, depth)
        yield from within(arguments[at:] + added, depth + 1)


def _by_shell(words: list[Word], depth: int) -> Iterator[list[Word]]:
    """What a script's file holds is not seen, but a pipe is as good as the command line."""
    letters, operand, rest = "", None, iter(words[1:])
    for word in rest:
        if word.text in ("--version", "--help"):
            return
        if not word.text.startswith(("-", "+")):
            operand = word
            break
        if not word.text.startswith("--"):
            letters += word.text
            if word.text.endswith(("o", "O")):  # as in `-euo pipefail`
                next(rest, None)
    if operand and "c" in letters:
        yield from in_script(operand.text, depth)
    elif not operand or "s" in letters or operand.text == "/dev/stdin":
        fed = next((word.fed for word in reversed(words) if word.fed), UNKNOWN)
        yield from in_script(fed.text, depth)
    elif operand == UNKNOWN:
        yield [UNKNOWN]


def in_script(script: str, depth: int) -> Iterator[list[Word]]:
    try:
        commands = shell.read(script, depth + SHELL_DEPTH).commands
    except Unreadable:
        commands = [[UNKNOWN]]
    for words in commands:
        yield from within(words, depth + SHELL_DEPTH)
