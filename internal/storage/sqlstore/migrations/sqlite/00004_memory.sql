-- The history of memory files. Times are microseconds since 1970.

-- +goose Up

-- Rows outlive their thread, and keep their content from being swept.
CREATE TABLE memory_versions (
    file      TEXT NOT NULL, -- a digest of where the file is stored
    version   INTEGER NOT NULL,
    created   INTEGER NOT NULL,
    author    TEXT NOT NULL, -- empty, like thread_id, for an edit made outside Paddock
    thread_id TEXT NOT NULL,
    hash      TEXT NOT NULL, -- empty if the file was deleted
    size      INTEGER NOT NULL,
    PRIMARY KEY (file, version)
) WITHOUT ROWID;
CREATE INDEX memory_versions_by_hash ON memory_versions (hash);
