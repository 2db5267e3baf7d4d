"""Run as `python -IS __main__.py DIRECTORY LAUNCH_FILE LOCK`, with a listening socket as stdin.

LOCK is a descriptor that holds DIRECTORY's lock. While the lock is held, the keeper lives.
"""

import _socket
import os
import sys

# -S saves a megabyte in each keeper, and leaves site-packages off the path.
sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from roost.keeper.start import keep

directory, launch_file, lock = sys.argv[1:]
os.set_inheritable(int(lock), False)
if os.fork() == 0:  # so that the daemon is not its parent
    os.setsid()
    keep(directory, launch_file, _socket.socket(fileno=0))
