"""The tables of work: graphs of tasks, and all that is done about them."""

ANY_OPEN = "SELECT 1 FROM works WHERE state = 'open'"  # for those that load work only if need be

TABLES = """
    CREATE TABLE works (
        id TEXT PRIMARY KEY,
        project TEXT REFERENCES projects, -- NULL once it is released, while its rows are deleted
        title TEXT NOT NULL,
        folded TEXT NOT NULL,
        coordinator TEXT,                 -- the session whose agent made it
        gate TEXT,                        -- the check of the tasks that have none of their own
        created REAL NOT NULL,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        revision INTEGER NOT NULL,        -- the number of its last event
        signals INTEGER NOT NULL,
        counts BLOB NOT NULL,             -- of its tasks, by state
        plan TEXT,                        -- the file that it was made of
        plan_digest TEXT,                 -- of what that said
        run TEXT                          -- the last to lead it
    );
    CREATE INDEX works_of_project ON works (project, created);
    CREATE INDEX works_by_title ON works (folded);
    CREATE INDEX works_by_state ON works (state, created);

    CREATE TABLE work_members (
        work TEXT NOT NULL,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        PRIMARY KEY (work, session)
    );
    CREATE INDEX work_members_by_session ON work_members (session);

    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        work TEXT NOT NULL,
        number INTEGER NOT NULL,
        key TEXT NOT NULL,
        folded TEXT NOT NULL,
        title TEXT NOT NULL,
        after BLOB NOT NULL,
        route BLOB NOT NULL,
        not_before REAL,
        deadline REAL,
        gate TEXT,
        reviews INTEGER NOT NULL,         -- acceptances that a submission needs
        attempts INTEGER NOT NULL,        -- that may fail
        unmet INTEGER NOT NULL,           -- how many of `after` have not been accepted
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        due REAL,                         -- when it is to be ready, or to fail
        failures INTEGER NOT NULL,
        fence INTEGER NOT NULL,           -- of its last attempt
        revision INTEGER NOT NULL,        -- of its last submission
        attempt TEXT,                     -- the live one, or the accepted one
        holder TEXT,                      -- and the name of its session
        changed INTEGER NOT NULL,         -- the number of its last event
        UNIQUE (work, number),
        UNIQUE (work, folded)
    );
    CREATE INDEX tasks_ready ON tasks (work, route, number) WHERE state = 'ready';
    CREATE INDEX tasks_due ON tasks (due) WHERE due IS NOT NULL;

    -- Apart from their tasks, which are read and written at every step.
    CREATE TABLE task_bodies (
        task TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        text TEXT NOT NULL
    );

    CREATE TABLE dependents (
        needed TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        task TEXT NOT NULL,
        PRIMARY KEY (needed, task)
    ) WITHOUT ROWID;

    CREATE TABLE attempts (
        id TEXT PRIMARY KEY,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        work TEXT NOT NULL,
        fence INTEGER NOT NULL,
        session TEXT NOT NULL,
        session_name TEXT NOT NULL,
        lease REAL NOT NULL,              -- in seconds
        expires REAL,                     -- only while it is working
        state TEXT NOT NULL,
        live INTEGER NOT NULL,
        reason TEXT NOT NULL,
        progress TEXT NOT NULL,
        delivery TEXT,                    -- of its brief
        turn TEXT,                        -- that has the brief, until the delivery is settled
        merged INTEGER NOT NULL,          -- whether its last submission has been
        UNIQUE (task, fence)
    );
    CREATE UNIQUE INDEX attempts_one_live ON attempts (task) WHERE live;
    CREATE INDEX attempts_of_session ON attempts (session) WHERE live;
    CREATE INDEX attempts_of_work ON attempts (work, state) WHERE live;
    CREATE INDEX attempts_under_way ON attempts (session) WHERE turn IS NOT NULL;
    CREATE INDEX attempts_unmerged ON attempts (session)
        WHERE state IN ('submitted', 'accepted') AND NOT merged;
    CREATE INDEX attempts_due ON attempts (expires) WHERE expires IS NOT NULL;

    CREATE TABLE submissions (
        id INTEGER PRIMARY KEY,
        task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        revision INTEGER NOT NULL,
        attempt TEXT NOT NULL,
        at REAL NOT NULL,
        state TEXT NOT NULL,
        summary TEXT NOT NULL,
        evidence BLOB NOT NULL,
        result BLOB NOT NULL,
        output TEXT NOT NULL,             -- of a check that failed
        UNIQUE (task, revision)
    );

    CREATE TABLE reviews (
        submission INTEGER NOT NULL REFERENCES submissions ON DELETE CASCADE,
        by TEXT NOT NULL,
        session TEXT,
        decision TEXT NOT NULL,
        notes TEXT NOT NULL,
        at REAL NOT NULL,
        UNIQUE (submission, session)
    );

    CREATE TABLE signals (
        id TEXT PRIMARY KEY,
        work TEXT NOT NULL,
        task TEXT,
        by TEXT NOT NULL,
        sender TEXT,                      -- the session, if an agent sent it
        recipient TEXT,                   -- NULL for the owner
        recipient_name TEXT NOT NULL,
        at REAL NOT NULL,
        acknowledged REAL,
        delivery TEXT,
        turn TEXT,                        -- that has it, until the delivery is settled
        reason TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX signals_of_work ON signals (work);
    CREATE INDEX signals_of_task ON signals (task) WHERE task IS NOT NULL;
    CREATE INDEX signals_of_sender ON signals (sender, at) WHERE sender IS NOT NULL;
    CREATE INDEX signals_open ON signals (work, recipient) WHERE acknowledged IS NULL;
    CREATE INDEX signals_under_way ON signals (recipient) WHERE turn IS NOT NULL;

    -- These names are copies, so as to outlast their session.
    CREATE TRIGGER work_names AFTER UPDATE OF name ON sessions BEGIN
        UPDATE attempts SET session_name = new.name WHERE session = new.id;
        UPDATE tasks SET holder = new.name
            WHERE (id, attempt) IN (SELECT task, id FROM attempts WHERE session = new.id);
        UPDATE signals SET recipient_name = new.name WHERE recipient = new.id;
        UPDATE signals SET by = 'agent:' || new.name WHERE sender = new.id;
    END;

    CREATE TABLE work_events (
        work TEXT NOT NULL,
        seq INTEGER NOT NULL,
        task TEXT,
        body BLOB NOT NULL,
        UNIQUE (work, seq)
    );
    CREATE INDEX work_events_of_task ON work_events (task, seq) WHERE task IS NOT NULL;

    CREATE TABLE tombstones (
        id TEXT PRIMARY KEY,
        released REAL NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX tombstones_by_age ON tombstones (released);
"""
