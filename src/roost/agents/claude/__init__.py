"""Claude Code, through `claude -p` with stream-json both ways.

Claude keeps a queue of its own and works through it in *runs*, each closed by a `result` line. A
run is not a message: one sent during a tool call joins the run, one sent during the final text gets
the next run, and a background subagent that finishes starts a run that nobody asked for. `turns`
makes Roost's turns out of these.

Control requests go both ways on the same pipes. Roost sends `initialize` and `interrupt`; Claude
sends approvals, questions and forms (`requests`). The rest is `content` (text and tool calls, which
`tools` describes), `spending`, and `launching` (the command line). `protocol` routes the lines.

`terminal` is the adapter for Claude's own TUI, which reports through the hooks in `plugin`
and is typed into through `composer`.
"""

from roost.agents.claude.protocol import Claude

__all__ = ["Claude"]
