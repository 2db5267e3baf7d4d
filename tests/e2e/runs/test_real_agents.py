"""Flows that drive the real agents."""

from unittest.mock import ANY

import pytest


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
@pytest.mark.thorough("opencode")
def test_a_real_agent_forks_takes_a_schema_and_is_held_to_reading(world, rig, flows, agent):
    rig.install(agent)
    fresh = "tool: StructuredOutput" if agent == "claude" else "say:"
    run = flows.run(
        f"""
        class Count(BaseModel):
            n: int
        talk = a.new()
        first = talk('say: {{"n": 1}}', schema=Count).n
        copy = talk.fork()
        copy.close()
        talk("say: later")
        b.read_only()("run: touch written")
        return first, b('{fresh} {{"n": 2}}', schema=Count).n, copy("recall:")
        """,
        "--approvals",
        "all",
        agent=agent,
    )
    assert run["result"] == [1, 2, 'earlier: say {"n": 1}']
    assert not (world.work / "written").exists()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_agent_is_steered_by_its_flow_and_by_a_person(world, rig, flows, agent):
    rig.install(agent)
    flows.start(
        """
        talk = a.new()
        def steer():
            human("Now?")
            talk.steer("say: by the flow")
            print("steered")
        first = parallel(lambda: talk("escalate: touch one"), steer)[0]
        return first, talk("escalate: touch two")
        """,
        agent=agent,
    )
    question, approval = flows.until(lambda now: len(now.items) == 2).items
    world.ok("answer", question.id, "yes")
    flows.until(lambda _: flows.printed())
    world.ok("approve", approval.id)
    approval = flows.item()
    assert world.ok("runs", "say", "f-1", "say: by a person") == {"outcome": "given", "to": "a/1"}
    world.ok("approve", approval.id)
    assert flows.result() == ["by the flow", "by a person"]
    assert [one["by"] for one in flows.records("said")] == ["flow:f-1", ANY]


def test_an_answer_amid_prose_is_not_shown_as_a_failure(world, rig, flows):
    rig.install("codex")
    body = """class Count(BaseModel):\n    n: int\nreturn a('say: So {"n": 1}', schema=Count).n"""
    assert flows.run(body, agent="codex")["result"] == 1
    assert "failed" not in [one["kind"] for one in flows.records("event")]
