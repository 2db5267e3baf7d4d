"""The table of comments on a session's changes that have not been sent yet."""

TABLES = """
    CREATE TABLE comments (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        body BLOB NOT NULL
    );
    CREATE INDEX comments_of_session ON comments (session);
"""
