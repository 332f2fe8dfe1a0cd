//! Runs the shared queries on PostgreSQL.

use std::{
    borrow::Cow, cell::Cell, collections::BTreeSet, error::Error as _, pin::pin, sync::Arc,
    time::Duration,
};

use deadpool_postgres::Object;
use futures::TryStreamExt as _;
use tokio::{runtime::Handle, time::timeout};
use tokio_postgres::{
    Error, RowStream,
    error::{DbError, SqlState},
    types::{ToSql, Type},
};

use crate::{
    StoreError,
    sql::{
        damage::Damage,
        db::{Access, AsValue, Db, Result, Row, Value, Visit, unreadable},
    },
};

/// How long the database may take to answer, after which the connection is given up.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a write waits for a lock.
///
/// This is less than a transaction may idle. Otherwise, if several connections of a frozen node waited for one lock,
/// each would get it in turn and hold it for the whole idle time.
const LOCK_TIMEOUT: &str = "3s";

/// The tables that refer to a row of `nodes`, each with the name that PostgreSQL gives that foreign key.
const NODE_REFERENCES: [(&str, &str); 2] =
    [("leases", "leases_node_fkey"), ("receipts", "receipts_node_fkey")];

/// A connection of the pool, on a blocking thread.
pub(super) struct Connection {
    /// This is `None` only while the connection is being dropped.
    client: Option<Object>,
    runtime: Handle,
    damage: Arc<Damage>,
    in_transaction: Cell<bool>,
    is_broken: Cell<bool>,
}

impl Connection {
    pub(super) fn new(client: Object, runtime: Handle, damage: Arc<Damage>) -> Self {
        Self {
            client: Some(client),
            runtime,
            damage,
            in_transaction: false.into(),
            is_broken: false.into(),
        }
    }

    /// Blocks until `call` ends. After a timeout the connection counts as lost.
    pub(super) fn wait<T>(&self, call: impl AsyncFnOnce(&Object) -> Result<T, Error>) -> Result<T> {
        let client = self.client.as_ref().filter(|_| !self.is_broken.get());
        let client =
            client.ok_or_else(|| StoreError::Unavailable("the connection is lost".into()))?;
        let answer = self.runtime.block_on(async { timeout(ANSWER_TIMEOUT, call(client)).await });
        self.is_broken.set(answer.is_err());
        checked(answer.map_err(|_| timed_out())?, &self.damage)
    }

    /// Takes more locks for the transaction. All writers must take theirs in the same stages.
    pub(super) fn lock<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        self.wait(async |client| client.batch_execute(&lock_statement(names)).await)
    }

    fn start(&self, sql: &str, values: &[&dyn AsValue]) -> Result<RowStream> {
        let values: Vec<_> = values.iter().map(|value| value.as_value()).collect();
        let typed = values.iter().map(|value| -> (Type, Box<dyn ToSql + Sync>) {
            match value {
                Value::Integer(number) => (Type::INT8, Box::new(number)),
                Value::Text(text) => (Type::TEXT, Box::new(text.as_deref().map(escape))),
                Value::Bytes(bytes) => (Type::BYTEA, Box::new(&**bytes)),
            }
        });
        let (types, values): (Vec<_>, Vec<_>) = typed.unzip();
        self.wait(async |client| {
            let statement = client.prepare_typed_cached(&to_postgres_dialect(sql), &types).await?;
            client.query_raw(&statement, values.iter().map(|value| &**value as &dyn ToSql)).await
        })
    }

    fn finish(&self, rows: RowStream, visit: Visit<'_>) -> Result<usize> {
        let mut rows = pin!(rows);
        while let Some(row) = self.wait(async |_| rows.try_next().await)? {
            self.damage.visit_row(&row, visit)?;
        }
        Ok(rows.rows_affected().unwrap_or(0) as usize)
    }
}

impl Db for Connection {
    fn run(&self, sql: &str, values: &[&dyn AsValue]) -> Result<usize> {
        self.finish(self.start(sql, values)?, &mut |_| Ok(()))
    }

    fn each(&self, sql: &str, values: &[&dyn AsValue], visit: Visit<'_>) -> Result<()> {
        self.finish(self.start(sql, values)?, visit).map(drop)
    }

