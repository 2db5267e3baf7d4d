"""Work as programs reach it: real agents through their tools, and scripts through `work apply`."""

import json
from collections import Counter

from tests.e2e.test_crashes import arm_commit

GRAPH = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "e": ["d"]}


def call(tool, kind, **fields):
    return f"tool: {tool} {json.dumps({'kind': kind, **fields})}"


def turn(world, name, *calls):
    """What the tools answered, in a turn in which the agent's model made these calls."""
    world.sdk.session(name).ask("\n".join(calls))
    results = world.events(name, "tool_result")[-len(calls) :]
    return [json.loads(result.text) for result in results]


def apply(world, request, status=0):
    done = world.run(
        "work", "apply", stdin=request if isinstance(request, str) else json.dumps(request)
    )
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return json.loads(done.stdout)


def test_claude_and_codex_finish_a_graph_once_through_a_rejection_and_kills(world):
    for agent, *flags in (["claude"], ["codex", "--read-only"]):
        world.rig.install(agent)
        world.new(agent, None, *flags, agent=agent)
    tasks = [{"title": key.upper(), "key": key, "after": after} for key, after in GRAPH.items()]
    kinds = ("work.create", "task.claimNext", "attempt.report", "submission.review")
    reached = [arm_commit(world, kind) for kind in kinds]
    created, *_ = turn(
        world,
        "claude",
        call("work", "work.create", title="Port", tasks=tasks),
        call("memory", "remember", key="style", body="Indent with tabs."),
        call("memory", "share", key="style", reason="both of us write code"),
    )
    work = created["work"]["id"]
    watcher = world.start("work", "watch", work, "--jsonl")
    found, _ = turn(
        world, "codex", call("memory", "search", words="tabs"), call("work", "work.join", work=work)
    )
    assert "style" in json.dumps(found)
    world.ok("memory", "remember", "codex", "long", long := "word " * 4000)
    turn(world, "codex", call("memory", "get", key="long"))
    assert long.strip() in json.dumps(world.rig.requests()[-1])  # Codex has cut nothing out

    def do(worker, reviewer, key, attempt=1, decision="accept"):
        task = f"{work}-{list(GRAPH).index(key) + 1}"
        verdict = {"task": task, "revision": attempt, "decision": decision, "notes": "Read it."}
        claimed, _, own = turn(
            world,
            worker,
            call("work", "task.claimNext", work=work, lease="10m"),
            call(
                "work",
                "attempt.report",
                attempt=f"{task}.{attempt}",
                summary="Done.",
                evidence=["ok"],
            ),
            call("work", "submission.review", **verdict),
        )
        assert (claimed["attempt"]["id"], own["code"]) == (f"{task}.{attempt}", "FORBIDDEN")
        [judged] = turn(world, reviewer, call("work", "submission.review", **verdict))
        return judged["task"]["state"]

    assert do("claude", "codex", "a") == "accepted"
    assert do("codex", "claude", "b", decision="reject") == "ready"
    assert do("codex", "claude", "b", attempt=2) == "accepted"
    assert [do("claude", "codex", key) for key in "cd"] == ["accepted"] * 2
    assert do("codex", "claude", "e") == "accepted"
    assert all(both() for both in reached)

    cursor, since = world.ok("work", "snapshot", work)["cursor"], world.inspect("codex").cursor
    world.ok("send", "codex", call("work", "work.poll", work=work, cursor=cursor, wait="10m"))
    world.next("codex", "tool_call", since)
    world.kill_daemon()
    turn(world, "claude", call("work", "work.complete", work=work))
    assert (
        json.loads(world.next("codex", "tool_result", since).text)["work"]["state"] == "completed"
    )

    lines = [json.loads(line) for line in watcher.communicate()[0].splitlines()]
    events = [line for line in lines if line["type"] == "event"]
    assert (watcher.returncode, lines[-1]["type"]) == (0, "checkpoint")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    counted = Counter(event["kind"] for event in events)
    assert [counted[kind] for kind in ("work_created", "task_added", "work_ended")] == [1, 5, 1]
    for kind in ("claimed", "submitted", "reviewed"):
        tasks = [event["task"][-1] for event in events if event["kind"] == kind]
        assert tasks == list("122345"), kind
    assert len(world.ok("work", "list", "--all")["works"]) == 1
    assert not world.events("claude", "asked") + world.events("codex", "asked")


def test_a_script_applies_a_request_once_and_is_told_what_is_wrong_with_one(world):
    create = {"kind": "work.create", "title": "Port", "idempotencyKey": "once"}
    wrapped = {"protocol": "work", "version": 2, "requestId": "r1", "operation": create}
    first = apply(world, wrapped)
    assert (first["ok"], first["request_id"]) == (True, "r1")
    (world.work / "saved.json").write_text(f"\ufeff{json.dumps(create)}\r\n")
    assert json.loads(world.out("work", "apply", "saved.json"))["data"] == first["data"]
    reused = apply(world, wrapped | {"operation": create | {"title": "Other"}}, 1)
    assert (reused["request_id"], reused["error"]["code"]) == ("r1", "CONFLICT")

    for request, told in (
        ('{"kind": ', "truncated"),
        ({"kind": "task.claimnext"}, "Did you mean task.claimNext?"),
        ({"kind": "work.list", "actor": "x"}, "no field 'actor'"),
        (create | {"idempotencyKey": 7}, "idempotency_key"),
        (" " * (5 << 20), "4 MiB"),
    ):
        assert told in str(apply(world, request, 2)["error"])
    world.terminal("work", "apply").expect("stdin is a terminal")

    params = {"name": "work", "arguments": {"kind": "work.cancel", "work": "Port"}}
    sessionless = json.dumps({"id": 1, "method": "tools/call", "params": params})
    assert "has no tool 'work'" in world.out("mcp", stdin=sessionless)
    assert [one["state"] for one in world.ok("work", "list", "--all")["works"]] == ["open"]
