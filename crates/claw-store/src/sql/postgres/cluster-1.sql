-- What the nodes of a deployment share while they run. None of it is stored state, so none of it is copied.

CREATE TABLE nodes (
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,  -- never used twice, so it fences
    slot   BIGINT NOT NULL UNIQUE,
    name   TEXT NOT NULL,
    until  TIMESTAMPTZ NOT NULL,  -- from then on it may be evicted
    status TEXT NOT NULL          -- JSON
);

CREATE TABLE leases (
    key  TEXT COLLATE "C" PRIMARY KEY,
    node BIGINT NOT NULL REFERENCES nodes ON DELETE CASCADE
);

-- Each commit of a node adds a row. The reference refuses an evicted node's, and the row tells one that lost its
-- connection whether its commit went through.
CREATE TABLE receipts (
    node   BIGINT NOT NULL REFERENCES nodes ON DELETE CASCADE,
    number BIGINT NOT NULL,
    PRIMARY KEY (node, number)
);

-- One statement for its caller, so that a frozen one holds no lock. The lock makes the second node to ask see what the first took.
CREATE FUNCTION acquire(holder BIGINT, wanted TEXT[], most BIGINT) RETURNS SETOF TEXT LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext(current_schema()), 1);
    INSERT INTO leases
    SELECT want.key, holder FROM unnest(wanted) WITH ORDINALITY AS want (key, place)
    WHERE NOT EXISTS (SELECT FROM leases WHERE leases.key = want.key) ORDER BY place LIMIT most
    ON CONFLICT DO NOTHING RETURNING key;
$$;

-- SQLite's name for it, which the shared queries use.
CREATE FUNCTION instr(TEXT, TEXT) RETURNS INTEGER LANGUAGE sql IMMUTABLE AS 'SELECT strpos($1, $2)';
