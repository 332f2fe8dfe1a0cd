-- Format 1, as SQLite takes it. PostgreSQL gets the same tables, in its own types.
-- Each index costs a page write in every commit that touches it, so there are few, and most are partial.
-- `place` is `channel:account:chat id`: a chat without its kind or thread, as a quote or a reaction names it.

CREATE TABLE events (
    id         INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL,
    place      TEXT NOT NULL,
    key        TEXT NOT NULL,
    address    TEXT NOT NULL,
    agent      TEXT,
    session    TEXT,
    audible    INTEGER NOT NULL,
    crashes    INTEGER NOT NULL,
    stopped    INTEGER NOT NULL,
    verdict    TEXT,           -- JSON; null until its handling ends
    outcome    TEXT,           -- null until its parts have fates too
    event      TEXT NOT NULL,  -- JSON
    followup   TEXT,           -- JSON
    steps      TEXT NOT NULL   -- JSON lines
) STRICT;
CREATE UNIQUE INDEX events_by_message ON events (message_id, place, key);
CREATE INDEX events_open ON events (id) WHERE verdict IS NULL;
CREATE INDEX events_audible ON events (address, id) WHERE audible = 1;

CREATE TABLE chats (
    account    TEXT NOT NULL,
    chat       TEXT NOT NULL,
    message_id TEXT NOT NULL,
    at         INTEGER NOT NULL,  -- milliseconds, by the platform's clock
    PRIMARY KEY (account, chat)
) STRICT, WITHOUT ROWID;

CREATE TABLE parts (
    request    INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    place      TEXT NOT NULL,
    address    TEXT NOT NULL,
    number     INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    lasting    INTEGER NOT NULL,
    open       INTEGER NOT NULL,
    message_id TEXT,
    since      INTEGER NOT NULL,  -- milliseconds
    fate       TEXT NOT NULL,     -- JSON
    draft      TEXT NOT NULL,     -- JSON
    node       TEXT,
    PRIMARY KEY (request, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX parts_open ON parts (id) WHERE open = 1;
CREATE INDEX parts_by_message ON parts (message_id, place) WHERE message_id IS NOT NULL;

CREATE TABLE sessions (
    key   TEXT PRIMARY KEY,
    start INTEGER NOT NULL,
    heard INTEGER NOT NULL,
    noted INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE log (
    session  TEXT NOT NULL,
    position INTEGER NOT NULL,
    request  INTEGER NOT NULL,
    entry    TEXT NOT NULL,  -- JSON
    PRIMARY KEY (session, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE questions (
    id      INTEGER PRIMARY KEY,
    request INTEGER NOT NULL,
    address TEXT NOT NULL,
    closed  INTEGER NOT NULL,  -- milliseconds; the greatest integer while it is open
    version INTEGER NOT NULL,
    body    TEXT NOT NULL      -- JSON
) STRICT;
CREATE INDEX questions_by_chat ON questions (address, closed);

CREATE TABLE timers (
    key  TEXT PRIMARY KEY,
    due  INTEGER NOT NULL,  -- milliseconds
    data TEXT NOT NULL      -- JSON
) STRICT;
CREATE INDEX timers_by_due ON timers (due);

CREATE TABLE documents (
    key     TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    value   TEXT NOT NULL  -- JSON
) STRICT;

CREATE TABLE counters (
    day   TEXT NOT NULL,  -- YYYY-MM-DD, in its owner's time zone
    key   TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (day, key)
) STRICT, WITHOUT ROWID;

-- Every turn writes here, so there is no index: searches use one in memory.
CREATE TABLE memories (
    scope        TEXT NOT NULL,
    number       INTEGER NOT NULL,
    id           TEXT NOT NULL,
    conversation TEXT,
    speaker      TEXT,
    time         TEXT,  -- RFC 3339
    text         TEXT NOT NULL,
    PRIMARY KEY (scope, number)
) STRICT, WITHOUT ROWID;

-- Only scopes that have lost memories have a row.
CREATE TABLE memory_erasures (
    scope    TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    last     INTEGER NOT NULL  -- the greatest number used until then, so that none is used again
) STRICT, WITHOUT ROWID;

-- All vectors of one scope are by one model.
CREATE TABLE memory_vectors (
    scope  TEXT NOT NULL,
    model  TEXT NOT NULL,
    number INTEGER NOT NULL,
    vector BLOB NOT NULL,  -- a signed byte for each dimension
    UNIQUE (scope, model, number)
) STRICT;
