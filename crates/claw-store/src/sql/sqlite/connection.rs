//! Runs the shared queries on SQLite.

use std::sync::Arc;

use rusqlite::{CachedStatement, ErrorCode, types::ValueRef};

use super::space;
use crate::{
    StoreError,
    sql::{
        damage::Damage,
        db::{Access, AsValue, Db, Result, Row, Value, Visit, unreadable},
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
