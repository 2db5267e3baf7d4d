"""`roost init`: offers each thing that a new user may want, and says what it changed."""

import os
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from roost.cli import completion, service
from roost.cli.upkeep import require_owner
from roost.commands import execute, local
from roost.commands.execute import Output
from roost.commands.tree import Invocation
from roost.core import units
from roost.core.errors import Code, RoostError
from roost.core.style import Style, safe
from roost.notify import api as notify
from roost.sdk.blocking import finish
from roost.sdk.client import Client

State = Literal["changed", "already", "skipped", "unavailable"]


class Offer(Struct):
    """`do` returns what it changed."""

    question: str
    done: bool
    do: Callable[[], str]


class Step(Struct):
    state: State
    detail: str


def init(client: Client, command: local.Init, invocation: Invocation, style: Style) -> Output:
    require_owner(client, "init")
    chosen = [name for name in OFFERS if getattr(command, name)]
    asking = style.interactive and not (invocation.json or command.yes or chosen)
    steps = {}
    for name, make in OFFERS.items():
        try:
            if (offer := make(client, style)).done:
                steps[name] = Step("already", "set up already")
            elif command.yes or name in chosen or (asking and _agrees(offer.question)):
                steps[name] = Step("changed", offer.do())
            else:
                steps[name] = Step("skipped", f"not set up; `roost init --{name}` does it")
        except RoostError as error:
            steps[name] = Step(
                "unavailable", f"not set up: {error.message}. {error.recover}".strip()
            )
        except OSError as error:
            steps[name] = Step("unavailable", f"not set up: {error.filename}: {error.strerror}")
    text = style.facts({name: safe(step.detail) for name, step in steps.items()})
    if failed := [name for name in chosen if steps[name].state == "unavailable"]:
        if not invocation.json:
            return Output(f"{text}\n", status=1)
        raise RoostError(Code.FAILED, f"could not set up {', '.join(failed)}", steps=steps)
    return execute.result({"steps": steps}, text, invocation)


def _agrees(question: str) -> bool:
    try:
        while (said := input(f"{question} [Y/n] ").strip().lower()) not in (
            "",
            "y",
            "yes",
            "n",
            "no",
        ):
            pass
    except EOFError:
        print()
        return False
    return not said.startswith("n")


def _autostart(client: Client, style: Style) -> Offer:
    def do() -> str:
        service.install(client, unit, force=False)
        return f"wrote {style.path(str(unit.path))}; `roost daemon uninstall` removes it"

    unit = units.service(client.home)
    return Offer("Start the daemon when you log in?", unit.path.exists(), do)


def _desktop(client: Client, style: Style) -> Offer:
    def do() -> str:
        name = finish(client.call(notify.Add(notify.DESKTOP))).target.name
        return f"added the target {name}; try it with `roost notify test {name}`"

    targets = finish(client.call(notify.List())).targets
    done = any(target.service == notify.DESKTOP for target in targets)
    return Offer("Notify you on this desktop when a session needs you?", done, do)


def _completion(client: Client, style: Style) -> Offer:
    def do() -> str:
        changed = " and ".join(style.path(str(file)) for file in completion.install(shell))
        return f"wrote to {changed}; it works in your next shell"

    if (shell := os.path.basename(os.environ.get("SHELL", ""))) not in completion.SHELLS:
        why = f"it is for {', '.join(completion.SHELLS)}, and $SHELL is {shell or 'not set'}"
        raise RoostError(Code.UNAVAILABLE, why)
    saved, start_up = completion.files(shell)
    question = f"Complete commands in {shell}, through {style.path(str(start_up or saved))}?"
    return Offer(question, completion.installed(shell), do)


OFFERS = {"autostart": _autostart, "desktop": _desktop, "completion": _completion}