    fn begin(&self, access: Access<'_>) -> Result<()> {
        let sql = match access {
            // A copy may idle while it waits for its target. That is harmless, since a reader locks no row.
            Access::Snapshot => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0".into(),
            Access::Write(names) => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; {}",
                lock_statement(names.iter().copied())
            ),
        };
        self.in_transaction.set(true);
        self.wait(async |client| client.batch_execute(&sql).await)
    }

    fn commit(&self) -> Result<()> {
        self.wait(async |client| client.batch_execute("COMMIT").await)?;
        self.in_transaction.set(false);
        Ok(())
    }

    fn count_columns_sql(&self) -> &'static str {
        "SELECT count(*) FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped"
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_clean = !self.in_transaction.get()
            || !std::thread::panicking()
                && self.wait(async |client| client.batch_execute("ROLLBACK").await).is_ok();
        if let Some(client) = self.client.take().filter(|_| !is_clean || self.is_broken.get()) {
            drop(Object::take(client));
        }
    }
}

impl Row for tokio_postgres::Row {
    fn get(&self, column: usize) -> Result<Value<'_>> {
        let value = match self.columns().get(column).map(|column| column.type_()) {
            Some(&Type::INT8) => self.try_get(column).map(Value::Integer),
            Some(&Type::BYTEA) => {
                self.try_get(column).map(|bytes: &[u8]| Value::Bytes(bytes.into()))
            }
            _ => self.try_get(column).map(|text: Option<&str>| Value::Text(text.map(unescape))),
        };
        value.map_err(unreadable)
    }

    fn columns(&self) -> usize {
        self.len()
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        let why = describe(&error);
        match error.code() {
            _ if error.as_db_error().is_some_and(is_eviction) => Self::Evicted,
            Some(&SqlState::UNIQUE_VIOLATION) => Self::Conflict(why),
            // These classes are wrong data, broken constraints, values too large for an index, and internal errors.
            Some(code)
                if ["22", "23", "54", "XX"].iter().any(|class| code.code().starts_with(class)) =>
            {
                Self::Unreadable(why)
            }
            _ => Self::Unavailable(why),
        }
    }
}

/// Converts an error of PostgreSQL's, and records it in `damage` if it means corruption.
pub(super) fn checked<T>(result: Result<T, Error>, damage: &Damage) -> Result<T> {
    if let Err(error) = &result
        && let Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) = error.code()
    {
        damage.record(describe(error));
    }
    Ok(result?)
}

/// Returns whether a write was refused because its node's row is gone. An operator may add other foreign keys.
fn is_eviction(error: &DbError) -> bool {
    let reference = error.table().zip(error.constraint());
    *error.code() == SqlState::FOREIGN_KEY_VIOLATION
        && reference.is_some_and(|reference| NODE_REFERENCES.contains(&reference))
}

/// Describes `error`. A server's details are left out, since they quote the row.
pub(super) fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub(super) fn timed_out() -> StoreError {
    StoreError::Unavailable("the database does not answer".into())
}

/// Turns each `?` into a numbered `$N`, and drops the one index hint that only SQLite knows.
fn to_postgres_dialect(sql: &str) -> String {
    let sql = sql.replace(" INDEXED BY parts_open", "");
    let mut pieces = sql.split('?');
    let mut converted = pieces.next().unwrap_or_default().to_owned();
    for (rest, number) in pieces.zip(1..) {
        converted.push('$');
        if !rest.starts_with(|c: char| c.is_ascii_digit()) {
            converted += &number.to_string();
        }
        converted += rest;
    }
    converted
}

/// Escapes U+0000, which PostgreSQL's text cannot hold, in a way that keeps the order of keys.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    match text.bytes().any(|byte| byte < 2) {
        true => text.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0").into(),
        false => text.into(),
    }
}

pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    match text.contains('\u{1}') {
        true => text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}").into(),
        false => text.into(),
    }
}

/// Returns SQL that takes the advisory locks for `names`, always in the same order.
fn lock_statement<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let keys: BTreeSet<_> = names.map(lock_key).collect();
    let keys = Vec::from_iter(keys);
    format!("SELECT count(pg_advisory_xact_lock(key)) FROM unnest(ARRAY{keys:?}::bigint[]) AS key")
}

/// Hashes a lock's name with FNV-1a, since nodes of different releases must get the same key.
fn lock_key(name: &str) -> i64 {
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    (hash >> 1).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_keeps_its_order() {
        let alphabet = ["", "\0", "\u{1}", "\u{2}", "0", "1"];
        let mut texts: Vec<_> = alphabet
            .iter()
            .flat_map(|a| alphabet.iter().flat_map(move |b| alphabet.map(|c| [*a, *b, c].concat())))
            .collect();
        texts.sort();
        assert!(texts.iter().map(|text| escape(text)).is_sorted());
        assert!(
            texts
                .iter()
                .all(|text| !escape(text).contains('\0') && unescape(&escape(text)) == *text)
        );
    }
}
