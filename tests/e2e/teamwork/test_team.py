"""The built-in flow `team`, from the command to the last merge."""

import json
import os
import random
import re
import sys
import time
from pathlib import Path

import pytest

from tests.e2e.test_crashes import arm_commit
from tests.support.repo import Repo
from tests.support.scripted_model import Reply, call, history
from tests.support.world import kill

TEAMMATE = str(Path(__file__).with_name("teammate.py"))
USUALLY = """
build*) echo "sees $(echo task*)" > task$N; submit;;
review*) judge accept;;
look*) verdict true;;
esac"""
JOINED = """
title = "Joined"
task = [{title = "One"}, {title = "Two"}, {title = "Both", after = [1, 2]}]"""


class Team:
    """Teammates do as they USUALLY do, unless a case of `acts` matches their role and task."""

    def __init__(self, world):
        self.world = world
        self.plan = world.stage / "plan.toml"
        self.repo = Repo.make(world.work, world.env, {"README": "Read me.\n"})
        # By that name they are taken for the demo agent's kind, which can be held to reading.
        (python := world.rig.bin / "demo").symlink_to(sys.executable)
        command = json.dumps([str(python), "-IS", TEAMMATE, str(world.stage)])
        with world.config.open("a") as config:
            for name in ("ann", "bob"):
                config.write(f"[agents.{name}]\ncommand = {command}\n")
        self.acts("")

    def acts(self, cases):
        (self.world.stage / "acts").write_text(f"case $ROLE$N in {cases}{USUALLY}")

    def load(self, plan):
        self.plan.write_text(plan)
        self.work = self.world.ok("work", "load", str(self.plan))["work"]["id"]
        return self.work

    def start(self, *flags):
        argv = ["run", "team", str(self.plan), "-a", "ann", *flags, "--detach"]
        return self.world.ok(*argv)["run"]["name"]

    def told(self, role):
        every = map(json.loads, (self.world.stage / "told").read_text().splitlines())
        return [one for one in every if one["ROLE"] == role]

    def states(self):
        return [one["state"] for one in self.world.ok("work", "snapshot", self.work)["tasks"]]

    def commits(self):
        return self.repo.git("log", "--no-merges", "--format=%s").split("\n")


@pytest.fixture
def team(world):
    return Team(world)


def test_what_fails_stops_only_its_dependents_and_the_same_plan_goes_on(world, flows, team):
    with world.config.open("a") as config:
        config.write('[presets.deep]\nagent = "bob"\n')
    plan = """
        title = "Plan"
        task = [
            {title = "Silent", key = "a", attempts = 1},
            {title = "Dependent", after = ["a"], preset = "deep"},
            {title = "Rejected once", check = "test -e checked", reviews = 2},
        ]"""
    work = team.load(plan)
    team.acts("""
        build1) echo "All done!";;
        build3) [ -e task3 ] && touch checked; echo @$ATTEMPT > task3; submit;;
        review3) if grep -q '\\.1$' task3; then judge reject "Start over."; else judge accept; fi;;
    """)
    team.start("-p", "copies=2")
    why = flows.over("team-1").why
    assert f"{work}-2: it is left out, since no builder is deep" in flows.printed("team-1")
    assert f"`roost work retry {work}-1`" in why and f"`roost run team {work}`" in why
    assert team.states() == ["failed", "waiting", "accepted"]
    assert "turn 2, and the check failed with status 1" in str(flows.printed("team-1"))
    assert [one["N"] for one in team.told("build")].count("1") == 5
    assert len({one["cwd"] for one in team.told("review")}) == 2 and len(team.told("review")) == 3
    assert f"| +＠{work}-3.1" in team.told("review")[0]["text"]
    (rejected,) = team.repo.worktrees()
    assert Path(rejected, "task3").read_text() == f"@{work}-3.1\n"

    team.plan.write_text(plan.replace("Silent", "Quiet"))
    why = flows.over(team.start("-a", "bob")).why
    assert "has changed since the open work" in why and f"`roost work cancel {work}`" in why
    team.plan.write_text(plan + "# A comment is no change.")
    team.acts("")
    world.ok("work", "retry", f"{work}-1")
    flows.resume("--detach", run="team-2")
    assert flows.result("team-2") == "Plan is completed, with 3 of 3 tasks merged."
    assert flows.printed("team-2")[0].startswith(f"Going on with the work {work}")
    assert team.repo.read("task3") == f"@{work}-3.2\n" and "task1" in team.repo.read("task2")
    assert f"{work}-2: team-2.bob works on “Dependent”, turn 1" in flows.printed("team-2")


