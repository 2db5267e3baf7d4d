"""Asides: side questions that never disturb the conversation that they are about.

An *aside* is a hidden, read-only session. It is a fork of its *subject* where that can be had, and
else a fresh copy of the agent that is told an excerpt. It lasts for one `roost aside`, or for as
long as a frontend keeps it open as a *side*.

    drafting    which sessions could serve, and what each is told first
    asking      how one asks another conversation, through its frontend
    service     their life: opening, turns, closing
    handlers    `roost aside`, which outlasts a daemon
"""
