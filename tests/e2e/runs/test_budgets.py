"""What a run spends, and its limits. The scripted model uses 100 tokens in and 10 out each time."""

import pytest

COUNTING = "talk = a.new()\nreturn [talk(f'say: {n}') for n in range(5)]"


def test_a_budget_ends_a_run_between_turns_and_spending_carries_over(world, rig, flows):
    rig.install("claude")
    flows.start(COUNTING, "--budget", "output_tokens=25", agent="claude")
    ended = flows.over()
    assert ended.how == "budget" and "output_tokens=25" in ended.why
    assert [one.status for one in world.events("f-1.a", "turn_ended")] == ["done"] * 3
    world.fails(1, "FAILED", "runs", "resume", "f-1")
    run = flows.resume("--budget", "output_tokens=none")["run"]
    assert (run["result"], run["usage"]["output_tokens"]) == (list("01234"), 50)
    assert run["usage"]["cost"] == pytest.approx(world.inspect("f-1.a").session.usage.cost)
    assert run["usage"]["cost"] == pytest.approx(ended.usage.cost * 5 / 3)


def test_spending_rolls_up_through_subflows(world, rig, flows):
    rig.install("codex")
    flows.write(COUNTING, "inner")
    flows.write("return calls('inner')((a, b))", "outer")
    run = flows.run(
        """
        try:
            calls("outer", budget=Budget(output_tokens=20))((a, b))
        except OverBudget as error:
            return str(error), b("say: after")
        """,
        agent="codex",
    )
    assert run["result"] == [
        "the budget of outer is spent: output_tokens=20, with 20 used",
        "after",
    ]
    shown = flows.show()
    spent = [(call.name, call.usage.output_tokens) for call in shown.calls]
    assert spent == [("f", 30), ("outer", 20), ("inner", 20)]
    assert [role.usage.input_tokens for role in shown.roles] == [200, 100]


def test_a_cost_is_worked_out_from_a_known_price_and_else_said_to_be_unknown(world, rig, flows):
    rig.install("codex")
    flows.start(COUNTING, "--budget", "cost=0.0003", agent="codex/gpt-5")
    ended = flows.over()
    assert ended.how == "budget"
    assert ended.usage.cost == pytest.approx(2 * (100 * 1.25 + 10 * 10) / 1e6)
    done = world.run("run", "f", "-a", "codex", "--budget", "cost=0.0003")
    assert "nobody lists a price for scripted, so cost=0.0003 cannot stop" in done.stderr
    assert (done.returncode, flows.show("f-2").run.usage.unpriced) == (0, ["scripted"])
    usage = flows.run("a('say: once')", agent="codex/gpt-5-mini")["usage"]
    assert (usage["cost"], usage["unpriced"]) == (pytest.approx((100 * 0.25 + 10 * 2) / 1e6), [])


def test_when_time_is_up_a_turn_may_finish(world, flows):
    body = "talk = a.new()\nwhile True: print(talk('say going\\ncount n 40'))"
    flows.start(body, "--budget", "duration=1s")
    assert "duration=1" in flows.over().why
    kinds = [one["kind"] for one in flows.records("event")]
    assert kinds.count("begins") == kinds.count("result") == len(flows.printed())


def test_a_hard_budget_ends_a_run_whose_agent_ignores_the_interrupt(world, flows):
    world.gate("never")
    flows.start("a('say s\\ngate never')")
    flows.working()
    flows.kill()
    flows.resume("--budget", "duration=0", "--budget", "graceful=false", "--detach")
    assert (flows.over().how, flows.over().next.count("--budget duration=")) == ("budget", 1)
    world.until("f-1.a", lambda now: now.session.runtime.state == "ended")
