"""Starting sessions and flows in the TUI."""

from roost.runs.api import ListRuns
from roost.sessions.api import List
from tests.support.pilot import opened, piloted

FLOW = '''"""Adds [b]up."""
from typing import NamedTuple
from roost import Agent, HumanAgent, flow

class Team(NamedTuple):
    worker: Agent
    me: HumanAgent

@flow
def run(agents: Team, task: str, times: int, way: str = "fast", loud: bool = False) -> str:
    return task * times
'''


@piloted
async def test_a_draft_becomes_one_session_and_a_projects_flow_a_run(world):
    world.ok("config", "set", "agent", "puppet")
    flows = world.stage / ".roost/flows"
    flows.mkdir(parents=True)
    (flows / "add.py").write_text(FLOW)
    (flows / "broken.py").write_text("def (")
    async with opened(world, "/new") as tui:
        await tui.sees("Prompt", "puppet", "Start")
        await tui.until(lambda: tui.app.typing)
        await tui.press("a", "ctrl+j", "b")
        await tui.go(f"/flow?project={world.stage}")
        await tui.sees("Adds [b]up.", "line 1:")
        await tui.until(lambda: tui.app.focused)
        await tui.press("enter")
        await tui.until(lambda: "Times *" in tui.text() and tui.app.typing)
        await tui.sees("by default fast")
        await tui.press("x", "enter", "2", "enter")
        await tui.until(lambda: tui.app.frame.place.view == "run")
        [run] = world.sdk.call(ListRuns()).runs
        assert (run.workspace, run.task, run.agents) == (
            str(world.stage),
            "x",
            {"worker": "puppet"},
        )

        await tui.go("/new")
        await tui.until(lambda: "Prompt" in tui.text() and tui.app.typing)
        world.kill_daemon()
        await tui.press("enter", "ctrl+s")
        await tui.until(lambda: tui.app.frame.place.view == "session" and not tui.app.drafts)
        await tui.sees("Message")
    [session] = world.sdk.call(List()).sessions
    world.until(session.id, lambda now: now.session.last_turn.status == "done")
    assert world.prompts() == ["a\nb"]
