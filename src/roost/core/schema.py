"""The store's format. A released migration never changes: append another."""

MIGRATIONS = (
    """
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
        hidden INTEGER NOT NULL           -- Roost's own: no list shows it, and no name finds it
    );
    CREATE INDEX sessions_unended ON sessions (created) WHERE runtime != 'ended';

    -- A row for each session that has processes, or is about to.
    CREATE TABLE generations (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL UNIQUE REFERENCES sessions,
        adapter BLOB NOT NULL,
        offset INTEGER NOT NULL,          -- how much of the spool has been read
        skipping INTEGER NOT NULL,        -- whether that is inside a line over the limit
        inputs INTEGER NOT NULL,          -- the last outbox number given out
        ending TEXT,                      -- broken, switch, stop, remove or abandon
        why TEXT NOT NULL,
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
        joined TEXT,                      -- the turn that it steered, or was sent again as
        first_seq INTEGER,
        last_seq INTEGER,
        error TEXT NOT NULL,
        text TEXT NOT NULL,
        output BLOB,
        schema BLOB
    );
    CREATE INDEX turns_numbered ON turns (session, number);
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
        handle BLOB
    );
    CREATE INDEX items_of_session ON items (session);
    CREATE INDEX items_pending ON items (session, asked) WHERE state = 'pending';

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

    CREATE TABLE hosts (
        id TEXT PRIMARY KEY,
        workspace TEXT NOT NULL,          -- empty in the row that new hosts take `away` from
        slot TEXT NOT NULL,
        away BLOB NOT NULL,
        runs INTEGER NOT NULL,            -- the last number given to a run,
        questions INTEGER NOT NULL,       -- to a question,
        seq INTEGER NOT NULL,             -- and to a record
        size INTEGER NOT NULL,            -- the bytes of all its records so far
        since INTEGER NOT NULL,           -- the seq after which a replay begins
        last_run TEXT,
        ended BLOB,                       -- how the last run to end here did
        kept INTEGER NOT NULL,            -- whether that is still news to any frontend
        folded INTEGER NOT NULL,
        clients INTEGER NOT NULL,         -- the last number given to a frontend
        UNIQUE (workspace, slot)
    );

    CREATE TABLE runs (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        name TEXT NOT NULL UNIQUE,
        flow TEXT NOT NULL,
        path TEXT NOT NULL,
        workspace TEXT NOT NULL,
        task TEXT NOT NULL,
        created REAL NOT NULL,
        host TEXT NOT NULL REFERENCES hosts,
        terms BLOB NOT NULL,              -- what its latest execution was started with
        earlier BLOB,                     -- how it stood before that, in case it is refused
        state TEXT NOT NULL,
        execution INTEGER NOT NULL,       -- rises with each resume
        number INTEGER NOT NULL,          -- in its host; 0 until it is first admitted
        roles BLOB,                       -- NULL until this execution has declared them
        started BLOB,                     -- the record of its latest start
        replayed INTEGER NOT NULL,
        halt BLOB,                        -- why it is to end
        deadline REAL,                    -- when it is ended by force
        how TEXT,
        why TEXT NOT NULL,
        error BLOB,                       -- what its starter is told, if it could not begin
        result BLOB,
        failed_steps TEXT NOT NULL,       -- the keys of those that ended it, between spaces
        finished INTEGER NOT NULL,        -- the last position given to a step
        printed BLOB NOT NULL,            -- how far the flow has printed
        trimmed INTEGER NOT NULL,         -- the last row of its history that has been deleted
        elapsed REAL NOT NULL,            -- seconds that it had run when `began`
        began REAL NOT NULL,
        updated REAL NOT NULL,
        prices BLOB NOT NULL,             -- by model; null for one that has none
        has_board INTEGER NOT NULL
    );
    CREATE INDEX runs_unended ON runs (host) WHERE state != 'ended';
    CREATE INDEX runs_refused ON runs (created) WHERE how = 'refused';
    CREATE INDEX runs_by_age ON runs (created);

    CREATE TABLE steps (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,
        kind TEXT NOT NULL,
        digest TEXT NOT NULL,
        about TEXT NOT NULL,
        call TEXT NOT NULL,
        after BLOB NOT NULL,
        began REAL NOT NULL,
        asked INTEGER NOT NULL,           -- the last execution that asked for it
        hook INTEGER NOT NULL,            -- whether a hook took it
        role TEXT,
        session TEXT,
        turn TEXT,
        item TEXT,
        lines BLOB NOT NULL,              -- the said lines that went into its message
        cut INTEGER,                      -- the execution in which its turn was cut off
        position INTEGER,                 -- its place among the finished ones
        ended REAL,
        wanted BLOB NOT NULL,
        outcome BLOB,
        UNIQUE (run, key)
    );
    CREATE INDEX steps_open ON steps (run, kind) WHERE position IS NULL;
    CREATE INDEX steps_open_of_session ON steps (session) WHERE position IS NULL;
    CREATE INDEX steps_of_session ON steps (session) WHERE session IS NOT NULL;

    CREATE TABLE calls (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,
        parent TEXT NOT NULL,
        name TEXT NOT NULL,
        ref TEXT NOT NULL,
        budget BLOB,
        clock REAL NOT NULL,              -- how long the run had run by then
        began REAL NOT NULL,
        ended REAL,
        PRIMARY KEY (run, key)
    );
    CREATE INDEX calls_open ON calls (run) WHERE ended IS NULL;

    -- A row stays when its session is removed, lest its conversation start over unnoticed.
    CREATE TABLE members (
        id TEXT PRIMARY KEY,              -- its session's
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        conversation TEXT,                -- the flow's key for it, while the record has steps of it
        role TEXT NOT NULL,
        number INTEGER NOT NULL,
        opened INTEGER NOT NULL,          -- the last execution whose history introduced it
        seq INTEGER NOT NULL,             -- its last event that the history has
        closing INTEGER NOT NULL,         -- whether to stop it once it is idle
        UNIQUE (run, role, number),
        UNIQUE (run, conversation)
    );

    -- Apart from the steps, because what a forgotten step spent stays spent.
    CREATE TABLE spending (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        session TEXT NOT NULL,
        step TEXT NOT NULL,
        model TEXT NOT NULL,
        role TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL,                        -- as the agent reported it
        PRIMARY KEY (run, step, session, model)
    );

    -- The items that have been put to a host's frontends.
    CREATE TABLE questions (
        id INTEGER PRIMARY KEY,
        host TEXT NOT NULL,
        number INTEGER NOT NULL,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        item TEXT NOT NULL,
        role TEXT NOT NULL,
        mode TEXT NOT NULL,
        key TEXT NOT NULL,
        open INTEGER NOT NULL,
        client TEXT NOT NULL,             -- the frontend that answered
        UNIQUE (host, number)
    );
    CREATE INDEX questions_of_run ON questions (run, open, item);

    -- What was said to a run, until a conversation or a question has taken it.
    CREATE TABLE lines (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        text TEXT NOT NULL,
        by TEXT NOT NULL,
        client TEXT NOT NULL,
        addressee TEXT NOT NULL,
        step TEXT,                        -- NULL from a person; from a flow, its step or ''
        member TEXT,                      -- set with `turn` while an agent is being given it
        turn TEXT,
        refused_in TEXT                   -- a turn that would not take it
    );
    CREATE INDEX lines_of_run ON lines (run);

    CREATE TABLE board (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        about TEXT NOT NULL,
        whose TEXT NOT NULL,
        by TEXT NOT NULL,
        at REAL NOT NULL,
        PRIMARY KEY (run, key)
    );

    -- A row holds the records that were added together, as JSON lines.
    CREATE TABLE history (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        host TEXT NOT NULL,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        seq INTEGER NOT NULL,             -- of its last record
        count INTEGER NOT NULL,
        size INTEGER NOT NULL,            -- the host's, with this row
        printed INTEGER NOT NULL,
        at REAL NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (host, seq)
    );
    CREATE INDEX history_of_run ON history (run);
    CREATE INDEX history_printed ON history (run, size) WHERE printed;
    """,
)
