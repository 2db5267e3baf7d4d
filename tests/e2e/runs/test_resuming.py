"""A run goes on from its record after its flow, its agents or the whole machine have died."""

import shutil

from roost.runs.api import Stop
from tests.support.world import kill


def test_a_resumed_run_joins_the_turns_in_flight_inside_parallel_and_subflows(world, flows):
    gates = [world.gate(name) for name in ("left", "right")]
    flows.write("print(step(effect, task))\nreturn a(f'say {task}\\ngate {task}')", "side")
    flows.start(
        """
        print(a("say first"), step(time.time) > 0)
        sides = [lambda one=one: calls("side")((a, b), one) for one in ("left", "right")]
        return parallel(*sides), b("say last")
        """
    )
    flows.working(2)
    assert "was killed" in flows.kill().why
    assert "f-1" in world.out("inbox") and "1 interrupted" in world.out("status")
    gates[1]()
    assert flows.resume("--detach")["notes"] == []
    gates[0]()
    assert flows.result() == [["left", "right"], "last"]
    assert len(world.prompts()) == len(set(world.prompts())) == 4
    assert sorted(flows.effects()) == sorted(flows.printed()[1:]) == ["left", "right"]


def test_after_a_reboot_resume_all_sends_the_cut_turn_again_and_says_so(world, flows):
    arrived = world.gate("arrived")
    flows.start("talk = a.new()\nreturn talk('say one'), talk('gate arrived\\ngate end\\nsay two')")
    end = world.gate("end")
    arrived()
    world.sdk.close()
    kill(*(process.pid for process in world.processes()))
    shutil.rmtree(world.home.runtime)
    assert flows.over().state == "interrupted"
    assert "the turn of a/1 was cut off, and is sent again" in world.out("resume", "--all")
    arrived()
    end()
    assert flows.result() == ["one", "two"]
    assert [prompt[-3:] for prompt in world.prompts()] == ["one", "two", "two"]


def test_an_agents_death_interrupts_its_run_and_spares_the_others(world, flows):
    dying, living = world.gate("dying"), world.gate("living")
    flows.start(
        "return parallel(lambda: a('say a\\ngate dying'), lambda: b('say b\\ngate living'))"
    )
    flows.working(2)
    kill(world.inspect("f-1.a").session.runtime.agent_pid)
    cut = flows.over()
    assert cut.state == "interrupted" and "a/1 (f-1.a) was lost" in cut.why
    assert flows.resume("--detach")["notes"] == ["the turn of a/1 was cut off, and is sent again"]
    dying()
    living()
    assert flows.result() == ["a", "b"]
    assert sum("living" in prompt for prompt in world.prompts()) == 1


def test_one_resume_takes_every_failed_branch_again(world, flows):
    flows.write(
        """
        words = ["fail: 429", "say: fine", "fail: 500"]
        parallel(*[lambda word=word: calls("chat")(a, word) + b(word) for word in words])
        """
    )
    world.fails(1, "FAILED", "run", "f", "-a", "demo")
    world.fails(1, "FAILED", "runs", "resume", "f-1")
    assert [role.turns for role in flows.show().roles] == [3, 3]
    assert [one.role for one in flows.show().sessions].count("b") == 5


CUT = """
def pay():
    effect("paid")
    gate("inside")
    gate("forever") if len(Path("effects").read_text().split()) == 1 else None
try:
    return step(pay, retry={retry})
except StepFailed as error:
    return str(error)
"""


def cut_in_a_step(world, flows, retry):
    inside, _ = world.gate("inside"), world.gate("forever")
    flows.start(CUT.format(retry=retry))
    inside()
    flows.kill()
    return inside


def test_a_step_that_was_cut_off_runs_again_only_when_told_to(world, flows):
    inside = cut_in_a_step(world, flows, retry=False)
    assert "pay()" in world.fails(7, "RECOVERY_REQUIRED", "runs", "resume", "f-1")["message"]
    assert "--retry" in world.run("resume", "--all").stderr
    assert flows.resume("--retry", "--detach")["notes"] == ["pay() was cut off, and runs again"]
    inside()
    assert (flows.result(), flows.effects()) == (None, ["paid", "paid"])


