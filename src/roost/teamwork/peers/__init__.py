"""Peers: the agents of one project, which look at and message one another.

Each session has a *policy*. A message that would reach more authority than its sender has, an
*excess*, is *held* for a person. One that is sent during a turn which another message caused is the
next *hop* of that message's *chain*.
"""
