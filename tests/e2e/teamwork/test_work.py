"""Work among real processes: races, deaths, checks and crashes."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

from roost.teamwork.work import api
from tests.e2e.test_crashes import arm_commit
from tests.support.world import ROOST, kill, refusal


def begin(world, *flags, tasks=("one",)):
    work = world.sdk.call(api.Create("port", [api.NewTask(title) for title in tasks], *flags))
    return work.work.id


def happened(world, work, kind, nth=1):
    """The event, once there is one."""
    found, cursor = [], None
    while len(found) < nth:
        page = world.sdk.call(api.Events(work, cursor, wait=60))
        found, cursor = found + [one for one in page.events if one.kind == kind], page.cursor
    return found[nth - 1]


def kinds(world, work):
    return [event.kind for event in world.sdk.call(api.Events(work)).events]


def test_twenty_claims_have_one_winner_and_a_dead_holder_loses_its_claim(world):
    sessions = [world.new("a"), world.new("b")]
    work = world.ok("work", "create", "port")["work"]["id"]
    task = world.ok("work", "add", work, "one")["task"]["id"]
    world.ok("work", "add", work, "two", "--after", task)
    with ThreadPoolExecutor(20) as pool:
        claims = pool.map(
            lambda name: world.ok("work", "claim", work, "--session", name), "ab" * 10
        )
    [won] = [claim["attempt"] for claim in claims if claim["attempt"]]
    assert (won["task"], won["fence"]) == (task, 1)

    holder, other = sessions if won["session_name"] == "a" else sessions[::-1]
    kill(holder["runtime"]["keeper_pid"])
    assert "was lost" in happened(world, work, "attempt_ended").reason
    again = world.ok("work", "claim", work, "--session", other["name"])["attempt"]
    assert (again["task"], again["fence"]) == (task, 2)

    world.ok("resume", holder["name"])
    late = ("work", "report", won["id"], "done", "--evidence", "it works")
    stale = world.fails(1, "CONFLICT", *late, env={"ROOST_SESSION": holder["id"]})
    assert again["id"] in stale["recover"]


def test_a_lease_runs_out_only_while_its_session_is_idle(world):
    world.new("idle")
    world.new("busy", "say working\nhold")
    world.next("busy", "text")
    work = begin(world, tasks=("one", "two"))
    for name in ("busy", "idle"):
        world.ok("work", "claim", work, "--session", name, "--lease", "10m")
    world.move_clock(by=601)
    assert happened(world, work, "attempt_ended").task == f"{work}-2"
    tasks = world.ok("work", "snapshot", work)["tasks"]
    assert [(task["state"], task["holder"]) for task in tasks] == [
        ("claimed", "busy"),
        ("ready", None),
    ]


def test_a_dispatch_in_doubt_is_never_repeated_until_somebody_says_so(world):
    keeper = world.new("s")["runtime"]["keeper_pid"]
    world.new("other")
    arrived, _ = world.gate("arrived"), world.gate("never")
    work = begin(world, tasks=())
    world.ok("work", "add", work, "one", "gate arrived\ngate never")
    attempt = world.ok("work", "claim", work, "--session", "s", "--dispatch")["attempt"]["id"]
    assert "dispatched" in world.fails(1, "CONFLICT", "work", "dispatch", attempt, "s")["message"]
    arrived()
    kill(keeper)
    happened(world, work, "uncertain")
    world.move_clock(by=api.MAX_LEASE)
    nothing = world.ok("work", "claim", work, "--session", "other")
    assert nothing["attempt"] is None and attempt in nothing["notes"][0]
    for words in (["inbox"], ["status"], ["work", "snapshot", work], ["work", "poll", work]):
        assert f"roost work reconcile {attempt}" in world.out(*words)
    assert "reconcile" in world.fails(7, "RECOVERY_REQUIRED", "work", "renew", attempt)["recover"]

    reached = arm_commit(world, "attempt.reconcile")
    assert world.ok("work", "reconcile", attempt, "release")["attempt"]["dispatch"] == "unknown"
    assert reached() and world.ok("work", "claim", work, "--session", "other")["attempt"]
    world.ok("resume", "s")
    assert world.answer("s", "say free") == "free" and len(world.prompts()) == 2


def test_a_check_runs_once_through_kills_as_its_agent_and_keeps_secrets(world):
    me = {"ROOST_SESSION": world.new("s", env={"DEPLOY_TOKEN": "tok-4711-abcdef"})["id"]}
    proceed = world.gate("check")
    roost, gate = shlex.quote(ROOST), shlex.quote(str(world.stage / "check"))
    check = f"echo ran >> runs; cat {gate}; echo $DEPLOY_TOKEN; {roost} config get; test -f ok"
    work = begin(world, check)
    attempt = world.ok("work", "claim", work, "--session", "s")["attempt"]["id"]
    report = ("work", "report", attempt, "done", "--evidence", "see ok", "--json")
    reached = [arm_commit(world, name) for name in ("attempt.report", "job.end")]
    with world.start(*report, env=me) as reporting:
        happened(world, work, "submitted")
        early = refusal(lambda: world.sdk.call(api.Judge(f"{work}-1", 1, "accept")))
        world.kill_daemon()
        proceed()
        failed = json.loads(reporting.stdout.read())["error"]
    assert "still being checked" in early.message and all(check() for check in reached)
    assert (reporting.returncode, failed["code"], failed["details"]) == (
        1,
        "FAILED",
        {"revision": 1},
    )
    assert (world.work / "runs").read_text() == "ran\n"
    assert "an agent cannot" in failed["message"] and "tok-4711" not in failed["message"]

    (world.work / "ok").touch()
    with world.start(*report, env=me) as reporting:
        proceed()
        assert json.loads(reporting.stdout.read())["data"]["submission"]["state"] == "pending"
    assert "revision 2" in world.fails(1, "CONFLICT", *review(work, 1))["message"]
    world.fails(1, "FORBIDDEN", *review(work, 2), env=me)
    assert world.ok(*review(work, 2))["task"]["state"] == "accepted"


def review(work, revision):
    return "work", "review", f"{work}-1", str(revision), "accept"


def test_every_change_happens_once_whichever_side_of_its_commit_the_daemon_dies(world):
    def once(request):
        reached = arm_commit(world, request.verb)
        reply = world.sdk.call(request)
        assert reached(), request.verb
        return reply

    world.new("s")
    work = once(api.Create("port", [api.NewTask("one")])).work.id
    once(api.AddBatch(work, [api.NewTask("two", after=["1"])]))
    once(api.Add(work, "three", after=["2"]))
    (plan := world.work / "plan.md").write_text("- four\n")
    once(api.Load(str(plan), into=work))
    once(api.SetCheck(work, ""))
    once(api.Dispatch(once(api.ClaimNext(work, session="s")).attempt.id, "s"))
    happened(world, work, "delivery")
    once(api.Report(f"{work}-1.1", "done", ["it works"]))
    once(api.Judge(f"{work}-1", 1, "accept"))
    once(api.MarkMerged(f"{work}-1"))
    once(api.Send(work, "say signalled", to="s"))
    world.ok("wait", "s")
    [signal] = world.ok("work", "poll", work, "--session", "s")["signals"]
    assert (signal["delivery"], signal["acknowledged_at"]) == ("accepted", None)
    assert len(world.prompts()) == 2
    assert once(api.Fail(work)).work.counts == {"accepted": 1, "cancelled": 3}
    assert " ".join(kinds(world, work)) == (
        "work_created task_added task_added task_added task_added check_changed joined claimed "
        "dispatched delivery submitted reviewed task_ready merged signal_sent work_ended"
    )
    stone = once(api.Release(work, acknowledge_data_loss=True)).tombstone
    gone = world.fails(4, "NOT_FOUND", "work", "snapshot", work)
    assert gone["details"]["tombstone"]["discarded"] == stone.discarded
