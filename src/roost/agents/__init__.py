"""What Roost knows about each coding agent: how to start it and how to speak its protocol.

An *adapter* translates one protocol. It is pure: `adapter.step` takes its state and one input (a
line from the agent, or a command from Roost) and returns the new state, what it has to *report*,
and bytes to send. It never reads a clock, a file or a random number, so the daemon can commit a
step together with the line that caused it, and a step lost in a crash is simply taken again.

A report is either an *event*, which goes to the session's log as it is (`api`), or a *signal*,
which moves turns and items along (`signals`). A *conversation* is the agent's own name for its
transcript.
"""
