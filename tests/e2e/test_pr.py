"""`roost pr`, with the real gh against a mock of GitHub, and a bare repository for a remote."""

import shutil

import pytest

from tests.e2e.test_crashes import arm_commit
from tests.support.github import HOST, GitHub
from tests.support.pilot import opened, piloted
from tests.support.repo import Repo

TASK = "Add b\nshell echo b > b.txt\nsay It is added."
BRANCH = "roost/s"


@pytest.fixture
def repo(world):
    return Repo.make(world.work, world.env, {"a.txt": "a\n"})


@pytest.fixture
def github(world, rig, repo):
    if not (gh := shutil.which("gh")):
        pytest.skip("gh is not installed: scripts/test installs it with apt")
    (rig.bin / "gh").symlink_to(gh)
    with GitHub(rig.root / "github", repo) as github:
        world.env |= github.env
        github.add_remote("origin", "me")
        yield github
        github.shutdown()


def work(world, *flags, task=TASK):
    return world.new("s", task, "--worktree", "--wait", *flags)["cwd"]


def pushed(github, owner="me"):
    return github.bare(owner).git("rev-parse", "-q", "--verify", BRANCH, check=False)


def test_it_opens_one_and_then_only_pushes_to_it(world, repo, github):
    tree, url = repo.at(work(world)), f"http://{HOST}/me/shop/pull/1"
    assert world.out("pr", "s") == f"Opened {url}\n"
    wanted = {"title": "Add b", "body": "It is added.", "baseRefName": "main", "draft": False}
    assert wanted.items() <= github.pulls[0].items()
    assert github.bare("me").git("show", f"{BRANCH}:b.txt") == "b"

    tree.write({"c.txt": "c\n"})
    again = world.ok("pr", "s", "-m", "Add c", env={"GH_FORCE_TTY": "80", "CLICOLOR_FORCE": "1"})
    assert (again["summary"], again["url"], again["commit"]) == (
        f"Pushed to {url}",
        url,
        pushed(github),
    )

    repo.commit({"d.txt": "d\n"})
    world.ok("rebase", "s")
    rebased = world.ok("pr", "s")
    assert rebased["commit"] == pushed(github) == tree.git("rev-parse", "HEAD") != again["commit"]
    assert "1 commit of main" in rebased["notes"][0] and len(github.pulls) == 1


def test_it_never_pushes_over_a_commit_that_it_has_not_had(world, repo, github):
    tree = repo.at(work(world))
    world.ok("pr", "s")
    bare = github.bare("me")
    theirs = bare.git("commit-tree", "-p", BRANCH, "-m", "Theirs", f"{BRANCH}^{{tree}}")
    bare.git("update-ref", f"refs/heads/{BRANCH}", theirs)
    tree.write({"c.txt": "c\n"})
    assert "git pull" in world.fails(1, "FAILED", "pr", "s")["recover"]
    repo.git("fetch", "-q", str(bare.path), "+refs/heads/*:refs/remotes/origin/*")
    world.fails(1, "FAILED", "pr", "s")
    assert pushed(github) == theirs


def test_it_opens_another_once_the_first_is_merged_and_its_branch_deleted(world, repo, github):
    tree = repo.at(work(world))
    world.ok("pr", "s", "--body", "")
    github.pulls[0]["state"] = "MERGED"
    github.bare("me").git("branch", "-D", BRANCH)
    tree.write({"c.txt": "c\n"})
    assert world.ok("pr", "s")["url"].endswith("/2")
    assert [pull["body"] for pull in github.pulls] == ["", "It is added."]


def test_its_title_and_body_arrive_as_they_were_given(world, github):
    work(world)
    title, body = "--web é $(touch x)", "-F @file\n" + "語" * 60_000
    world.ok("pr", "s", "--draft", f"--title={title}", "--body", "-", stdin=body)
    assert {"title": title, "body": body, "draft": True}.items() <= github.pulls[0].items()


