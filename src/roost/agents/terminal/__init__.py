"""Agents in their own TUI, and any other program on a terminal.

To the daemon, a terminal's keeper is one more agent that speaks in lines: it spools *records* of
what it saw, and takes *orders* to type (`records`). So a terminal has an ordinary adapter, and what
happens while no daemon runs counts as it does for any session.

A *profile* says how to start a program and type into it, and holds *rules* that read its state off
the screen (`profiles`). `adapter.Terminal` needs nothing more. Agents that have hooks extend it.
"""
