"""Sessions: conversations with agents that outlive the daemon.

A *session* is one conversation. Each launch of its agent is a *generation*, held by a keeper.
Offsets, outbox rows and protocol state belong to a generation and end with it; *turns* belong to
the session. A message is a queued turn until the agent's own protocol shows that it was taken.

    starting, driving     operations that change sessions, each in one transaction
    changing, labels      the same, for what it runs with (a `change`) and what it is called
    reading, waiting      operations that look
    conversation, turns   one session inside a transaction: steps the adapter, heeds its reports
    runner                one task for each generation: carries bytes, and judges how it ended
    parking, origins      ending idle agents, and launching them again where they were launched
    keepers, sweep        starting and reaching a keeper; ending all that it held
    attachments, handover what goes with a message: files, and a summary for a new agent
    peer, authority       who is calling; what an agent may do
    render, lists         a session, and `ls` and `inbox`, for people

Nothing here remembers anything between transactions that the store could not tell it again.
"""
