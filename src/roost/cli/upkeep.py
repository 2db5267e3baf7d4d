"""Commands about Roost itself. None starts a daemon unless that is what it is for."""

import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from roost.commands import execute, local, logs
from roost.commands.execute import Output
from roost.commands.registry import show_daemon
from roost.commands.tree import Invocation
from roost.core import api, config, dial, processes
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import Style
from roost.sdk.blocking import finish
from roost.sdk.client import Client, NotRunning

STOPPING = 10.0


def upkeep(client: Client, invocation: Invocation, style: Style) -> Output:
    home, command = client.home, invocation.command
    data: object
    match command:
        case local.Status():
            from roost.commands import status  # which loads the store; `daemon …` does without

            data = summary = status.summary(home, running(client), command.since, style)
            text = status.show(summary, style)
        case local.Doctor():
            return _doctor(client, invocation, style)
        case api.Describe() | local.StartDaemon():
            start = isinstance(command, local.StartDaemon)
            data = daemon = finish(client.call(api.Describe(), start=start))
            text = show_daemon(daemon, style)
        case local.RestartDaemon():
            old = running(client)
            data = daemon = finish(client.call(api.Replace(old.pid if old else 0, sys.executable)))
            text = show_daemon(daemon, style)
        case local.StopDaemon():
            data = {"stopped": (stopped := stop(client))}
            text = (
                "Stopped the daemon. Agents keep running." if stopped else "No daemon is running."
            )
        case local.RunDaemon():
            argv = [sys.executable, "-P", "-m", dial.SUPERVISOR]
            os.execve(sys.executable, argv, dial.supervisor_environment(home))
        case local.InstallService() | local.UninstallService():
            from roost.cli.service import manage

            return manage(client, invocation, style)
        case local.Init():
            from roost.cli.init import init

            return init(client, command, invocation, style)
        case local.DaemonLogs():
            data = found = logs.read(home, command)
            text = logs.show(found, style)
        case _:
            assert isinstance(command, local.EditConfig)
            _edit(client)
            data, text = {"path": home.config}, f"{style.path(home.config)} is in order."
    return execute.result(data, text, invocation)


def running(client: Client) -> api.Daemon | None:
    with suppress(NotRunning):
        return finish(client.call(api.Describe(), start=False))
    return None


def stop(client: Client) -> bool:
    """Stop the daemon, and return once its supervisor is gone too. False if none was running."""
    try:
        if (daemon := running(client)) is None:
            return False
    except RoostError:
        if not (hung := _supervisors(client.home)):
            raise
        hung[0].terminate()  # it kills a daemon that does not stop
        processes.outlasting(hung, time.monotonic() + STOPPING)
        return True
    supervisor = processes.find(daemon.supervisor_pid, processes.start_of(daemon.supervisor_pid))
    with suppress(NotRunning):
        finish(client.call(api.Halt(), start=False))
    processes.outlasting([supervisor] if supervisor else [], time.monotonic() + STOPPING)
    return True


def _supervisors(home: Home) -> list[psutil.Process]:
    """Known by its arguments, and by having this home's lock open."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            named = process.cmdline()[1:4] == ["-P", "-m", dial.SUPERVISOR]
            if named and home.lock in (file.path for file in process.open_files()):
                found.append(process)
    return found


def require_owner(client: Client, command: str) -> None:
    """Only a daemon can tell who is calling, so this starts one."""
    finish(client.call(api.Describe()))
    if client.welcome and client.welcome.session:
        raise RoostError(
            Code.FORBIDDEN, f"an agent cannot use `{command}`", "Ask the person you work for."
        )


def _doctor(client: Client, invocation: Invocation, style: Style) -> Output:
    from roost.commands import doctor

    daemon: api.Daemon | RoostError | None
    try:
        daemon = running(client)
    except RoostError as error:
        daemon = error
    report = doctor.examine(client.home, daemon)
    if failed := [check.name for check in report.checks if check.status == "fail"]:
        if not invocation.json:
            return Output(doctor.show(report, style) + "\n", status=1)
        raise RoostError(Code.FAILED, f"failed checks: {', '.join(failed)}", checks=report.checks)
    return execute.result(report, doctor.show(report, style), invocation)


def _edit(client: Client) -> None:
    require_owner(client, "config edit")
    path = Path(client.home.config)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise RoostError(Code.FAILED, f"could not edit {path}: {error}", "Set $EDITOR.") from None
    config.load(str(path))
