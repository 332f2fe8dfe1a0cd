-- Format 3 stores the recall index.

-- Block N is made of the memories numbered from 4096 * N + 1 to 4096 * (N + 1), and can always be made again. A trigger
-- deletes it with any one of them, which also holds when a node of an older release erases a chat.
CREATE TABLE memory_index (
    scope    TEXT NOT NULL,
    block    INTEGER NOT NULL,
    memories INTEGER NOT NULL,  -- how many it was made of
    bytes    BLOB NOT NULL,
    UNIQUE (scope, block)
) STRICT;
