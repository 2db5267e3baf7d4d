"""Codex, through `codex app-server`: JSON-RPC over pipes.

The handshake reads the account, the user's settings and their skills, then opens one *thread*,
which is the conversation (`adapter`, `settings`). Subagents are further threads on the same
stream, so every line is sorted by its thread first.

A thread works in turns, and a turn produces *items*: messages, commands, edits (`items`). Codex
asks for a person by sending a request (`asks`), whose answer has no room for a reason, so reasons
are steered into the turn as *remarks*.

A Roost turn is usually one Codex turn (`turns`). It stays open over a second one when the first
ended on a plan, which waits for approval, or ended before it had read a remark.

In a terminal, Codex runs its own TUI instead, and is followed through hooks (`terminal`,
`command_line`) and its screen (`screen`). Its dialogs are items too (`dialogs`, `answering`).
"""

from roost.agents.codex.adapter import Codex

__all__ = ["Codex"]
