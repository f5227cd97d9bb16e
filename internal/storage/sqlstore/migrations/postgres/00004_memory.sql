-- The history of memory files. Times are microseconds since 1970.

-- +goose Up

-- Rows outlive their thread, and keep their content from being swept.
CREATE TABLE memory_versions (
    file      TEXT COLLATE "C" NOT NULL, -- a digest of where the file is stored
    version   BIGINT NOT NULL,
    created   BIGINT NOT NULL,
    author    TEXT NOT NULL, -- empty, like thread_id, for an edit made outside Paddock
    thread_id TEXT NOT NULL,
    hash      TEXT COLLATE "C" NOT NULL, -- empty if the file was deleted
    size      BIGINT NOT NULL,
    PRIMARY KEY (file, version)
);
CREATE INDEX memory_versions_by_hash ON memory_versions (hash);
