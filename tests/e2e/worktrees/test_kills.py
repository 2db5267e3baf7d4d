"""Worktrees and their review, through the death of the daemon, of a worker and of the machine."""

import contextlib

import psutil
import pytest

from tests.support.killing import Killer
from tests.support.repo import LINES, edit
from tests.support.world import kill

QUICK = ["project.use", "project.remove"]
SLOW = ["project.add", "project.trust", "session.new", "session.fork", "session.remove"]
SLOW += ["session.undo", "session.merge", "session.rebase"]
COMMITS = [*QUICK, *SLOW, *(f"{verb}.finish" for verb in SLOW)]
COMMITS += ["job.end", "checkpoint", "checkpoint.drop", "conflicts", "session.rouse"]
POINTS = [
    *(f"{commit}.{side}-commit" for commit in COMMITS for side in ("before", "after")),
    *("job.before-spawn", "job.after-spawn"),
]


def live_through(world, repo, before_each=lambda: None):
    def do(*argv):
        before_each()
        return world.ok(*argv)

    ran = world.stage / "ran"
    repo.commit({".roost/config.toml": f'setup = "echo s >> {ran}"\ncheck = "echo c >> {ran}"'})
    do("project", "add")
    do("project", "use", "work")
    do("project", "trust")
    first = f"shell {edit(5, 'five')}; echo x >> once"
    do("new", "-a", "puppet", "--name", "s", "--worktree", first, "--wait")
    do("fork", "s", "--worktree", "--name", "rival")
    do("send", "rival", second := "shell sed s/five/V/ a.txt > b; mv b a.txt", "--wait")
    do("undo", "rival")
    assert [one["path"] for one in world.ok("diff", "rival", "--turn", "1")["files"]] == ["a.txt"]
    assert world.out("diff", "rival") == world.out("diff", "s")
    do("undo", "rival")
    assert do("merge", "s", "--rm", "-m", "Five")["files"] == ["a.txt", "once"]
    assert do("rebase", "rival", "--resolve")["conflicts"] == ["a.txt"]
    world.ok("wait", "rival")
    saved = do("rm", "rival", "--force")["saved"]
    do("project", "rm", "work")

    assert ran.read_text().split() == ["s", "s", "c"]
    assert world.prompts()[:2] == [first, second] and len(world.prompts()) == 3
    assert repo.git("log", "--format=%s").split() == ["Five", "Change", "Begin"]
    assert (repo.read("a.txt"), repo.read("once")) == (LINES.replace("line 5", "five"), "x\n")
    assert (repo.worktrees(), repo.git("status", "--short")) == ([], "")
    while repo.refs() != ["refs/heads/main", saved]:
        world.daemon()


def test_a_crash_at_every_point_of_every_step(world, repo):
    crashed = set()

    def arm():
        crashed.update(point for point in POINTS if armed and not (world.points / point).exists())
        armed.append(True)
        for point in POINTS:
            (world.points / point).touch()

    armed = []
    live_through(world, repo, arm)
    arm()
    assert crashed == set(POINTS)


@pytest.mark.thorough
def test_random_kills(world, repo):
    with Killer(world, 1, longest=0.4) as killer:
        live_through(world, repo)
    assert killer.kills


def test_work_goes_on_when_its_client_and_the_daemon_are_gone(world, repo, sprout):
    opened, arrived = world.gate("opened"), world.gate("arrived")
    world.ok(
        "config", "set", "projects.work.check", f"cat {world.stage}/arrived {world.stage}/opened"
    )
    sprout("s", "touch new")
    client = world.start("merge", "s")
    arrived()
    kill(client.pid)
    world.kill_daemon()
    assert "Queued" in world.out("send", "s", "shell git status --short; git branch --merged main")
    opened()
    assert "roost/s" in world.ok("wait", "s")["sessions"][0]["last_turn"]["text"]
    assert "new" in repo.files()


def cut_off(world, *argv):
    """Kill every process, as a reboot does, once the command has reached the gate."""
    arrived = world.gate("arrived")
    world.start(*argv)
    arrived()
    world.reboot()
    (world.stage / "arrived").unlink()


def hook(repo, name, script):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}"})
    (repo.path / ".git/hooks" / name).chmod(0o755)


