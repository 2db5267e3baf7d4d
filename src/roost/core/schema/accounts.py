"""What agents have said of their usage limits."""

TABLES = """
    -- A row for each change. The latest of a window is brought up to date while it stays true.
    CREATE TABLE readings (
        id INTEGER PRIMARY KEY,
        account TEXT NOT NULL,            -- 'default' for the user's own login
        agent TEXT NOT NULL,
        name TEXT NOT NULL,               -- of the window
        used INTEGER NOT NULL,            -- per cent
        resets REAL,
        source TEXT NOT NULL,
        since REAL NOT NULL,
        at REAL NOT NULL
    );
    CREATE INDEX readings_of_window ON readings (account, agent, name);
"""
