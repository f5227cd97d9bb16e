-- The tables are SQLite's, whose migration explains them, and holders and locks.
-- Leases and commits are functions, so that each is one statement: a client
-- that freezes is then never in the middle of one.

-- +goose Up
CREATE TABLE threads (
    key          bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id           text COLLATE "C" NOT NULL UNIQUE,
    epoch        bigint NOT NULL DEFAULT 0,
    holder       text,
    last_commit  bigint NOT NULL DEFAULT 0, -- as the holder numbers them
    sealed       bigint NOT NULL,
    agent        text COLLATE "C" NOT NULL,
    owner        text COLLATE "C" NOT NULL,
    status       text COLLATE "C" NOT NULL,
    origin       text NOT NULL,
    created      bigint NOT NULL,
    updated      bigint NOT NULL,
    folded_title text COLLATE "C" NOT NULL,
    title        text NOT NULL,
    metadata     text NOT NULL
);
CREATE INDEX threads_by_updated ON threads (updated, id);
CREATE INDEX threads_by_created ON threads (created, id);
CREATE INDEX threads_by_owner ON threads (owner, updated, id);
CREATE INDEX threads_by_status ON threads (status, updated, id);

CREATE TABLE labels (
    digest bytea NOT NULL,
    thread bigint NOT NULL,
    PRIMARY KEY (digest, thread)
);
CREATE INDEX labels_by_thread ON labels (thread);

CREATE TABLE entries (
    thread   bigint NOT NULL,
    seq      bigint NOT NULL,
    checksum integer NOT NULL,
    data     bytea,
    PRIMARY KEY (thread, seq)
);

CREATE TABLE links (
    thread_id text COLLATE "C" NOT NULL,
    seq       bigint NOT NULL,
    hash      text NOT NULL,
    body      bytea,
    PRIMARY KEY (thread_id, seq)
);

CREATE TABLE seals (
    seq  bigint PRIMARY KEY,
    hash text NOT NULL,
    body bytea
);

CREATE TABLE contents (
    key     bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    hash    text COLLATE "C" CONSTRAINT contents_by_hash UNIQUE,
    size    bigint NOT NULL,
    touched bigint NOT NULL DEFAULT 0,
    data    bytea
);

CREATE TABLE chunks (
    content bigint NOT NULL,
    start   bigint NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (content, start)
);
ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL; -- compressing costs more than it saves

CREATE TABLE thread_contents (
    thread  bigint NOT NULL,
    content bigint NOT NULL,
    PRIMARY KEY (thread, content)
);
CREATE INDEX thread_contents_by_content ON thread_contents (content);

CREATE TABLE files (
    parent   bytea NOT NULL,
    digest   bytea NOT NULL,
    space    text NOT NULL,
    path     text NOT NULL,
    mode     bigint NOT NULL,
    size     bigint NOT NULL,
    hash     text COLLATE "C" NOT NULL,
    modified bigint NOT NULL,
    PRIMARY KEY (parent, digest)
);
CREATE INDEX files_by_hash ON files (hash);

-- A holder is a process. Its leases and locks last until its row expires.
CREATE TABLE holders (
    id      text PRIMARY KEY,
    expires timestamptz NOT NULL
);

CREATE TABLE locks (
    name   text PRIMARY KEY,
    holder text NOT NULL
);

-- Being volatile, it sees a holder that is newer than the statement that asks.
-- +goose StatementBegin
CREATE FUNCTION paddock_alive(who text) RETURNS boolean VOLATILE LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM holders WHERE id = who AND expires > clock_timestamp());
END $$;
-- +goose StatementEnd

