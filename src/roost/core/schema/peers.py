"""The tables of messages between peers, and of the consents that let some through."""

TABLES = """
    -- No foreign keys: a record, and its count against the rates, outlast the sessions.
    CREATE TABLE peer_messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        project TEXT,
        at REAL NOT NULL,
        sender TEXT,                      -- NULL for the owner
        sender_name TEXT NOT NULL,
        target TEXT NOT NULL,
        target_name TEXT NOT NULL,
        mode TEXT NOT NULL,
        preview TEXT NOT NULL,
        hop INTEGER NOT NULL,
        chain BLOB NOT NULL,              -- the sessions whose messages led to it, and its sender
        state TEXT NOT NULL,
        why TEXT NOT NULL,
        item TEXT,                        -- in which it was held; that has its text
        turn TEXT,
        steers TEXT,                      -- the one turn that it may join
        approved BLOB NOT NULL,           -- the excesses that a person has let it through with
        taken_in INTEGER                  -- the number of a turn, once its target is removed
    );
    CREATE INDEX peer_messages_of_project ON peer_messages (project, at);
    CREATE INDEX peer_messages_of_sender ON peer_messages (sender, at);
    CREATE INDEX peer_messages_of_target ON peer_messages (target);
    CREATE INDEX peer_messages_of_turn ON peer_messages (turn);
    CREATE INDEX peer_messages_held ON peer_messages (sender) WHERE state = 'held';

    CREATE TRIGGER peer_names AFTER UPDATE OF name ON sessions BEGIN
        UPDATE peer_messages SET sender_name = new.name WHERE sender = new.id;
        UPDATE peer_messages SET target_name = new.name WHERE target = new.id;
    END;

    -- A row for each thing that the target may do, and the sender may always ask of it.
    CREATE TABLE peer_consents (
        sender TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        target TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        excess TEXT NOT NULL,
        PRIMARY KEY (sender, target, excess)
    );
"""
