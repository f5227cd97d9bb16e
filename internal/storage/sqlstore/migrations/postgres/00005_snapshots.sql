-- Snapshots of threads. They are a cache, so any row may be deleted.

-- +goose Up

-- The cascade also serves an earlier release that deletes a thread during an upgrade.
CREATE TABLE snapshots (
    thread BIGINT PRIMARY KEY REFERENCES threads (key) ON DELETE CASCADE,
    data   BYTEA NOT NULL
);
