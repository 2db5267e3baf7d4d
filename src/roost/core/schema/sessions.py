"""The tables of sessions, their turns, items and events."""

TABLES = """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        folded TEXT NOT NULL UNIQUE,      -- the name, without letter case
        agent TEXT NOT NULL,
        kind TEXT NOT NULL,               -- the built-in agent that it is like, acp, or program
        mode TEXT NOT NULL,
        cwd TEXT NOT NULL,
        options BLOB NOT NULL,
        approvals TEXT NOT NULL,
        parent TEXT,                      -- the session whose agent started this one
        created REAL NOT NULL,
        updated REAL NOT NULL,
        conversation TEXT,                -- set once the agent has a transcript
        fork_of TEXT,                     -- the conversation to copy until then
        carried BLOB NOT NULL,
        clean_exit INTEGER NOT NULL,
        model TEXT,
        commands BLOB NOT NULL,
        runtime TEXT NOT NULL,
        runtime_reason TEXT NOT NULL,
        runtime_next TEXT NOT NULL,       -- the commands that lead on, with {name} for its name
        exit_status INTEGER,              -- of a program that ended by itself
        leftovers BLOB NOT NULL,          -- processes that a sweep could not end, or not rule out
        generation INTEGER NOT NULL,
        ready INTEGER NOT NULL,           -- whether that generation got through its handshake
        last_turn TEXT,
        tasks BLOB NOT NULL,              -- running subagents and background tasks
        usage BLOB NOT NULL,
        activity TEXT,                    -- a terminal's state, from its hooks or its screen
        activity_reason TEXT NOT NULL,
        accepts INTEGER NOT NULL,         -- whether it could be given a message now
        settings BLOB NOT NULL,           -- digests of the settings that it was last launched with
        terminal BLOB NOT NULL,           -- that launch's terminal profile, without the rules
        run TEXT,                         -- the run that it belongs to
        hold TEXT NOT NULL,               -- what Roost is doing to its files, while messages wait
        wanted INTEGER NOT NULL,          -- parked, and to be launched even with no message
        change BLOB,                      -- what it is to run with, once this generation has ended
        handover TEXT NOT NULL,           -- the summary that a new agent has yet to take
        former BLOB,                      -- until then, what the agent before it would resume from
        source TEXT,                      -- the session that it is a fork of
        named INTEGER NOT NULL,           -- whether its name was chosen, and quotes no prompt
        note TEXT NOT NULL,
        archived INTEGER NOT NULL,
        project TEXT REFERENCES projects ON DELETE SET NULL,
        checkout TEXT REFERENCES checkouts ON DELETE SET NULL,
        checkpoints INTEGER NOT NULL,     -- whether its turns get them, in a checkout
        account TEXT,                     -- NULL for the user's own login
        moved_from TEXT,                  -- the directory that has its transcript, until a launch
        cap REAL,                         -- the dollars that it may spend
        pauses BLOB NOT NULL,             -- why it begins no turn for now
        follows INTEGER NOT NULL,         -- whether its approval mode is the default one
        deadline REAL,                    -- seconds for its items; 0 is never, NULL the default
        seen TEXT,                        -- the last turn whose end a person has been shown
        asking TEXT,                      -- the first turn whose prose still waits for a person
        peers TEXT NOT NULL,              -- whether other agents may read it, and message it
        peers_revision INTEGER NOT NULL,
        hidden INTEGER NOT NULL           -- Roost's own: no list shows it, and no name finds it
    );
    CREATE INDEX sessions_unended ON sessions (created) WHERE runtime != 'ended';
    CREATE INDEX sessions_of_parent ON sessions (parent) WHERE parent IS NOT NULL;
    CREATE INDEX sessions_off ON sessions (id) WHERE peers = 'off';
    CREATE INDEX sessions_paused ON sessions (id) WHERE length(pauses) > 2;
    CREATE INDEX sessions_of_project ON sessions (project);
    CREATE INDEX sessions_of_checkout ON sessions (checkout, runtime);

    -- A row for each session that has processes, or is about to.
    CREATE TABLE generations (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL UNIQUE REFERENCES sessions,
        adapter BLOB NOT NULL,
        offset INTEGER NOT NULL,          -- how much of the spool has been read
        skipping INTEGER NOT NULL,        -- whether that is inside a line over the limit
        inputs INTEGER NOT NULL,          -- the last outbox number given out
        ending TEXT,                      -- park, broken, switch, stop, remove or abandon
        why TEXT NOT NULL,
        pinned TEXT NOT NULL,             -- what its process has that another would not
        withheld BLOB,                    -- see sessions/secrecy.py
        keeper_pid INTEGER,
        keeper_started REAL,
        agent_pid INTEGER,
        agent_started REAL,
        boot TEXT                         -- in which those start times count
    );
    CREATE INDEX generations_by_keeper ON generations (keeper_pid);
    CREATE INDEX generations_by_agent ON generations (agent_pid);

    CREATE TABLE outbox (
        generation TEXT NOT NULL REFERENCES generations ON DELETE CASCADE,
        number INTEGER NOT NULL,
        data BLOB,                        -- NULL: a secret, waiting in the runtime directory
        PRIMARY KEY (generation, number)
    );

    CREATE TABLE turns (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        position INTEGER NOT NULL,        -- its place in the queue
        number INTEGER,                   -- given when it begins
        state TEXT NOT NULL,
        steer INTEGER NOT NULL,
        sender TEXT,                      -- NULL when the agent began it by itself
        input INTEGER,                    -- the first outbox number that could carry it
        joined TEXT,                      -- the turn that it steered, was resent as or went on in
        first_seq INTEGER,
        last_seq INTEGER,
        error TEXT NOT NULL,
        text TEXT NOT NULL,
        output BLOB,
        schema BLOB,
        attachments BLOB,
        ended REAL,
        verdict TEXT,                     -- the state that its final text leaves the session in
        verdict_reason TEXT NOT NULL
    );
    CREATE INDEX turns_numbered ON turns (session, number);
    CREATE INDEX turns_by_end ON turns (ended);
    CREATE INDEX turns_joined ON turns (joined) WHERE joined IS NOT NULL;
    CREATE INDEX turns_open ON turns (session, position)
        WHERE state IN ('queued', 'sent', 'running', 'unknown');

    -- Apart from their turns, which are read at every step, because a message can be long.
    CREATE TABLE messages (
        turn TEXT PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
        text TEXT NOT NULL
    );

    CREATE TABLE items (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        turn TEXT,
        key TEXT NOT NULL,
        state TEXT NOT NULL,
        kind TEXT NOT NULL,
        summary TEXT NOT NULL,
        asked REAL NOT NULL,
        closed REAL,
        by TEXT,
        answer BLOB,
        request BLOB NOT NULL,
        handle BLOB,
        deadline REAL,
        why TEXT NOT NULL                 -- a policy's reason for its answer, or for giving none
    );
    CREATE INDEX items_of_session ON items (session);
    CREATE INDEX items_pending ON items (session, asked) WHERE state = 'pending';
    CREATE INDEX items_by_policy ON items (closed) WHERE by GLOB 'policy:*';
    CREATE INDEX items_due ON items (deadline) WHERE state = 'pending' AND deadline IS NOT NULL;

    CREATE TABLE events (
        session TEXT NOT NULL,
        seq INTEGER NOT NULL,
        kind TEXT NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (session, seq)
    );

    -- Removed sessions that still have events.
    CREATE TABLE discarded (session TEXT PRIMARY KEY);

    CREATE TABLE requests (
        key TEXT PRIMARY KEY,
        fingerprint BLOB NOT NULL,
        at REAL NOT NULL,
        finished INTEGER NOT NULL,
        reply BLOB NOT NULL
    );
    CREATE INDEX requests_by_age ON requests (at);

    CREATE TABLE asides (
        session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        key TEXT UNIQUE                   -- of the request that waits for its answer
    );
"""
