"""The tables of work: graphs of tasks, and all that is done about them."""

TABLES = """
    CREATE TABLE works (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL REFERENCES projects,
        title TEXT NOT NULL,
        coordinator TEXT,                 -- the session whose agent made it
        "check" TEXT,
        created REAL NOT NULL,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        revision INTEGER NOT NULL,        -- the number of its last event
        counts BLOB NOT NULL              -- of its tasks, by state
    );
    CREATE INDEX works_of_project ON works (project, created);
"""
