"""Two short cuts for the processes of a world, which has this file on its PYTHONPATH.

Nearly all of a daemon's start is imports. So once a supervisor has started a few daemons in the
usual way, it imports their code itself, and forks the rest. Each of those is still a new process,
which knows only what the store and the keepers tell it.

And the scripted model's price is not searched for, since it has none.
"""

import os
import sys

USUAL = 2  # the first daemon, and the first restart
PRELOADED = (
    *("daemon.main", "core.processes", "sessions.sweep", "agents.acp"),
    *("sessions.changing", "sessions.waiting", "runs.starting", "runs.reading", "runs.driving"),
)
UNLISTED = ("scripted", "scripted/m", "scripted/other")  # test_daemon.py checks this
spawn, started = os.posix_spawn, 0


def start_daemon(*command, file_actions):
    global started
    if (started := started + 1) <= USUAL:
        return spawn(*command, file_actions=file_actions)
    if started == USUAL + 1:
        preload()
    return os.fork() or become_daemon(file_actions)


def preload():
    from roost.attention import rules

    for name in PRELOADED:
        __import__(f"roost.{name}")
    rules.classify("This compiles them.")


def become_daemon(file_actions):
    """What `exec` would have done, and then the daemon. It must not return to the supervisor."""
    import runpy
    import signal

    from roost.daemon.supervisor import LISTENER

    try:
        for _, source, target in file_actions:
            os.dup2(source, target)
        os.closerange(LISTENER + 1, 1 << 16)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        runpy.run_module("roost.daemon", run_name="__main__")
    except SystemExit as leaving:
        print(leaving, file=sys.stderr, flush=True)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


if sys.orig_argv[-2:] == ["roost.daemon.supervisor", "--detach"]:
    os.posix_spawn = start_daemon
elif sys.orig_argv[-2:-1] == ["roost.usage.prices"] and sys.orig_argv[-1] in UNLISTED:
    os.write(1, b"null")
    os._exit(0)
