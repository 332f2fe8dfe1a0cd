-- Format 2 adds jobs that wait for a model, and the texts of stored requests.

-- A row outlasts its wait, so that later jobs of its session let the resumed one go first. Pruning removes it.
CREATE TABLE waits (
    request INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    address TEXT NOT NULL,
    cause   TEXT NOT NULL,
    since   INTEGER NOT NULL,  -- milliseconds
    resumed INTEGER NOT NULL
) STRICT;
CREATE INDEX waits_by_cause ON waits (cause, request) WHERE resumed = 0;
CREATE INDEX waits_by_chat ON waits (address, resumed, request);

CREATE TABLE texts (
    key     INTEGER PRIMARY KEY,
    chat    TEXT,              -- an address without its thread
    request INTEGER NOT NULL,
    used    INTEGER NOT NULL,  -- days since 1970
    text    TEXT NOT NULL      -- JSON
) STRICT;
CREATE INDEX texts_by_chat ON texts (chat) WHERE chat IS NOT NULL;
