"""Answering for a person, as far as they have allowed.

A session's *mode* says which approvals are given without asking. *Rules* allow or deny commands in
every mode, and a denial wins. What nothing decides is *left* for the person. Each automatic answer
is recorded as given by `policy:NAME`, with why, in the transaction that sends it.

    shell, matching       the simple commands in a command line; what rules make of them (pure)
    wrappers              the commands that one may run in its turn (pure)
    guard                 the hook by which Codex refuses denied commands
    workspace             whether an edit stays inside the workspace
    modes, budgets        a session's mode; how much `limited` may still approve
    policy                the decision on an item
    deadlines             denying items that have waited too long
    service, evidence     hearing of items, messages and turns; reading what was decided
    consent, judge        replying to prose that asks only for a yes; the request to a model
"""