def test_a_task_has_landed_only_if_a_merge_of_it_is_recorded(world, flows, team):
    work = team.load(JOINED)
    team.repo.write({"README": "Being edited.\n"})
    team.start("-a", "bob")
    assert "has uncommitted changes to README" in flows.over("team-1").why
    assert flows.printed("team-1")[0].startswith("Commit or stash")
    assert team.states() == ["accepted", "accepted", "ready"]
    team.repo.git("stash")
    first, second, _ = (one["holder"] for one in world.ok("work", "show", work)["tasks"])
    world.ok("merge", first, "--squash", "--rm")
    world.ok("rm", second, "--force")
    team.start()
    why = flows.over("team-2").why
    assert f"{work}-2: it is accepted but not merged" in why and f"{work}-1" not in why
    assert f"{work}-3: it waits for {work}-2" in why and len(team.told("build")) == 2

    world.fails(1, "CONFLICT", "work", "merged", f"{work}-3")
    world.ok("work", "merged", f"{work}-2")
    world.ok("work", "drop", f"{work}-3")
    reached = arm_commit(world, "work.lead")
    team.start()
    assert flows.result("team-3") == "Joined is completed, with 2 of 3 tasks merged."
    assert reached()


def test_a_claim_outlasts_a_reboot_and_a_later_run_takes_its_worktree_over(world, flows, team):
    work = team.load('title = "Plan"\ntask = [{title = "One"}]')
    began, _ = world.gate("began"), world.gate("never")
    team.acts("build1) echo half > begun; cat $STAGE/began $STAGE/never;;")
    team.start()
    began()
    team.start()
    assert "the run team-1 is still seeing to the work" in flows.over("team-2").why
    world.reboot()
    flows.resume("--detach", run="team-1")
    began()
    assert world.ok("work", "task", f"{work}-1")["task"]["attempt"] == f"{work}-1.1"
    flows.kill("team-1")
    team.acts("")
    team.repo.write({"README": "Being edited.\n"})
    team.start()
    assert "has uncommitted changes" in flows.over("team-3").why
    team.repo.git("stash")
    flows.resume("--detach", run="team-3")
    assert flows.result("team-3") == "Plan is completed, with 1 of 1 tasks merged."
    assert team.repo.read("begun") == "half\n" and not team.repo.worktrees()
    assert flows.over("team-1").how == "stopped"


def test_idle_builders_take_what_is_added_falls_due_or_a_person_accepts(world, rig, flows, team):
    rig.install("codex")
    world.ok("account", "add", "work")
    work = team.load("""
        title = "P"
        task = [
            {title = "Later", not_before = "1h", agent = "ann"},
            {title = "Fits", not_before = "9h", agent = "codex@work/big:high"},
            {title = "Other account", agent = "codex", account = "default"},
            {title = "Other model", agent = "codex/small"},
        ]""")
    team.acts("review5) ;;")
    team.start("-a", "codex@work/big:high")
    world.ok("work", "add", work, "Added", "-a", "ann")
    flows.until(lambda _: "gave no review" in str(flows.printed("team-1")), "team-1")
    left_out = [line for line in flows.printed("team-1") if "left out" in line]
    assert [line.partition(":")[0] for line in left_out] == [f"{work}-3", f"{work}-4"]
    world.move_clock(by=3600)
    flows.until(lambda _: "Merged" in str(flows.printed("team-1")), "team-1")
    world.ok("work", "review", f"{work}-5", "1", "accept")
    world.ok("work", "cancel", work)
    assert flows.over("team-1").why == "P is cancelled, with 2 of 5 tasks merged."
    assert sorted(team.commits()) == ["Added", "Begin", "Later"] and len(team.told("look")) == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEAM_SEEDS", 1))))
