"""The supervisor, and the daemon that it keeps running. This is where the features are joined.

The supervisor holds the lock and the listening socket, so callers queue while a daemon restarts.
The daemon holds nothing that it could not rebuild from the store and the keepers.

The daemon's stdin and stdout are a socket to its supervisor, and so is its stderr until it is up.
It writes a line there to say UP, STOP, or RESTART and a Python to run. The supervisor says STOP
when it is sent SIGTERM. The end of that stream tells each that the other is gone.
"""

UP = "roost: up"
STOP = "roost: stop"
RESTART = "roost: restart "
