CREATE TRIGGER erase_index AFTER DELETE ON memories BEGIN
    DELETE FROM memory_index WHERE scope = old.scope AND block = (old.number - 1) / 4096;
END;
