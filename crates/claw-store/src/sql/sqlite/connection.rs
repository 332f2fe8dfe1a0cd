//! Runs the shared queries on SQLite.

use std::{
    fmt::Display,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use rusqlite::{CachedStatement, ErrorCode, types::ValueRef};

use super::space;
use crate::{
    Id, StoreError,
    sql::{
        damage::Damage,
        db::{Access, AsValue, Db, Result, Row, Value, Visit, require_row, unreadable, values},
        lock,
        reader::{Reader, VisitRow},
    },
};

/// A connection that records the corruption that its statements meet.
pub(super) struct Connection {
    inner: rusqlite::Connection,
    damage: Arc<Damage>,
}

impl Connection {
    pub(super) fn new(inner: rusqlite::Connection, damage: Arc<Damage>) -> Self {
        Self { inner, damage }
    }

    pub(super) fn is_in_transaction(&self) -> bool {
        !self.inner.is_autocommit()
    }

    fn prepare(&self, sql: &str, values: &[&dyn AsValue]) -> rusqlite::Result<CachedStatement<'_>> {
        let mut statement = self.inner.prepare_cached(sql)?;
        for (value, number) in values.iter().zip(1_usize..) {
            match value.as_value() {
                Value::Integer(integer) => statement.raw_bind_parameter(number, integer),
                Value::Text(text) => statement.raw_bind_parameter(number, text.as_deref()),
                Value::Bytes(bytes) => statement.raw_bind_parameter(number, &*bytes),
            }?;
        }
        Ok(statement)
    }

    /// Converts an error of SQLite's, and records it if it means corruption.
    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        if let Err(error) = &result
            && let Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) =
                error.sqlite_error_code()
        {
            self.damage.record(error);
        }
        Ok(result?)
    }
}

impl Db for Connection {
    fn run(&self, sql: &str, values: &[&dyn AsValue]) -> Result<usize> {
        let mut statement = self.checked(self.prepare(sql, values))?;
        self.checked(statement.raw_execute())
    }

    fn each(&self, sql: &str, values: &[&dyn AsValue], visit: Visit<'_>) -> Result<()> {
        let mut statement = self.checked(self.prepare(sql, values))?;
        let mut rows = statement.raw_query();
        while let Some(row) = self.checked(rows.next())? {
            self.damage.visit_row(row, visit)?;
        }
        Ok(())
    }

    fn write(&self, sql: &'static str, values: &[&dyn AsValue]) -> Result<()> {
        self.run(sql, values).map(drop)
    }

    fn require(&self, sql: &'static str, values: &[&dyn AsValue], row: &dyn Display) -> Result<()> {
        let mut statement = self.checked(self.prepare(sql, values))?;
        let rows = match statement.column_count() {
            0 => statement.raw_execute(),
            _ => statement.raw_query().next().map(|row| row.iter().count()),
        };
        require_row(self.checked(rows)?, row)
    }

    fn each_for(
        &self,
        sql: &'static str,
        ids: &[Id],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Result<()>,
    ) -> Result<()> {
        for (index, id) in ids.iter().enumerate() {
            self.each(sql, values![id], &mut |row| visit(index, row))?;
        }
        Ok(())
    }

    fn begin(&self, access: Access<'_>) -> Result<()> {
        let sql = if matches!(access, Access::Snapshot) { "BEGIN" } else { "BEGIN IMMEDIATE" };
        self.run(sql, &[]).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.run("COMMIT", &[]).map(drop)
    }

    fn count_columns_sql(&self) -> &'static str {
        "SELECT count(*) FROM pragma_table_info(?)"
    }

    fn release_space(&self, is_last: bool) -> Result<()> {
        self.checked(space::release(&self.inner, is_last))
    }
}

/// This blocks, and so has always finished when it is first polled. The mutex only makes the connection `Sync`.
#[async_trait]
impl Reader for Mutex<&mut Connection> {
    async fn each(&self, sql: &str, values: &[&dyn AsValue], visit: VisitRow<'_>) -> Result<()> {
        lock(self).each(sql, values, visit)
    }
}

impl Row for rusqlite::Row<'_> {
    fn get(&self, column: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(column)? {
            ValueRef::Null => Value::Integer(None),
            ValueRef::Integer(number) => Value::Integer(Some(number)),
            ValueRef::Text(text) => {
                Value::Text(Some(str::from_utf8(text).map_err(unreadable)?.into()))
            }
            ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
            ValueRef::Real(_) => return Err(unreadable("a fraction")),
        })
    }

    fn columns(&self) -> usize {
        self.as_ref().column_count()
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Self::Conflict(error.to_string()),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::TooBig)
            | None => Self::Unreadable(error.to_string()),
            Some(_) => Self::Unavailable(error.to_string()),
        }
    }
}
