"""Two short cuts for the processes of a world, which has this file on its PYTHONPATH.

Daemons are forked rather than started: see forking.py. And the scripted model's price is not
searched for, since it has none.
"""

import os
import sys

UNLISTED = ("scripted", "scripted/m", "scripted/other")  # test_daemon.py checks this

if sys.orig_argv[-2:] == ["roost.daemon.supervisor", "--detach"]:
    import forking

    forking.take_over()
elif sys.orig_argv[-2:-1] == ["roost.usage.prices"] and sys.orig_argv[-1] in UNLISTED:
    os.write(1, b"null")
    os._exit(0)
