"""`roost runs trace`, read back as a viewer would read it."""

import json
import os
import stat

import pytest

from tests.support.world import kill


class Trace:
    """Each slice gets the names of its group and track, and of the slices that it is inside."""

    def __init__(self, world, run="f-1"):
        self.events = json.loads(world.out("runs", "trace", run, "-o", "-"))["traceEvents"]
        names = {(one["pid"], one.get("tid")): one["args"]["name"] for one in self.phase("M")}
        self.slices = self.phase("X")
        for index, one in enumerate(self.slices):
            one["track"] = names[one["pid"], None], names[one["pid"], one["tid"]]
            one["inside"] = [outer["name"] for outer in self.at(one, self.slices[:index])]

    def phase(self, letter):
        return [one for one in self.events if one["ph"] == letter]

    def at(self, event, among):
        ours = (one for one in among if one["tid"] == event["tid"])
        return [one for one in ours if one["ts"] <= event["ts"] < one["ts"] + one["dur"]]

    def of(self, kind):
        return [one for one in self.slices if one["cat"] == kind]

    def named(self, name):
        return [one for one in self.slices if one["name"] == name]

    def arrows(self):
        """From which step's key to which."""
        keys = (
            [self.at(one, self.slices)[-1]["args"]["key"] for one in self.phase(p)] for p in "sf"
        )
        return sorted(zip(*keys, strict=True))

    def counted(self, name):
        return [one["args"] for one in self.phase("C") if one["name"] == name][-1]


def test_a_trace_has_the_calls_steps_questions_and_handovers(world, flows):
    flows.write("return parallel(lambda: b('say left'), lambda: b('ask rm'))", name="sub")
    flows.start("""
        a('say "first"')
        calls('sub')(agents)
        a('say last')
        step(effect, human('What next?'))
        step(int, 'x')
    """)
    world.ok("approve", flows.item().id)
    item = flows.until(lambda now: now.items and now.items[0].kind == "question").items[0]
    [waiting] = Trace(world).of("ask")
    assert waiting["args"].items() >= {"question": "What next?", "unfinished": True}.items()
    world.ok("answer", item.id, "hunter2")
    how = flows.over().how
    world.ok("daemon", "stop")

    trace = Trace(world)
    assert not world.ok("status")["daemon"]
    steps = [one for one in trace.slices if one["track"][0] == "run f-1"]
    assert [(one["track"][1], *one["inside"], one["name"]) for one in steps] == [
        ("flow", "f"),
        ("flow", "f", "a"),
        ("flow", "f", "sub"),
        ("flow", "f", "a"),
        ("flow", "f", "human: What next?"),
        ("flow", "f", "effect()"),
        ("flow", "f", "int()"),
        ("branch 1", "b"),
        ("branch 2", "b"),
    ]
    assert (steps[0]["args"]["state"], steps[1]["args"]["prompt"]) == (how, 'say "first"')
    assert "invalid literal" in trace.named("int()")[0]["args"]["failure"]
    assert trace.arrows() == [("1", "2/1.1/1"), ("1", "2/1.2/1"), ("2/1.2/1", "3")]
    assert [one["name"] for one in trace.of("agent") if one["track"][1] == "a"] == ["a/1", "a/2"]
    [wait] = trace.of("wait")
    [asker] = (one for one in trace.of("agent") if one["args"]["prompt"] == "ask rm")
    assert (wait["inside"][0], wait["args"]["decision"]) == (asker["name"], "allow")
    assert not any("unfinished" in one["args"] for one in steps)
    assert "hunter2" not in str(trace.events)


def test_real_agents_show_their_tools_tokens_and_cost(world, rig, flows):
    rig.install("claude"), rig.install("codex")
    task = {"description": "helper", "prompt": "run: touch inner", "run_in_background": False}
    flows.write(f"a({f'tool: Agent {json.dumps(task)}'!r})\nb('run: echo theirs')")
    agents = ("-a", "a=claude", "-a", "b=codex/gpt-5", "--approvals", "all")
    used = world.ok("run", "f", *agents)["run"]["usage"]

    trace = Trace(world)
    tools = {one["args"]["on"]: (one["track"], one["inside"]) for one in trace.of("tool")}
    assert tools["touch inner"] == (("agents", "a"), ["a/1", "Agent", "helper"])
    assert tools["echo theirs"] == (("agents", "b"), ["b/1"])
    reported, priced = (one["args"] for one in trace.of("turn"))
    assert priced["cost"] == pytest.approx(2 * (100 * 1.25 + 10 * 10) / 1e6)
    assert 0 < reported["cost"] == pytest.approx(world.inspect("f-1.a").session.usage.cost)
    assert trace.counted("cost") == {"USD": pytest.approx(reported["cost"] + priced["cost"])}
    assert trace.counted("tokens") == {one: used[f"{one}_tokens"] for one in ("input", "output")}
    assert trace.of("run")[0]["args"]["roles"]["b"]["cost"] == priced["cost"]


def test_a_model_without_a_price_is_named(world, rig, flows):
    rig.install("codex")
    flows.run("a('say: hi')", agent="codex")
    [turn] = Trace(world).of("turn")
    assert (turn["args"]["cost"], turn["args"]["unpriced"]) == (0, "scripted")


def test_profiles_show_calls_and_programs_of_every_execution(world, flows):
    os.mkfifo(world.stage / "pipe")
    body = f"""
        def delegate():
            a('shell cat {world.stage}/pipe; :')
        delegate()
        step(gate, 'later', retry=True)
    """
    later = world.gate("later")
    flows.start(body, "--profile", "flow", "--profile", "programs")
    while not ((trace := Trace(world)).named("cat") and trace.named("run.<locals>.delegate")):
        assert flows.show().run.state == "running"
    [cat], [call] = trace.named("cat"), trace.named("run.<locals>.delegate")
    assert (cat["track"], cat["inside"][-1]) == (("programs", "a"), "sh")
    assert cat["args"]["session"] == "a/1"
    assert (call["track"], call["inside"]) == (("flow's code", "flow"), ["run"])

    kill(flows.show().run.pid)
    flows.over()
    (world.stage / "pipe").write_text("")
    flows.resume("--detach")
    while not Trace(world).named("gate"):
        assert flows.show().run.state == "running"
    later()
    flows.result()
    trace = Trace(world)
    assert (len(trace.named("run")), len(trace.of("turn"))) == (2, 1)


def test_a_trace_is_private_and_replaces_only_a_trace(world, flows):
    world.fails(4, "NOT_FOUND", "runs", "trace", "f-1")
    flows.run("pass")
    path = world.work / "f-1.trace.json"
    assert "f-1.trace.json" in world.out("runs", "trace", "f-1")
    assert world.ok("runs", "trace", "f-1") == {"path": str(path), "bytes": path.stat().st_size}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not Trace(world).of("profile")

    (world.work / "notes").write_text("mine")
    world.fails(1, "CONFLICT", "runs", "trace", "f-1", "-o", "notes")
    assert (world.work / "notes").read_text() == "mine"
    for output in (".", "missing/trace.json", "-"):
        world.fails(2, "INVALID_INPUT", "runs", "trace", "f-1", "-o", output)
    world.fails(4, "NOT_FOUND", "runs", "trace", "g-1")
