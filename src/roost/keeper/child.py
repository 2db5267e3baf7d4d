"""Starting the child, on pipes and in a POSIX session of its own."""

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
    argv: list[str], cwd: str, environment: dict[str, str], umask: int
) -> tuple[int, int, int, int]:
    """Returns the child's pid, and our ends of its stdin, stdout and stderr."""
    (stdin, to_child), (from_child, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            for standard, pipe in enumerate((stdin, stdout, stderr)):
                os.dup2(pipe, standard)
            os.setsid()
            os.umask(umask)
            os.chdir(cwd)
            # Ignored signals stay ignored across exec, and Python and the shell both ignore some.
            for name in ("SIGPIPE", "SIGXFSZ", "SIGHUP", "SIGINT", "SIGQUIT"):
                _signal.signal(getattr(_signal, name), _signal.SIG_DFL)
            os.execve(argv[0], argv, environment)
        except (OSError, ValueError) as error:
            os.write(2, os.fsencode(f"could not start {argv[0]}: {error}\n"))
        finally:
            os._exit(COULD_NOT_START)
    for pipe in (stdin, stdout, stderr):
        os.close(pipe)
    for pipe in (to_child, from_child, errors):
        os.set_blocking(pipe, False)
    return pid, to_child, from_child, errors
