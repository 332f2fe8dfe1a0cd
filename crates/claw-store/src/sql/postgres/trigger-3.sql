CREATE FUNCTION erase_index() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM memory_index WHERE scope = old.scope AND block = (old.number - 1) / 4096;
    RETURN NULL;
END $$;
CREATE TRIGGER erase_index AFTER DELETE ON memories FOR EACH ROW EXECUTE FUNCTION erase_index();
