"""Telling a person, outside Roost, that something needs them.

A *target* is somewhere to tell: an Apprise URL, or the desktop. A *cause* is something worth
telling, read from a session's present state. A *notice* is one cause owed to one target, and is
committed with the change that brought the cause about. A *delivery* is one message with all of a
target's ripe notices. It is committed first, and then a *sender* process carries it out.
"""