def test_a_step_that_was_cut_off_can_be_abandoned(world, flows):
    cut_in_a_step(world, flows, retry=False)
    assert flows.resume("--abandon")["run"]["result"] == "pay() was cut off, and abandoned"
    assert flows.effects() == ["paid"]


def test_a_step_can_say_that_it_is_safe_to_repeat(world, flows):
    inside = cut_in_a_step(world, flows, retry=True)
    flows.resume("--detach")
    inside()
    assert (flows.result(), flows.effects()) == (None, ["paid", "paid"])


def test_an_edited_flow_goes_on_from_the_change_only_when_told_to(world, flows):
    flows.start("return a('say one'), a('say two'), a('say three'), human('?')")
    flows.item()
    flows.kill()
    flows.write("return a('say one'), a('say 2'), a('say three'), human('?')")
    error = world.fails(7, "RECOVERY_REQUIRED", "runs", "resume", "f-1", "--detach")
    assert all(part in error["message"] for part in ("step 2", "a: say two", "a: say 2"))
    assert (flows.show().run.state, len(world.prompts())) == ("interrupted", 3)
    assert flows.resume("--accept-changes")["run"]["result"] == ["one", "2", "three", ""]
    assert [prompt[4:] for prompt in world.prompts()] == ["one", "two", "three", "2", "three"]
    assert world.ok("inbox")["items"] == []


def test_a_broken_edit_costs_a_run_nothing(world, flows):
    body = "return a('say one'), human('?')"
    flows.start(body)
    item = flows.item()
    flows.kill()
    flows.write("return (")
    world.fails(2, "INVALID_INPUT", "runs", "resume", "f-1")
    flows.write(body)
    flows.resume("--detach")
    world.ok("answer", item.id, "two")
    assert (flows.result(), len(world.prompts())) == (["one", "two"], 1)


def test_stopping_unwinds_a_flow_and_it_can_go_on(world, flows):
    running = world.gate("running")
    flows.start(
        f"""
        try:
            wait = "[ -e again ] || (cat {world.stage}/running; sleep 600)"
            return parallel(lambda: a("say one"), lambda: b("ask rm"), lambda: shell(wait).ok)
        finally:
            print("unwound")
        """
    )
    running()
    flows.until(lambda now: now.items and len(now.steps) == 2)
    assert world.ok("runs", "stop", "f-1")["run"]["how"] == "stopped"
    assert (flows.printed(), world.ok("inbox")["items"]) == (["unwound"], [])
    daemon = world.daemon()
    assert {process.pid for process in world.processes()} == {daemon.pid, daemon.supervisor_pid}
    (world.work / "again").touch()
    assert flows.resume("--retry", "--approvals", "all")["run"]["result"] == [
        *("one", "[allow_once]", True)
    ]
    assert sorted(world.prompts()) == ["ask rm", "ask rm", "say one"]


def test_a_run_that_is_going_or_done_is_not_resumed(world, flows):
    flows.start("human('?')")
    world.fails(1, "CONFLICT", "runs", "resume", "f-1")
    world.ok("deny", flows.item().id)
    flows.result()
    assert "is done" in world.fails(1, "CONFLICT", "runs", "resume", "f-1")["message"]


def test_a_step_that_fails_in_a_hook_is_taken_again_without_its_turn(world, flows):
    flows.start("a.on_stop(lambda _: step(os.remove, 'missing'))\nreturn a('say once')")
    assert flows.over().how == "crashed"
    (world.work / "missing").touch()
    assert flows.resume()["run"]["result"] == "once"
    assert world.prompts() == ["say once"]


def test_a_refused_resume_leaves_the_run_as_it_stood(world, flows):
    flows.write("return a(f'say {n}'), human('?'), a('ask rm')", params="n: int = 1, old: int = 0")
    world.ok("run", "f", "-a", "puppet", "-p", "old=1", "--detach")
    flows.item()
    world.ok("runs", "stop", "f-1")
    world.fails(2, "INVALID_INPUT", "runs", "resume", "f-1", "-p", "typo=1")
    world.fails(7, "RECOVERY_REQUIRED", "runs", "resume", "f-1", "-p", "n=2", "--approvals", "all")
    assert (flows.show().run.how, flows.show().run.params) == ("stopped", {"n": 1, "old": 1})
    flows.write("return a(f'say {n}'), human('?'), a('ask rm')", params="n: int = 1")
    world.fails(6, "INTERACTION_REQUIRED", "runs", "resume", "f-1")


