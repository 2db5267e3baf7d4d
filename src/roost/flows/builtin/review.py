"""One agent builds and another reviews, until the reviewer approves.

The builder keeps its session. Each review is made in a fresh one, which cannot change anything.
"""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from roost import Agent, GaveUp, ReadOnlyAgent, flow

REVIEW = """\
Review the work in this directory against its task. Check it for yourself: read the changes, and do
not rely on the builder's report. Approve only if nothing needs to change.

The task:
{task}

The builder's report:
{report}"""


class Team(NamedTuple):
    builder: Agent
    reviewer: ReadOnlyAgent


class Verdict(BaseModel):
    approved: bool
    notes: str = Field(description="What has to change, or why nothing does.")


@flow
def run(
    agents: Team, task: Annotated[str, Field(min_length=1)], rounds: Annotated[int, Field(ge=1)] = 5
) -> str:
    builder = agents.builder.new()
    message = task
    for number in range(1, rounds + 1):
        report = builder(message)
        verdict = agents.reviewer(REVIEW.format(task=task, report=report), schema=Verdict)
        print(f"Round {number}: {'approved' if verdict.approved else 'changes wanted'}.")
        if verdict.approved:
            return verdict.notes
        message = f"A reviewer wants changes:\n\n{verdict.notes}"
    raise GaveUp(f"not approved after round {rounds}; raise -p rounds to go on. {verdict.notes}")
