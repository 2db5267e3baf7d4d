"""Give an agent the same task again and again, until a command passes.

`until` is that command; without one, every round is used. With `fresh=false` one session takes all
the rounds.
"""

from typing import Annotated, NamedTuple

from pydantic import Field

from roost import Agent, GaveUp, flow, shell


class Team(NamedTuple):
    worker: Agent


@flow
def run(
    agents: Team,
    task: Annotated[str, Field(min_length=1)],
    until: str = "",
    rounds: Annotated[int, Field(ge=1)] = 10,
    fresh: bool = True,
) -> str:
    worker = agents.worker if fresh else agents.worker.new()
    message = task
    for number in range(1, rounds + 1):
        answer = worker(message)
        if not until:
            continue
        if check := shell(until, retry=True):
            print(f"Round {number}: `{until}` passes.")
            return answer
        print(f"Round {number}: `{until}` fails.")
        message = f"{task}\n\n`{until}` still fails:\n\n{check.output[-8000:]}"
    if until:
        raise GaveUp(f"`{until}` still fails after round {rounds}; raise -p rounds to go on")
    return answer
