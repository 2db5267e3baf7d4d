"""Named logins for the agents, and their usage limits.

An *account* is a private directory with a home for each agent that can be given one
(`agents.accounts`). The agent signs in and keeps its credentials there, and Roost never reads them:
what it knows of a login, it learns by `asking` the agent's own commands. `profiles` makes and
removes the directories.

A *window* is one of a subscription's limits, such as that over five hours, and a *reading* is how
full an agent said that it was (`sessions.readings`). What a session does at a limit is in
`sessions.limits`.
"""
