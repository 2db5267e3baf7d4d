"""Starting a flow, what it can do, and how it can go wrong."""

import json
import subprocess
import sys

import psutil
import pytest

from tests.support.world import alive


def test_a_call_is_a_fresh_session_and_a_conversation_is_one(world, flows):
    run = flows.run(
        """
        talk = a.new()
        talk("say: one")
        copy = talk.fork()
        talk("say: two")
        return [talk("recall:"), copy("recall:"), b("recall:")]
        """,
        agent="demo",
    )
    assert run["result"] == ["earlier: say one | say two", "earlier: say one", "earlier: "]
    assert (run["state"], run["how"], run["pid"]) == ("ended", "done", None)
    names = ["f-1.a", "f-1.a2", "f-1.b"]
    assert [one.name for one in flows.show().sessions] == names
    for name in names:
        world.until(name, lambda now: now.session.runtime.state == "ended")
    assert world.ok("ls")["sessions"] == []


def test_without_a_terminal_stdout_has_what_the_flow_prints_and_returns(world, flows):
    flows.write(
        """
        print("task:", task, a("say hello"))
        print("\\x1b[31mbar 1\\rbar 2\\x1b[0m", file=sys.stderr)
        os.system("echo from a child; echo to stderr >&2")
        print("nobody said", repr(step(str, human("Well?"))), end="")
        return {"n": n}
        """,
        params="n: int = 1",
    )
    done = world.run("run", "f", "-", "-a", "puppet", "-p", "n=2", stdin="piped\n")
    lines = ["task: piped hello", "from a child", "nobody said ''"]
    assert (done.returncode, done.stdout.splitlines()[:3]) == (0, lines)
    assert json.loads(done.stdout.split("\n", 3)[3]) == {"n": 2}
    for words in ("to stderr", "\nbar 2\n", "this goes unanswered: Well?", "f-1: done"):
        assert words in done.stderr


def test_a_run_shows_its_calls_and_who_handed_to_whom(world, flows):
    flows.write("return b(a(task))", "pair")
    flows.run(
        """
        first = calls("pair")((a, b), "say say x")
        human("Anything?")
        return parallel(lambda: calls("chat")(a, "say y"), lambda: a("say z")), first
        """
    )
    shown = world.ok("runs", "show", "f-1")
    assert shown["run"]["result"] == [["y", "z"], "x"]
    calls = [(one["name"], one["parent"], one["turns"]) for one in shown["calls"]]
    assert calls == [("f", None, 4), ("pair", "", 2), ("chat", "", 1)]
    assert shown["handovers"] == [
        {"giver": "a", "taker": "b", "times": 1},
        {"giver": "b", "taker": "a", "times": 2},
    ]
    assert [(one["role"], one["turns"]) for one in shown["roles"]] == [("a", 3), ("b", 1)]
    assert "b → a  ×2" in world.out("runs", "show", "f-1")
    assert "f-1" in world.out("runs", "list")


def test_watching_gives_each_record_once_from_any_cursor(world, flows):
    flows.start("print(a('say one'))\nprint(human('Well?'))")
    world.ok("answer", flows.item().id, "two")
    lines = list(map(json.loads, world.out("runs", "watch", "f-1", "--jsonl").splitlines()))
    kinds = [one["kind"] for one in lines if one["type"] == "event"]
    assert kinds == [
        *("started", "opened", "begins", "text", "result", "ends", "printed"),
        *("asked", "answered", "printed", "ended"),
    ]
    rest = world.out("runs", "watch", "f-1", "--jsonl", "--cursor", lines[-1]["cursor"])
    assert [json.loads(one)["type"] for one in rest.splitlines()] == ["checkpoint"]
    assert "> two" in world.out("runs", "watch", "f-1")


def test_a_schema_is_asked_for_again_in_the_same_session(world, flows):
    flows.write(
        """
        class Count(BaseModel):
            n: int
        return a("say many", schema=Count, suppress=True), b('say so {"n": 3}.', schema=Count).n
        """
    )
    assert world.ok("run", "f", "-a", "puppet")["run"]["result"] == [None, 3]
    assert [len(world.events(name, "user")) for name in ("f-1.a", "f-1.b")] == [3, 1]


