"""Notes that outlast a conversation.

A *page* is in a *lane*: a session's *working* lane, or its project's *shared* one. A session reads
both, and a working page hides the shared one *beneath* it. Only shared pages have versions.
"""
