"""The daemon as a service: a systemd user unit, or a launchd agent.

Neither manager restarts a supervisor that exits by itself. It does that only when it was told to
stop, found another running, or gave up on a daemon that cannot start; and the next command starts
the service again anyway.
"""

import html
import os
import plistlib
import re
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from roost.core import dial
from roost.core.errors import Code, RoostError
from roost.core.paths import Home

ASKING = 15.0  # seconds for the manager to carry out a command
LISTENING = 5.0  # and for a supervisor that it started to listen
_TICK = 0.005
# These choose the home. They are always set, in case the manager's own environment has them.
_PLACES = ("ROOST_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")

_UNIT = """\
# Written by `roost daemon install`. Put changes in a drop-in: systemctl --user edit {name}
[Unit]
Description=Roost daemon
StartLimitIntervalSec=60
StartLimitBurst=30

[Service]
Type=exec
ExecStart={command}
{environment}
Restart=on-abnormal
RestartSec=1
# A keeper that could not get a scope of its own is still here, and has to live.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Service(ABC):
    journal: str  # the command that shows what the manager knows

    def __init__(self, home: Home) -> None:
        self.home, self.name, self.path = home, home.service, Path(home.unit)
        self.argv = [sys.executable, "-P", "-m", dial.SUPERVISOR, "--service"]
        kept = dict.fromkeys(_PLACES, "") | dial.supervisor_environment(home)
        self.environment = {
            name: value
            for name, value in sorted(kept.items())
            if name in _PLACES or not name.startswith("XDG_")  # the rest describe one login
        }

    def text(self) -> str:
        for word in (*self.argv, *self.environment.values()):
            if not word.isprintable():
                raise RoostError(Code.INVALID_INPUT, f"a service cannot be given {word!a}")
        return self._text()

    def start(self) -> bool:
        """Have the manager start the supervisor. False if nothing listens after that."""
        with suppress(RoostError):
            self._start()
            deadline = time.monotonic() + LISTENING
            while time.monotonic() < deadline:
                if link := dial.connect(self.home, LISTENING):
                    link.close()
                    return True
                time.sleep(_TICK)
        return False

    @abstractmethod
    def pid(self) -> int | None:
        """The supervisor that the manager runs. Raises when there is no manager to ask."""

    @abstractmethod
    def runs_this_python(self) -> bool: ...

    @abstractmethod
    def enable(self) -> None:
        """Have the manager read the file, and start the service at each login."""

    @abstractmethod
    def remove(self) -> None:
        """Stop the service and delete its file, also when there is no manager to tell."""

    @abstractmethod
    def _text(self) -> str: ...

    @abstractmethod
    def _start(self) -> None: ...


class Systemd(Service):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._unit = f"{self.name}.service"
        self.journal = f"journalctl --user -u {self.name}"

    def pid(self) -> int | None:
        return int(self._ask("show", "--property=MainPID", "--value", self._unit)) or None

    def runs_this_python(self) -> bool:
        return f"ExecStart={self._command()}\n" in self.path.read_text(errors="replace")

    def enable(self) -> None:
        self._ask("enable", str(self.path))  # by path: the manager may look in other directories

    def remove(self) -> None:
        # The file goes first, so that no client starts it again. The reload comes last, since a
        # unit that has lost its file is stopped by killing all that is in it.
        with suppress(RoostError):
            self._ask("disable", "--no-reload", self._unit)
        self.path.unlink(missing_ok=True)
        (self.path.parent / "default.target.wants" / self._unit).unlink(missing_ok=True)
        with suppress(RoostError):
            self._ask("stop", self._unit)
            self._ask("daemon-reload")
            self._ask("reset-failed", self._unit)

    def _text(self) -> str:
        pairs = (_quoted(f"{name}={value}") for name, value in self.environment.items())
        environment = "\n".join(f"Environment={pair}" for pair in pairs)
        return _UNIT.format(name=self.name, command=self._command(), environment=environment)

    def _command(self) -> str:
        python, *arguments = self.argv
        if re.search(r"""["'\\$]""", python):  # systemd takes these in any word but the first
            first = f"/bin/sh -c 'exec \"$$@\"' sh {_quoted(python).replace('$', '$$')}"
        else:
            first = _quoted(python)
        return " ".join([first, *arguments])

    def _start(self) -> None:
        self._ask("start", self._unit)

    def _ask(self, *argv: str) -> str:
        return _run("systemctl", "--user", *argv)


class Launchd(Service):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._domain = f"gui/{os.getuid()}"  # where agents can reach the login keychain
        self._target = f"{self._domain}/{self.name}"
        self.journal = f"launchctl print {self._target}"

    def pid(self) -> int | None:
        _run("launchctl", "print", self._domain)
        with suppress(RoostError):  # it is not loaded
            said = _run("launchctl", "print", self._target)
            if found := re.search(r"^\s*pid = (\d+)$", said, re.MULTILINE):
                return int(found[1])
        return None

    def runs_this_python(self) -> bool:
        python = html.escape(sys.executable, quote=False)
        return f">{python}<" in self.path.read_text(errors="replace")

    def enable(self) -> None:
        self._unload()
        _run("launchctl", "enable", self._target)
        _run("launchctl", "bootstrap", self._domain, str(self.path))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._unload()

    def _text(self) -> str:
        agent = {
            "Label": self.name,
            "ProgramArguments": self.argv,
            "EnvironmentVariables": self.environment,
            "RunAtLoad": True,
            "KeepAlive": {"Crashed": True},
            "ThrottleInterval": 1,
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # agents would inherit a background job's throttling
        }
        return plistlib.dumps(agent).decode()

    def _start(self) -> None:
        _run("launchctl", "kickstart", self._target)

    def _unload(self) -> None:
        deadline = time.monotonic() + ASKING
        with suppress(RoostError):  # either fails once it is not loaded
            _run("launchctl", "bootout", self._target)
            while time.monotonic() < deadline:
                _run("launchctl", "print", self._target)


def service(home: Home) -> Service:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def _run(*argv: str) -> str:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=ASKING
        )
    except OSError as error:
        raise RoostError(Code.UNAVAILABLE, f"cannot run {argv[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise RoostError(Code.UNAVAILABLE, f"{argv[0]} does not answer") from None
    if done.returncode:
        why = done.stderr.strip() or f"status {done.returncode}"
        raise RoostError(Code.UNAVAILABLE, f"{argv[0]} says: {why}")
    return done.stdout
