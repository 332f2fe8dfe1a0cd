//! Converts PostgreSQL's errors.

use std::error::Error as _;

use tokio_postgres::{
    Error,
    error::{DbError, SqlState},
};

use crate::{
    StoreError,
    sql::{damage::Damage, db::Result},
};

/// The tables that refer to a row of `nodes`, each with the name that PostgreSQL gives that foreign key.
const NODE_REFERENCES: [(&str, &str); 2] =
    [("leases", "leases_node_fkey"), ("receipts", "receipts_node_fkey")];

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