def test_a_failed_turn_fails_the_run_and_resuming_takes_it_again(world, flows):
    flows.write("a('say: kept')\nreturn repr(a('fail: 500', suppress=True)) + b('fail: 429')")
    error = world.fails(1, "FAILED", "run", "f", "-a", "demo")
    assert "TurnFailed: the turn of b/1 failed" in error["message"] and "429" in error["message"]
    flows.write("a('say: kept')\nreturn repr(a('fail: 500', suppress=True)) + b('say: mended')")
    assert flows.resume()["run"]["result"] == "''mended"
    assert [one.key for one in flows.show().sessions] == ["a/1", "a/2", "b/1", "b/2"]


def test_an_approval_with_no_terminal_leaves_the_run_waiting(world, flows):
    flows.write("return a('ask rm')")
    error = world.fails(6, "INTERACTION_REQUIRED", "run", "f", "-a", "puppet")
    world.ok("deny", error["details"]["items"][0]["id"])
    assert flows.result() == "[reject_once]"
    assert flows.run("return a('ask rm')", "--approvals", "all")["result"] == "[allow_once]"


def test_a_second_run_in_a_workspace_takes_a_slot_of_its_own(flows):
    first, second = (flows.start("human('?')") for _ in range(2))
    assert (first["slot"], second["slot"][:5], second["name"]) == ("", "chat:", "f-2")


def test_agents_cannot_start_runs_and_a_flow_answers_only_its_own_agents(world, flows):
    world.new("other", "ask theirs")
    item = world.item("other").id
    run = flows.run(
        f"""
        return a("shell roost run chat -a puppet --json"), shell("roost approve {item}").output
        """
    )
    assert json.loads(run["result"][0])["error"]["code"] == "FORBIDDEN"
    assert "only the items of its own agents" in run["result"][1]


