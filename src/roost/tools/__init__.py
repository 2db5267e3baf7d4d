"""The tools that Roost hands to agents, and the MCP server through which they reach them.

That server is the *shim*, which each agent starts for itself. It outlives upgrades, so it knows no
tool: it passes MCP's requests on to the daemon, and the daemon's results back. There may be
hundreds, so it imports very little, and all of that at its start. The operations in `api` only gain
fields.

`offered` says what a tool is. Those in `teamwork` are made from the declarations of operations.
"""
