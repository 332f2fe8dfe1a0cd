//! Brings a database to the current format.

use rusqlite::{Connection, TransactionBehavior};

use crate::StoreError;

/// The script at index `n` turns format `n` into format `n + 1`. A released script never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql")];

pub(super) fn migrate(db: &mut Connection) -> Result<(), StoreError> {
    if pending(db)?.is_empty() {
        return Ok(());
    }
    // Asked again under the write lock, since another process may be migrating too.
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for script in pending(&transaction)? {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

fn pending(db: &Connection) -> Result<&'static [&'static str], StoreError> {
    let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    MIGRATIONS
        .get(found as usize..)
        .ok_or(StoreError::TooNew { found, supported: MIGRATIONS.len() as u32 })
}
