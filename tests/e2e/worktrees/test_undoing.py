"""Checkpoints, `diff` and `undo`."""

import os
import subprocess

from roost.review.api import Undo
from tests.support.repo import LINES, edit


def changed(world, *argv):
    return {one["path"]: one["status"] for one in world.ok("diff", *argv)["files"]}


def test_checkpoints_touch_neither_index_nor_branch_and_survive_gc(world, repo):
    repo.write({"staged": "1", "a.txt": LINES + "mine\n", ".env": "secret"})
    repo.git("add", "staged")
    _, index, head = repo.state()
    world.new("s", "shell echo 1 > one; rm src/b.txt", "--wait")
    repo.write({"between": ""})
    world.answer("s", "shell echo 2 > one; mv staged moved")
    assert repo.state()[1:] == (index, head) and len(repo.refs("refs/roost/")) == 1

    repo.git("gc", "-q", "--prune=now")
    assert changed(world, "s", "--turn", "1") == {"one": "added", "src/b.txt": "deleted"}
    assert changed(world, "s", "--turn", "2") == {"one": "modified", "moved": "renamed"}
    assert set(changed(world, "s")) == {"one", "src/b.txt", "between", "moved"}
    assert changed(world, "s", "./src/") == {"src/b.txt": "deleted"}
    world.fails(4, "NOT_FOUND", "diff", "s", "--turn", "3")
    assert ".env" not in repo.git("log", "--all", "--name-only")


def test_each_queued_turn_gets_its_own_checkpoint(world, repo):
    opened = world.gate("first")
    world.new("s", "shell touch 1\ngate first")
    for number in "234":
        assert "Queued" in world.out("send", "s", f"shell touch {number}")
    opened()
    world.ok("wait", "s")
    assert [list(changed(world, "s", "--turn", n)) for n in "1234"] == [[n] for n in "1234"]
    assert "Sent" in world.out("send", "s", "say hi")


def test_a_diff_has_commits_and_pending_work_but_not_the_bases(world, repo, sprout):
    sprout("s", f"{edit(1, 'one')}; git commit -qam One; echo new > untracked")
    repo.commit({"theirs": ""})
    assert changed(world, "s") == {"a.txt": "modified", "untracked": "added"}
    world.ok("rebase", "s")
    assert changed(world, "s") == {"a.txt": "modified", "untracked": "added"}


def test_odd_files_are_listed_and_text_stays_text(world, repo, sprout):
    tree = sprout("s")
    odd = {
        "picture.png": b"\x89PNG\0\0",
        "long.txt": "a long file\n" * 100_000,
        "escape\n.txt": "\x1b]0;title\x07\n",
        "dos.txt": "one\r\ntwo\r\n",
        os.fsdecode(b"latin-\xe9.txt"): b"caf\xe9\n",
    }
    tree.write(odd | {"huge.bin": bytes(33 << 20)})
    done = world.run("diff", "s")
    assert "\x1b" not in done.stdout and "+one\r\n" in done.stdout and "Binary files" in done.stdout
    assert "huge.bin is left out" in done.stderr and "longest changes" in done.stderr
    assert world.run("diff", "s", "long.txt").stdout.count("+a long file") == 100_000
    assert "latin-\\xe9.txt" in changed(world, "s")

    exact = world.start("diff", "s", "--patch", text=False).communicate()[0]
    subprocess.run(["git", "apply"], input=exact, cwd=repo.path, env=repo.env, check=True)
    (tree.path / "huge.bin").unlink()
    assert repo.files() == tree.files()


def test_undo_keeps_later_edits_and_can_be_undone(world, repo):
    command = f"{edit(2, 'two')}; rm -r src; echo x > src; echo 1 > new; chmod +x new"
    world.new("s", f"shell {command}", "--wait")
    repo.write({"a.txt": repo.read("a.txt") + "mine\n", "other": "mine"})
    files, index, head = repo.state()

    assert world.ok("undo", "s")["files"] == ["a.txt", "new", "src", "src/b.txt"]
    assert repo.read("a.txt") == LINES + "mine\n" and repo.read("src/b.txt") == "b\n"
    assert set(repo.files()) == {".gitignore", "a.txt", "other", "src/b.txt"}
    assert "Put back" in world.out("undo", "s")
    assert repo.state() == (files, index, head) and os.access(repo.path / "new", os.X_OK)


def test_undo_refuses_rather_than_lose_an_edit(world, repo):
    world.new("s", f"shell {edit(2, 'two')}; echo 1 > new", "--wait")
    world.answer("s", "say nothing")
    assert "--turn 1" in world.fails(1, "CONFLICT", "undo", "s")["recover"]
    repo.write({"new": "mine"})
    before = repo.state()
    assert world.fails(1, "CONFLICT", "undo", "s", "--turn", "1")["details"]["files"] == ["new"]
    assert repo.state() == before


