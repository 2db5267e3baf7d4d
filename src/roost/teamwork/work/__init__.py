"""A *work* is a durable graph of *tasks*, each of which waits for those that it comes after.

A session *claims* a ready task, which begins an *attempt* with a lease and the task's next *fence*.
Its holder *submits* a result, a check may gate that, and somebody else *reviews* that exact
revision. Only an accepted submission finishes a task. A *signal* is a message within a work.

Authority is the caller's own, so there is no token to leak. The owner may do anything; a work's
*coordinator*, the agent that made it, shapes it; its *members* claim, review and signal; and only
its holder reports on an attempt.

Every change appends to the work's events, whose last number is its *revision*. An event about a
task says how that task then stood, so a listing can be paged as of one revision.
"""
