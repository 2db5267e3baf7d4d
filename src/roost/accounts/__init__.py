"""Named logins for the agents, and their usage limits."""
