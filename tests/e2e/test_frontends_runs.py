"""Starting, following, speaking to and stopping runs, on a bare socket."""

import os
import time

from tests.support.frontend import has
from tests.support.world import kill

WORKER = {"worker": "demo"}
NO_LIMITS = {"duration": None, "cost": None, "output_tokens": None, "graceful": True}


def test_a_run_is_told_in_records_and_snapshots(world, hosts):
    hosts.flow("inner", "return agents.worker(task)", ["worker"])
    flow = hosts.flow("outer", "print(calls('inner')(agents, task))", ["worker"])
    ada, before = hosts.attach(), time.time()
    how = {"agents": WORKER, "budget": {"cost": "Infinity", "duration": "PT1H"}, "novelty": 1}
    assert hosts.start(ada, flow, "ask: Which?", **how) == 1
    started, budget = ada.next("started"), NO_LIMITS | {"duration": "PT3600S"}
    assert has(started, seq=1, run=1, flow="outer", task="ask: Which?", by="ada", client="c1")
    assert has(started, roles=["worker"], names={"worker": "worker"}, outworlders=[], resume="")
    assert has(started, agents=WORKER, envs={}, params={}, budget=budget, profile_flow=False)
    assert before < started["at"] < time.time()
    assert 0 < time.monotonic() - started["began"] < time.time() - before
    epic = world.ok("runs", "show", "outer-1")["run"]["id"]
    fields = {name: started[name] for name in started.keys() - {"type", "seq"}}
    standing = {"type": "run", **fields, "stopping": None, "epic": epic, "slot": ""}
    assert ada.now["run"] == standing | {"state": "running"}

    place = {"role": "", "kind": "local", "target": "", "workdir": str(world.work)}
    opened = ada.next("opened", role="worker", key="worker/1", cli="demo", person=False)
    assert has(opened, env=place | {"anchored": False}, forks=True, harness="")
    asked = ada.next("asked", question="q1", role="outworlder", mode="ask", key="worker/1")
    assert asked["options"] == ["Red", "Blue"] and "Which?" in asked["text"]
    status = ada.ok("status")
    shared = {name: asked[name] for name in ("question", "role", "text", "mode")}
    assert has(status, state="running", run=1, flow="outer", epic=epic, pending=[shared])
    assert has(status, task="ask: Which?", budget=budget, ended=None)
    rest = {"run": 1, "options": ["Red", "Blue"], "key": "worker/1", "owner": None}
    ada.shows("pending", pending=[shared | rest])
    ada.shows("sessions", run=1, open=["worker/1"], working=["worker/1"])
    for calls, clock in ((ada.now["calls"]["calls"], "since"), (status["calls"], "seconds")):
        tree = [(call["name"], call["depth"], call["parent"]) for call in calls]
        assert tree == [("outer", 1, None), ("inner", 2, 0)]
        assert all(set(call) == {"ref", "name", "depth", clock, "id", "parent"} for call in calls)
        assert status["flows"] == [call["ref"] for call in calls]
    assert ada.why("board", key="k", value="v") == "this run has no board"
    assert ada.why("start", flow=flow, origin=hosts.origin) == "a flow is already running"

    ada.ok("answer", question="q1", text="2")
    ada.next("ended", how="done", why="")
    assert ada.all("answered", "question", "by", "client", "text") == [("q1", "ada", "c1", "Blue")]
    assert ada.all("event", "kind") == ["begins", "asks", "text", "result", "ends"]
    assert set(ada.all("event", "key", "session", "cli")) == {("worker/1", "worker/1", "demo")}
    assert ada.all("printed", "text") == ["result: Blue"]
    assert [record["seq"] for record in ada.records] == list(range(1, len(ada.records) + 1))
    assert ada.shows("run", state="idle") == standing | {"state": "idle"}
    ended = ada.ok("status")["ended"]
    assert has(ended, how="done", why="", epic=epic, run=1, flow="outer", task="ask: Which?")
    late = hosts.attach("bo")
    assert (late.records, hosts.attach(replay=False).records) == (ada.records, [])
    assert has(late.now["sessions"], open=[], working=[]) and late.now["calls"]["calls"] == []
    assert has(late.now["usage"], run=1, budget=budget) and late.now["usage"]["usage"]["cost"] == 0


