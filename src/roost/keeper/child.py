"""Starting the child, in a POSIX session of its own."""

import _signal  # type: ignore[import-not-found]
import ctypes
import os
import sys

PR_SET_CHILD_SUBREAPER = 36
COULD_NOT_START = 127  # as a shell reports it


def adopt_orphans() -> None:
    """Become the parent of descendants that detach themselves, so that a sweep finds them."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spawn(
    streams: int | tuple[int, int, int],
    argv: list[str],
    cwd: str,
    environment: dict[str, str],
    umask: int,
) -> int:
    """Returns the child's pid. `streams` is a terminal, or its stdin, stdout and stderr."""
    if pid := os.fork():
        return pid
    try:
        if isinstance(streams, int):
            os.login_tty(streams)
        else:
            for standard, pipe in enumerate(streams):
                os.dup2(pipe, standard)
            os.setsid()
        os.umask(umask)
        os.chdir(cwd)
        # Ignored signals stay ignored across exec, and Python and the shell both ignore some.
        for name in ("PIPE", "XFSZ", "HUP", "INT", "QUIT", "TSTP", "TTIN", "TTOU"):
            _signal.signal(getattr(_signal, f"SIG{name}"), _signal.SIG_DFL)
        os.execve(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"could not start {argv[0]}: {error}\n"))
    finally:
        os._exit(COULD_NOT_START)
