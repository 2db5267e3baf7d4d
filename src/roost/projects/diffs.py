"""What differs between two trees."""

import re
import subprocess
from collections.abc import Sequence

from roost.projects.api import Change
from roost.projects.git import Git, printable

# A patch is for reading. Past these, a file is only listed.
MAX_FILE_PATCH, MAX_PATCH = 256 << 10, 4 << 20
MAX_READ = 4 * MAX_PATCH
_DIFF = ("-c", "core.bigFileThreshold=4m", "-c", "core.quotePath=false", "--literal-pathspecs")
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_NEXT_FILE = re.compile(rb"(?<=\n)(?=diff --git )")


def changes(
    git: Git, old: str, new: str, paths: Sequence[str] = (), renames: bool = True
) -> list[Change]:
    asked = ("diff-tree", "-r", "-z", "--raw", "--numstat", "-M" if renames else "--no-renames")
    fields = iter(git.fields(*_DIFF, *asked, old, new, "--", *paths))
    found: list[Change] = []
    counted = 0
    for field in fields:
        if field[0] == ":":
            letter = field.rpartition(" ")[2][0]
            source = printable(next(fields)) if letter == "R" else None
            status = _STATUSES.get(letter, "modified")
            found.append(Change(printable(next(fields)), status, renamed_from=source))
        else:
            change, (added, removed, path) = found[counted], field.split("\t", 2)
            if not path:
                next(fields), next(fields)  # both names of a renamed file, again
            if added != "-":
                change.added, change.removed = int(added), int(removed)
            counted += 1
    return found


def names(git: Git, old: str, new: str) -> list[str]:
    return list(map(printable, git.fields("diff-tree", "-r", "-z", "--name-only", old, new)))


def patch(git: Git, old: str, new: str, paths: Sequence[str] = ()) -> tuple[str, bool]:
    """The patch, and whether it is whole. Files that were named get more room."""
    asked = (*_DIFF, "diff-tree", "-r", "-p", "-M", old, new, "--", *paths)
    with git.start(*asked, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        parts = _NEXT_FILE.split(read := process.stdout.read(MAX_READ))
        process.kill()
    kept, room, whole = [], MAX_PATCH, len(read) < MAX_READ
    for part in parts if whole else parts[:-1]:
        if len(part) <= min(room, MAX_PATCH if paths else MAX_FILE_PATCH):
            kept.append(part)
            room -= len(part)
    return b"".join(kept).decode(errors="backslashreplace"), whole and len(kept) == len(parts)


def fork_point(git: Git, base: str | None, start: str) -> str:
    """Where a worktree left its base: later than its `start`, once it has caught up."""
    if base and git.commit_of(base):
        heads = ["HEAD", *filter(None, [git.commit_of("MERGE_HEAD")])]
        return git.maybe("merge-base", base, *heads) or start
    return start
