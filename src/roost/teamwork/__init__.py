"""Agents working together: shared memory, messages between peers, and graphs of tasks.

Agents reach all three through their tools, and people through commands; the operations are the
same. The *actor* is whoever the daemon sees calling. The owner may name the session that something
is done for, and is still recorded as the one who did it. An agent can name only itself.
"""