def test_a_creation_that_a_reboot_cuts_off_is_undone_or_left_to_resume(world, repo):
    hang = f"echo ran >> {world.stage}/ran; cat {world.stage}/arrived; sleep 1000"
    hook(repo, "post-checkout", hang)
    cut_off(world, "new", "-a", "puppet", "--worktree", "--name", "half", "say hi")
    world.until("half", lambda now: "cut off" in now.session.reason)
    assert (repo.worktrees(), repo.refs()) == ([], ["refs/heads/main"])
    world.ok("rm", "--force", "half")

    hook(repo, "post-checkout", "")
    world.ok("config", "set", "projects.work.setup", hang)
    cut_off(world, "new", "-a", "puppet", "--worktree", "--name", "s", "say hi")
    world.until("s", lambda now: "set-up command was cut off" in now.session.reason)
    world.ok("resume", "s")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "hi"
    assert (world.stage / "ran").read_text() == "ran\nran\n"


def test_a_removal_that_a_reboot_cuts_off_is_finished(world, repo, sprout):
    tree = sprout("s", "echo mine > only")
    hang = f"cat {world.stage}/arrived; sleep 1000"
    once = f'[ "$1" = committed ] && [ -p {world.stage}/arrived ] && grep -q heads/roost'
    hook(repo, "reference-transaction", f"if {once}; then {hang}; fi")
    cut_off(world, "rm", "--force", "s")
    while world.ok("ls", "--all")["sessions"]:
        pass
    [saved] = repo.refs("refs/roost/saved")
    assert repo.git("show", f"{saved}:only") == "mine"
    assert list(tree.path.parent.iterdir()) == repo.worktrees() == []


def test_a_merge_whose_worker_dies_says_so_and_can_be_repeated(world, repo, sprout):
    arrived = world.gate("arrived")
    world.ok("config", "set", "projects.work.check", f"cat {world.stage}/arrived; sleep 1000")
    sprout("s", "touch new")
    client = world.start("merge", "s")
    arrived()
    for process in world.processes():
        with contextlib.suppress(psutil.Error):
            if "roost.projects.work.worker" in process.cmdline():
                kill(process.pid)
    assert "merging was cut off" in client.communicate()[1]
    assert "sleep" not in [process.name() for process in world.processes()]
    assert world.ok("merge", "s", "--no-check")["files"] == ["new"]


def test_files_that_a_reboot_leaves_half_written_are_finished_or_taken_back(world, repo, sprout):
    """Git is held up in a filter, between writing one file and the next."""
    gate = world.stage / "arrived"
    stall = f"if [ -p {gate} ]; then cat {gate}; sleep 1000; fi; cat"
    repo.commit({".gitattributes": "m filter=stall", "m": "0\n"})
    repo.git("config", "filter.stall.smudge", stall)
    behind = sprout("behind", "touch own")
    tree = sprout("s", "for f in a.txt m z; do echo 1 >> $f; done")
    wanted = tree.files()

    def idle(name):
        world.until(name, lambda now: now.session.runtime.state == "lost")
        while "is busy" in world.run("undo", name, "--turn", "9").stderr:
            pass

    cut_off(world, "merge", "s")
    idle("s")
    assert (repo.files(), repo.git("status", "--short")) == (wanted, "")

    cut_off(world, "rebase", "behind")
    idle("behind")
    assert (behind.git("branch", "--show-current"), behind.read("m")) == ("roost/behind", "0\n")
    world.ok("rebase", "behind")

    repo.git("config", "filter.stall.smudge", f"if [ ! -e m ]; then {stall}; else cat; fi")
    cut_off(world, "undo", "s")
    idle("s")
    assert (tree.read("m"), "z" in tree.files()) == ("0\n", False)
    world.ok("undo", "s")
    assert tree.files() == wanted


def test_a_creation_that_fails_leaves_nothing_through_a_crash(world, repo):
    points = [world.points / f"worktree.undone.{side}-commit" for side in ("before", "after")]
    for point in points:
        point.touch()
    error = world.fails(1, "FAILED", "new", "-a", "puppet", "--branch", "main/inner", "say hi")
    assert "main/inner" in error["message"] and not any(point.exists() for point in points)
    assert (world.ok("ls", "--all")["sessions"], repo.worktrees()) == ([], [])
