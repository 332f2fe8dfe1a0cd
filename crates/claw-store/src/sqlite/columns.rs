//! How values are written into columns, and read back.

use claw_protocol::{AccountId, ChatId, Event};
use jiff::Timestamp;
use rusqlite::{
    ErrorCode, Row,
    types::{FromSql, FromSqlResult, ValueRef},
};
use serde::de::DeserializeOwned;

use crate::{Id, StoreError};

/// The `key` of every message starts with this. A followup has its own id there, which never does.
pub(super) const MESSAGE: &str = "m";

pub(super) fn place(account: &AccountId, chat: &ChatId) -> String {
    format!("{account}:{chat}")
}

/// With the message id and the place, this is what a redelivery repeats.
pub(super) fn key(event: &Event) -> String {
    let payload = if event.message().is_some() { MESSAGE } else { "o" };
    let chat = if event.address.chat.is_private() { "p" } else { "g" };
    [payload, chat, &event.key].concat()
}

pub(super) fn text<'a>(row: &'a Row<'_>, index: usize) -> Result<&'a str, StoreError> {
    optional_text(row, index)?
        .ok_or_else(|| StoreError::Unreadable(format!("column {index} is null")))
}

pub(super) fn optional_text<'a>(
    row: &'a Row<'_>,
    index: usize,
) -> Result<Option<&'a str>, StoreError> {
    row.get_ref(index)?.as_str_or_null().map_err(|error| StoreError::Unreadable(error.to_string()))
}

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, index: usize) -> Result<T, StoreError> {
    Ok(serde_json::from_str(text(row, index)?)?)
}

pub(super) fn optional_json<T: DeserializeOwned>(
    row: &Row<'_>,
    index: usize,
) -> Result<Option<T>, StoreError> {
    Ok(optional_text(row, index)?.map(serde_json::from_str).transpose()?)
}

pub(super) fn time(row: &Row<'_>, index: usize) -> Result<Timestamp, StoreError> {
    Timestamp::from_millisecond(row.get(index)?)
        .map_err(|error| StoreError::Unreadable(error.to_string()))
}

pub(super) fn count(row: &Row<'_>, index: usize) -> Result<u64, StoreError> {
    Ok(row.get::<_, i64>(index)?.cast_unsigned())
}

impl FromSql for Id {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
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
