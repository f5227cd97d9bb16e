-- Webhook deliveries, and when each user last signed in. Times are microseconds since 1970.

-- +goose Up

-- A pause adds two rows for each webhook: its request, and its resolution, which
-- is not due until the pause ends. Ending a pause therefore needs no configuration.
-- Rows outlive their thread, and are deleted when they have been delivered.
CREATE TABLE outbox (
    id         TEXT PRIMARY KEY,
    thread_id  TEXT NOT NULL,
    interrupt  TEXT NOT NULL,
    endpoint   TEXT NOT NULL, -- a digest, since a URL may be a secret
    name       TEXT NOT NULL, -- of the endpoint, for messages
    resolution BOOLEAN NOT NULL,
    data       TEXT NOT NULL,
    outcome    TEXT NOT NULL DEFAULT '',
    occurred   INTEGER,       -- NULL, like due, while a resolution waits for its pause to end
    due        INTEGER,
    claimed    INTEGER NOT NULL DEFAULT 0, -- until when a sender has the row to itself
    attempts   INTEGER NOT NULL DEFAULT 0,
    error      TEXT NOT NULL DEFAULT ''
);
CREATE INDEX outbox_by_thread ON outbox (thread_id, interrupt);
CREATE INDEX outbox_by_due ON outbox (endpoint, due) WHERE due IS NOT NULL;

-- Only users whom Config.Authenticate has identified have a row.
CREATE TABLE server_users (
    name TEXT PRIMARY KEY,
    seen INTEGER NOT NULL
);
