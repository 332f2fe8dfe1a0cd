-- The trigger that the table `memory_index` describes.
CREATE FUNCTION erase_index() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM memory_index WHERE scope = old.scope AND block = (old.number - 1) / 4096;
    RETURN NULL;
END $$;
CREATE TRIGGER erase_index AFTER DELETE ON memories FOR EACH ROW EXECUTE FUNCTION erase_index();

-- It does what it did in format 1. Unlike a function in plain SQL, this is not planned anew at every call.
CREATE OR REPLACE FUNCTION acquire(holder BIGINT, wanted TEXT[], most BIGINT) RETURNS SETOF TEXT
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(current_schema()), 1);
    RETURN QUERY INSERT INTO leases
    SELECT want.key, holder FROM unnest(wanted) WITH ORDINALITY AS want (key, place)
    WHERE NOT EXISTS (SELECT FROM leases WHERE leases.key = want.key) ORDER BY place LIMIT most
    ON CONFLICT DO NOTHING RETURNING key;
END $$;
