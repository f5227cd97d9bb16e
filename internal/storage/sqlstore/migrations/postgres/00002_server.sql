-- The server's tables. Times are microseconds since 1970.

-- +goose Up

-- A lane is a thread's place in the queue. Its row is the lock that orders
-- changes to the thread's runs, and its counter numbers them.
CREATE TABLE server_lanes (
    thread  TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    counter BIGINT NOT NULL
);

CREATE TABLE server_runs (
    id        TEXT PRIMARY KEY,
    thread    TEXT NOT NULL REFERENCES server_lanes (thread) ON DELETE CASCADE,
    place     BIGINT NOT NULL, -- the lane's counter when the run was accepted
    turn      BIGINT NOT NULL, -- and when it was first claimed
    status    TEXT NOT NULL,
    worker    TEXT NOT NULL,    -- empty while a cut-off run waits for one
    epoch     BIGINT NOT NULL,
    takeovers BIGINT NOT NULL,
    cancel    TEXT NOT NULL,
    claimed   BIGINT NOT NULL, -- by the database's clock
    due       BIGINT NOT NULL,
    created   BIGINT NOT NULL,
    updated   BIGINT NOT NULL,
    owner     TEXT NOT NULL,
    actor     TEXT NOT NULL,
    agent     TEXT NOT NULL,
    assistant TEXT NOT NULL,
    strategy  TEXT NOT NULL,
    interrupt TEXT NOT NULL,    -- that the run answers
    branch    BIGINT NOT NULL,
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
    seen BIGINT NOT NULL -- by the database's clock
);

-- Each row is a batch of one run's events, as a JSON array.
CREATE TABLE server_events (
    thread   TEXT NOT NULL REFERENCES server_lanes (thread) ON DELETE CASCADE,
    last_id  BIGINT NOT NULL,
    run      TEXT NOT NULL,
    created  BIGINT NOT NULL,
    data     TEXT NOT NULL,
    PRIMARY KEY (thread, last_id)
);
CREATE INDEX server_events_by_created ON server_events (created);

CREATE TABLE server_crons (
    id     TEXT PRIMARY KEY,
    owner  TEXT NOT NULL,
    thread TEXT REFERENCES threads (id) ON DELETE CASCADE,
    agent  TEXT NOT NULL,
    due    BIGINT, -- NULL while it will not fire
    data   TEXT NOT NULL
);
CREATE INDEX server_crons_by_owner ON server_crons (owner);
CREATE INDEX server_crons_by_thread ON server_crons (thread);
CREATE INDEX server_crons_by_due ON server_crons (due);

CREATE TABLE server_assistants (
    owner   TEXT NOT NULL,
    id      TEXT NOT NULL,
    version BIGINT NOT NULL,
    latest  BOOLEAN NOT NULL,
    data    TEXT NOT NULL,
    PRIMARY KEY (owner, id, version)
);

CREATE TABLE server_items (
    owner     TEXT NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL, -- each label followed by a dot
    name      TEXT COLLATE "C" NOT NULL,
    created   BIGINT NOT NULL,
    updated   BIGINT NOT NULL,
    value     TEXT NOT NULL,
    PRIMARY KEY (owner, namespace, name)
);
