"""The surroundings that each session was last launched from, kept for its next launch.

An environment holds secrets, so it never reaches the store. It is filed under this boot of the
machine, since /tmp may outlast a boot and what it points to, such as an SSH agent, does not.
"""

import os
import shutil
import stat
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from roost.core import config
from roost.core.calls import Origin
from roost.core.paths import Home

ANSWERS = ".answers"
GONE = "its environment is gone, as after a restart of the machine"


def keep(home: Home, session_id: str, origin: Origin) -> None:
    (directory := _directory(home)).mkdir(parents=True, exist_ok=True)
    (draft := directory / f"{session_id}.new").write_bytes(msgspec.json.encode(origin))
    with suppress(OSError):  # systemd's cleaner of /tmp spares sticky files; macOS has none
        draft.chmod(stat.S_ISVTX | 0o600)
    draft.replace(directory / session_id)


def kept(home: Home, session_id: str) -> Origin | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((_directory(home) / session_id).read_bytes(), type=Origin)
    return None


def amend(home: Home, session_id: str, name: str, value: str) -> None:
    """Give a variable that it has another value."""
    if (origin := kept(home, session_id)) and name in (variables := origin.variables()):
        block = "\0".join(map("=".join, (variables | {name: value}).items()))
        keep(home, session_id, msgspec.structs.replace(origin, environment=os.fsencode(block)))


def environments(home: Home, session_id: str) -> list[dict[str, str]]:
    """All that a session's agent is known to have had. It may have been switched from any other."""
    found = [agent.env for agent in config.load(home.config).agents.values()]
    return [*found, origin.variables()] if (origin := kept(home, session_id)) else found


def answers(home: Home, session_id: str) -> Path:
    """The file of its secret answers, which are kept for as long as its environment."""
    return _directory(home) / f"{session_id}{ANSWERS}"


def drop(home: Home, session_id: str) -> None:
    for file in (_directory(home) / session_id, answers(home, session_id)):
        with suppress(OSError):
            file.unlink()


def keep_only(home: Home, sessions: Container[str]) -> set[str]:
    """Delete all others, and those of earlier boots. Returns the sessions that have one."""
    found = set()
    for boot in Path(home.runtime, "origins").glob("*"):
        if boot != _directory(home):
            shutil.rmtree(boot, ignore_errors=True)
        for file in boot.glob("*"):
            if file.name in sessions:
                found.add(file.name)
            elif file.name.removesuffix(ANSWERS) not in sessions:
                drop(home, file.name)
    return found


def _directory(home: Home) -> Path:
    from roost.core import processes

    return Path(home.runtime, "origins", processes.boot().strip())
