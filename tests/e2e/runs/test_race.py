"""The built-in race, from the command to a merge."""

import json
import random
import time

import pytest

from tests.support import scripted_model
from tests.support.repo import Repo
from tests.support.scripted_model import Reply, history
from tests.support.world import kill

# Each racer tells by its worktree's name which it is.
TASK = """Write the answer
shell case $PWD in *idle) ;; *) basename $PWD >> answer;; esac"""


@pytest.fixture
def repo(world):
    return Repo.make(world.work, world.env, {"README": "Read me.\n"})


@pytest.fixture
def judge(rig):
    """Real Codex, picking the second candidate. Gives what it was asked."""
    asked, follow = [], scripted_model.decide

    def decide(body):
        text = list(history(body))[-1][1]
        if "Candidate 2:" not in text:
            return follow(body)
        asked.append(text)
        return Reply((json.dumps({"winner": 2, "why": "It is neater."}),))

    rig.model.decide = decide
    rig.install("codex")
    return asked


def test_a_race_comes_through_kills_of_the_daemon_and_the_flow(world, flows, repo, judge):
    for name in ("idle", "wrong"):
        world.puppet(name)
    repo.commit({".roost/config.toml": "check = '! grep wrong answer'"})
    cast = [word for one in ("puppet", "puppet", "idle", "wrong") for word in ("-a", one)]
    world.ok("run", "race", TASK, *cast, "-a", "judge=codex", "--detach")
    assert "roost project trust" in flows.over("race-1").why and not repo.worktrees()
    world.ok("project", "trust")
    chance = random.Random(0)
    for number in range(8):
        world.run("runs", "resume", "race-1", "--detach")
        time.sleep(chance.uniform(0, 0.6))  # to a random moment, and not for an event
        kill(*filter(None, [flows.show("race-1").run.pid]), *[world.daemon().pid] * (number % 2))
        flows.over("race-1")
    world.run("runs", "resume", "race-1", "--detach")
    result = flows.result("race-1")
    assert result.startswith("race-1.puppet2 won. The judge says: It is neater.")
    assert "- race-1.idle: it changed nothing" in result
    assert "- race-1.wrong: the check exited with 1: race-1-wrong" in result
    assert (world.prompts(), len(judge), len(repo.worktrees())) == ([TASK] * 4, 1, 4)
    assert "roost/race-1-idle" in world.out("runs", "show", "race-1")
    world.ok("runs", "trace", "race-1")

    assert "    roost merge race-1.puppet2\n" in result
    world.ok("merge", "race-1.puppet2")
    assert repo.read("answer") == "race-1-puppet2\n"
    world.fails(1, "CONFLICT", "runs", "rm", "race-1")
    saved = world.ok("runs", "rm", "race-1", "--force")["saved"]
    assert [repo.git("show", f"{ref}:answer") for ref in saved] == ["race-1-puppet", "race-1-wrong"]
    assert repo.worktrees() == []


def test_real_claude_and_codex_race(world, rig, repo, judge):
    rig.install("claude")
    task = "Sign it\nrun: basename $PWD > answer\nsay: Signed."
    cast = ["-a", "codex", "-a", "claude", "--approvals", "all", "-p", "check=test -s answer"]
    run = world.ok("run", "race", task, *cast)["run"]
    assert run["agents"] == {"codex": "codex", "claude": "claude", "judge": "codex"}
    assert run["result"].startswith("race-1.claude won.")
    assert "| +race-1-codex\n" in judge[0] and "| +race-1-claude" in judge[0]
    world.ok("merge", "race-1.claude", "--rm")
    assert (repo.read("answer"), repo.git("log", "-1", "--format=%s")) == (
        *("race-1-claude\n", "Sign it"),
    )
    assert "+race-1-codex" in world.out("diff", "race-1.codex")


def test_a_race_outside_a_repository_says_so(world):
    error = world.fails(1, "FAILED", "run", "race", "Go", "-a", "demo")
    assert "is not in a git repository" in error["message"]
