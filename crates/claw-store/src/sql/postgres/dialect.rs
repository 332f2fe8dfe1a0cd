//! Translates the shared queries, their values and their rows for PostgreSQL.

use std::borrow::Cow;

use tokio_postgres::types::{ToSql, Type};

use crate::sql::db::{AsValue, Result, Row, Value, unreadable};

/// The values that a statement is run with.
pub(super) struct Parameters {
    pub(super) types: Vec<Type>,
    values: Vec<Box<dyn ToSql + Send + Sync>>,
}

impl Parameters {
    pub(super) fn new(values: &[&dyn AsValue]) -> Self {
        let typed = values.iter().map(|value| -> (Type, Box<dyn ToSql + Send + Sync>) {
            match value.as_value() {
                Value::Integer(number) => (Type::INT8, Box::new(number)),
                Value::Text(text) => {
                    (Type::TEXT, Box::new(text.map(|text| escape(&text).into_owned())))
                }
                Value::Bytes(bytes) => (Type::BYTEA, Box::new(bytes.into_owned())),
            }
        });
        let (types, values) = typed.unzip();
        Self { types, values }
    }

    pub(super) fn values(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.values.iter().map(|value| &**value as _).collect()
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

/// Turns each `?` into a numbered `$N`, and drops the one index hint that only SQLite knows.
pub(super) fn to_postgres_dialect(sql: &str) -> String {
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
