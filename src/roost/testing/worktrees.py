"""What stands in for a flow's worktrees: copies of the workspace, compared and merged by file."""

import difflib
import hashlib
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from types import SimpleNamespace
from typing import Any

from roost.core.errors import Code, RoostError
from roost.projects.api import Change, Outcome
from roost.review import api as review
from roost.runs import api

LEFT_OUT = (".git", "__pycache__")


@dataclass
class Worktree:
    session: str
    directory: Path
    merged: bool = False
    removed: bool = False
    base: dict[str, bytes] = field(default_factory=dict, repr=False)  # its files, as they began

    def changes(self) -> dict[str, bytes | None]:
        now = _files(self.directory)
        paths = sorted(now.keys() | self.base.keys())
        return {path: now.get(path) for path in paths if now.get(path) != self.base.get(path)}


class Worktrees:
    def __init__(self, workspace: Path, check: str) -> None:
        self.made: dict[str, Worktree] = {}
        self._workspace = workspace
        self._check = check
        self._directories: list[str] = []
        self._numbers = Counter[str]()
        self._lock = Lock()  # steps overlap

    def close(self) -> None:
        for directory in self._directories:
            shutil.rmtree(directory, ignore_errors=True)

    def answer(self, request: Any) -> Any:
        """With as much of the daemon's reply as a flow reads."""
        with self._lock:
            if isinstance(request, api.FindCheck):
                return api.Check(self._check)
            if isinstance(request, api.Plant):
                return self._plant(request.role)
            if not isinstance(request, review.Merge | review.Diff | api.Uproot):
                name = type(request).__name__
                raise AssertionError(f"there is no daemon to do {name}: script it in `steps`")
            if (tree := self.made[request.session]).removed:
                raise RoostError(Code.NOT_FOUND, f"there is no session {tree.session}")
            if isinstance(request, review.Merge):
                return self._merge(tree)
            if isinstance(request, api.Uproot):
                return _remove(tree, request.force)
            changes = tree.changes()
            patch = "".join(_patch(path, tree.base.get(path), new) for path, new in changes.items())
            return SimpleNamespace(files=[Change(path, "") for path in changes], patch=patch)

    def _plant(self, role: str) -> api.Planted:
        self._numbers[role] += 1
        name = f"play.{role}{self._numbers[role] if self._numbers[role] > 1 else ''}"
        self._directories.append(path := tempfile.mkdtemp(prefix="roost-play-"))
        ignored = shutil.ignore_patterns(*LEFT_OUT)
        shutil.copytree(self._workspace, path, symlinks=True, ignore=ignored, dirs_exist_ok=True)
        self.made[name] = Worktree(name, Path(path), base=_files(Path(path)))
        root, branch = str(self._workspace), f"roost/{name.replace('.', '-')}"
        return api.Planted(
            id=name, session=name, root=root, path=path, directory=path, branch=branch
        )

    def _merge(self, tree: Worktree) -> Outcome:
        changes, theirs = tree.changes(), _files(self._workspace)
        for path, new in changes.items():
            if theirs.get(path) not in (tree.base.get(path), new):
                raise RoostError(Code.CONFLICT, f"{tree.session} conflicts in {path}")
        for path, new in changes.items():
            (target := self._workspace / path).unlink(missing_ok=True)
            if new is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(tree.directory / path, target)
        tree.merged, tree.base = True, _files(tree.directory)
        return Outcome(commit=hashlib.sha1(repr(changes).encode()).hexdigest() if changes else None)


def _remove(tree: Worktree, force: bool) -> Outcome:
    """Its files stay, for the test to look at."""
    if (unmerged := tree.changes()) and not force:
        raise RoostError(Code.CONFLICT, f"the worktree of {tree.session} has unmerged work")
    tree.removed = True
    return Outcome(saved=f"refs/roost/saved/{tree.session}" if unmerged else None)


def _files(top: Path) -> dict[str, bytes]:
    found = (path.relative_to(top) for path in top.rglob("*") if path.is_file())
    return {
        str(one): (top / one).read_bytes() for one in found if set(LEFT_OUT).isdisjoint(one.parts)
    }


def _patch(path: str, *sides: bytes | None) -> str:
    old, new = ((side or b"").decode(errors="replace").splitlines() for side in sides)
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join([f"diff --git a/{path} b/{path}", *lines, ""])
