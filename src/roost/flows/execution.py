"""One execution of a flow, from loading it to its last word."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from roost.flows import values
from roost.flows.agents import Agent
from roost.flows.declaring import Flow, Misuse
from roost.flows.errors import FlowError, GaveUp, OverBudget, Refused, Stopped, failed_steps
from roost.flows.scheduler import Scheduler, here
from roost.runs.protocol import Declared, End, Go

MAX_WHY = 1 << 16  # characters from the end of a traceback
_HINTS: dict[type, str] = {
    EOFError: "A flow has no terminal to read from. To ask the person, use a HumanAgent.",
    ModuleNotFoundError: f"A flow runs in Roost's own Python: add packages to {sys.prefix}.",
}
_HIDDEN = (os.path.dirname(__file__), contextlib.__file__)


def execute(scheduler: Scheduler, load: Callable[[], Flow[Any]]) -> object:
    """Tell the daemon how the flow ended, and return what it returned or raise what it raised."""
    here.branch = scheduler.root
    try:
        flow, params = _declare(scheduler, load)
        try:
            while not isinstance(go := scheduler.channel.receive(), Go):
                pass
            if go.workspace:  # so that what its file does as it loads is done there, as on a resume
                os.chdir(go.workspace)
                scheduler.workspace = os.environ["PWD"] = go.workspace
                flow = scheduler.loaded[scheduler.brief.path] = load()
                params = flow.params(scheduler.brief.params, scheduler.brief.carried)
            agents = {role.name: Agent(role.name) for role in flow.roles if not role.person}
            group = [Agent(name) for name in go.group]
            team = flow.filled(agents | {role.name: group for role in flow.roles if role.many})
            with scheduler.running():
                result = flow.function(team, scheduler.brief.task, **params)
            _end(scheduler, End("done", result=values.shown(result)))
            return result
        except BaseException as error:
            _end(scheduler, _ending(error))
            raise
    finally:
        here.branch = None


def _declare(
    scheduler: Scheduler, load: Callable[[], Flow[Any]]
) -> tuple[Flow[Any], dict[str, Any]]:
    try:
        flow = scheduler.loaded[scheduler.brief.path] = load()
        flow.check(scheduler.brief.task)
        params = flow.params(scheduler.brief.params, scheduler.brief.carried)
        scheduler.channel.send(Declared(flow.roles, values.shown(params)))
        return flow, params
    except BaseException as error:
        name = os.path.basename(scheduler.brief.path)
        why = str(error) if isinstance(error, Misuse) else f"{name} cannot load:\n{_report(error)}"
        scheduler.channel.send(End("refused", values.text(why)))
        raise


def _end(scheduler: Scheduler, end: End) -> None:
    """Only a flow that was stopped may still call itself done. Any other has steps left to take."""
    if scheduler.halt and not (scheduler.stopped and end.how in ("done", "crashed")):
        end = End("halted")
    if not scheduler.changed:
        scheduler.channel.send(end)


def _ending(error: BaseException) -> End:
    if isinstance(error, SystemExit) and not error.code:
        return End("done")
    if isinstance(error, Stopped):
        return End("halted")
    steps, message = failed_steps(error), values.text(str(error))[:MAX_WHY]
    if isinstance(error, OverBudget):
        return End("budget", message, steps=steps)
    if isinstance(error, GaveUp | Refused):  # whose messages are written for the person
        return End("failed", message, steps=steps)
    if isinstance(error, FlowError | SystemExit) and not isinstance(error, Misuse):
        return End("failed", f"{type(error).__name__}: {message}", steps=steps)
    return End("crashed", _report(error), steps=steps)


def _report(error: BaseException) -> str:
    """A traceback of the user's own frames."""
    todo = [report := traceback.TracebackException.from_exception(error)]
    while todo:
        one = todo.pop()
        one.stack[:] = (frame for frame in one.stack if not is_hidden(frame.filename))
        todo += filter(None, [one.__cause__, one.__context__, *(one.exceptions or ())])
    hint = _HINTS.get(type(error), "") if report.stack else ""
    return values.text("".join(report.format())[-MAX_WHY:] + hint)


def is_hidden(path: str) -> bool:
    return path in _HIDDEN or os.path.dirname(path) in _HIDDEN
