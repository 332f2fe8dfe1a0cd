//! Brings a file to the current format, after keeping a copy of it as it was.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process,
};

use rusqlite::{Connection, TransactionBehavior};

use crate::{
    StoreError,
    sql::{
        db::Result,
        migrate::{FORMAT, pending},
    },
};

/// The scripts that only SQLite runs. Each follows the shared migration with the same number.
const OWN_SCRIPTS: [&str; FORMAT as usize] = ["", "", include_str!("trigger-3.sql")];

/// Runs the scripts that `db` still needs. `path` is its file, if it has one.
pub(super) fn migrate(db: &mut Connection, path: Option<&Path>) -> Result<()> {
    let found = format_of(db)?;
    if pending(found)?.is_empty() {
        return Ok(());
    }
    // The format is read again under the write lock, since another process may be migrating too.
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = format_of(&transaction)?;
    let scripts = pending(found)?;
    if let Some(path) = path.filter(|_| found > 0 && !scripts.is_empty()) {
        keep_copy(path, found)?;
    }
    for (script, own) in scripts.iter().zip(OWN_SCRIPTS.iter().skip(found as usize)) {
        transaction.execute_batch(script)?;
        transaction.execute_batch(own)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}

fn format_of(db: &Connection) -> Result<u32> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Writes the store at `path` to `PATH.format-N`. The caller holds the write lock, so nothing changes meanwhile.
fn keep_copy(path: &Path, format: u32) -> Result<()> {
    let copy = with_suffix(path, &format!(".format-{format}"));
    let unfinished = with_suffix(&copy, &format!(".{}", process::id()));
    let written = write_copy(path, &unfinished).and_then(|()| fs::rename(&unfinished, &copy));
    written.map_err(|error| {
        // What is left of it must not be taken for a copy.
        _ = fs::remove_file(&unfinished);
        StoreError::Unavailable(format!(
            "it is not migrated, because {} cannot be written: {error}",
            copy.display()
        ))
    })?;
    tracing::info!(copy = %copy.display(), "migrating the store to format {FORMAT}; a copy of it as it was is kept");
    Ok(())
}

fn write_copy(path: &Path, target: &Path) -> io::Result<()> {
    let file = File::create(target)?;
    file.set_permissions(fs::metadata(path)?.permissions())?;
    let name = target.to_str().ok_or_else(|| io::Error::other("its path is not UTF-8"))?;
    // This cannot run inside a transaction, so it gets a connection of its own.
    Connection::open(path)
        .and_then(|db| db.execute("VACUUM INTO ?", [name]))
        .map_err(io::Error::other)?;
    file.sync_all()
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