@pytest.mark.parametrize(
    ("body", "flags", "says"),
    [
        ("return (", ["-a", "puppet"], "SyntaxError"),
        ("pass", ["-a", "a=puppet"], "needs an agent for b"),
        ("pass", ["-a", "puppet", "-a", "c=puppet"], "has no role c"),
        ("pass", ["-a", "puppet", "-a", "human=puppet"], "human is you"),
        ("pass", ["-a", "puppet", "-p", "n=many"], "the param n cannot be 'many'"),
        ("pass", ["-a", "puppet", "-p", "m=1"], "has no param m"),
        ("pass", ["-a", "puppet", "--budget", "cost=lots"], "cost cannot be 'lots'"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(world, flows, body, flags, says):
    flows.write(f"effect('ran')\n{body}", params="n: int = 1")
    assert says in world.fails(2, "INVALID_INPUT", "run", "f", "--detach", *flags)["message"]
    assert not (world.work / "effects").exists()
    assert world.ok("ls", "--all")["sessions"] == world.ok("runs", "list")["runs"] == []
    assert flows.start("pass")["name"] == "f-1"


def test_a_built_in_flow_needs_its_task(world):
    error = world.fails(2, "INVALID_INPUT", "run", "review", "-a", "demo")
    assert error["message"] == "review needs a task"


def test_a_step_can_spawn_workers(world, flows):
    path = flows.write("return step(squares)")
    path.write_text(
        f"""{path.read_text()}
def square(n):
    return n * n
def squares():
    import multiprocessing
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.map(square, [2, 3])
"""
    )
    assert world.ok("run", "f", "-a", "puppet")["run"]["result"] == [4, 9]


def test_a_flow_that_dies_as_it_loads_is_the_commands_own_error(world):
    (world.work / "dies.py").write_text("import os\nos._exit(3)")
    assert "status 3" in world.fails(1, "FAILED", "run", "dies.py", "--detach")["message"]


def test_an_agent_that_cannot_start_is_refused_before_any_does(world, flows):
    flows.write("a('say hi')")
    done = world.run("run", "f", "-a", "a=puppet", "-a", "b=claude")
    assert done.returncode and "b: " in done.stderr and "claude" in done.stderr
    assert not (world.stage / "received").exists()


def test_a_crash_shows_the_users_own_traceback(world, flows):
    path = flows.write("def inner():\n    return 1 / 0\nparallel(lambda: step(inner))")
    done = world.run("run", "f", "-a", "puppet")
    files = [line.split('"')[1] for line in done.stderr.splitlines() if 'File "' in line]
    assert (done.returncode, files) == (1, [str(path)] * 3)
    assert "ZeroDivisionError" in done.stderr and flows.show().run.how == "crashed"


@pytest.mark.parametrize(
    ("body", "how", "why"),
    [
        ("sys.exit()", "done", ""),
        ("sys.exit('no')", "failed", "no"),
        ("os._exit(3)", "crashed", "3"),
    ],
)
def test_a_flow_that_exits_ends_its_run(flows, body, how, why):
    flows.start(body)
    ended = flows.over()
    assert ended.how == how and why in ended.why


def test_flows_that_spin_and_flood_hold_up_nothing(world, flows):
    bodies = [
        "while True: pass",
        "while True: print('x' * 200)",
        "os.system('yes | tr -d \\\\\\\\n')",
    ]
    runs = [flows.start(f"print('go')\n{body}") for body in bodies]
    assert world.answer(world.new("s")["name"], "say fine") == "fine"
    for run in runs:
        assert psutil.Process(run["pid"]).memory_info().rss < 200 << 20
        assert world.ok("runs", "stop", run["name"], "--force")["run"]["how"] == "stopped"
        assert not alive(run["pid"])


def test_flows_are_found_in_order_and_listing_runs_none(world, flows):
    (mine := world.state / "flows").mkdir()
    (mine / "chat.py").write_text(flows.write("effect('mine')", "both").read_text())
    (mine / "both.py").write_text("raise SystemExit")
    (mine / "broken.py").write_text("open('effects', 'w')\ndef (")
    found = {one["name"]: one for one in world.ok("flows", "list")["flows"]}
    sources = [found[name]["source"] for name in ("both", "chat", "review")]
    assert sources == ["project", "user", "built-in"]
    assert found["broken"]["error"].startswith("line 2") and not (world.work / "effects").exists()
    assert "Did you mean review?" in world.fails(4, "NOT_FOUND", "run", "reveiw")["recover"]


def test_a_scaffolded_flow_runs_as_it_is(world):
    path = world.ok("flows", "new", "mine")["flow"]["path"]
    assert path == str(world.work / ".roost/flows/mine.py")
    assert world.ok("run", "mine", "say: a plan", "-a", "demo")["run"]["result"] == "a plan"
    assert len(world.events("mine-1.builder", "user")) == 1, "nobody said to go on"
    world.fails(1, "CONFLICT", "flows", "new", "mine")


def test_a_run_that_is_over_can_be_removed_with_its_sessions(world, flows):
    flows.start("a('say hi')\nhuman('?')")
    flows.item()
    world.fails(1, "CONFLICT", "runs", "rm", "f-1")
    world.ok("runs", "stop", "f-1")
    world.ok("runs", "rm", "f-1")
    assert world.ok("ls", "--all")["sessions"] == world.ok("runs", "list", "--all")["runs"] == []
    assert world.ok("inbox")["items"] == []


def test_the_sdk_starts_a_run_answers_it_and_resumes_it(world, flows):
    script = """
from roost import Roost, RoostError
with Roost() as roost:
    run = roost.start("f", agents="puppet", params={"n": 0})
    try:
        run.wait(on_item=roost.approve)
    except RoostError as error:
        print(error.code, error.details["run"]["how"])
    roost.run("f-1").resume(params={"n": 2})
    print(run.wait().result, [record["type"] for record in run.records()].count("asked"))
"""
    flows.write("return a('ask rm'), 4 / n", params="n: int")
    printed = subprocess.check_output([sys.executable, "-c", script], env=world.env, cwd=world.work)
    assert printed.decode().splitlines() == ["FAILED crashed", "['[allow_once]', 2.0] 1"]
