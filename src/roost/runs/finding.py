"""From what was typed for a flow to its file. Nothing here runs one."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path

from roost.core.errors import Code, RoostError

PROJECT = ".roost/flows"
BUILT_IN = str(Path(__file__).parents[1] / "flows" / "builtin")


def places(workspace: str, config: str) -> list[str]:
    """The project's flows, the user's and the built-in ones. An earlier hides a later."""
    return [f"{project(workspace)}/{PROJECT}", f"{os.path.dirname(config)}/flows", BUILT_IN]


def project(workspace: str) -> str:
    """The top of the repository that holds a directory, unless one on the way there has flows.

    Outside a repository it is the directory itself: anyone could have put flows in /tmp.
    """
    upward = [Path(workspace), *Path(workspace).parents]
    top = next((n for n, one in enumerate(upward) if _is_repository(one)), 0)
    return str(next((one for one in upward[:top] if os.path.isdir(one / PROJECT)), upward[top]))


def _is_repository(directory: Path) -> bool:
    """A worktree's `.git` is a file. An empty directory of that name is nothing to git."""
    return any(os.path.isfile(directory / name) for name in (".git", ".git/HEAD"))


def named(searched: Sequence[str]) -> dict[str, Path]:
    """Every flow by name. A file that begins with `_` is a module for flows to import."""
    found: dict[str, Path] = {}
    for place in searched:
        for path in sorted(Path(place).glob("[!_.]*.py")):
            found.setdefault(path.stem, path)
    return found


def find(given: str, searched: Sequence[str], cwd: str) -> str:
    """A word is a name. Anything with a slash, or that ends in `.py`, is a path from `cwd`."""
    if "/" in given or given.endswith(".py"):
        if os.path.isfile(path := os.path.join(cwd, given)):
            return os.path.abspath(path)
        raise RoostError(Code.NOT_FOUND, f"there is no file {os.path.normpath(path)}")
    if given in (flows := named(searched)):
        return str(flows[given])
    if os.path.isfile(os.path.join(cwd, f"{given}.py")):
        hint = f"Write {given}.py for the file here."
    elif close := difflib.get_close_matches(given, flows, 1):
        hint = f"Did you mean {close[0]}?"
    else:
        hint = "Run `roost flows list` to see those that there are."
    raise RoostError(Code.NOT_FOUND, f"there is no flow named {given}", hint)