def test_approvals_given_on_resuming_hold_for_a_turn_that_is_joined(world, flows):
    gate = world.gate("g")
    flows.start("return a('say s\\ngate g\\nask rm')", "--approvals", "all")
    flows.working()
    flows.kill()
    flows.resume("--approvals", "ask", "--detach")
    gate()
    assert flows.item().text == "rm"


HANDLER = """
try:
    return shell("test -e mended", check=True).ok
except StepFailed:
    step(effect, "paid")
    {}
"""


def test_a_bug_in_a_handler_repeats_nothing_that_it_had_done(flows):
    flows.start(HANDLER.format("return typo"))
    assert flows.over().how == "crashed"
    flows.write(HANDLER.format("return 'handled'"))
    assert (flows.resume()["run"]["result"], flows.effects()) == ("handled", ["paid"])


def test_what_a_handler_did_is_forgotten_only_when_told_to(world, flows):
    flows.start(HANDLER.format("raise"))
    assert flows.over().how == "failed"
    (world.work / "mended").touch()
    assert "2, effect()" in world.fails(7, "RECOVERY_REQUIRED", "runs", "resume", "f-1")["message"]
    world.fails(1, "FAILED", "runs", "resume", "f-1", "--abandon")
    assert (flows.resume("--retry")["run"]["result"], flows.effects()) == (True, ["paid"])


def test_after_an_edit_only_new_lines_are_printed(world, flows):
    flows.start("print('one')\na('say x')\nprint('two')\nraise GaveUp")
    assert "If you change the flow" in flows.over().next
    flows.write("print('new')\nprint('one')\na('say x')\nprint('newer')\nprint('two')")
    assert world.run("runs", "resume", "f-1").stdout == "new\nnewer\n"


def test_a_flows_own_steering_survives_a_stop(world, flows):
    flows.start("talk = a.new()\ntalk.steer('say  and this')\nhuman('?')\nreturn talk('say x')")
    flows.item()
    world.ok("runs", "stop", "f-1")
    assert flows.resume()["run"]["result"] == "x and this"


def test_a_said_line_survives_an_agent_that_never_started(world, flows):
    world.puppet("broken", "--fail")
    flows.start("human('?')\nreturn a('say x')", agent="broken")
    item = flows.item()
    world.ok("runs", "say", "f-1", "say  and this", "--to", "a")
    world.ok("answer", item.id, "go")
    assert flows.over().state == "interrupted"
    assert world.ok("inbox")["sessions"] == [], "the run stands for its sessions"
    assert flows.resume("-a", "puppet")["run"]["result"] == "x and this"


def test_a_removed_session_fails_its_turn_once_and_then_starts_afresh(world, flows):
    flows.start("talk = a.new()\ntalk('say x')\nhuman('?')\nreturn talk('say y')")
    item = flows.item()
    world.ok("rm", "--force", "f-1.a")
    world.ok("answer", item.id, "go")
    assert "has been removed" in flows.over().why
    assert flows.resume()["run"]["result"] == "y"


def test_a_persons_message_in_doubt_interrupts_the_run_that_it_would_hold_up(world, flows):
    arrived = world.gate("arrived")
    flows.start("talk = a.new()\ntalk('say x')\nhuman('?')\nreturn talk('say y')")
    item = flows.item()
    world.ok("send", "f-1.a", "gate arrived\nhold")
    arrived()
    kill(world.inspect("f-1.a").session.runtime.agent_pid)
    world.lost("f-1.a")
    world.ok("answer", item.id, "go")
    assert "a message in doubt" in flows.over().why
    world.ok("session", "recover", "f-1.a", "--abandon")
    assert flows.resume()["run"]["result"] == "y"


def test_a_stopped_flow_unwinds_though_its_agent_ignores_the_interrupt(world, flows):
    world.gate("never")
    flows.start("try:\n    a('say s\\ngate never')\nfinally:\n    effect('unwound')")
    flows.working()
    world.sdk.call(Stop("f-1", linger=False))
    assert (flows.over().how, flows.effects()) == ("stopped", ["unwound"])
