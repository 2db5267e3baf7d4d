"""What a flow can catch, and what it can raise to end without a traceback."""

from typing import Any, TypeVar

E = TypeVar("E", bound=BaseException)

_STEPS = "_roost_steps"


class FlowError(Exception):
    """Left uncaught, one of these ends the run as `failed`. Any other error is a crash."""


class TurnFailed(FlowError):
    """A turn failed or was interrupted, its answer never fitted, or nobody gave one."""


class StepFailed(FlowError):
    """A step was refused or abandoned, or what it raised cannot be raised again."""


class Refused(StepFailed):
    """The daemon refused an operation. `code` and `details` are those of its error."""

    code: str
    details: dict[str, Any]


class OverBudget(FlowError):
    """A subflow's budget is spent."""


class GaveUp(FlowError):
    """For a flow to raise when it has reached its bound without reaching its goal."""


class Stopped(BaseException):
    """The run is ending, and takes no more steps. `except Exception` lets this pass."""


def failing(error: E, *keys: str) -> E:
    """Mark an error as the failure of steps, which a resumed run then takes again."""
    vars(error)[_STEPS] = list(keys)
    return error


def failed_steps(error: BaseException | None) -> list[str]:
    """Those of an error, or of the one that it was raised for. A bug in a handler has none."""
    seen = set()
    while error is not None and id(error) not in seen:
        if keys := vars(error).get(_STEPS):
            return list(keys)
        seen.add(id(error))
        deliberate = isinstance(error, FlowError | SystemExit)
        error = error.__cause__ or (error.__context__ if deliberate else None)
    return []
