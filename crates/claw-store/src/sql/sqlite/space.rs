//! Makes the file smaller after records have been deleted.

use rusqlite::{Connection, Result};

/// The value of `auto_vacuum` under which free pages can be given back a few at a time.
const INCREMENTAL: i64 = 2;
/// A file without that setting is rebuilt once at least this many pages, and a quarter of it, are free.
const MIN_FREE_PAGES: i64 = 256;

/// Makes a new file one that can shrink. It must be called before anything is written to it.
pub(super) fn allow_shrinking(db: &Connection) -> Result<()> {
    if pragma(db, "page_count")? == 0 {
        db.pragma_update(None, "auto_vacuum", INCREMENTAL)?;
    }
    Ok(())
}

pub(super) fn release(db: &Connection, is_last: bool) -> Result<()> {
    let free = pragma(db, "freelist_count")?;
    if free == 0 {
        return Ok(());
    }
    if pragma(db, "auto_vacuum")? == INCREMENTAL {
        // It frees one page for each row that is read.
        db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    } else if is_last && free >= MIN_FREE_PAGES.max(pragma(db, "page_count")? / 4) {
        rebuild(db)?;
    }
    if is_last {
        // The file is cut short only when the write-ahead log is moved into it.
        db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
    }
    Ok(())
}

/// Writes a file of format 1 anew, as one that can shrink. That happens once, and other work waits meanwhile.
fn rebuild(db: &Connection) -> Result<()> {
    tracing::info!("rebuilding the store once, so that it can give disk space back");
    // The working copy is as large as the store, so it must not be in memory.
    let rebuilt =
        db.execute_batch("PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
    db.execute_batch("PRAGMA temp_store = MEMORY")?;
    rebuilt
}

fn pragma(db: &Connection, name: &str) -> Result<i64> {
    db.pragma_query_value(None, name, |row| row.get(0))
}
