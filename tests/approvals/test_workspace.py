"""Which edits `edits` may approve."""

import os

import pytest

from roost.approvals.workspace import objection
from roost.core.paths import Home


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve()
    for directory in ("work/.git", "work/src", "work/shared", "outside", "user/.claude"):
        (root / directory).mkdir(parents=True)
    work = root / "work"
    links = {"out": "../outside", "in": "src", "hooks": ".git", "dangling": "../outside/new"}
    for name, target in (links | {".codex": "shared", "loop": "loop"}).items():
        (work / name).symlink_to(target)
    (root / "user/.claude/settings.json").symlink_to(work / "claude.json")
    (root / "alias").symlink_to(work)
    (root / "outside/file").touch()
    (work / "hard").hardlink_to(root / "outside/file")
    (work / "bare/objects").mkdir(parents=True)
    (work / "bare/HEAD").touch()
    os.mkfifo(work / "pipe")
    return root


def why(root, *paths, workspace="work"):
    home, environments = Home(str(root / "roost")), [{"HOME": str(root / "user")}]
    return objection(
        [f"{root}/{path}" for path in paths], str(root / workspace), home, environments
    )


@pytest.mark.parametrize(
    "path", ["work/a.py", "work/new/deep/é b.py", "work/in/a", "alias/a", "work/.gitignore"]
)
def test_an_edit_inside_the_workspace_passes(root, path):
    assert why(root, path) == ""


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("work2/a", "outside"),
        ("work/out/a", "outside"),
        ("work/dangling", "outside"),
        ("work/out/../work/a", "not a plain"),
        ("work/a ", "not a plain"),
        ("work/.git/config", "part of .git"),
        ("work/hooks/config", "part of .git"),
        ("work/src/.GIT/config", "part of .GIT"),
        ("work/.roost/flows/a.py", "part of .roost"),
        ("work/src/.claude/settings.json", "part of .claude"),
        ("work/.mcp.json", "part of .mcp.json"),
        ("work/shared/config.toml", "settings"),
        ("work/claude.json", "settings"),
        ("work/bare/config", "git's own"),
        ("work/hard", "hard link"),
        ("work/pipe", "regular file"),
        ("work/loop", "cannot be looked at"),
        ("work/a\0b", "cannot be looked at"),
    ],
)
def test_any_other_takes_a_person(root, path, cause):
    assert cause in why(root, "work/fine", path)


def test_a_relative_path_proves_nothing(root):
    assert objection(["a.py"], str(root / "work"), Home(str(root / "roost")), [])


def test_where_the_workspace_is_makes_no_settings_editable(root):
    assert why(root, "user/notes.md", workspace="user") == ""
    assert "settings" in why(root, "user/.ssh/config", workspace="user")
    assert "settings" in why(root, "roost/config.toml", workspace="")
    assert "part of .git" in why(root, "work/.git/config", workspace="work/.git")
    assert why(root, "roost/worktrees/p/w/a", workspace="roost/worktrees/p/w") == ""
    assert why(root, "work/.claude/trees/w/a", workspace="work/.claude/trees/w") == ""
