"""What flow authors import, and the process that runs a flow.

A flow is a plain function. All that it does to the world is a *step*, which the daemon records. A
resumed run calls the function again, and its steps are answered from the *record*. A *branch* is
one line of a flow's code: the function itself, or one callable of a `parallel`.

    agents, person, steps, boards   what a flow calls
    performing, worktrees           Roost's own operations as steps; those on worktrees
    declaring, calling              `@flow`, with its roles and params; loading one, and subflows
    scheduler, record               which branch runs when; what an earlier execution did
    shaping, values                 answers by schema; typed text, results and exceptions as JSON
    execution, runner, printing     a flow from start to end; its process; what that prints
    profiling                       samples for `roost runs trace`
    builtin/                        the flows that come with Roost
"""

from roost.agents.api import Request
from roost.core.quoting import quoted
from roost.flows.agents import Agent, Conversation, ReadOnlyAgent
from roost.flows.boards import board
from roost.flows.calling import calls
from roost.flows.declaring import flow
from roost.flows.errors import (
    FlowError,
    GaveUp,
    OverBudget,
    Refused,
    StepFailed,
    Stopped,
    TurnFailed,
)
from roost.flows.performing import perform
from roost.flows.person import HumanAgent
from roost.flows.steps import Completed, parallel, shell, step
from roost.flows.worktrees import Diff, Worktree, project_check
from roost.runs.protocol import Budget

__all__ = [
    "Agent",
    "Budget",
    "Completed",
    "Conversation",
    "Diff",
    "FlowError",
    "GaveUp",
    "HumanAgent",
    "OverBudget",
    "ReadOnlyAgent",
    "Refused",
    "Request",
    "StepFailed",
    "Stopped",
    "TurnFailed",
    "Worktree",
    "board",
    "calls",
    "flow",
    "parallel",
    "perform",
    "project_check",
    "quoted",
    "shell",
    "step",
]
