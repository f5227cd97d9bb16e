-- Times are microseconds since 1970. Text from users is escaped as storage.Text does.

-- +goose Up
CREATE TABLE threads (
    key          INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, unlike id
    id           TEXT NOT NULL UNIQUE,
    epoch        INTEGER NOT NULL DEFAULT 0,
    holder       TEXT,
    sealed       INTEGER NOT NULL, -- how much of the audit chain the seals cover
    agent        TEXT NOT NULL,
    owner        TEXT NOT NULL,
    status       TEXT NOT NULL,
    origin       TEXT NOT NULL,
    created      INTEGER NOT NULL,
    updated      INTEGER NOT NULL,
    folded_title TEXT NOT NULL,
    title        TEXT NOT NULL,
    metadata     TEXT NOT NULL
);
CREATE INDEX threads_by_updated ON threads (updated, id);
CREATE INDEX threads_by_created ON threads (created, id);
CREATE INDEX threads_by_owner ON threads (owner, updated, id);
CREATE INDEX threads_by_status ON threads (status, updated, id);

-- A label is the digest of one key of a thread's metadata with its value.
CREATE TABLE labels (
    digest BLOB NOT NULL,
    thread INTEGER NOT NULL,
    PRIMARY KEY (digest, thread)
) WITHOUT ROWID;
CREATE INDEX labels_by_thread ON labels (thread);

-- Tables with large rows keep their rowid: appends then fill each page, and
-- rows overflow at a whole page instead of a quarter.
CREATE TABLE entries (
    thread   INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    data     BLOB,
    PRIMARY KEY (thread, seq)
);

CREATE TABLE links (
    thread_id TEXT NOT NULL,
    seq       INTEGER NOT NULL,
    hash      TEXT NOT NULL,
    body      BLOB,
    PRIMARY KEY (thread_id, seq)
);

CREATE TABLE seals (
    seq  INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,
    body BLOB
);

-- A small content is in data and a large one in chunks. One without a hash is
-- on its way in (since touched) or out (touched is 0).
CREATE TABLE contents (
    key     INTEGER PRIMARY KEY AUTOINCREMENT,
    hash    TEXT UNIQUE,
    size    INTEGER NOT NULL,
    touched INTEGER NOT NULL DEFAULT 0,
    data    BLOB
);

CREATE TABLE chunks (
    content INTEGER NOT NULL,
    start   INTEGER NOT NULL,
    data    BLOB NOT NULL,
    PRIMARY KEY (content, start)
);

CREATE TABLE thread_contents (
    thread  INTEGER NOT NULL,
    content INTEGER NOT NULL,
    PRIMARY KEY (thread, content)
) WITHOUT ROWID;
CREATE INDEX thread_contents_by_content ON thread_contents (content);

-- Files are keyed by digests of their space and path, which may be of any length.
CREATE TABLE files (
    parent   BLOB NOT NULL,
    digest   BLOB NOT NULL,
    space    TEXT NOT NULL,
    path     TEXT NOT NULL,
    mode     INTEGER NOT NULL,
    size     INTEGER NOT NULL,
    hash     TEXT NOT NULL,
    modified INTEGER NOT NULL,
    PRIMARY KEY (parent, digest)
);
CREATE INDEX files_by_hash ON files (hash);
