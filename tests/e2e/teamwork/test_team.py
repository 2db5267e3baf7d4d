"""The built-in flow `team`, from the command to the last merge."""

import json
import os
import random
import re
import sys
import time
from pathlib import Path

import pytest

from tests.support import scripted_model
from tests.support.repo import Repo
from tests.support.scripted_model import Reply, call, history
from tests.support.world import kill

TEAMMATE = str(Path(__file__).with_name("teammate.py"))
USUALLY = """
build*) echo "sees $(echo task*)" > task$N; submit;;
review*) judge accept;;
look*) verdict true;;
esac"""
DIAMOND = """
title = "Diamond"
task = [
    {title = "One", key = "a"},
    {title = "Two", key = "b", after = ["a"]},
    {title = "Three", key = "c", after = ["a"]},
    {title = "Four", after = ["b", "c"]},
]"""


class Team:
    """Teammates do as they USUALLY do, unless a case of `acts` matches their role and task."""

    def __init__(self, world):
        self.world = world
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
        (path := self.world.stage / "plan.toml").write_text(plan)
        self.work = self.world.ok("work", "load", str(path))["work"]["id"]
        return self.work

    def start(self, *flags):
        self.world.ok("run", "team", self.work, "-a", "ann", *flags, "--detach")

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


def test_what_fails_stops_only_its_dependents_and_a_second_run_goes_on(world, flows, team):
    work = team.load("""
        title = "Plan"
        task = [
            {title = "Silent", key = "a", attempts = 1},
            {title = "Dependent", after = ["a"]},
            {title = "Rejected once", check = "test -e checked", reviews = 2},
            {title = "Routed", agent = "bob"},
        ]""")
    team.acts("""
        build1) echo "All done!";;
        build3) [ -e task3 ] && touch checked; echo $ATTEMPT > task3; submit;;
        review3) if grep -q '\\.1$' task3; then judge reject "Start over."; else judge accept; fi;;
    """)
    team.start("-p", "copies=2")
    why = flows.over("team-1").why
    assert flows.printed("team-1")[1] == f"{work}-4: it is left out, since no builder is bob"
    assert f"`roost work retry {work}-1`" in why and f"`roost run team {work}`" in why
    assert f"{work}-2: it waits for {work}-1" in why
    assert team.states() == ["failed", "waiting", "accepted", "ready"]
    assert [one["N"] for one in team.told("build")].count("1") == 5
    assert len({one["cwd"] for one in team.told("review")}) == 2 and len(team.told("review")) == 3
    (rejected,) = team.repo.worktrees()
    assert Path(rejected, "task3").read_text() == f"{work}-3.1\n"

    team.acts("")
    world.ok("work", "retry", f"{work}-1")
    team.start("-a", "bob")
    assert flows.result("team-2") == "Plan is completed, with 4 of 4 tasks merged."
    assert team.repo.read("task3") == f"{work}-3.2\n" and "task1" in team.repo.read("task2")
    assert ["-bob" in one["cwd"] for one in team.told("build") if one["N"] == "4"] == [True]


def test_a_merge_that_cannot_happen_is_made_by_a_resume_or_by_another_run(world, flows, team):
    team.load(DIAMOND)
    team.repo.write({"README": "Being edited.\n"})
    team.start("-a", "bob")
    assert "has uncommitted changes to README" in flows.over("team-1").why
    team.repo.git("stash")
    team.acts(f"review3) echo more >> {world.work}/README; judge accept;;")
    flows.resume("--detach", run="team-1")
    assert "has uncommitted changes to README" in flows.over("team-1").why
    assert team.states() == ["accepted", "accepted", "accepted", "ready"]
    team.repo.git("stash")
    team.start()
    assert flows.result("team-2") == "Diamond is completed, with 4 of 4 tasks merged."
    assert team.repo.read("task4") == "sees task1 task2 task3\n"
    assert len(world.ok("work", "snapshot", team.work)["signals"]) == 4
    assert len(team.told("build")) == 4 and team.told("look") and not team.repo.worktrees()


def test_a_stopped_run_takes_up_its_claims_and_another_run_its_submissions(world, flows, team):
    work = team.load('title = "Plan"\ntask = [{title = "One"}]')
    began, _ = world.gate("began"), world.gate("never")
    team.acts("build1) cat $STAGE/began $STAGE/never;;")
    team.start("-a", "bob")
    began()
    world.ok("runs", "stop", "team-1", "--force")
    team.acts("review1) cat $STAGE/began $STAGE/never;;")
    flows.resume("--detach", run="team-1")
    began()
    assert team.told("build")[-1]["ATTEMPT"] == f"{work}-1.2"
    world.ok("runs", "stop", "team-1", "--force")
    team.acts('review1) if [ $REVISION = 1 ]; then judge revise "More."; else judge accept; fi;;')
    team.start()
    assert flows.result("team-2") == "Plan is completed, with 1 of 1 tasks merged."
    assert len({one["cwd"] for one in team.told("build")}) == 1 and not team.repo.worktrees()


def test_an_idle_builder_takes_a_task_that_is_added_or_whose_time_comes(world, flows, team):
    work = team.load('title = "Plan"\ntask = [{title = "Later", not_before = "1h"}]')
    team.start()
    world.ok("work", "add", work, "Added")
    flows.until(lambda _: any("Merged" in line for line in flows.printed("team-1")), "team-1")
    world.ok("runs", "stop", "team-1")
    flows.resume("--detach", run="team-1")
    world.move_clock(by=3600)
    flows.result("team-1")
    assert team.commits() == ["Later", "Added", "Begin"]


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("TEAM_SEEDS", 1))))
def test_one_run_or_two_do_nothing_twice_through_kills_and_reboots(world, flows, team, seed):
    team.load(DIAMOND)
    chance, runs = random.Random(seed), ["team-1", "team-2"][: 1 + seed % 2]
    for _ in runs:
        team.start("-p", "copies=2")
    for _ in range(4):
        time.sleep(chance.uniform(0, 0.5))  # to a random moment, and not for an event
        if chance.random() < 0.3:
            world.reboot()
        else:
            pid = flows.show(chance.choice(runs)).run.pid
            kill(*filter(None, [pid, world.daemon().pid]))
        world.run("resume", "--all")
    for run in runs:
        while flows.over(run).state == "interrupted":
            world.run("resume", "--all")
    assert [flows.over(run).why for run in runs] == [""] * len(runs)
    assert sorted(team.commits()) == ["Begin", "Four", "One", "Three", "Two"]
    assert re.match("sees task1 task2 task3", team.repo.read("task4"))
    if len(runs) == 1:  # another may take a task whose claim a reboot has ended
        assert len({one["cwd"] for one in team.told("build")}) == 4 and not team.repo.worktrees()


def test_what_no_reviewer_judges_is_merged_once_a_person_accepts_it(world, flows, team):
    work = team.load('title = "P"\ntask = [{title = "One"}, {title = "Two", not_before = "1h"}]')
    team.acts("review1) ;;")
    team.start()
    flows.until(lambda _: "gave no review" in str(flows.printed("team-1")), "team-1")
    world.ok("work", "review", f"{work}-1", "1", "accept")
    world.ok("work", "cancel", work)
    assert flows.result("team-1") == "P is cancelled, with 1 of 2 tasks merged."
    assert team.commits() == ["One", "Begin"]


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


def test_real_claude_and_codex_come_through_a_revise_a_conflict_and_kills(
    world, rig, flows, team, monkeypatch
):
    monkeypatch.setattr(scripted_model, "decide", model)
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
