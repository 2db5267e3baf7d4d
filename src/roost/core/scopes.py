"""Keeping keepers out of what systemd kills with a service, a terminal or a login.

systemd ends processes by cgroup, which `setsid` does not leave. A keeper can get a scope of its own
from the user's manager, but that manager stops after the last logout unless the user lingers,
while a login's processes are by default left running. So a keeper is moved only where it gains.
"""

import os
import pwd
import re
import subprocess
import sys
from contextlib import suppress
from enum import Enum
from pathlib import Path

MOVER = os.path.join(os.path.dirname(__file__), "mover.py")
ASKING = 2.0  # seconds for logind to answer


class Life(Enum):
    """How long a process lasts."""

    OUTLIVES_LOGOUT = "sessions outlive a logout"
    LAST_LOGOUT = "sessions end at your last logout"
    THIS_LOGOUT = "sessions end with the login that started the daemon"
    UNKNOWN = "logind does not say whether sessions outlive a logout"


def apart(argv: list[str], generation: str) -> list[str]:
    """The command that runs a keeper's `argv` once, in a scope if that is better. This blocks."""
    if has_manager() and _gains(cgroup(os.getpid())):
        return [sys.executable, "-IS", MOVER, f"roost-keeper-{generation}", *argv]
    return argv


def has_manager() -> bool:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return bool(runtime) and os.path.exists(f"{runtime}/systemd/private")


def cgroup(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cgroup").read_text(errors="replace")
    return ""


def life(daemon: str) -> Life:
    """Of the keepers that a daemon in this cgroup starts."""
    if _managed(daemon) or (has_manager() and _gains(daemon)):
        return life_under_manager()
    return life_in_login() if in_login(daemon) else Life.OUTLIVES_LOGOUT


def life_under_manager() -> Life:
    lingers = _ask_logind("show-user", str(os.getuid())).get("Linger", "")
    return {"yes": Life.OUTLIVES_LOGOUT, "no": Life.LAST_LOGOUT}.get(lingers, Life.UNKNOWN)


def life_in_login() -> Life:
    """The rules of logind.conf(5)."""
    if "KillUserProcesses" not in (settings := _ask_logind("show-session")):
        return Life.UNKNOWN
    user, only = "", settings.get("KillOnlyUsers", "").split()
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    if user in (settings.get("KillExcludeUsers") or "root").split():
        return Life.OUTLIVES_LOGOUT
    killed = user in only if only else settings["KillUserProcesses"] == "yes"
    return Life.THIS_LOGOUT if killed else Life.OUTLIVES_LOGOUT


def in_login(cgroup: str) -> bool:
    return bool(re.search(r"/session-[^/]+\.scope$", cgroup, re.MULTILINE))


def _managed(cgroup: str) -> bool:
    return f"/user@{os.getuid()}.service/" in cgroup


def _gains(cgroup: str) -> bool:
    """Whether the user's manager is sure to last at least as long as this cgroup."""
    return (
        _managed(cgroup)
        or life_under_manager() is Life.OUTLIVES_LOGOUT
        or (in_login(cgroup) and life_in_login() is Life.THIS_LOGOUT)
    )


def _ask_logind(*question: str) -> dict[str, str]:
    try:
        said = subprocess.run(
            ["loginctl", *question],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=ASKING,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"^(\w+)=(.*)$", said, re.MULTILINE))
