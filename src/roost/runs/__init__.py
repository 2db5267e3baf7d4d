"""Runs: executions of flows, which outlive the daemon and can be resumed when they die.

A flow's process is the child of a session of its own, which has the run's id and is not listed. So
its keeper, its inputs, its items and its death are those of any session. It asks for *steps*, and
the record of them is what a resumed run replays. The sessions of its agents are its *members*.

A *host* is one slot of a workspace: where runs follow one another, and what frontends attach to.
All that happens there is numbered in its *history* of records.

    starting, driving, reading    the operations
    engine, conductor             what wakes a run; its task, which does all that has to wait
    progress                      one run inside a transaction: its life, and what its flow says
    steps, turns, members         taking steps; those that are turns; their sessions' events
    questions, lines, board       what people are asked, say and write
    worktrees, trusting           its worktree and its conversations'; flows that hide others
    budgets                       what it may spend
    trace, timeline, lanes        where its time went
"""