def test_each_way_to_end_has_its_word_and_a_replay_begins_at_the_last_start(hosts):
    ada = hosts.attach()
    flow = hosts.flow("work", "1 / len(task); agents.worker(task)", ["worker"])
    for fields, why in [
        ({"flow": "absent"}, "there is no flow named absent"),
        ({"agents": {"nobody": "demo"}}, "nobody"),
        ({"agents": WORKER, "params": {"odd": 1}}, "odd"),
        ({"agents": WORKER, "budget": {"cost": -1}}, "cost cannot be -1"),
        ({"agents": WORKER, "envs": {"box": "ssh@far"}}, "box cannot work in ssh@far"),
        ({"agents": []}, "a malformed request"),
        ({"resume": True}, "work has no run here to resume"),
    ]:
        assert why in ada.why("start", **{"flow": flow, "origin": hosts.origin} | fields)
    assert ada.records == []
    for number, (task, budget, how, why) in enumerate(
        [
            ("", {}, "crashed", "Traceback"),
            ("fail: 500", {}, "failed", "scripted 500"),
            ("slow: 600", {"duration": "PT0.2S", "graceful": False}, "budget", "duration"),
            ("say: fine", {"cost": 1}, "done", ""),
        ],
        1,
    ):
        assert hosts.start(ada, flow, task, agents=WORKER, budget=budget) == number
        assert has(ended := ada.next("ended"), how=how, run=number) and why in ended["why"]
    late = hosts.attach("bo")
    assert late.records == [record for record in ada.records if record["run"] == 4]
    assert has(late.now["live"], seq=ended["seq"], elided=0)


def test_a_start_holds_its_host_until_it_has_loaded_or_the_host_is_closed(world, hosts):
    ada, bo = hosts.attach("ada"), hosts.attach("bo")
    start = {"flow": hosts.flow("slow", "pass"), "origin": hosts.origin}
    path, gate = world.work / ".roost/flows/slow.py", world.work / "gate"
    os.mkfifo(gate)
    path.write_text(f"open({str(gate)!r}).read()\n{path.read_text()}")
    first, after = ada.send("start", **start), ada.send("status")
    with gate.open("w"):
        assert bo.why("start", **start) == "a flow is already starting"
    assert (ada.reply(after)["run"], ada.replies[first]["run"]) == (1, 1)
    ada.next("ended")

    second = ada.send("start", **start)
    with gate.open("w"):
        world.ok("runs", "stop", "slow-2")
    assert ada.reply(second)["why"] == "slow-2 was stopped"
    third = ada.send("start", **start)
    with gate.open("w"):
        bo.send("quit")
        bo.close()
        assert ada.drain() == "the host was closed"
    assert ada.replies[third]["why"] == "this host has closed"


def test_a_line_waits_for_the_conversation_that_it_names(world, hosts):
    body = """
        first, second = agents.worker.new(), agents.worker.new()
        for conversation in (first, second, agents.other, first):
            agents.human("Go on?")
            conversation("say turn")
        agents.human("More?")
        """
    flow = hosts.flow("four", body, ["worker", "other"], ["human"])
    ada = hosts.attach()
    hosts.start(ada, flow, agents={"worker": "puppet", "other": "puppet"})
    ada.next("asked", role="human", mode="listen", options=[], key="")
    lines = [("b", "worker/2"), ("c", "other"), ("a", "worker"), ("z", "nobody")]
    for text, to in lines:
        ada.ok("say", text=text, to=to)
    queued = [{"text": text, "by": "ada", "client": "c1", "to": to} for text, to in lines]
    assert has(ada.now["waiting"], queued=queued, given=[])
    for to in ("", "outworlder:human", "", ""):
        ada.ok("say", text="yes", to=to)
        ada.next("asked")
    assert ada.all("answered", "text") == ["yes"] * 4
    assert ada.all("said", "text", "key") == [
        ("a", "worker/1"),
        ("b", "worker/2"),
        ("c", "other/1"),
    ]
    assert world.prompts() == ["say turn\n\na", "say turn\n\nb", "say turn\n\nc", "say turn"]
    ada.ok("answer", question="q5", text="no")
    ada.next("dropped", queued=queued[-1:], given=[], because="ended")
    ada.shows("waiting", queued=[])


