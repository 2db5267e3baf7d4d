"""The tables of rules, budgets and replies to prose."""

TABLES = """
    -- One with neither a project nor a session holds everywhere.
    CREATE TABLE rules (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        effect TEXT NOT NULL,
        command TEXT NOT NULL,
        project TEXT REFERENCES projects ON DELETE CASCADE,
        session TEXT REFERENCES sessions ON DELETE CASCADE
    );

    -- A row for each automatic answer that still counts against a budget.
    CREATE TABLE charges (
        payer TEXT NOT NULL,              -- a session or a run
        at REAL NOT NULL,
        in_a_row INTEGER NOT NULL         -- whether no person has sent a message since
    );
    CREATE INDEX charges_of_payer ON charges (payer);

    -- A row for each turn that asked only for consent, in a mode that may give it.
    CREATE TABLE consents (
        id TEXT PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
        session TEXT NOT NULL,
        state TEXT NOT NULL,              -- due, asked, given or left
        why TEXT NOT NULL,
        at REAL NOT NULL,
        closed REAL
    );
    CREATE INDEX consents_open ON consents (session) WHERE closed IS NULL;
    CREATE INDEX consents_of_session ON consents (session, at);

    -- A row for each command that an agent refused by itself, because of a deny rule.
    CREATE TABLE refusals (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        turn TEXT,
        at REAL NOT NULL,
        summary TEXT NOT NULL
    );
    CREATE INDEX refusals_of_session ON refusals (session);
"""
