//! Copying a whole store, and checking the copy.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash as _, Hasher as _},
};

use tokio::sync::mpsc;

use super::{
    SqlStore,
    db::{Access, AsValue, Db, Result, Row, Value, values},
    migrate::{columns, tables},
};
use crate::StoreError;

/// How many rows may be queued between the reader and the writer.
const MAX_QUEUED_ROWS: usize = 256;

/// What the reader of the source sends to the writer of the target.
enum Item {
    Row(&'static str, Vec<Value<'static>>),
    /// All rows of this table have been sent.
    End(&'static str, Checksum),
}

/// How many rows a table has, and a checksum of them that does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Checksum {
    rows: u64,
    hash: u64,
}

impl SqlStore {
    /// Copies the store, as it is at one moment, into the empty `target`, and returns each table's number of rows.
    ///
    /// Every table is read back and compared before the copy commits, so `target` gets all of it or nothing. A SQLite file
    /// is then whole without its write-ahead log, and can be moved.
    ///
    /// # Errors
    ///
    /// Fails if `target` is not empty, if either store fails, or if what is read back differs.
    pub async fn copy_to(&self, target: &Self) -> Result<Vec<(&'static str, u64)>, StoreError> {
        let (sender, items) = mpsc::channel(MAX_QUEUED_ROWS);
        let reading = self.call(move |db| db.transaction(Access::Snapshot, || read(db, &sender)));
        let writing =
            target.call(|db| db.transaction(Access::Write(&["copy"]), || write(db, items)));
        let tables = match futures::future::join(reading, writing).await {
            // If the writer failed first, the reader only reports that it was cut off, so the writer's error is returned.
            (Err(error), Err(_)) if error != cut_off() => Err(error),
            (_, written) => written,
        }?;
        target.checkpoint().await?;
        Ok(tables)
    }
}

fn read(db: &dyn Db, items: &mpsc::Sender<Item>) -> Result<()> {
    let send = |item| items.blocking_send(item).map_err(|_| cut_off());
    for table in tables() {
        check_columns(db, table)?;
        let checksum = scan(db, table, |row| send(Item::Row(table, row)))?;
        send(Item::End(table, checksum))?;
    }
    Ok(())
}

/// Refuses a table with a column that the copy would lose.
fn check_columns(db: &dyn Db, table: &str) -> Result<()> {
    let found = db.one(db.count_columns_sql(), values![table], |row| row.number::<usize>(0))?;
    if found.is_some_and(|found| found > columns(table).len()) {
        return Err(StoreError::Misconfigured(format!(
            "`{table}` has a column that this release does not know; copy the store with the release that added it"
        )));
    }
    Ok(())
}

fn write(db: &dyn Db, mut items: mpsc::Receiver<Item>) -> Result<Vec<(&'static str, u64)>> {
    for table in tables() {
        if db.one(&format!("SELECT 1 FROM {table} LIMIT 1"), &[], |_| Ok(()))?.is_some() {
            return Err(StoreError::Misconfigured("the target is not empty".into()));
        }
    }
    let names: HashMap<_, _> = tables().map(|table| (table, columns(table).join(", "))).collect();
    let mut counts = Vec::new();
    while counts.len() < tables().count() {
        match items.blocking_recv().ok_or_else(cut_off)? {
            Item::Row(table, row) => {
                // A null is written into the statement, because a null read from SQLite has no type to bind it with.
                let placeholders: Vec<_> =
                    row.iter().map(|value| if is_null(value) { "NULL" } else { "?" }).collect();
                let bound = row.iter().filter(|value| !is_null(value));
                let values: Vec<_> = bound.map(|value| value as &dyn AsValue).collect();
                let sql = format!(
                    "INSERT INTO {table} ({}) VALUES ({})",
                    names[table],
                    placeholders.join(", ")
                );
                db.run(&sql, &values)?;
            }
            Item::End(table, checksum) if scan(db, table, |_| Ok(()))? == checksum => {
                counts.push((table, checksum.rows));
            }
            Item::End(table, _) => {
                return Err(StoreError::Unreadable(format!(
                    "the copy of `{table}` differs from it"
                )));
            }
        }
    }
    Ok(counts)
}

/// Passes every row of `table` to `take`, and returns the table's checksum.
fn scan(
    db: &dyn Db,
    table: &str,
    mut take: impl FnMut(Vec<Value<'static>>) -> Result<()>,
) -> Result<Checksum> {
    let mut checksum = Checksum::default();
    let sql = format!("SELECT {} FROM {table}", columns(table).join(", "));
    db.each(&sql, &[], &mut |row| {
        let (row, hash) = copy_row(row)?;
        checksum.rows += 1;
        checksum.hash = checksum.hash.wrapping_add(hash);
        take(row)
    })?;
    Ok(checksum)
}

/// Returns a copy of the row's values, and their hash.
fn copy_row(row: &dyn Row) -> Result<(Vec<Value<'static>>, u64)> {
    let mut values = Vec::new();
    let mut hasher = DefaultHasher::new();
    for column in 0..row.columns() {
        values.push(match row.get(column)? {
            Value::Integer(number) => {
                number.hash(&mut hasher);
                Value::Integer(number)
            }
            Value::Text(text) => {
                text.hash(&mut hasher);
                Value::Text(text.map(|text| text.into_owned().into()))
            }
            Value::Bytes(bytes) => {
                bytes.hash(&mut hasher);
                Value::Bytes(bytes.into_owned().into())
            }
        });
    }
    Ok((values, hasher.finish()))
}

fn is_null(value: &Value<'_>) -> bool {
    matches!(value, Value::Integer(None) | Value::Text(None))
}

fn cut_off() -> StoreError {
    StoreError::Unavailable("the copy was cut off".into())
}