def test_nothing_is_done_twice_through_kills_reboots_and_new_runs(world, flows, team, seed):
    team.load(JOINED)
    chance = random.Random(seed)
    run = team.start("-p", "copies=2")
    for _ in range(2):
        time.sleep(chance.uniform(0, 0.6))  # to a random moment, and not for an event
        if chance.random() < 0.3:
            world.reboot()
        else:
            kill(*filter(None, [flows.show(run).run.pid, world.daemon().pid]))
        if flows.over(run).how == "done":
            break
        if chance.random() < 0.3 and team.states() != ["accepted"] * 3:
            run = team.start("-p", "copies=2")
        else:
            flows.resume("--detach", run=run)
    assert flows.result(run) == "Joined is completed, with 3 of 3 tasks merged."
    assert sorted(team.commits()) == ["Begin", "Both", "One", "Two"]
    assert team.repo.read("task3").startswith("sees task1 task2")
    assert len({one["cwd"] for one in team.told("build")}) == 3


def test_the_demo_agent_is_refused_before_a_plan_is_loaded(world):
    (world.work / "plan.md").write_text("- One\n")
    assert (
        "has no tools"
        in world.fails(1, "FAILED", "run", "team", "plan.md", "-a", "demo")["message"]
    )
    assert world.ok("work", "list")["works"] == []


def model(body):
    """Signs a shared file, so that two tasks conflict. The first signature of One is sent back."""
    told = [(role, text) for role, text in history(body) if role == "tool" or "\n" in text]
    at = max(n for n, (role, _) in enumerate(told) if role == "user")
    text, steps = told[at][1], []
    if attempt := re.findall(r'"attempt": "(\w+-(\d)\.\d+)", "summary"', text):
        report = {"kind": "attempt.report", "attempt": attempt[-1][0], "summary": "Signed."}
        report["evidence"] = ["signed"]
        again = "neatly" if "Neater" in text or "neatly" in str(told) else ""
        sign = (
            f"echo {attempt[-1][1]} {again} > signed" if attempt[-1][1] != "3" else "cp signed copy"
        )
        steps = [("run", sign), ("tool", f"work {json.dumps(report)}")]
    elif found := re.search(r'"task": "(\S+)", "revision": (\d+)', text):
        decision = "revise" if "| +1\n" in text else "accept"
        review = {"kind": "submission.review", "task": found[1], "revision": int(found[2])}
        steps = [
            ("tool", f"work {json.dumps(review | {'decision': decision, 'notes': 'Neater.'})}")
        ]
    elif "conflicts with its base" in text:
        steps = [("run", "grep '^[0-9]' signed | sort > both; mv both signed")]
    elif "may have changed since" in text:
        verdict = json.dumps({"approved": True, "notes": "Both are kept."})
        if "StructuredOutput" not in str(body.get("tools")):
            return Reply((verdict,))
        steps = [("tool", f"StructuredOutput {verdict}")]
    left = steps[len(told) - at - 1 :]
    return call(*left[0], body) if left else Reply(("Done.",))


@pytest.mark.thorough
def test_real_claude_and_codex_come_through_a_revise_a_conflict_and_kills(world, rig, flows, team):
    rig.model.decide = model
    rig.install("claude"), rig.install("codex")
    (world.stage / "plan.toml").write_text("""
        title = "Signing"
        task = [
            {title = "One", key = "a", agent = "claude"},
            {title = "Two", key = "b", agent = "codex"},
            {title = "Copy", after = ["a", "b"], agent = "codex"},
        ]""")
    cast = ["-a", "claude", "-a", "codex", "-a", "reviewer=codex", "--approvals", "all"]
    world.ok("run", "team", str(world.stage / "plan.toml"), *cast, "--detach")

    def printed(words):
        flows.until(lambda _: words in "\n".join(flows.printed("team-1")), "team-1")

    printed("reviews revision 1")
    world.kill_daemon()
    printed("says revise")
    flows.kill("team-1")
    flows.resume("--detach", run="team-1")
    printed("has conflicts to resolve in signed")
    world.reboot()
    world.ok("resume", "--all")
    assert flows.result("team-1") == "Signing is completed, with 3 of 3 tasks merged."
    assert team.repo.read("copy") == "1 neatly\n2\n"
    assert sorted(team.commits()) == ["Begin", "Copy", "One", "Two"] and not team.repo.worktrees()
    assert sum("is looked at again" in line for line in flows.printed("team-1")) == 1
