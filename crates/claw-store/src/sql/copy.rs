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

/// How many rows may be on their way.
const IN_FLIGHT: usize = 256;

enum Piece {
    Row(&'static str, Vec<Value<'static>>),
    /// All rows of this table have been sent.
    End(&'static str, Sum),
}

/// How many rows a table has, and a checksum of them that does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Sum(u64, u64);

impl SqlStore {
    /// Copies the store, as it is at one moment, into the empty `target`, and returns each table's number of rows.
    ///
    /// Every table is read back and compared before the copy commits, so `target` gets all of it or nothing.
    pub async fn copy_to(&self, target: &Self) -> Result<Vec<(&'static str, u64)>, StoreError> {
        let (sender, pieces) = mpsc::channel(IN_FLIGHT);
        let reading = self.call(move |db| db.transaction(Access::Snapshot, || read(db, &sender)));
        let writing =
            target.call(|db| db.transaction(Access::Write(&["copy"]), || write(db, pieces)));
        match futures::future::join(reading, writing).await {
            // A reader whose writer has failed only says so.
            (Err(error), Err(_)) if error != cut_off() => Err(error),
            (_, written) => written,
        }
    }
}

fn read(db: &dyn Db, pieces: &mpsc::Sender<Piece>) -> Result<()> {
    let send = |piece| pieces.blocking_send(piece).map_err(|_| cut_off());
    for table in tables() {
        check_columns(db, table)?;
        let sum = scan(db, table, |row| send(Piece::Row(table, row)))?;
        send(Piece::End(table, sum))?;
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

fn write(db: &dyn Db, mut pieces: mpsc::Receiver<Piece>) -> Result<Vec<(&'static str, u64)>> {
    for table in tables() {
        if db.one(&format!("SELECT 1 FROM {table} LIMIT 1"), &[], |_| Ok(()))?.is_some() {
            return Err(StoreError::Misconfigured("the target is not empty".into()));
        }
    }
    let names: HashMap<_, _> = tables().map(|table| (table, columns(table).join(", "))).collect();
    let mut counts = Vec::new();
    while counts.len() < tables().count() {
        match pieces.blocking_recv().ok_or_else(cut_off)? {
            Piece::Row(table, row) => {
                // A null goes in the statement, since one from SQLite has no type.
                let marks: Vec<_> =
                    row.iter().map(|it| if is_null(it) { "NULL" } else { "?" }).collect();
                let values: Vec<_> =
                    row.iter().filter(|it| !is_null(it)).map(|it| it as &dyn AsValue).collect();
                let sql =
                    format!("INSERT INTO {table} ({}) VALUES ({})", names[table], marks.join(", "));
                db.run(&sql, &values)?;
            }
            Piece::End(table, sum) if scan(db, table, |_| Ok(()))? == sum => {
                counts.push((table, sum.0))
            }
            Piece::End(table, _) => {
                return Err(StoreError::Unreadable(format!(
                    "the copy of `{table}` differs from it"
                )));
            }
        }
    }
    Ok(counts)
}

fn scan(
    db: &dyn Db,
    table: &str,
    mut take: impl FnMut(Vec<Value<'static>>) -> Result<()>,
) -> Result<Sum> {
    let mut sum = Sum::default();
    let sql = format!("SELECT {} FROM {table}", columns(table).join(", "));
    db.each(&sql, &[], &mut |row| {
        let (row, hash) = owned(row)?;
        sum = Sum(sum.0 + 1, sum.1.wrapping_add(hash));
        take(row)
    })?;
    Ok(sum)
}

fn owned(row: &dyn Row) -> Result<(Vec<Value<'static>>, u64)> {
    let (mut values, mut hasher) = (Vec::new(), DefaultHasher::new());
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
