"""The command tree, built from the features' declarations and shared by the daemon and the client.

`tree` parses arguments into an *invocation*, and `execute` turns one into output. The daemon does
both for the thin client. It answers "local" instead, before any effect, for whatever needs the
client's own stdin, files or terminal; `roost.cli` then does the same with the same code.
"""
