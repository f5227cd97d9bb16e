-- The server's tables. Times are microseconds since 1970.

-- +goose Up

-- A lane is a thread's place in the queue. Its row is the lock that orders
-- changes to the thread's runs, and its counter numbers them.
CREATE TABLE server_lanes (
    thread  TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    counter INTEGER NOT NULL
);

CREATE TABLE server_runs (
    id        TEXT PRIMARY KEY,
    thread    TEXT NOT NULL REFERENCES server_lanes (thread) ON DELETE CASCADE,
    place     INTEGER NOT NULL, -- the lane's counter when the run was accepted
    turn      INTEGER NOT NULL, -- and when it was first claimed
    status    TEXT NOT NULL,
    worker    TEXT NOT NULL,    -- empty while a cut-off run waits for one
    epoch     INTEGER NOT NULL,
    takeovers INTEGER NOT NULL,
    cancel    TEXT NOT NULL,
    claimed   INTEGER NOT NULL, -- by the database's clock
    due       INTEGER NOT NULL,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    owner     TEXT NOT NULL,
    actor     TEXT NOT NULL,
    agent     TEXT NOT NULL,
    assistant TEXT NOT NULL,
    strategy  TEXT NOT NULL,
    interrupt TEXT NOT NULL,    -- that the run answers
    branch    INTEGER NOT NULL,
    temporary BOOLEAN NOT NULL,
    error     TEXT NOT NULL,
    request   TEXT NOT NULL
);
CREATE INDEX server_runs_by_thread ON server_runs (thread, place);
CREATE INDEX server_runs_pending ON server_runs (due) WHERE status = 'pending';
CREATE INDEX server_runs_by_worker ON server_runs (worker) WHERE status = 'running';
CREATE INDEX server_runs_temporary ON server_runs (updated) WHERE temporary;
CREATE UNIQUE INDEX server_runs_one_at_a_time ON server_runs (thread) WHERE status = 'running';

CREATE TABLE server_workers (
    id   TEXT PRIMARY KEY,
    seen INTEGER NOT NULL -- by the database's clock
);

-- Each row is a batch of one run's events, as a JSON array.
CREATE TABLE server_events (
    thread   TEXT NOT NULL REFERENCES server_lanes (thread) ON DELETE CASCADE,
    last_id  INTEGER NOT NULL,
    run      TEXT NOT NULL,
    created  INTEGER NOT NULL,
    data     TEXT NOT NULL,
    PRIMARY KEY (thread, last_id)
);
CREATE INDEX server_events_by_created ON server_events (created);

CREATE TABLE server_crons (
    id     TEXT PRIMARY KEY,
    owner  TEXT NOT NULL,
    thread TEXT REFERENCES threads (id) ON DELETE CASCADE,
    agent  TEXT NOT NULL,
    due    INTEGER, -- NULL while it will not fire
    data   TEXT NOT NULL
);
CREATE INDEX server_crons_by_owner ON server_crons (owner);
CREATE INDEX server_crons_by_thread ON server_crons (thread);
CREATE INDEX server_crons_by_due ON server_crons (due);

CREATE TABLE server_assistants (
    owner   TEXT NOT NULL,
    id      TEXT NOT NULL,
    version INTEGER NOT NULL,
    latest  BOOLEAN NOT NULL,
    data    TEXT NOT NULL,
    PRIMARY KEY (owner, id, version)
);

CREATE TABLE server_items (
    owner     TEXT NOT NULL,
    namespace TEXT NOT NULL, -- each label followed by a dot
    name      TEXT NOT NULL,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (owner, namespace, name)
);
