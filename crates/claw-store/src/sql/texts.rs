//! Stores, reads and erases the texts that requests share. [`Batch`](crate::Batch) documents these.

use claw_protocol::Address;
use jiff::Timestamp;
use serde_json::to_string as json;

use super::{
    columns::whole_chat,
    db::{Db, Result, values},
    reader::Reader,
};
use crate::{Id, SharedText};

pub(super) fn keep(db: &dyn Db, text: &SharedText) -> Result<()> {
    let sql = "INSERT INTO texts (key, chat, request, used, text) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT (key) DO UPDATE SET used = ?4 WHERE texts.used < ?4";
    let chat = text.chat.as_ref().map(whole_chat);
    db.write(sql, values![text.key, chat, text.request, day(text.used), json(&text.text)?])
}

pub(super) async fn read(db: &dyn Reader, key: i64) -> Result<Option<String>> {
    db.one("SELECT text FROM texts WHERE key = ?", values![key], |row| row.json(0)).await
}

pub(super) fn erase(db: &dyn Db, chat: &Address, request: Id, mark: &str) -> Result<()> {
    // A text is stored as a JSON string, so the mark is looked for in that form, without its two quotes.
    let sql = "DELETE FROM texts WHERE chat = ?1 AND (request = ?2 OR instr(text, ?3) > 0)";
    let quoted = json(mark)?;
    let escaped = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    db.run(sql, values![whole_chat(chat), request, escaped]).map(drop)
}

pub(super) fn erase_chat(db: &dyn Db, chat: &Address) -> Result<()> {
    db.run("DELETE FROM texts WHERE chat = ?", values![whole_chat(chat)]).map(drop)
}

pub(super) fn prune(db: &dyn Db, before: Timestamp) -> Result<()> {
    db.run("DELETE FROM texts WHERE used < ?", values![day(before) - 1]).map(drop)
}

/// Only the day of the last use is stored, so that a text in daily use is written once a day.
fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(86_400)
}
