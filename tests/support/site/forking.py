"""Nearly all of a daemon's start is imports, so most daemons are forks of a process that has them.

Each is still a new process, which knows only what the store and the keepers tell it.

- A supervisor starts two daemons in the usual way. Then it imports their code, and forks the rest.
- A world's first supervisor, if the world has a ticket, is itself a fork of the *template*, which
  has done those imports once for many worlds. It forks its first daemon too.
"""

import _socket
import marshal
import os
import sys

PRELOADED = (
    *("daemon.main", "core.processes", "sessions.sweep", "agents.acp", "commands.tree"),
    *("sessions.changing", "sessions.waiting", "sessions.driving", "sessions.reading"),
    *("sessions.replies", "inbox.handlers", "runs.starting", "runs.reading", "runs.driving"),
)
spawn, started, usual = os.posix_spawn, 0, (1, 2)


def take_over():
    os.posix_spawn = start_daemon
    if listener := os.environ.get("TEMPLATE_LISTENER"):
        be_template(_socket.socket(fileno=int(listener)))
    ticket = os.environ.get("ROOST_CLOCK", "") + ".ticket"
    try:
        address = os.readlink(ticket)
        os.unlink(ticket)
    except OSError:
        return
    link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    link.connect(address)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, (2).to_bytes(4, sys.byteorder))
    link.sendmsg([marshal.dumps(dict(os.environb))], [rights])
    os._exit(link.recv(1)[0])


def be_template(listener):
    """It has a supervisor's command line, and an environment with room for any other."""
    import gc
    import socket

    gc.disable()
    preload()
    gc.freeze()
    listener = socket.socket(fileno=listener.detach())
    while True:
        with listener.accept()[0] as link:
            environment, [stderr], *_ = socket.recv_fds(link, 1 << 16, 1)
            if not (pid := os.fork()):
                link.detach(), listener.detach()  # the supervisor closes them, with all others
                os.dup2(stderr, 2)
                adopt(marshal.loads(environment))
                run("roost.daemon.supervisor")
            os.close(stderr)
            link.send(bytes([os.waitpid(pid, 0)[1] != 0]))


def adopt(environment):
    """As `exec` would: for this process, for what it has imported, and for onlookers."""
    global usual
    from roost.core import clock, crash

    usual, sys.argv[1:] = (2,), ["--detach"]
    os.environb.clear()
    os.environb.update(environment)
    clock._FILE = os.environ.get("ROOST_CLOCK")
    crash._DIRECTORY = os.environ.get("ROOST_CRASH_POINTS")
    with open("/proc/self/stat") as status, open("/proc/self/mem", "wb") as memory:
        start, end = map(int, status.read().split()[-3:-1])
        memory.seek(start)
        memory.write(b"\0".join(map(b"=".join, environment.items())).ljust(end - start, b"\0"))


def start_daemon(*command, file_actions):
    global started
    if (started := started + 1) in usual:
        return spawn(*command, file_actions=file_actions)
    preload()
    return os.fork() or become_daemon(file_actions)


def preload():
    from roost.attention import rules

    for name in PRELOADED:
        __import__(f"roost.{name}")
    rules.classify("This compiles them.")


def become_daemon(file_actions):
    import signal

    from roost.daemon.supervisor import LISTENER

    for _, source, target in file_actions:
        os.dup2(source, target)
    os.closerange(LISTENER + 1, 1 << 16)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.posix_spawn = spawn
    run("roost.daemon")


def run(module):
    """As `python -m` would. It must not return to the process that it was forked from."""
    import runpy

    sys.modules.pop("roost.daemon.supervisor")  # or runpy warns
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as leaving:
        if leaving.code:
            print(leaving, file=sys.stderr, flush=True)
            os._exit(1)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)
