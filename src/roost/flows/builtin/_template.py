"""Make a plan, ask how to go on, and carry it out."""

from typing import NamedTuple

from roost import Agent, GaveUp, HumanAgent, flow, shell


class Team(NamedTuple):
    builder: Agent  # chosen with -a builder=claude
    human: HumanAgent  # you


@flow
def run(agents: Team, task: str, check: str = "true", rounds: int = 3) -> str:
    # Calling an agent is a fresh session; .new() is one session for many turns.
    builder = agents.builder.new()
    plan = builder(f"Plan this, and change nothing yet:\n\n{task}")
    # The answer is "" when you decline, or when nobody is there.
    if not (message := agents.human(f"{plan}\n\nSay how to go on, or nothing to stop here.")):
        return plan
    for _ in range(rounds):
        report = builder(message)
        # A resumed run repeats no turn and no command. Put other effects in step(function, …).
        if checked := shell(check, retry=True):
            return report
        message = f"`{check}` fails:\n\n{checked.output}"
    raise GaveUp(f"`{check}` still fails")
