"""Named points at which a test can kill the daemon.

With ROOST_CRASH_POINTS set to a directory, reaching a point notes its name in `reached` there. If
the directory holds a file of that name, the file is removed and the daemon dies as by `kill -9`.
"""

import os
import signal

_DIRECTORY = os.environ.get("ROOST_CRASH_POINTS")


def point(name: str) -> None:
    if not _DIRECTORY:
        return
    with open(f"{_DIRECTORY}/reached", "a") as reached:
        print(name, file=reached)
    if os.path.exists(armed := f"{_DIRECTORY}/{name}"):
        os.unlink(armed)
        os.kill(os.getpid(), signal.SIGKILL)
