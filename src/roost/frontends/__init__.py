"""The protocol by which many programs share the runs of one host. docs/protocol.md describes it.

A *frontend* is a connection that has said hello to a host. It is sent the host's *records* by
cursor, from the store, and *snapshots* of how things stand, which are built from the store. Only
the frontends themselves, their claims and their asides are in memory.

    service              attaching, control requests, and which hosts are held
    visit, fields        hello, and the order of a connection's requests; reading one
    frontend, launching  the verbs; `start`
    sides                `aside` and `unaside`
    feed, pages          what is sent to whom, and when; records as frames
    snapshots            the ten snapshots, and `status`
    folding              ending a chat that nobody attends
"""