def test_a_line_enters_an_open_turn(world, hosts):
    world.rig.install("claude")
    ada = hosts.attach()
    hosts.chat(ada, "run: touch made\nslow: 10", "claude", budget={"cost": 5})
    approval = ada.next("asked", mode="ask", key="assistant/1")
    ada.ok("say", text="say: steered")
    ada.ok("say", text="say: later", to="outworlder:human")
    given = {"agent": "assistant", "text": "say: steered", "by": "ada", "client": "c1"}
    assert ada.now["waiting"]["given"] == [given]
    ada.ok("answer", question=approval["question"], text="allow")
    ada.next("said", text="say: steered", key="assistant/1", by="ada", client="c1")
    result = ada.next("event", kind="result", text="steered")
    assert result["ident"] and result["spent"]["output"] > 0
    ada.next("event", kind="result", text="later")
    assert (ada.all("said", "text"), (world.work / "made").exists()) == (["say: steered"], True)
    ada.until(lambda: ada.now["usage"]["usage"]["output_tokens"])


def test_a_line_that_an_agent_will_not_take_waits_for_its_next_turn(hosts):
    flow = hosts.flow("two", "agents.worker(task); print(agents.worker('Next'))", ["worker"])
    ada = hosts.attach()
    hosts.start(ada, flow, "ask: Which?", agents=WORKER, budget={"cost": 2})
    ada.next("asked")
    ada.ok("say", text="say: held back")
    assert "steering" in ada.next("refused", agent="worker", text="say: held back")["because"]
    assert [line["text"] for line in ada.now["waiting"]["queued"]] == ["say: held back"]
    ada.ok("answer", question="q1", text="Red")
    ada.next("said", text="say: held back", key="worker/2")
    ada.next("printed", text="held back")
    unpriced = "nobody lists a price for demo, so cost=2 cannot stop what it spends"
    assert has(ada.records[1], type="notice", text=unpriced)


def test_a_line_that_a_turn_ends_without_taking_is_reported_and_discarded(world, hosts):
    world.rig.install("claude")
    ada = hosts.attach()
    hosts.chat(ada, "run: touch made", "claude")
    ada.next("asked")
    ada.ok("say", text="say: too late")
    kill(world.inspect(ada.next("opened")["id"]).session.runtime.agent_pid)
    ada.next("unheld", agent="assistant", texts=["say: too late"])
    ada.next("ended", how="crashed")
    assert (ada.all("said", "text"), ada.shows("run", state="idle")["run"]) == ([], 1)


def test_a_stopped_flow_that_returns_is_done(hosts):
    body = """
        try:
            agents.human("Well?")
        except Stopped:
            return
        """
    ada = hosts.attach()
    hosts.start(ada, hosts.flow("calm", body, people=["human"]))
    ada.next("asked")
    ada.ok("stop")
    assert has(ada.next("ended"), how="done", why="")


