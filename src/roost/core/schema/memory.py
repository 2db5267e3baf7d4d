"""The tables of memory. Triggers tie a lane to its session, since memory is loaded late."""

IDLE_DAYS = 30
SPAN = 1 << 32  # a lane's entries in the index start at its id times this, so they lie together

TABLES = f"""
    CREATE TABLE lanes (
        id INTEGER PRIMARY KEY,
        session TEXT UNIQUE,              -- it outlasts a removed one, until it has been shredded
        project TEXT UNIQUE REFERENCES projects ON DELETE CASCADE,
        expires REAL,                     -- NULL for a shared lane
        pages INTEGER NOT NULL,
        bytes INTEGER NOT NULL
    );

    CREATE TABLE pages (
        key TEXT NOT NULL,
        title TEXT NOT NULL,
        summary TEXT NOT NULL,
        record BLOB NOT NULL,             -- who wrote and who shared it
        sharer TEXT,                      -- the session that it was shared from
        lane INTEGER NOT NULL REFERENCES lanes ON DELETE CASCADE,
        version INTEGER,                  -- NULL in a working lane
        entry INTEGER UNIQUE,             -- its row in page_words; NULL once it has been replaced
        body TEXT NOT NULL,
        UNIQUE (lane, key, version)
    );

    -- These outlast their versions, so no number is used twice, and an export knows its own files.
    CREATE TABLE page_digests (
        lane INTEGER REFERENCES lanes ON DELETE CASCADE,
        key TEXT,
        version INTEGER,
        digest TEXT NOT NULL,
        PRIMARY KEY (lane, key, version)
    ) WITHOUT ROWID;

    -- Marked, tokenized and merged as `words` is.
    CREATE VIRTUAL TABLE page_words USING fts5(
        key, title, summary, body, tokenize = 'porter unicode61 remove_diacritics 2'
    );
    INSERT INTO page_words (page_words, rank) VALUES ('automerge', 0);

    CREATE TRIGGER page_gone AFTER DELETE ON pages BEGIN
        DELETE FROM page_words WHERE rowid = old.entry;
    END;

    CREATE TRIGGER lane_not_idle AFTER UPDATE OF updated ON sessions BEGIN
        UPDATE lanes SET expires = max(expires, new.updated + {IDLE_DAYS} * 86400)
        WHERE session = new.id AND expires > new.updated;
    END;

    -- Indexing the copies would hold up the fork, so that is left to its first search.
    CREATE TRIGGER lane_forked AFTER INSERT ON sessions WHEN new.source NOTNULL AND NOT new.hidden
    BEGIN
        INSERT INTO lanes SELECT NULL, new.id, NULL, expires, pages, bytes
        FROM lanes WHERE session = new.source;
        INSERT INTO pages SELECT key, title, summary, record, NULL, fork.id, NULL,
            fork.id * {SPAN} + entry % {SPAN}, body
        FROM lanes AS fork, lanes JOIN pages ON lane = lanes.id
        WHERE fork.session = new.id AND lanes.session = new.source;
    END;
"""
