"""Three real agents in three worktrees: one merged, one conflicting, one undone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repo import LINES, edit


@pytest.mark.thorough
def test_three_agents_one_merged_one_conflicting_one_undone(world, rig, repo):
    tasks = {"claude": edit(5, "five"), "codex": edit(5, "cinq"), "opencode": edit(15, "XV")}
    for agent in tasks:
        rig.install(agent)

    def work(agent):
        flags = ("--worktree", "--approvals", "all", "--wait")
        return repo.at(world.new(agent, f"run: {tasks[agent]}", *flags, agent=agent)["cwd"])

    with ThreadPoolExecutor() as pool:
        trees = dict(zip(tasks, pool.map(work, tasks), strict=True))
    assert repo.read("a.txt") == LINES
    assert "would conflict with codex in a.txt" in world.out("ls")

    assert world.ok("undo", "opencode")["files"] == ["a.txt"]
    assert trees["opencode"].read("a.txt") == LINES
    world.ok("rm", "opencode")

    fork = world.ok("fork", "claude", "--worktree")["session"]
    assert fork["cwd"] in world.answer("claude-fork", "run: grep -q five a.txt && pwd")
    world.ok("merge", "claude", "--rm")

    assert world.fails(1, "CONFLICT", "merge", "codex")["details"]["conflicts"] == ["a.txt"]
    assert world.ok("merge", "codex", "--resolve")["handed"]
    world.answer("codex", "run: grep -v '^[<=>]' a.txt > b && mv b a.txt")
    world.ok("merge", "codex", "--rm")
    assert repo.read("a.txt") == LINES.replace("line 5\n", "cinq\nfive\n")