def test_stop_closes_out_the_turn_and_force_does_not_wait(world, hosts):
    body = """
        try:
            agents.worker(task)
        finally:
            open("gate").read()
        """
    flow = hosts.flow("tidy", body, ["worker"])
    os.mkfifo(world.work / "gate")
    ada, bo = hosts.attach("ada"), hosts.attach("bo")
    hosts.start(ada, flow, "ask: Which?", agents=WORKER)
    asked = ada.next("asked")["question"]
    ada.ok("say", text="unheard", to="nobody")
    bo.ok("stop")
    ada.next("stopping", by="bo", client="c2", run=1)
    ada.next("withdrawn", question=asked, why="over")
    assert ada.next("dropped", because="stopped")["queued"][0]["text"] == "unheard"
    ada.shows("run", state="stopping", stopping=1)
    assert ada.why("stop") == "the flow is already stopping: it is closing out the turn it was in"
    assert ada.why("say", text="hi") == "no flow is running to say it to"
    assert ada.why("answer", question=asked, text="Red") == f"no question {asked} is waiting"
    assert has(ada.ok("status"), state="stopping", run=1, budget=None, usage=None)

    assert hosts.start(ada, flow, "slow: 600", agents=WORKER) == 2
    assert has(ada.now["run"], state="running", run=2, stopping=1)
    ada.next("event", kind="begins", run=2)
    assert ada.ok("force") == {"closed": 1}
    ada.next("ended", run=2, how="stopped", why="")
    assert ada.ok("force") == {"closed": 0}
    ada.next("ended", run=1, how="stopped")
    assert has(ada.now["run"], state="idle", run=2, stopping=None)


def test_a_stopped_run_is_resumed_from_its_record(hosts):
    ada = hosts.attach()
    hosts.echo(ada)
    for resume in (True, f"/any/where/{ada.now['run']['epic']}"):
        ada.ok("answer", question=ada.next("asked")["question"], text=f"before {resume}")
        ada.next("asked")
        ada.ok("stop")
        run = ada.next("ended")["run"]
        assert hosts.start(ada, "echo", resume=resume) == run + 1
        ada.next("started", run=run + 1, resume=str(resume))
    assert len(set(printed := ada.all("printed", "text"))) == len(printed) == 2


def test_the_board_is_shared_with_the_flow(hosts):
    body = """
        board.put("plan", "ship it", about="what is next", whose="flow")
        agents.human("Ready?")
        print(board.get("note"))
        """
    ada, bo = hosts.attach("ada"), hosts.attach("bo")
    hosts.start(ada, hosts.flow("plan", body, people=["human"]))
    ada.next("asked")
    assert ada.why("board", key="plan", value="no") == "plan is flow's to change, not user's"
    assert ada.why("board", key="note", value="") == "note is not on the board"
    for key, value in (("gone", "soon"), ("gone", ""), ("note", "hello")):
        ada.ok("board", key=key, value=value)
    plan, note = bo.shows("board", items=ada.now["board"]["items"])["items"]
    assert has(plan, key="plan", value="ship it", about="what is next", whose="flow", by="flow")
    assert has(note, key="note", value="hello", about="", whose="both", by="user") and note["at"]
    ada.ok("say", text="yes")
    ada.next("ended")
    assert ada.all("printed", "text") == ["hello"]
    hosts.start(ada, hosts.flow("bare", "pass"))
    assert ada.now["board"]["items"] is None


def test_long_text_is_clipped_in_records_and_snapshots_but_not_in_replies(hosts):
    ada, task = hosts.attach(), "é" * 262_150
    clipped = f"{task[:262_144]}… (6 more characters)"
    hosts.start(ada, hosts.flow("long", "print(task); agents.human(task)", people=["human"]), task)
    assert ada.next("asked")["text"] == ada.next("printed")["text"] == clipped
    assert ada.ok("status")["task"] == task
    assert ada.next("started")["task"] == ada.now["run"]["task"] == clipped
    assert ada.until(lambda: ada.now["pending"]["pending"])[0]["text"] == clipped


def test_a_message_too_long_for_a_frame_is_left_out_and_logged(world, hosts):
    ada = hosts.attach()
    hosts.echo(ada)
    ada.next("asked")
    for _ in range(17):
        ada.ok("say", text="x" * 250_000, to="nobody")
    assert len(ada.now["waiting"]["queued"]) == 16
    ada.ok("stop")
    ada.next("ended")
    assert (ada.all("dropped", "seq"), ada.now["waiting"]["queued"]) == ([], [])
    assert "a dropped message was too long to carry" in world.out("daemon", "logs")
