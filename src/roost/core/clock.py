"""The time of day, which a test can move.

With ROOST_CLOCK set to a file, the number of seconds in that file is added to the time. A daemon
looks at its alarms again when it gets SIGALRM.
"""

import os
import time

_FILE = os.environ.get("ROOST_CLOCK")


def now() -> float:
    if not _FILE:
        return time.time()
    with open(_FILE) as ahead:
        return time.time() + float(ahead.read())
