"""What a flow can catch, and what it can raise to end without a traceback."""

from typing import TypeVar

E = TypeVar("E", bound=BaseException)

_STEP = "_roost_step"


class FlowError(Exception):
    """Left uncaught, one of these ends the run as `failed`. Any other error is a crash."""


class TurnFailed(FlowError):
    """A turn failed or was interrupted, its answer never fitted, or nobody gave one."""


class StepFailed(FlowError):
    """A step was refused or abandoned, or what it raised cannot be raised again."""


class OverBudget(FlowError):
    """A subflow's budget is spent."""


class GaveUp(FlowError):
    """For a flow to raise when it has reached its bound without reaching its goal."""


class Stopped(BaseException):
    """The run is ending, and takes no more steps. `except Exception` lets this pass."""


def failing(key: str, error: E) -> E:
    """Mark an error as the failure of a step, which a resumed run then takes again."""
    vars(error)[_STEP] = key
    return error


def failed_step(error: BaseException | None) -> str | None:
    """That of an error, or of the one that it was raised over."""
    seen = set()
    while error is not None and id(error) not in seen:
        if key := vars(error).get(_STEP):
            return str(key)
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None
