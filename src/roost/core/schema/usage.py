"""The tables of usage. They refer to no session, so they outlast its removal."""

TABLES = """
    -- What has to be known of a session after it is gone.
    CREATE TABLE payers (
        id TEXT PRIMARY KEY,
        parent TEXT,
        name TEXT NOT NULL,
        project TEXT,                     -- its name
        conversation TEXT,
        answered TEXT,                    -- the ACP agent that last finished a turn
        cut TEXT                          -- the turn that a cap has interrupted
    ) WITHOUT ROWID;
    CREATE INDEX payers_by_parent ON payers (parent) WHERE parent NOT NULL;

    -- All that one session has used of one model.
    CREATE TABLE meters (
        id INTEGER PRIMARY KEY,
        session TEXT NOT NULL,
        agent TEXT NOT NULL,
        account TEXT NOT NULL,
        model TEXT NOT NULL,
        basis TEXT NOT NULL,              -- where its cost comes from; see usage/ledger.py
        input INTEGER NOT NULL,           -- tokens that were not read from a cache
        cached INTEGER NOT NULL,
        output INTEGER NOT NULL,
        cost REAL,                        -- as reported
        pricing TEXT,                     -- due, or done: looking up the rates
        input_rate REAL,
        cached_rate REAL,
        output_rate REAL,
        UNIQUE (session, agent, account, model, basis)
    );
    CREATE INDEX meters_due ON meters (model) WHERE pricing = 'due';

    CREATE TABLE ledger (
        slot INTEGER NOT NULL,            -- quarter hours since 1970
        meter INTEGER NOT NULL,
        input INTEGER NOT NULL,
        cached INTEGER NOT NULL,
        output INTEGER NOT NULL,
        cost REAL,
        PRIMARY KEY (slot, meter)
    ) WITHOUT ROWID;
"""
