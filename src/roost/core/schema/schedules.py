"""The tables of schedules."""

TABLES = """
    CREATE TABLE schedules (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        name TEXT NOT NULL,
        folded TEXT NOT NULL UNIQUE,
        revision INTEGER NOT NULL,
        every REAL,                       -- seconds, or else:
        cron TEXT,
        timezone TEXT,                    -- NULL for the machine's
        anchor REAL NOT NULL,             -- what intervals are counted from
        handled REAL NOT NULL,            -- no time up to this one is to fire again
        due REAL,                         -- the next firing; NULL while it is paused
        turn TEXT,                        -- its latest message
        created REAL NOT NULL,
        prompt TEXT NOT NULL
    );
    CREATE INDEX schedules_of_session ON schedules (session);
    CREATE INDEX schedules_due ON schedules (due) WHERE due NOT NULL;
    CREATE INDEX schedules_handled ON schedules (handled);

    CREATE TABLE firings (
        schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
        due REAL NOT NULL,
        at REAL NOT NULL,
        turn TEXT,
        skipped TEXT NOT NULL             -- why there is no turn
    );
    CREATE INDEX firings_of_schedule ON firings (schedule);
"""
