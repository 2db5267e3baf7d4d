"""Two agents take turns at one task, each hearing what the other said.

It ends when one closes its answer with the line DONE, or after `turns`.
"""

from typing import Annotated, NamedTuple

from pydantic import Field

from roost import Agent, flow

RULES = (
    "You take turns at this with another agent. When nothing is left to do, end with the line DONE."
)


class Team(NamedTuple):
    first: Agent
    second: Agent


@flow
def run(
    agents: Team, task: Annotated[str, Field(min_length=1)], turns: Annotated[int, Field(ge=1)] = 6
) -> str:
    sides = [agents.first.new(), agents.second.new()]
    answer = ""
    for number in range(turns):
        opening = f"{task}\n\n{RULES}\n\n" if number < len(sides) else ""
        heard = f"The other agent says:\n\n{answer}" if number else ""
        answer = sides[number % 2](opening + heard)
        if answer.strip().rpartition("\n")[2].strip("*`. ") == "DONE":
            break
    return answer
