"""What the agents have used, and caps on it.

A *payer* is a session as the accounts remember it, also after its removal. It has a *meter* for
each model that it has used, and the *ledger* splits each meter's count by quarter hour. A cost is
*reported* by the agent, or *estimated* from tokens and a list of prices, or unknown. A session's
*family* is itself and all that its agent started, which its cap covers too.

    ledger, prices    writing and summing the tables; what a model's tokens cost
    recording         following the sessions' events into the ledger, and looking up prices
    caps              stopping a family that has spent its cap
    report            `roost usage`
"""