def test_undo_leaves_a_file_that_the_turn_only_hid_or_revealed(world, repo):
    repo.write({".env": "secret", "notes": "1"})
    world.new("s", "shell echo notes > .gitignore", "--wait")
    repo.write({"notes": "2"})
    world.fails(1, "CONFLICT", "undo", "s", "--all")
    assert world.ok("undo", "s")["files"] == [".gitignore"]
    assert (repo.read(".env"), repo.read("notes")) == ("secret", "2")


def test_undo_leaves_what_others_changed_during_the_turn(world, repo):
    world.new("s", "run: echo 1 > first\nrun: echo 2 > second", agent="demo")
    world.ok("approve", world.item("s").id)
    waiting = world.item("s")
    (repo.path / "src/b.txt").unlink()
    world.new("other", "run: echo 3 > third", "--approvals", "all", "--wait", agent="demo")
    world.ok("approve", waiting.id)
    world.ok("wait", "s")

    undone = world.ok("undo", "s")
    assert undone["files"] == ["first", "second"] and "src/b.txt, third" in undone["notes"][0]
    assert set(repo.files()) == {".gitignore", "a.txt", "third"}
    world.ok("undo", "s", "--all")
    assert repo.git("status", "--short") == ""


def test_undo_offers_to_take_back_what_may_not_be_the_agents(world, repo):
    world.new("s", "run: touch never", agent="demo")
    waiting = world.item("s")
    world.ok("inbox")  # a file's time can be a tick behind, and must fall within the wait
    repo.write({"mine": "1"})
    world.ok("deny", waiting.id)
    world.ok("wait", "s")
    offer = world.fails(1, "CONFLICT", "undo", "s")["details"]["offer"]
    assert world.sdk.call(Undo(**offer["fields"])).files == ["mine"]


def test_a_busy_session_is_neither_undone_nor_merged(world, repo, sprout):
    sprout("s", "touch new")
    world.ok("fork", "s")
    world.ok("send", "s", "shell touch newer\nhold")
    for verb in ("undo", "merge", "rebase", "pr"):
        assert "s is busy" in world.fails(1, "CONFLICT", verb, "s")["message"]
    assert "s is busy" in world.fails(1, "CONFLICT", "merge", "s-fork")["message"]


def test_checkpoints_can_be_turned_off_and_leave_a_home_directory_alone(world, repo):
    world.new("home", "shell touch 1", "--wait", env={"HOME": str(repo.path)})
    assert "home directory" in world.fails(4, "NOT_FOUND", "undo", "home")["message"]
    world.ok("config", "set", "checkpoints", "false")
    world.new("s", "shell touch 2", "--wait")
    assert "no checkpoint" in world.fails(4, "NOT_FOUND", "undo", "s")["message"]
    assert repo.refs("refs/roost/") == []


def test_undo_keeps_what_git_does_not_record(world, repo):
    repo.git("config", "core.autocrlf", "input")
    repo.git("config", "core.safecrlf", "true")
    repo.git("sparse-checkout", "set", "src")
    repo.write({"dos": "1\r\n"})
    (repo.path / "a.txt").chmod(0o600)
    world.new("s", "shell echo 2 >> dos; echo 2 >> a.txt; mkdir far; touch far/new", "--wait")
    kept = world.ok("undo", "s")["notes"][0].rpartition(" in ")[2].rstrip(".")
    assert repo.at(kept).files() == {"dos": b"1\r\n2\n"}
    assert (repo.path / "a.txt").stat().st_mode & 0o777 == 0o600
    world.ok("undo", "s")
    assert "far/new" in repo.files()


def test_a_diff_says_what_it_did_not_find_and_pages_a_long_one(world, repo):
    world.new("s", "shell seq 100 > b.txt", "--wait", cwd=repo.path / "src")
    assert changed(world, "s", "b.txt") == changed(world, "s", str(repo.path / "src"))
    assert world.run("diff", "s", "../../x").stderr == "s has no changes to ../../x.\n"
    child = world.terminal("diff", "s", env={"LESS": "-i"})
    child.expect_exact("\x1b[32m+3")
    child.send("q")
    assert "ESC" not in child.before + child.read() and child.wait() == 0

    world.answer("s", "shell git rm -q ../a.txt")
    world.ok("undo", "s")
    assert "index has changes to a.txt" in world.ok("diff", "s")["notes"][0]
