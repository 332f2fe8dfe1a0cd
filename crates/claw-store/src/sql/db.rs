//! What the two databases have in common, so that each query is written once.
//!
//! Queries use only the SQL that both understand, with `?` or `?N` for values. Only integers, text and bytes are
//! stored.

use std::{borrow::Cow, fmt::Display};

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::{Id, StoreError};

pub(super) type Result<T, E = StoreError> = std::result::Result<T, E>;
pub(super) type Visit<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<()>;

/// Turns a list of expressions into the values that a statement is run with.
macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$(&$value as &dyn $crate::sql::db::AsValue),*] };
}
pub(super) use values;

/// A connection. Its calls block.
pub(super) trait Db {
    /// Runs a statement, and returns how many rows it changed.
    fn run(&self, sql: &str, values: &[&dyn AsValue]) -> Result<usize>;

    /// Runs a query, and hands each of its rows to `visit`.
    fn each(&self, sql: &str, values: &[&dyn AsValue], visit: Visit<'_>) -> Result<()>;

    /// Runs a statement of a transaction, whose result is not needed.
    ///
    /// It may be held back and sent along with those that follow. A later call then returns its error, at the latest
    /// [`commit`](Self::commit).
    fn write(&self, sql: &'static str, values: &[&dyn AsValue]) -> Result<()>;

    /// Like [`write`](Self::write), for a statement that must change or find `row`. If it does not, that is a conflict.
    fn require(&self, sql: &'static str, values: &[&dyn AsValue], row: &dyn Display) -> Result<()>;

    /// Runs a query once for each of `ids`, and hands each row to `visit` with the index of its id.
    fn each_for(
        &self,
        sql: &'static str,
        ids: &[Id],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Result<()>,
    ) -> Result<()>;

    /// Begins a transaction, which the connection's owner rolls back unless it is committed.
    fn begin(&self, access: Access<'_>) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Returns a query that takes the name of a table, and counts its columns.
    fn count_columns_sql(&self) -> &'static str;

    /// Gives free space back to the file system, where the database does not see to that itself. It is called outside a
    /// transaction. `is_last` says that no more is about to be deleted.
    fn release_space(&self, _is_last: bool) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Access<'a> {
    /// Reads the state as it was at one moment.
    Snapshot,
    /// Takes the locks with these names, waiting for any other writer that holds one. SQLite has one lock for all
    /// writers.
    Write(#[cfg_attr(not(feature = "postgres"), expect(dead_code))] &'a [&'a str]),
}

pub(super) trait Row {
    /// Returns one column. A null may come as an integer or as text.
    fn get(&self, column: usize) -> Result<Value<'_>>;

    fn columns(&self) -> usize;
}

/// The value of a column or a parameter. Even a null has a type, since PostgreSQL needs one.
#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Bytes(Cow<'a, [u8]>),
}

pub(super) trait AsValue: Sync {
    fn as_value(&self) -> Value<'_>;
}

impl dyn Db + '_ {
    /// Runs a query, and returns what `read` makes of each row.
    pub(super) fn all<T>(
        &self,
        sql: &str,
        values: &[&dyn AsValue],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, values, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// Runs a query that has at most one row, and returns what `read` makes of it.
    pub(super) fn one<T>(
        &self,
        sql: &str,
        values: &[&dyn AsValue],
        read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, values, read)?.pop())
    }

    /// Runs `work` in a transaction, and commits if it succeeds.
    pub(super) fn transaction<T>(
        &self,
        access: Access<'_>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.begin(access)?;
        let value = work()?;
        self.commit().map(|()| value)
    }
}

impl dyn Row + '_ {
    pub(super) fn integer(&self, column: usize) -> Result<i64> {
        match self.get(column)? {
            Value::Integer(Some(number)) => Ok(number),
            _ => Err(unreadable(format_args!("column {column} is no integer"))),
        }
    }

    pub(super) fn number<T: TryFrom<i64>>(&self, column: usize) -> Result<T> {
        T::try_from(self.integer(column)?).map_err(|_| unreadable("a number is out of range"))
    }

    pub(super) fn flag(&self, column: usize) -> Result<bool> {
        Ok(self.integer(column)? != 0)
    }

    pub(super) fn id(&self, column: usize) -> Result<Id> {
        self.integer(column).map(Id)
    }

    pub(super) fn time(&self, column: usize) -> Result<Timestamp> {
        Timestamp::from_millisecond(self.integer(column)?).map_err(unreadable)
    }

    pub(super) fn optional_text(&self, column: usize) -> Result<Option<Cow<'_, str>>> {
        match self.get(column)? {
            Value::Text(text) => Ok(text),
            Value::Integer(None) => Ok(None),
            _ => Err(unreadable(format_args!("column {column} is no text"))),
        }
    }

    pub(super) fn text(&self, column: usize) -> Result<Cow<'_, str>> {
        self.optional_text(column)?
            .ok_or_else(|| unreadable(format_args!("column {column} is null")))
    }

    pub(super) fn bytes(&self, column: usize) -> Result<Cow<'_, [u8]>> {
        match self.get(column)? {
            Value::Bytes(bytes) => Ok(bytes),
            _ => Err(unreadable(format_args!("column {column} is no bytes"))),
        }
    }

    /// Reads text into a type that wraps a string, such as an id.
    pub(super) fn name<T: for<'a> From<&'a str>>(&self, column: usize) -> Result<T> {
        Ok(T::from(&self.text(column)?))
    }

    pub(super) fn optional_name<T: for<'a> From<&'a str>>(
        &self,
        column: usize,
    ) -> Result<Option<T>> {
        Ok(self.optional_text(column)?.map(|text| T::from(&text)))
    }

    pub(super) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(&self.text(column)?)?)
    }
}

/// Returns a conflict if a statement that had to change or find `row` has met no row.
pub(super) fn require_row(rows: usize, row: impl Display) -> Result<()> {
    if rows == 0 { Err(StoreError::Conflict(format!("{row} does not exist"))) } else { Ok(()) }
}

pub(super) fn unreadable(why: impl ToString) -> StoreError {
    StoreError::Unreadable(why.to_string())
}

macro_rules! integers {
    ($($type:ty: $convert:expr;)*) => {$(
        impl AsValue for $type {
            fn as_value(&self) -> Value<'_> {
                Value::Integer(Some($convert(*self)))
            }
        }
    )*};
}

integers! {
    bool: i64::from;
    u8: i64::from;
    u32: i64::from;
    i64: i64::from;
    u64: |number| i64::try_from(number).unwrap_or(i64::MAX);
    Id: |Id(id)| id;
    Timestamp: Timestamp::as_millisecond;
}

impl AsValue for str {
    fn as_value(&self) -> Value<'_> {
        Value::Text(Some(self.into()))
    }
}

impl AsValue for String {
    fn as_value(&self) -> Value<'_> {
        self.as_str().as_value()
    }
}

impl AsValue for Vec<u8> {
    fn as_value(&self) -> Value<'_> {
        Value::Bytes(self.into())
    }
}

impl<T: AsValue + ?Sized> AsValue for &T {
    fn as_value(&self) -> Value<'_> {
        T::as_value(self)
    }
}

/// Text is the only kind of value that may be null.
impl<T: AsRef<str> + Sync> AsValue for Option<T> {
    fn as_value(&self) -> Value<'_> {
        Value::Text(self.as_ref().map(|text| text.as_ref().into()))
    }
}

impl AsValue for Value<'_> {
    fn as_value(&self) -> Value<'_> {
        self.clone()
    }
}