-- Those who add references to contents share this lock, and a sweep takes it alone.
-- +goose StatementBegin
CREATE FUNCTION paddock_guard_contents(shared boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF shared THEN
        PERFORM pg_advisory_xact_lock_shared('contents'::regclass::oid::int, 0);
    ELSE
        PERFORM pg_advisory_xact_lock('contents'::regclass::oid::int, 0);
    END IF;
END $$;
-- +goose StatementEnd

-- Returns ok, lost or unordered. Sent again with the same number, it does nothing twice.
-- +goose StatementBegin
CREATE FUNCTION paddock_commit(
    thread_key bigint, lease_epoch bigint, commit_number bigint, committed_at bigint,
    new_status text, new_title text, new_folded_title text,
    first_entry bigint, checksums integer[], entry_data bytea[],
    first_link bigint, link_hashes text[], link_bodies bytea[],
    content_hashes text[], content_data bytea[]
) RETURNS text LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan -- or the statements over arrays are planned anew at each call
AS $$
DECLARE
    t record;
BEGIN
    SELECT id, holder, last_commit INTO t FROM threads
    WHERE key = thread_key AND epoch = lease_epoch FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN 'lost';
    ELSIF t.last_commit = commit_number THEN
        RETURN 'ok';
    ELSIF t.last_commit > commit_number OR NOT paddock_alive(t.holder) THEN
        RETURN 'lost';
    ELSIF first_entry <> 1 + coalesce((SELECT seq FROM entries WHERE thread = thread_key ORDER BY seq DESC LIMIT 1), 0)
        OR first_link <> 1 + coalesce((SELECT seq FROM links WHERE thread_id = t.id ORDER BY seq DESC LIMIT 1), 0) THEN
        RETURN 'unordered';
    END IF;

    UPDATE threads SET last_commit = commit_number, updated = committed_at,
        status = coalesce(nullif(new_status, ''), status),
        title = coalesce(nullif(new_title, ''), title),
        folded_title = coalesce(nullif(new_folded_title, ''), folded_title)
    WHERE key = thread_key;
    INSERT INTO entries (thread, seq, checksum, data)
    SELECT thread_key, first_entry + e.n - 1, e.checksum, e.data
    FROM unnest(checksums, entry_data) WITH ORDINALITY AS e (checksum, data, n);
    IF first_link IS NOT NULL THEN
        INSERT INTO links (thread_id, seq, hash, body)
        SELECT t.id, first_link + l.n - 1, l.hash, l.body
        FROM unnest(link_hashes, link_bodies) WITH ORDINALITY AS l (hash, body, n);
    END IF;
    IF cardinality(content_hashes) > 0 THEN
        PERFORM paddock_guard_contents(TRUE);
        -- In one order for all, or two commits could wait for each other.
        INSERT INTO contents (hash, size, data)
        SELECT c.hash, coalesce(length(c.data), 0), c.data FROM unnest(content_hashes, content_data) AS c (hash, data)
        ORDER BY c.hash ON CONFLICT (hash) DO NOTHING;
        INSERT INTO thread_contents (thread, content)
        SELECT thread_key, (SELECT key FROM contents WHERE hash = c.hash) FROM unnest(content_hashes) AS c (hash)
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN 'ok';
END $$;
-- +goose StatementEnd

-- Appends a thread's head to the global chain, as storage.Link.Next would, unless it is there.
-- +goose StatementBegin
CREATE FUNCTION paddock_seal(thread_key bigint, head bigint, seal bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    last_seq bigint;
    last_hash text;
BEGIN
    UPDATE threads SET sealed = head WHERE key = thread_key AND sealed < head;
    IF FOUND THEN
        PERFORM pg_advisory_xact_lock('seals'::regclass::oid::int, 0);
        SELECT seq, hash INTO last_seq, last_hash FROM seals ORDER BY seq DESC LIMIT 1;
        INSERT INTO seals (seq, hash, body)
        VALUES (coalesce(last_seq, 0) + 1, encode(sha256(convert_to(coalesce(last_hash, ''), 'UTF8') || seal), 'hex'), seal);
    END IF;
END $$;
-- +goose StatementEnd
