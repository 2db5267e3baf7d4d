"""The Agent Client Protocol, version 1: opencode, Gemini CLI, Qwen Code, the demo, any other.

The handshake is `initialize`, a call that opens the conversation, and a call for each setting. It
goes by what the agent advertises, so an agent needs no more than `session/new`, `session/prompt`
and `session/cancel`.

A turn lasts while a `session/prompt` awaits its response. ACP does not acknowledge a prompt, so the
first sign of work on it, or failing that its response, shows that it was taken. Meanwhile the agent
sends `session/update` notifications, and requests for permission.

`Acp` is built in layers, each on the one before: `handshake`, `tools`, `approvals`, `turns`. What
ACP has no word for is in `dialects`, and the plugin that opencode needs is `opencode.js`.

`terminal` is for opencode in its own TUI, and `gemini_terminal` for Gemini CLI and Qwen Code.
"""

from roost.agents.acp.turns import Acp

__all__ = ["Acp"]
