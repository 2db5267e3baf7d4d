"""Running the process that site/forking.py forks supervisors from."""

import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from roost.core.dial import SUPERVISOR
from tests.support.world import SITE


@contextmanager
def running():
    """Gives its address."""
    with (
        tempfile.TemporaryDirectory() as private,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(address := f"{private}/template.sock")
        listener.listen()
        env = {"PYTHONPATH": SITE, "LANG": "C.UTF-8", "ROOM": " " * 8192}
        env["TEMPLATE_LISTENER"] = str(listener.fileno())
        argv = [sys.executable, "-P", "-m", SUPERVISOR, "--detach"]
        how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(argv, env=env, pass_fds=[listener.fileno()], **how) as template:
            listener.close()
            try:
                yield address
            finally:
                template.kill()
