"""The tables of notifications. A target's URL is in a file of its own, and never here."""

TABLES = """
    CREATE TABLE targets (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        service TEXT NOT NULL,
        text INTEGER NOT NULL,            -- whether it is given words from transcripts
        finished INTEGER NOT NULL,
        limits INTEGER NOT NULL,
        added REAL NOT NULL,
        delivery TEXT,                    -- the one that is under way
        outcome TEXT,                     -- of the last
        why TEXT NOT NULL,
        tried REAL
    );

    -- A row outlasts its message, so that the same cause is never told again.
    CREATE TABLE notices (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        target TEXT NOT NULL REFERENCES targets ON DELETE CASCADE,
        cause TEXT NOT NULL,
        state TEXT NOT NULL,              -- waiting, sending or over
        tries INTEGER NOT NULL,           -- those that failed
        at REAL NOT NULL,                 -- when it arose; after a failure, when to try again
        PRIMARY KEY (session, target, cause)
    ) WITHOUT ROWID;
    CREATE INDEX notices_of_target ON notices (target, state);
"""
