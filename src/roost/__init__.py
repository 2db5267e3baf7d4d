"""Roost runs coding agents as sessions that outlive your terminal, with one inbox.

    from roost import Roost

    with Roost() as roost:
        session = roost.new(agent="claude", cwd=".")
        print(session.ask("What does this repository do?").text)

The names here load when they are first used, because the thin client and every keeper import this
package too.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.flows import *  # noqa: F403
    from roost.sdk import *  # noqa: F403
else:
    _SDK = [
        *("Roost", "Session", "Run", "Link", "RoostError", "Code"),
        *("AsyncRoost", "AsyncSession", "AsyncRun"),
    ]
    _FLOWS = [
        *("flow", "Agent", "ReadOnlyAgent", "HumanAgent", "Conversation", "Request"),
        *("parallel", "step", "shell", "Completed", "calls", "Budget", "board"),
        *("Worktree", "Diff", "project_check", "perform", "quoted"),
        *("FlowError", "TurnFailed", "StepFailed", "Refused", "OverBudget", "GaveUp", "Stopped"),
    ]
    __all__ = _SDK + _FLOWS

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'roost' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("roost.sdk" if name in _SDK else "roost.flows"), name)