@pytest.mark.parametrize("layout", ["upstream", "pushDefault", "pushRemote"])
def test_from_a_fork_it_pushes_there_and_proposes_to_the_original(world, repo, github, layout):
    github.add_remote("upstream", "them")
    if layout != "upstream":
        repo.git("remote", "rename", "origin", "fork")
        repo.git("remote", "rename", "upstream", "origin")
        repo.git(
            "config", f"{'remote' if layout == 'pushDefault' else 'branch.main'}.{layout}", "fork"
        )
    work(world, *["--base", "upstream/main"] * (layout == "upstream"))
    url = f"http://{HOST}/them/shop/pull/1"
    assert [world.out("pr", "s") for _ in range(2)] == [f"Opened {url}\n", f"Pushed to {url}\n"]
    (pull,) = github.pulls
    assert (pull["headRepositoryOwner"], pull["baseRefName"]) == ({"login": "me"}, "main")
    assert pushed(github) and not pushed(github, "them")


def test_its_base_is_named_as_the_remote_names_it(world, repo, github):
    repo.git("switch", "-qc", "local", "--track", "origin/main")
    work(world, task=f" -x {TASK}")
    assert world.ok("pr", "s")["into"] == github.pulls[0]["baseRefName"] == "main"
    assert github.pulls[0]["title"] == "-x Add b"


def test_what_is_missing_is_named_before_anything_is_committed_or_pushed(world, rig, repo, github):
    tree = repo.at(work(world))
    (bare_path := rig.root / "only-git").mkdir()
    (bare_path / "git").symlink_to(shutil.which("git"))
    error = world.fails(4, "NOT_FOUND", "pr", "s", env={"PATH": str(bare_path)})
    assert "gh, GitHub's command line" in error["message"]
    for token, said in (("", "gh auth login"), ("expired", "Bad credentials")):
        env = dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), token)
        assert said in world.fails(1, "FAILED", "pr", "s", env=env)["message"]
    repo.git("remote", "set-url", "origin", str(github.bare("me").path))
    assert "none of the git remotes" in world.fails(1, "FAILED", "pr", "s")["message"]
    repo.git("remote", "remove", "origin")
    assert "has no remote" in world.fails(4, "NOT_FOUND", "pr", "s")["message"]
    assert (tree.git("status", "--short"), pushed(github), github.pulls) == ("?? b.txt", "", [])


def test_with_nothing_to_propose_or_no_such_base_it_says_so(world, repo, github):
    repo.git("switch", "-qc", "private")
    tree = repo.at(work(world, task="say Nothing."))
    assert "nothing that private lacks" in world.fails(1, "CONFLICT", "pr", "s")["message"]
    assert not pushed(github)
    tree.write({"c.txt": "c\n"})
    error = world.fails(1, "FAILED", "pr", "s")
    assert "no branch private" in error["message"] and "--into" in error["recover"]
    assert world.ok("pr", "s", "--into", "main")["into"] == "main"


def test_kills_of_the_daemon_open_one_and_not_two(world, github):
    work(world)
    reached = [arm_commit(world, name) for name in ("session.pr", "job.end", "session.pr.finish")]
    for point in ("job.before-spawn", "job.after-spawn"):
        (world.points / point).touch()
    github.before_creating = world.kill_daemon
    assert world.ok("pr", "s")["summary"] == f"Opened {github.pulls[0]['url']}"
    assert len(github.pulls) == 1 and all(one() for one in reached)


def test_a_run_is_proposed_with_its_task_and_its_result(world, flows, github):
    flows.run("a('shell touch b.txt'); return 'All is well.'", "Add b", "--worktree")
    world.ok("pr", "f-1")
    assert (github.pulls[0]["title"], github.pulls[0]["body"]) == ("Add b", "All is well.")


@piloted
async def test_the_tui_opens_one_from_a_review(world, github):
    work(world)
    async with opened(world, "/changes/s") as tui:
        await tui.sees("p Pull request")
        await tui.press("p")
        await tui.sees("As a draft")
        await tui.type("Mine")
        await tui.press("ctrl+s")
        await tui.sees(f"Opened http://{HOST}/me/shop/pull/1")
    assert (github.pulls[0]["title"], github.pulls[0]["body"]) == ("Mine", "It is added.")
